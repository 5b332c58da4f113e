package runs

import (
	"cmp"
	"maps"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// noteChanges has the VMs' records say what a run that was just judged has done. Only the bill goes by that.
func (k *Keeper) noteChanges(run *Run) {
	c := vm.Change{Run: run.ID, At: cmp.Or(run.ReallyEnded, run.Ended), Built: hostlist.Set{}, Gone: hostlist.Set{}}
	log := k.read.Seen.Reports[run.Mark]
	if log.Known() {
		maps.Copy(c.Built, log.Value.Created)
		maps.Copy(c.Gone, log.Value.Destroyed)
	}
	judged := hostlist.Set{}
	for _, o := range k.wants.Outcomes {
		if o.Run != run.ID || o.Result == step.Undecided {
			continue
		}
		judged.Add(o.Node)
		switch { // a destroy has succeeded only if the log says so
		case run.Build.Has(o.Node) && (o.Result == step.Succeeded || o.Result == step.ProbablyDone):
			c.Built.Add(o.Node)
		case o.Result == step.Absent, o.Result == step.Vanished:
			c.Gone.Add(o.Node)
		}
	}
	run.Judged = run.Judged.Union(judged)
	// Nothing is read for the nodes that have stopped waiting for the run, so there its status must do.
	others := run.Nodes().Without(run.Judged).Without(k.carried(run))
	if run.Status == terraform.Applied {
		maps.Copy(c.Built, others.Filter(run.Build.Has))
		maps.Copy(c.Gone, others.Filter(run.Destroy.Has))
	} else if run.Status == terraform.Errored && !log.Known() {
		c.Tried = others.Filter(run.Build.Has)
	}
	k.wants.Changes = append(k.wants.Changes, c)
}
