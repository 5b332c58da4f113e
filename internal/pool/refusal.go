package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Rule is a rule whose breach cannot be undone. Package audit checks them.
type Rule string

// The rules. Each is named after what it forbids.
const (
	StrayTarget     Rule = "stray_target"
	NotPoolNode     Rule = "not_pool_node"
	NotGivenUp      Rule = "not_given_up"
	NotForced       Rule = "not_forced"
	DestroysKept    Rule = "destroys_kept"
	DestroysInUse   Rule = "destroys_in_use"
	DestroysOpen    Rule = "destroys_open"
	DropsName       Rule = "drops_name"
	SecondRun       Rule = "second_run"
	LiftsAdminDrain Rule = "lifts_admin_drain"
	RunInPause      Rule = "run_in_pause"
	ConfirmsUnsafe  Rule = "confirms_unsafe"
	UnknownMove     Rule = "unknown_move"
	EndsJob         Rule = "ends_job"
	EndsRun         Rule = "ends_run"
	StrayPowerUp    Rule = "stray_power_up"
)

var ruleWords = map[Rule]string{
	StrayTarget:     "target a resource that is not one of the run's nodes",
	NotPoolNode:     "change a node that is static, or that Slurm does not know",
	NotGivenUp:      "destroy a VM that nobody has given up",
	NotForced:       "act as if --force or --no-slurm had been given",
	DestroysKept:    "destroy a kept VM",
	DestroysInUse:   "destroy a node that is rebooting, or may have a job",
	DestroysOpen:    "destroy a node that can still be given a job",
	DropsName:       "remove a name from the pool that nobody asked to remove",
	SecondRun:       "queue a second run while one is in progress",
	LiftsAdminDrain: "change an administrator's drain",
	RunInPause:      "queue a run during a pause",
	ConfirmsUnsafe:  "confirm a plan that does more than was asked, or was not read",
	UnknownMove:     "take a node to a step that cannot come next",
	EndsJob:         "take a node from a job that would end",
	EndsRun:         "discard or cancel a run that must go on, or is not ours",
	StrayPowerUp:    "power up a node that nobody asked for",
}

// Refusal is a part of a plan that was left out. It means a bug of ours.
type Refusal struct {
	Node hostlist.Name `json:"node,omitempty"` // empty if it concerns the run
	Rule Rule          `json:"rule"`
}

// Cause words the refusal.
func (r Refusal) Cause() *fault.Cause {
	return fault.New(fault.Unknown, "a safety check stopped slurm-tfe, which was about to %s", ruleWords[r.Rule]).
		WithNext("no harm was done; please report this bug, with the log and journal.json")
}

// Event returns the refusal as a line of the history.
func (r Refusal) Event(now time.Time) event.Event {
	nodes := hostlist.Set{}
	if r.Node != "" {
		nodes.Add(r.Node)
	}
	return event.For(event.Unsafe, r.Cause(), "").On(nodes, now)
}
