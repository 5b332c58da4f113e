package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/room"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// weighQuota comes before the nodes hear their outcomes, as a refused node fails unless room is made for it.
func (d *decider) weighQuota(outcomes []runs.Outcome) {
	results := room.Results{Refused: hostlist.Set{}, Built: hostlist.Set{}, Destroyed: hostlist.Set{}}
	for _, o := range outcomes {
		switch t := d.tasks.get(o.Node); {
		case t.Step == step.Build && o.Result == step.Failed && o.Cause.Quota:
			results.Refused.Add(o.Node)
		case t.Step == step.Build && o.Result == step.Succeeded:
			results.Built.Add(o.Node)
		case t.freesQuota() && (o.Result == step.Succeeded || o.Result == step.Absent):
			results.Destroyed.Add(o.Node)
		}
	}
	d.holds.NoteRoom(results.Destroyed)
	for _, name := range d.room.Weigh(results).Sorted() {
		d.vms.GiveUp(name, vm.MadeRoom)
		d.tasks.get(name).suspendNow()
	}
}

// freesQuota reports whether the node is losing a real VM, and not the remains of a build that failed.
func (t *task) freesQuota() bool {
	return t.Step == step.Destroy && !t.Trial && (t.d.state.HasTrace(t.Name) || !t.NeverRegistered)
}

// expendable reports whether the node is idle, and Slurm would suspend it if it stayed so.
func (t *task) expendable() bool {
	const spared = cluster.Allocated | cluster.Completing | cluster.Planned | cluster.Reserved |
		cluster.Drain | cluster.Down | cluster.Rebooting | cluster.PowerDownAsked
	if t.Step != step.Done || !t.Shown || !t.Slurm.Registered() || t.Slurm.Is(spared|t.policy.ExcludedStates) {
		return false
	}
	_, suspends := t.policy.SuspendTime(t.Name)
	if !suspends || t.Excluded || t.policy.KeptUp.Has(t.Name) || t.Kept() || t.d.orders.WantsWarm(t.Name) {
		return false
	}
	busy, known := t.Busy()
	return known && !busy
}

// These methods answer package room.

func (ts *tasks) Building(name hostlist.Name) bool { return ts.get(name).Step == step.Build }
func (ts *tasks) InUse(name hostlist.Name) bool    { return ts.d.vms.Of(name).Standing == vm.InUse }

// MayRetry is false while scaling is stopped, as then no VM would be destroyed.
func (ts *tasks) MayRetry(name hostlist.Name) bool {
	t := ts.get(name)
	return !t.LastTry() && !t.NoSlurm && !ts.d.orders.Paused() && !ts.d.holds.ClusterHeld()
}

// Leaving leaves out a VM that a run has failed to destroy.
func (ts *tasks) Leaving() hostlist.Set {
	return hostlist.Keys(ts.byName).Filter(func(name hostlist.Name) bool {
		t := ts.get(name)
		return (t.freesQuota() || t.Step == step.CheckDown && t.PowerDown) && t.Attempt.Failures == 0
	})
}

func (ts *tasks) Expendable() hostlist.Set {
	ts.d.read.Nodes()
	return ts.d.state.Records.With(vm.InUse).Filter(func(name hostlist.Name) bool { return ts.get(name).expendable() })
}
