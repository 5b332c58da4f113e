package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Rule is a rule whose breach cannot be undone.
type Rule string

// The rules. Each is named after what it forbids.
const (
	StrayTarget     Rule = "stray_target"
	NotPoolNode     Rule = "not_pool_node"
	DestroysKept    Rule = "destroys_kept"
	DestroysInUse   Rule = "destroys_in_use"
	DestroysOpen    Rule = "destroys_open"
	DropsName       Rule = "drops_name"
	SecondRun       Rule = "second_run"
	LiftsAdminDrain Rule = "lifts_admin_drain"
	RunInPause      Rule = "run_in_pause"
	ConfirmsUnsafe  Rule = "confirms_unsafe"
	UnknownMove     Rule = "unknown_move"
)

var ruleWords = map[Rule]string{
	StrayTarget:     "target a resource that is not one of the run's nodes",
	NotPoolNode:     "change a node that is static, or that Slurm does not know",
	DestroysKept:    "destroy a kept VM",
	DestroysInUse:   "destroy a node that is rebooting, or may have a job",
	DestroysOpen:    "destroy a node that can still be given a job",
	DropsName:       "remove a name from the pool that nobody asked to remove",
	SecondRun:       "queue a second run while one is in progress",
	LiftsAdminDrain: "change an administrator's drain",
	RunInPause:      "queue a run during a pause",
	ConfirmsUnsafe:  "confirm a plan that does more than was asked, or was not read",
	UnknownMove:     "take a node to a step that cannot come next",
}

// Refusal is a part of a plan that was left out. It means a bug of ours.
type Refusal struct {
	Node hostlist.Name // empty if it concerns the run
	Rule Rule
}

// Cause words the refusal.
func (r Refusal) Cause() *fault.Cause {
	return &fault.Cause{
		Kind: fault.Unknown, Text: fmt.Sprintf("a safety check stopped slurm-tfe, which was about to %s", ruleWords[r.Rule]),
		Next: "no harm was done; please report this bug, with the log and journal.json",
	}
}

// Audit returns the plan without whatever in it would break a rule. It goes by the
// snapshot, and knows nothing of how the plan was made.
func Audit(plan Plan, before State, seen Snapshot, policy Policy, now time.Time) Plan {
	seen.Nodes.Value, _ = before.withReasons(seen.Nodes.Value)
	a := auditor{plan: plan, before: before, seen: seen, policy: policy.WithOrders(plan.State), busy: cluster.Busy(seen.Jobs.Value)}
	refused, offenders := slices.Clone(plan.refused), hostlist.Set{}
	if a.changed = plan.Pool.Names(); plan.Run != nil {
		a.changed = a.changed.Union(plan.Run.Nodes())
	}
	plan.Actions = nil
	for _, action := range a.plan.Actions {
		if r := a.brokenByConfirming(action); r.Rule != "" {
			refused = append(refused, r)
		} else {
			plan.Actions = append(plan.Actions, action)
		}
	}
	touched := a.changed
	for _, change := range plan.Nodes {
		touched = touched.Union(change.Nodes)
	}
	for _, name := range touched.Sorted() {
		if rule := a.broken(name); rule != "" {
			refused = append(refused, Refusal{name, rule})
			offenders.Add(name)
		}
	}
	plan.Nodes = nil
	for _, change := range a.plan.Nodes {
		if change.Nodes = change.Nodes.Without(offenders); len(change.Nodes) > 0 {
			plan.Nodes = append(plan.Nodes, change)
		}
	}
	plan.LeaveOut(offenders, policy)
	if rule := a.brokenByRun(plan.Run); rule != "" {
		refused, plan.Run = append(refused, Refusal{Rule: rule}), nil
	}
	for _, r := range refused {
		if !slices.Contains(before.Refusals, r) {
			plan.Events = append(plan.Events, causeEvent(Unsafe, hostlist.Of(r.Node).Without(hostlist.Of("")), r.Cause(), now))
		}
	}
	plan.State.Refusals = refused
	return plan
}

type auditor struct {
	plan    Plan
	before  State
	seen    Snapshot
	policy  Policy
	busy    hostlist.Set
	changed hostlist.Set // in the workspace
}

// changes returns the plan's changes to the node in Slurm.
func (a auditor) changes(name hostlist.Name) []NodeChange {
	return slices.DeleteFunc(slices.Clone(a.plan.Nodes), func(c NodeChange) bool { return !c.Nodes.Has(name) || c.Update == cluster.SetPowerUp })
}

// broken returns the first rule that the plan breaks for the node, if any.
func (a auditor) broken(name hostlist.Name) Rule {
	n, w := a.seen.Nodes.Value[name], a.plan.State.Work[name] // the work says what a person has asked for
	reworded := slices.ContainsFunc(a.changes(name), func(c NodeChange) bool { return !c.Update.Closes() || c.Reason != n.Reason })
	recovering := w.Override || slices.ContainsFunc(a.before.Requests, func(r Request) bool { return r.Verb == Recover && r.Force && r.Nodes.Has(name) })
	switch {
	case reworded && n.ClosedBy() == cluster.Person && !recovering:
		return LiftsAdminDrain
	case !a.changed.Has(name):
		return ""
	case !a.plan.Pool.New.Has(name) && !w.Step.Destroys():
		return DropsName
	case !a.before.Work[name].Verified && !a.policy.isPoolNode(name, w.NoSlurm, a.seen):
		return NotPoolNode
	case a.plan.Pool.New.Has(name):
		return ""
	}
	return a.brokenByDestroying(name)
}

func (a auditor) brokenByDestroying(name hostlist.Name) Rule {
	n, shown := a.seen.Nodes.Value[name]
	w := a.plan.State.Work[name]
	closes := slices.ContainsFunc(a.changes(name), func(c NodeChange) bool { return c.Update == cluster.SetDrain || c.Update == cluster.SetDown })
	closed := n.Is(cluster.Drain|cluster.Down) && !slices.ContainsFunc(a.changes(name), func(c NodeChange) bool { return c.Update.Opens() })
	// A drain would requeue a job that waits, and no slurmd starts on the remains of a failed build.
	awaitsNewVM := n.Is(cluster.PoweringUp) && (n.Is(cluster.Allocated) || w.Step == Build)
	switch {
	case a.policy.Keeps(name) && w.Step != Build:
		return DestroysKept
	case w.NoSlurm && (w.Force || !a.busy.Has(name)):
		return ""
	case a.busy.Has(name) || !a.seen.Jobs.Known() || !a.seen.Nodes.Known() || n.Is(cluster.Rebooting):
		return DestroysInUse
	case shown && !closed && !awaitsNewVM && (!closes || n.Registered()):
		return DestroysOpen
	}
	return ""
}

// brokenByConfirming checks a plan that has waited against Slurm as it is now.
func (a auditor) brokenByConfirming(action RunAction) Refusal {
	run := action.Run
	if action.Kind != Confirm {
		return Refusal{}
	}
	if a.policy.review(run, a.before, a.seen).Verdict != terraform.Safe {
		return Refusal{Rule: ConfirmsUnsafe}
	}
	for _, name := range run.Destroy.Union(a.seen.Plans[run.Mark].Value.Destroys(run.Addresses.Instance).Filter(run.Build.Has)).Sorted() {
		if rule := a.brokenByDestroying(name); rule != "" {
			return Refusal{name, rule}
		}
	}
	return Refusal{}
}

func (a auditor) brokenByRun(run *NewRun) Rule {
	if run == nil {
		return ""
	}
	allowed := map[terraform.Address]bool{}
	for name := range run.Nodes() {
		allowed[run.Addresses.Instance.For(name)] = true
		for _, template := range slices.Concat(a.policy.of(name).ExtraTargets, run.Addresses.Provisioners) {
			allowed[template.For(name)] = true
		}
	}
	switch {
	case a.plan.State.Pause() != nil:
		return RunInPause
	case a.plan.State.InFlight() != nil && !a.seen.Closing:
		return SecondRun
	case run.Addresses.Instance == "" || slices.ContainsFunc(run.Targets, func(t terraform.Address) bool { return !allowed[t] }):
		return StrayTarget
	}
	return ""
}
