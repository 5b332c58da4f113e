package pool

import (
	"fmt"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// tellOfLosses tells the jobs that lose a node in this turn. A job gets all of its nodes, or none, so those
// that were built for it are released when it will not soon get others like the lost ones.
func (d *decider) tellOfLosses() {
	for _, loss := range d.jobs.OfLosses(d.holds.Outlook) {
		job, stopped := loss.Job, d.holds.ClusterHeld()
		spares := job.Nodes.Without(loss.Nodes).Filter(func(name hostlist.Name) bool {
			return d.tasks.get(name).builtFor(job)
		})
		if len(spares) == 0 || len(d.holds.OfHeldKinds(loss.Nodes)) == 0 && !stopped {
			continue
		}
		wantsThem := func(other cluster.Job) bool { return other.ID != job.ID && other.Wants(spares, job.Partitions) }
		if jobs, _ := d.read.Jobs(); !slices.ContainsFunc(jobs, wantsThem) {
			for _, name := range spares.Sorted() {
				d.tasks.get(name).releaseSpare(job)
			}
		}
		if !stopped && !job.NoRequeue {
			d.holds.HoldForShortfall(job, loss.Nodes)
		}
	}
}

func (t *task) builtFor(job cluster.Job) bool {
	coming := t.Goal() == step.Up && t.Step != step.Retain
	return (coming || t.d.state.Readied[t.Name].After(job.Submitted)) && !t.Kept() && !t.Excluded
}

func (t *task) releaseSpare(job cluster.Job) {
	why := fmt.Sprintf("job %s cannot start, and no other job wants this node", job.ID)
	t.Note(event.Dropped, why)
	if busy, _ := t.Busy(); busy { // a component of a heterogeneous job shows as running once its own nodes are up
		t.d.orders.SuspendOnceIdle(t.Name, why)
		return
	}
	if t.d.vms.Of(t.Name).Standing == vm.InUse && t.Goal() != step.Up {
		t.d.vms.GiveUp(t.Name, vm.JobCannotRun)
	}
	t.suspendNow()
}
