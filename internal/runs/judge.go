package runs

import (
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// judge gives the nodes of a finished run their outcomes, and reports whether any
// is still in doubt. It asks for the log, then for the resource list, as it needs them.
func (k *Keeper) judge(run *Run) bool {
	polls := int(k.read.Now.Sub(run.Ended) / k.read.PollInterval)
	nodes := k.carried(run) // settle leaves fewer
	e := evidence{
		run: *run, log: k.read.Seen.Reports[run.Mark], vanished: nodes.Filter(k.given.VMs.Vanished), polls: polls,
	}
	if e.log.Known() {
		k.wants.Logs = append(k.wants.Logs, Log{Run: run.ID, Carried: nodes, Report: e.log.Value})
	}
	hasLog := run.Status.Succeeded() || run.Status == terraform.Errored
	replaces := nodes.Any(func(name hostlist.Name) bool { return k.work(name).Step == step.Replace })
	inDoubt := k.settle(run, e)
	switch {
	case !inDoubt:
		return false
	case run.Status == terraform.Applied && run.Ended.Equal(k.read.Now) && !replaces:
		k.read.WakeIn(0) // queue the next run first
		return true
	case !e.log.Asked && !k.read.Seen.Inventory.Asked && !k.mayLookAgain(run):
		return true
	case hasLog && !e.log.Asked:
		k.read.Report(run.Run)
		return true
	}
	k.read.Inventory()
	run.Looked, e.list = k.read.Now, k.read.Seen.Inventory
	// The list changes all at once, so one new VM in it shows that it has caught up.
	e.caughtUp = k.carried(run).Any(func(name hostlist.Name) bool {
		w := k.work(name)
		return w.Step == step.Build && !w.VM().MayExist && !e.vanished.Has(name) && e.list.Value.VMs.Has(name)
	})
	return k.settle(run, e)
}

// settle applies the outcomes that the evidence gives, and reports whether any is undecided.
func (k *Keeper) settle(run *Run, e evidence) bool {
	failing := hostlist.Set{}
	var cause *fault.Cause
	for _, name := range k.carried(run).Sorted() {
		o := e.ofDestroy(name)
		if w := k.work(name); w.Step == step.Build {
			o = e.ofBuild(name, w.Progress, w.NoSlurm || k.given.Excluded.Has(name))
		}
		if o.Result == step.Unblamed {
			cause = o.Cause
			failing.Add(name)
			continue
		}
		if o.Result == step.Failed && o.Cause == e.log.Value.Provisioner && o.Cause.Kind == fault.Credentials {
			k.stop(o.Cause, run.ID) // every run has the provisioner
		}
		k.give(name, run, o)
	}
	if len(failing) > 0 {
		k.findCulprit(run, failing, cause, e.log)
	}
	return len(k.carried(run)) > 0
}

func (k *Keeper) mayLookAgain(run *Run) bool {
	return k.read.Due(run.Looked.Add(k.read.LookAfter(run.Ended, run.Looked))) && k.read.MayCall()
}
