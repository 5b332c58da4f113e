package orders

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// A node is drained while an order keeps its VM. So is one whose VM the keep setting keeps
// after Slurm has powered it down, as Slurm would reject that VM, and its next job would hang.

// KeptVM is such a node.
type KeptVM struct {
	Since   time.Time `json:"since,omitzero"`    // zero if it has no VM
	Ordered bool      `json:"ordered,omitempty"` // else the keep setting keeps it
}

var (
	errTooLate = fault.New(fault.Usage, "it is too late: its VM is already being destroyed").
			WithNext("slurm-tfe status shows the run that destroys it")
	errKeptWhileOff = fault.New(fault.Usage, "Slurm has powered it down, but its VM stays because of the keep setting")
)

// Kept reports whether the node's VM must stay.
func (k *Keeper) Kept(name hostlist.Name) bool {
	return k.given.KeepSetting(name) || k.state.OrderFor(Keep, name) != nil
}

// KeptFromJobs reports whether the node must also get no job.
func (k *Keeper) KeptFromJobs(name hostlist.Name) bool {
	hasVM := !k.state.Kept[name].Since.IsZero()
	return k.state.OrderFor(Keep, name) != nil || hasVM && k.Kept(name) && k.read.Seen.Nodes.Value[name].Unwanted()
}

// NoteKeptVM records that a kept node has a VM.
func (k *Keeper) NoteKeptVM(name hostlist.Name) {
	kept := k.state.Kept[name]
	kept.Since = cmp.Or(kept.Since, k.read.Now)
	k.state.Kept[name] = kept
}

// CompareKept notes whether a kept node that is off has a VM of the pool's.
func (k *Keeper) CompareKept(name hostlist.Name, hasVM bool) {
	switch kept, known := k.state.Kept[name]; {
	case !k.read.Seen.Nodes.Value[name].Unwanted():
	case hasVM && k.Kept(name):
		k.NoteKeptVM(name)
	case known && !hasVM:
		k.state.Kept[name] = KeptVM{Ordered: kept.Ordered}
	}
}

// KeptReason returns the reason for the drain of a kept node.
func (k *Keeper) KeptReason(name hostlist.Name) reason.Reason {
	o := k.state.OrderFor(Keep, name)
	if o == nil {
		return reason.Reason{Cause: errKeptWhileOff, Ends: reason.WhileKept}
	}
	own := Order{Kind: Keep, Nodes: hostlist.Of(name), Who: o.Who, Why: o.Why}
	if o.AfterFailure { // its Why quotes the cause
		own.Why = "it failed to start"
	}
	return reason.Reason{Cause: fault.New(fault.Usage, "%s", own), Ends: reason.WhileKept, OrderEnds: o.Until}
}

func keptByOrder(r reason.Reason) bool {
	return r.Ends == reason.WhileKept && !fault.Same(r.Cause, errKeptWhileOff)
}

// RefuseLateKeeps takes the nodes out of their keep orders whose VMs nothing can save any more.
func (k *Keeper) RefuseLateKeeps() {
	late := k.state.Ordered(Keep).Filter(func(name hostlist.Name) bool {
		return k.given.Nodes.Work(name).Step.Destroys() && !k.given.Nodes.Reversible(name)
	})
	if len(late) > 0 {
		k.refuse(Keep, late, errTooLate)
		k.state.cancel(Keep, late)
	}
}

// FollowKeeps records the nodes that are kept, and lets go of those that no longer are. Placed has
// the nodes for which Slurm has shown the drain of their keep.
func (k *Keeper) FollowKeeps(placed hostlist.Set) []Want {
	for _, name := range hostlist.Keys(k.state.Kept).Union(k.state.Ordered(Keep)).Sorted() {
		switch n := k.node(name); {
		case n.shown && k.KeptFromJobs(name):
			k.recordKeep(n, placed.Has(name))
		case n.step == step.Done:
			k.endKeep(n)
		}
	}
	return k.takeWants()
}

func (k *Keeper) recordKeep(n node, placed bool) {
	since := k.state.Kept[n.name].Since
	k.state.Kept[n.name] = KeptVM{Since: since, Ordered: k.state.OrderFor(Keep, n.name) != nil}
	if n.step != step.Done {
		return
	}
	mayHaveVM := !n.Off()
	if !mayHaveVM && since.IsZero() && !placed { // later, reconcile looks
		hasVM, known := k.given.Nodes.HasVM(n.name)
		mayHaveVM = hasVM || !known
	}
	if mayHaveVM {
		k.NoteKeptVM(n.name)
	}
}

func (k *Keeper) endKeep(n node) {
	kept := k.state.Kept[n.name]
	k.state.Kept[n.name] = KeptVM{Since: kept.Since}
	r, _ := reason.Parse(n.Reason)
	// The keep's drain was to replace this one, but Slurm may have refused that.
	calledOff := r.Ends == reason.WhenIdle && n.On() && k.state.OrderFor(WhenIdle, n.name) == nil
	switch {
	case n.shown && kept.Ordered && n.Unwanted():
		k.want(n.name, EndKeep)
	case n.closedBy == cluster.Us && (r.Ends == reason.WhileKept || calledOff):
		k.want(n.name, InService)
	default:
		delete(k.state.Kept, n.name)
	}
}

// KeepFailed is who gives the keep order for a VM that failed to join.
const KeepFailed = "keep_failed"

// KeepFailedVM keeps one such VM of each kind, if keep_failed says so, so that someone can log in to it.
func (k *Keeper) KeepFailedVM(name hostlist.Name, cause *fault.Cause) {
	length := k.given.KeepFailed(name)
	oneIsKept := slices.ContainsFunc(k.state.Orders, func(o Order) bool {
		return o.AfterFailure && k.given.Kinds.Of(o.Nodes.Sorted()[0]) == k.given.Kinds.Of(name)
	})
	if length > 0 && !oneIsKept && !k.Kept(name) && !k.given.Excluded.Has(name) {
		k.give(Order{
			Kind: Keep, Nodes: hostlist.Of(name), From: k.read.Now, Until: k.read.Now.Add(length),
			Who: KeepFailed, Why: reason.Brief(cause), AfterFailure: true,
		})
	}
}
