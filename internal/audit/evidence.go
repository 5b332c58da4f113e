package audit

import (
	"maps"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// The other checks go by the VMs' records and by the work's flags. Each of those is checked here, against the
// requests and the snapshot, in the turn in which it first appears.

// withoutUnfounded returns the plan's state without the records and flags that have no grounds, and their refusals.
func (a auditor) withoutUnfounded() (state pool.State, refused []pool.Refusal) {
	state = a.plan.State
	state.Records, state.Work = maps.Clone(state.Records), maps.Clone(state.Work)
	for _, name := range hostlist.Keys(state.Records).Sorted() {
		record, old := state.Records[name], a.before.Records[name]
		if record.MayBeDestroyed() && !old.MayBeDestroyed() && !a.hasGrounds(name, record) {
			state.Records[name] = vm.Record{Standing: vm.Unchecked, Since: record.Since}
			refused = append(refused, pool.Refusal{Node: name, Rule: pool.NotGivenUp})
		}
	}
	for _, name := range hostlist.Keys(state.Work).Sorted() {
		if w := state.Work[name]; !a.flagsWereAsked(name, w) {
			w.Force, w.NoSlurm, w.Override = false, false, false
			state.Work[name] = w
			refused = append(refused, pool.Refusal{Node: name, Rule: pool.NotForced})
		}
	}
	return state, refused
}

func (a auditor) hasGrounds(name hostlist.Name, record vm.Record) bool {
	n, old := a.seen.Nodes.Value[name], a.before.Records[name]
	knownToSlurm := !old.StrangeToSlurm() && vm.SlurmLetGo(n)
	outOfPool := a.seen.Pool.Known() && !a.seen.Pool.Value.Has(name)
	switch record.Grounds {
	case vm.HookCalled:
		return knownToSlurm && a.asked(name, pool.Request.IsSuspendHook)
	case vm.PoweringDown:
		return knownToSlurm && (n.Is(cluster.PoweringDown) || n.TimedOut())
	case vm.WentDown:
		return knownToSlurm && a.seen.SlurmStarted.Known() && a.seen.SlurmStarted.Value.Equal(old.UpUnder)
	case vm.Command:
		return a.takenByCommand(name)
	case vm.OrderEnded:
		_, warmed := a.before.Warmed[name]
		return warmed || a.before.Kept[name].Ordered || a.before.OrderFor(orders.WhenIdle, name) != nil
	case vm.LeftPool:
		return outOfPool
	case vm.JobCannotRun:
		return !a.plan.State.Readied[name].IsZero() && !a.busy.Has(name)
	case vm.MadeRoom:
		return a.mayMakeRoom(name)
	case vm.Dead:
		return a.isDead(name)
	default: // it is to be built, so it must have no VM that belongs to anyone else
		hasNoVM := a.seen.Inventory.Known() && !a.before.VMs(a.seen.Inventory.Value).Has(name)
		return record.Standing == vm.Ours && (outOfPool || hasNoVM || a.before.Work[name].VM().Destroyed)
	}
}

// mayMakeRoom reports whether Slurm would suspend the node anyway, and a job waits for one that the quota has refused.
func (a auditor) mayMakeRoom(name hostlist.Name) bool {
	n := a.seen.Nodes.Value[name]
	idle := n.Registered() && !n.Is(cluster.Allocated|cluster.Drain|cluster.Reserved) &&
		a.seen.Jobs.Known() && !a.busy.Has(name)
	_, warm := a.before.Warmed[name]
	excluded := a.policy.Excluded.Has(name) || a.policy.KeptUp.Has(name) || n.Is(a.policy.ExcludedStates)
	jobWaits := a.plan.State.Room.For.Any(func(refused hostlist.Name) bool {
		cause := a.plan.State.Work[refused].LastError
		return cause != nil && cause.Quota && a.seen.Nodes.Value[refused].Is(cluster.Allocated)
	})
	return idle && !warm && !excluded && jobWaits
}

func (a auditor) takenByCommand(name hostlist.Name) bool {
	return a.asked(name, func(r pool.Request) bool {
		byPerson := !r.IsSuspendHook() || r.Ask.Has(name)
		return pool.GoalOf(r.Verb) == step.Down && r.Verb != pool.Reconcile && byPerson
	})
}

func (a auditor) isDead(name hostlist.Name) bool {
	return a.seen.Nodes.Value[name].Dead() && a.seen.Silent.Value.Has(name) && a.policy.ReplacesDead(name)
}

// flagsWereAsked reports whether a request, or replace_dead_after, has set each flag that the work has gained.
func (a auditor) flagsWereAsked(name hostlist.Name, w step.Work) bool {
	old := a.before.Work[name]
	forced := old.Force || a.isDead(name) || a.asked(name, func(r pool.Request) bool { return r.Force })
	withoutSlurm := old.NoSlurm || a.asked(name, func(r pool.Request) bool { return r.NoSlurm })
	overridden := old.Override || a.recoveredByForce(name)
	return (!w.Force || forced) && (!w.NoSlurm || withoutSlurm) && (!w.Override || overridden)
}

func (a auditor) recoveredByForce(name hostlist.Name) bool {
	return a.asked(name, func(r pool.Request) bool { return r.Verb == pool.Recover && r.Force })
}

func (a auditor) givenUp(name hostlist.Name) bool { return a.plan.State.Records[name].MayBeDestroyed() }
