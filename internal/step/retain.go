package step

import "github.com/slurm-tfe/slurm-tfe/internal/cluster"

// retaining lasts until a running node is in the pool and free of our drain.
type retaining struct{ plain }

// LeaveRunning undoes what we did towards destroying a node that turns out to be in use.
func (n *Node) LeaveRunning() {
	checksPoolNode := n.Step.Checks() && n.Verified // earlier work may have taken it out
	mayBeOutOfPool := n.Step.Destroys() || n.Step == Keep || checksPoolNode
	n.Begin(Retain)
	n.InSync, n.NeverRegistered = !mayBeOutOfPool, false
}

// need leaves the pool alone for a node that never left it, as that may be static.
func (*retaining) need(n *Node) Need { return Need{InPool: !n.InSync} }

func (r *retaining) act(n *Node) {
	if n.ClosedBy() == cluster.Us && n.Slurm.Is(cluster.Drain) && !n.parts.Orders.KeptFromJobs(n.Name) {
		n.Wish = Wish{Undrained, "it is up, and stays in service"}
		return
	}
	r.actWithoutSlurm(n)
}

func (*retaining) actWithoutSlurm(n *Node) {
	if n.InSync {
		n.enter(Done, nil)
	}
}
