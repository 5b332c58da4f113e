package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

// powerDown makes Slurm power the node down, which requeues the job that waits
// for it. It reports whether the step can go on meanwhile. By hand it cannot: the
// pool changes only once Slurm shows the node powering down.
func (t *task) powerDown() bool {
	n, failure := t.node, t.Cause != nil
	if n.Unwanted() {
		t.PowerDown = false
		return true
	}
	// A job on a dead node never stops completing, unless Slurm is told a second time.
	stuckJob := t.Force && n.Is(cluster.Completing)
	if n.Is(cluster.PowerDownAsked) && !n.Is(cluster.Allocated|cluster.PoweringUp) && !stuckJob {
		return failure
	}
	busy, ok := t.busy()
	reason := Reason{Cause: t.Cause}.String()
	switch {
	case !ok:
		return false
	case busy.Has(t.name) && !t.Force && t.reversible():
		t.note(Dropped, "a job has started on it")
		t.leaveRunning()
		return false
	case !failure && !t.Force && n.On() && !n.Is(cluster.Drain|cluster.Down):
		// Drain, and look again, so that a job that starts just now is safe.
		t.update(cluster.SetDrain, reason)
		t.wakeIn(0)
		return false
	case t.AdminDrain != nil:
		reason = t.AdminDrain.Reason
	}
	if t.update(cluster.SetPowerDownForce, reason); failure {
		t.returned[t.name] = t
	}
	return failure
}
