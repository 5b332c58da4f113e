package pool

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// judge gives the nodes of a finished run their outcomes, and reports whether any
// is still in doubt. It asks for the log, then for the resource list, as it needs them.
func (d *decider) judge(run *Run) bool {
	e := evidence{run: *run, log: d.seen.Reports[run.Mark], polls: int(d.now.Sub(run.Ended) / d.policy.PollInterval)}
	hasLog := run.Status.Succeeded() || run.Status == terraform.Errored
	replaces := slices.ContainsFunc(d.carried(run), func(t *task) bool { return t.Step == Replace })
	switch {
	case !d.settle(run, e):
		return false
	case run.Status == terraform.Applied && run.Ended.Equal(d.now) && !replaces:
		d.wakeIn(0) // queue the next run first
		return true
	case !e.log.Asked && !d.seen.Inventory.Asked && (!d.due(run.Looked.Add(d.backoff(run.Ended, run.Looked))) || !d.mayCall()):
		return true
	case hasLog && !e.log.Asked:
		d.plan.Needs.Reports = append(d.plan.Needs.Reports, run.Run)
		return true
	}
	d.inventory()
	run.Looked, e.list = d.now, d.seen.Inventory
	// The list changes all at once, so one new VM in it shows that it has caught up.
	e.caughtUp = slices.ContainsFunc(d.carried(run), func(t *task) bool {
		return t.Step == Build && !t.Building.MayExist && !d.state.Ghosts.Has(t.name) && e.list.Value.VMs.Has(t.name)
	})
	return d.settle(run, e)
}

// settle applies the outcomes that the evidence gives, and reports whether any is undecided.
func (d *decider) settle(run *Run, e evidence) bool {
	var failing []*task
	var cause *fault.Cause
	for _, t := range d.carried(run) {
		o := e.ofDestroy(t.name)
		if t.Step == Build {
			o = e.ofBuild(t.name, t.Progress, t.NoSlurm || t.policy.Excluded.Has(t.name))
		}
		switch t.LastRun = run.ID; o.result {
		case undecided:
		case unblamed:
			failing, cause = append(failing, t), o.cause
		case again:
			t.leaveRun()
			t.noteCause(Retried, run.ID, o.cause)
		default:
			if o.result == failed && o.cause.Kind == fault.Credentials {
				d.holdCluster(o.cause, run.ID)
			}
			t.runEnded(run, o)
		}
	}
	if len(failing) > 0 {
		d.findCulprit(run, failing, cause, e.log.Known())
	}
	return len(d.carried(run)) > 0
}

func (t *task) runEnded(run *Run, o outcome) {
	if t.Step == Build {
		t.buildEnded(run, o)
	} else {
		t.destroyEnded(run, o)
	}
}
