package terraform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// RunID is the service's id of a run.
type RunID string

// Mark is our own name for a run: ten characters of base32, in lower case. It goes in the
// run's message, so that the run can be found when the reply to its creation is lost.
type Mark string

// Status is the service's word for where a run stands.
type Status string

// The statuses that the decision tells apart.
const (
	Pending   Status = "pending"
	Confirmed Status = "confirmed"
	Applied   Status = "applied"
	NoChanges Status = "planned_and_finished"
	Errored   Status = "errored"
	Lost      Status = "lost" // our own word: the service had the run, and now answers 404

	PolicyFailed Status = "policy_soft_failed"
)

// Succeeded reports whether the run ended well.
func (s Status) Succeeded() bool { return s == Applied || s == NoChanges }

// Abandoned reports whether a person or a policy ended the run.
func (s Status) Abandoned() bool {
	return slices.Contains([]Status{"discarded", "canceled", "force_canceled", PolicyFailed}, s)
}

// Final reports whether the run has ended. A status that we do not know has not.
func (s Status) Final() bool { return s.Succeeded() || s.Abandoned() || s == Errored || s == Lost }

// Queued reports whether the run has yet to start.
func (s Status) Queued() bool {
	return slices.Contains([]Status{"", Pending, "queuing", "plan_queued"}, s)
}

// AwaitsWorker reports whether the run has its turn, and waits for the service to
// carry it out. Every run does so for a moment.
func (s Status) AwaitsWorker() bool {
	return slices.Contains([]Status{"queuing", "plan_queued", "queuing_apply", "apply_queued"}, s)
}

// AwaitsOverride reports whether a policy or a run task has stopped the run. It cannot be confirmed.
func (s Status) AwaitsOverride() bool {
	return strings.HasSuffix(string(s), "policy_override") || strings.HasSuffix(string(s), "_awaiting_decision")
}

// AtWork reports whether Terraform is running.
func (s Status) AtWork() bool { return s == "planning" || s == "applying" }

// Applying reports whether the run is past its plan.
func (s Status) Applying() bool { return s == Confirmed || strings.Contains(string(s), "apply") }

// Run is a run of ours: what it is for, and what the service has said of it.
type Run struct {
	Mark      Mark         `json:"mark"`
	ID        RunID        `json:"id,omitempty"` // empty until the service is known to have it
	Status    Status       `json:"status,omitempty"`
	Build     hostlist.Set `json:"build,omitempty"`
	Destroy   hostlist.Set `json:"destroy,omitempty"`
	Addresses Addresses    `json:"addresses"`
	Guarded   bool         `json:"guarded,omitempty"` // it waits for us to confirm its plan
}

// Nodes returns all the nodes that the run targets.
func (r Run) Nodes() hostlist.Set { return r.Build.Union(r.Destroy) }

// Has reports whether the run targets the node. Unlike Nodes, it copies nothing.
func (r Run) Has(name hostlist.Name) bool { return r.Build.Has(name) || r.Destroy.Has(name) }

// String says what the run is for, such as "resume node[1-2], suspend gpu1".
func (r Run) String() string { return Describe("resume", r.Build, "suspend", r.Destroy) }

// Title returns the run's message in the workspace. The cluster's name may be empty.
func (r Run) Title(cluster string) string {
	if cluster != "" {
		cluster = " on " + text.Clip(text.Line(cluster), 64)
	}
	return fmt.Sprintf("Slurm %s%s [slurm-tfe %s]", r, cluster, r.Mark)
}

var ourTitle = regexp.MustCompile(`^Slurm (?:resume|suspend) .+ \[slurm-tfe ([a-z2-7]{10})\]$`)

// MarkIn returns the mark in a run's message, if that has exactly the form that Title
// gives it, now and in every earlier release. Any other run is a person's.
func MarkIn(message string) (Mark, bool) {
	m := ourTitle.FindStringSubmatch(message)
	if m == nil {
		return "", false
	}
	return Mark(m[1]), true
}

// Describe names two sets of nodes, each after its verb, and leaves out an empty one.
func Describe(upVerb string, up hostlist.Set, downVerb string, down hostlist.Set) string {
	const width = 150
	var parts []string
	if len(up) > 0 {
		parts = append(parts, upVerb+" "+text.Clip(up.String(), width))
	}
	if len(down) > 0 {
		parts = append(parts, downVerb+" "+text.Clip(down.String(), width))
	}
	return strings.Join(parts, ", ")
}

// RunState is a run as the service shows it now.
type RunState struct {
	ID     RunID // empty if no run with the mark was found
	Status Status
	Ended  time.Time // when it was applied, errored or was cancelled, if the service says
	// Blocker is empty when the run can go on; with no ID, when the workspace is idle.
	Blocker Blocker
	// What can be done with the run now. One that a policy has stopped, or that
	// applies by itself, is not Confirmable.
	Confirmable, Discardable, Cancelable bool
	PlanOnly                             bool // it can never apply, so its success proves nothing
}

// Blocker is what keeps a run from going on. Its zero value is nothing.
type Blocker struct {
	Kind BlockerKind
	By   string // the id of a user, a team or a run, if it is known
	// Policies names those that have stopped the run, if the service tells.
	Policies string
}

// BlockerKind is one way in which a run can be kept waiting.
type BlockerKind string

// The kinds of blocker.
const (
	Locked      BlockerKind = "locked"      // someone has locked the workspace
	OtherRun    BlockerKind = "other_run"   // another run is going on
	OtherWaits  BlockerKind = "other_waits" // another run waits for a person
	OursWaits   BlockerKind = "ours_waits"  // our run waits for a person
	PolicyStop  BlockerKind = "policy"      // a run, ours or the one ahead, waits for an override
	NoWorker    BlockerKind = "no_worker"   // a run, ours or the one ahead, waits for a worker
	DestroyRun  BlockerKind = "destroy_run" // a run is to destroy the cluster
	Unspecified BlockerKind = "unspecified" // a journal of format 1 has only the words, in By
)

// Blocks reports whether there is a blocker.
func (b Blocker) Blocks() bool { return b.Kind != "" }

// NeedsPerson reports whether only a person can remove it.
func (b Blocker) NeedsPerson() bool {
	lockedByPerson := b.Kind == Locked && b.By != ""
	return lockedByPerson || slices.Contains([]BlockerKind{OtherWaits, OursWaits, PolicyStop, DestroyRun}, b.Kind)
}

func (b Blocker) String() string {
	switch b.Kind {
	case Locked:
		return strings.TrimSuffix("the workspace is locked by "+b.By, " by ")
	case OtherRun:
		return "the workspace is busy with " + b.By
	case OtherWaits:
		return fmt.Sprintf("the workspace is blocked by %s, which waits for a person", b.By)
	case OursWaits:
		return fmt.Sprintf("our run %s waits for a person", b.By)
	case PolicyStop:
		return strings.TrimSuffix(fmt.Sprintf("a policy has stopped %s: %s", b.By, b.Policies), ": ")
	case NoWorker:
		return fmt.Sprintf("%s waits for a worker", b.By)
	case DestroyRun:
		return fmt.Sprintf("the workspace has a destroy run, %s", b.By)
	default:
		return b.By
	}
}

// Cause returns the blocker as a cause of failure, or nil if there is none.
func (b Blocker) Cause() *fault.Cause {
	if !b.Blocks() {
		return nil
	}
	cause := fault.New(fault.Blocked, "%s", b)
	switch b.Kind {
	case NoWorker:
		return cause.WithNext("check that the workspace's agents are online, " +
			"and that other workspaces do not use all of the organization's run slots")
	case PolicyStop:
		return cause.WithNext("the run's page shows which policy or run task failed; " +
			"have it overridden there, or discard the run and have the policy changed")
	case DestroyRun:
		return cause.WithNext("if the cluster is not meant to be destroyed, discard or cancel that run")
	case Locked:
		return cause.WithNext("when the work that needs the lock is done, unlock the workspace")
	default:
		return cause.WithNext("open the workspace's runs; " +
			"if one waits for a person, review it, then confirm or discard it")
	}
}
