package orders

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// WhenIdleReason is the reason for the drain of a node that is suspended once its jobs have ended.
var WhenIdleReason = reason.Reason{
	Cause: fault.New(fault.Usage, "it is to be suspended, and takes no new job"), Ends: reason.WhenIdle,
}

// SuspendWhenIdle has each node of such an order suspended, once its jobs have ended.
func (k *Keeper) SuspendWhenIdle() []Want {
	finished := hostlist.Set{}
	for _, name := range k.state.Ordered(WhenIdle).Sorted() {
		done := k.suspendWhenIdle(k.node(name))
		if done {
			finished.Add(name)
		}
	}
	k.state.cancel(WhenIdle, finished)
	return k.takeWants()
}

// suspendWhenIdle reports whether the order is finished with the node.
func (k *Keeper) suspendWhenIdle(n node) bool {
	drainedForIt := n.Reason == WhenIdleReason.String()
	if !n.shown || n.Unwanted() || n.goingDown() {
		if n.step == step.Done && drainedForIt {
			k.want(n.name, FollowSuspend)
		} else if n.step == step.Done {
			k.log.Note(n.name, event.Off, "it is already powered down")
		}
		return true
	}
	if !k.DrainsWhenIdle(n.name) {
		return false
	}
	static, _ := k.given.Nodes.Static(n.name)
	switch {
	case static:
		k.refuse(WhenIdle, hostlist.Of(n.name), step.ErrStatic)
	case k.Kept(n.name):
		if n.closedBy == cluster.Us && drainedForIt {
			k.want(n.name, LeaveRunning)
		}
		k.refuse(WhenIdle, hostlist.Of(n.name), step.ErrKept)
	case !n.jobless():
		return false
	default:
		if busy, known := k.read.Busy(n.name); busy || !known {
			return false
		}
		k.want(n.name, Suspend)
	}
	return true
}

// DrainsWhenIdle reports whether the node is drained for such an order. It is not while a job waits for
// the node, as a drain would requeue that.
func (k *Keeper) DrainsWhenIdle(name hostlist.Name) bool {
	if k.state.OrderFor(WhenIdle, name) == nil {
		return false
	}
	if n := k.node(name); n.step != step.Done || !n.On() || n.Is(cluster.Rebooting) {
		return false
	}
	_, known := k.given.Nodes.Static(name)
	return known
}

// SuspendOnceIdle gives such an order of our own.
func (k *Keeper) SuspendOnceIdle(name hostlist.Name, why string) {
	order := Order{Kind: WhenIdle, Nodes: hostlist.Of(name), From: k.read.Now, Who: "slurm-tfe", Why: why}
	k.state.Orders = append(k.state.Orders, order)
}

// CancelWhenIdle takes the node out of such an order.
func (k *Keeper) CancelWhenIdle(name hostlist.Name) { k.state.cancel(WhenIdle, hostlist.Of(name)) }
