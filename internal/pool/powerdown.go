package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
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
	if n.Is(cluster.PowerDownAsked) && !n.Is(cluster.Allocated|cluster.PoweringUp) {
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

// tellJobs tells the owners of the jobs that lose a node in this step, and lets
// the jobs look for other nodes at once where that is safe.
func (d *decider) tellJobs() {
	for _, job := range d.seen.Jobs.Value {
		lost := job.Nodes.Filter(func(name hostlist.Name) bool { return d.returned[name] != nil })
		if job.State != cluster.Configuring || len(lost) == 0 {
			continue
		}
		t := d.returned[lost.Sorted()[0]]
		wasUp := job.Nodes.Filter(func(name hostlist.Name) bool { return d.seen.Nodes.Value[name].On() })
		d.plan.Jobs = append(d.plan.Jobs, JobMessage{
			Job: job.ID, Nodes: lost, Text: cluster.ReasonPrefix + lost.String() + " could not start: " + brief(t.Cause),
			// Slurm's wait guards a credential that a running slurmd has revoked. It
			// also keeps a job from failing on node after node when none can start.
			SkipWait: len(wasUp) == 0 && !t.Cause.Kind.StopsAll() && t.policy.HoldOff > 0,
		})
	}
}
