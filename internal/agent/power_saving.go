package agent

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// powerSavingLasts is how long slurmctld's answer serves turns that change nothing.
const powerSavingLasts = time.Minute

// Memory is what an agent keeps from turn to turn, outside the journal.
type Memory struct {
	saving   *cluster.PowerSaving // slurmctld's last answer
	answered time.Time
	told     time.Time // when the jobs' comments were last looked at; zero if there has been news since
}

// policy returns the settings' policy, with what slurmctld goes by. Until that has said which nodes are
// static, any node with a VM outside the pool may be, unless the journal has it as a pool node.
func (a *Agent) policy(state pool.State) pool.Policy {
	if a.Memory.saving != nil {
		return a.Policy.WithPowerSaving(*a.Memory.saving)
	}
	unsure, onRecord := a.Policy, state.Records.With(vm.Ours).Union(state.Records.With(vm.InUse))
	unsure.Declared = onRecord.Filter(a.Policy.Declared.Has)
	return unsure
}

// needsPowerSaving reports whether slurmctld must be asked before the decision goes on. A plan that changes
// anything gets a fresh answer. That is asked for before the pool is read, so that the pool stays fresh too.
func (o *observer) needsPowerSaving(state pool.State, plan pool.Plan) bool {
	if o.askedPowerSaving {
		return false
	}
	old := o.Memory.saving == nil || o.Now().Sub(o.Memory.answered).Abs() > powerSavingLasts
	if !o.seen.Nodes.Known() { // --no-slurm can do without it, unless it meets a VM that is not in the pool
		outside := o.seen.Inventory.Value.VMs.Without(o.seen.Pool.Value)
		return old && !o.seen.Nodes.Asked && o.seen.Pool.Known() && state.Busy().Any(outside.Has)
	}
	hasNewWork := len(plan.State.Busy().Without(state.Busy())) > 0
	return old || hasNewWork || plan.Acts() || plan.Needs.Pool && len(plan.State.Work) > 0
}

// askPowerSaving leaves the nodes unknown if it gets no answer, so that nothing is done to them on a guess.
func (o *observer) askPowerSaving(ctx context.Context) {
	o.askedPowerSaving = true
	switch answer := askSlurm(ctx, o.Slurm.PowerSaving, o.seen.Closing || !o.seen.Nodes.Known()); {
	case answer.Known():
		o.Memory.saving, o.Memory.answered = &answer.Value, o.Now()
		o.forgetStaleNodes()
	case o.seen.Nodes.Known():
		o.seen.Nodes = snapshot.Fact[cluster.Nodes]{Asked: true, Err: answer.Err}
	}
}
