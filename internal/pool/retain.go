package pool

import "github.com/slurm-tfe/slurm-tfe/internal/cluster"

// leaveRunning undoes what we did towards destroying a node that turns out to be in use.
func (t *task) leaveRunning() {
	takenOut := t.Step.Destroys() || t.Step == Keep
	t.begin(Retain)
	t.InSync, t.NeverRegistered = !takenOut, false
}

// retain lasts until a running node is in the pool and free of our drain.
func (t *task) retain() {
	if t.closedBy() == cluster.Us && t.node.Is(cluster.Drain) && !t.shielded() {
		t.update(cluster.SetUndrain, "it is up, and stays in service")
	} else if t.InSync {
		t.enter(Done)
	}
}

func (t *task) askRetain(b *batch) {
	if !t.InSync { // else it may be static
		t.askPool(b)
	}
}
