package step

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// These methods ask the parts about this node.

// Busy reports whether a job has started on the node.
func (n *Node) Busy() (busy, known bool) { return n.parts.Seen.Busy(n.Name) }

// JobAtStake returns a job that waits for the node, and would end if it lost the node.
func (n *Node) JobAtStake() (_ cluster.JobID, known bool) { return n.parts.Jobs.AtStake(n.Name) }

// InPool reports whether the pool has the node.
func (n *Node) InPool() (inPool, known bool) {
	pool, known := n.parts.Seen.Pool()
	return pool.Has(n.Name), known
}

func (n *Node) listed() (listed, known bool) {
	list, known := n.parts.Seen.Inventory()
	return list.VMs.Has(n.Name), known
}

// HasVM goes by the resource list, unless the cloud is known to have lost the VM.
func (n *Node) HasVM() (hasVM, known bool) {
	listed, known := n.listed()
	return listed && !n.parts.VMs.Vanished(n.Name), known
}

// Kept reports whether its VM must stay.
func (n *Node) Kept() bool { return n.parts.Orders.Kept(n.Name) }

// DrainedForItsVM reports whether it must get no job, as its VM is kept or unknown.
func (n *Node) DrainedForItsVM() bool {
	return n.parts.Orders.KeptFromJobs(n.Name) || n.parts.VMs.Unknown(n.Name)
}

// Paused reports whether a pause applies to the node. It does not to one that a job waits for.
func (n *Node) Paused() bool { return n.parts.Orders.Paused() && !n.AwaitedByJob() }

// AwaitedByJob reports whether the node is coming up for a job that already has it.
func (n *Node) AwaitedByJob() bool {
	return n.Goal() == Up && n.Slurm.Is(cluster.PoweringUp) && n.Slurm.Is(cluster.Allocated)
}

// Reversible reports whether no run has destroyed the VM, and none can without our word.
func (n *Node) Reversible() bool { return n.parts.Runs.Reversible(n.Work) }

// Obstacle returns why the workspace cannot be used for the node.
func (n *Node) Obstacle() *fault.Cause {
	if cause := n.parts.Holds.Obstacle(); cause != nil && n.Attempt.Mark == "" {
		return cause
	}
	return n.parts.Seen.Obstacle()
}

// blocker returns what keeps its run waiting, and from when that counts.
func (n *Node) blocker() (*fault.Cause, time.Time) {
	if cause := n.parts.Holds.DestroyRunAhead(); cause != nil {
		return cause, n.Now
	}
	return n.parts.Runs.Blocker()
}

// mayRun reports whether the node can go in a run now.
func (n *Node) mayRun() bool {
	switch {
	case n.Step == Destroy && !n.parts.Holds.MayTryPlan(), n.Attempt.Mark != "":
		return false
	case n.parts.Seen.QueuesAtOnce():
		return true
	}
	return n.parts.Runs.Free() && n.parts.Seen.Due(n.Attempt.NotBefore)
}

// Note records what has happened to the node.
func (n *Node) Note(kind event.Kind, text string) {
	n.record(event.Event{Kind: kind, Text: text})
}

// NoteCause does the same for a cause, and the run that showed it.
func (n *Node) NoteCause(kind event.Kind, run terraform.RunID, cause *fault.Cause) {
	n.record(event.For(kind, cause, run))
}
