package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

var whenIdleReason = Reason{Cause: fault.New(fault.Usage, "it is to be suspended, and takes no new job"), Ends: WhenIdle}

// suspendWhenIdle drains each node of such an order, and suspends it once its jobs have ended.
func (d *decider) suspendWhenIdle() {
	finished := hostlist.Set{}
	for _, name := range d.state.Ordered(WhenIdleOrder).Sorted() {
		if d.task(name).suspendWhenIdle() {
			finished.Add(name)
		}
	}
	d.state.cancel(WhenIdleOrder, finished)
}

// suspendWhenIdle reports whether the order is finished with the node.
func (t *task) suspendWhenIdle() bool {
	n := t.node
	if !t.shown || n.Unwanted() || t.goal() == Down {
		if t.Step == Done && t.shown && n.Reason == whenIdleReason.String() { // Slurm was first, and its hook may be lost
			t.turn(Down)
		} else if t.Step == Done {
			t.note(Off, "it is already powered down")
		}
		return true
	}
	static, known := t.static()
	switch {
	case !known, t.Step != Done, !n.On(), n.Is(cluster.Rebooting): // a drain would requeue a job that waits for it
		return false
	case static:
		t.refuse(errStatic)
		return true
	case t.kept():
		if t.closedBy() == cluster.Us && n.Reason == whenIdleReason.String() {
			t.begin(Retain)
			t.InSync = true
		}
		t.refuse(errKept)
		return true
	case t.jobless() && t.suspendIfIdle():
		return true
	case t.closedBy() == cluster.Nobody:
		t.update(cluster.SetDrain, whenIdleReason.String())
	}
	return false
}
