package audit

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// brokenInWorkspace returns the first rule that the new pool or the new run breaks for the node, if any.
func (a auditor) brokenInWorkspace(name hostlist.Name) pool.Rule {
	staysInPool := a.plan.Pool.New.Has(name)
	switch {
	case !a.changed.Has(name):
		return ""
	case !staysInPool && !a.plan.State.Work[name].Step.Destroys():
		return pool.DropsName
	case !a.isPoolNode(name):
		return pool.NotPoolNode
	case staysInPool:
		return ""
	}
	return a.brokenByDestroying(name, false)
}

// isPoolNode reports whether this snapshot, or an earlier one, proves that the node's VM depends on the pool.
func (a auditor) isPoolNode(name hostlist.Name) bool {
	_, shown := a.seen.Nodes.Value[name]
	noSlurm := a.plan.State.Work[name].NoSlurm
	hasNoVM := a.seen.Inventory.Known() && !a.seen.Inventory.Value.VMs.Has(name)
	switch {
	case a.before.Work[name].Verified:
		return true
	case !shown && !noSlurm:
		return false
	case a.policy.Excluded.Has(name), noSlurm && !a.policy.Declared.Has(name):
		return a.seen.Pool.Value.Has(name) || hasNoVM
	}
	return true
}

// brokenByDestroying lets an idle node lose its VM if that is allowed by a setting, which the guard checks.
func (a auditor) brokenByDestroying(name hostlist.Name, allowedBySetting bool) pool.Rule {
	w := a.plan.State.Work[name]
	slurmAnswers := a.seen.Jobs.Known() && a.seen.Nodes.Known()
	switch {
	case a.policy.Keeps(name) && !w.HasOnlyRemains():
		return pool.DestroysKept
	case !a.givenUp(name) && !allowedBySetting:
		return pool.NotGivenUp
	case w.NoSlurm && (w.Force || !a.busy.Has(name)):
		return ""
	case a.busy.Has(name) || !slurmAnswers || a.seen.Nodes.Value[name].Is(cluster.Rebooting):
		return pool.DestroysInUse
	case a.mayGetJob(name) && !allowedBySetting:
		return pool.DestroysOpen
	}
	return ""
}

// mayGetJob reports whether a job could start on the node's present VM.
func (a auditor) mayGetJob(name hostlist.Name) bool {
	n, shown := a.seen.Nodes.Value[name]
	closed := n.Is(cluster.Drain|cluster.Down) && !a.opens(name)
	closedInTime := a.sends(name, cluster.SetDrain, cluster.SetDown) && !n.Registered()
	// A drain would requeue a job that waits, and no slurmd starts on the remains of a failed build.
	building := a.plan.State.Work[name].Step == step.Build
	awaitsNewVM := n.Is(cluster.PoweringUp) && (n.Is(cluster.Allocated) || building)
	return shown && !closed && !closedInTime && !awaitsNewVM
}

func (a auditor) brokenByRun(run *pool.NewRun) pool.Rule {
	if run == nil {
		return ""
	}
	allowed := map[terraform.Address]bool{}
	for name := range run.Nodes() {
		allowed[run.Addresses.Instance.For(name)] = true
		for _, template := range slices.Concat(a.policy.Of(name).ExtraTargets, run.Addresses.Provisioners) {
			allowed[template.For(name)] = true
		}
	}
	stray := slices.ContainsFunc(run.Targets, func(target terraform.Address) bool { return !allowed[target] })
	switch {
	case a.plan.State.CurrentPause() != nil && run.Nodes().Any(a.hasNoWaitingJob):
		return pool.RunInPause
	case a.plan.State.InFlight() != nil && !a.seen.QueuesAtOnce():
		return pool.SecondRun
	case stray || run.Addresses.Instance == "" || len(run.Targets) == 0: // with no target, a run applies everything
		return pool.StrayTarget
	}
	return ""
}

func (a auditor) hasNoWaitingJob(name hostlist.Name) bool {
	n := a.seen.Nodes.Value[name]
	return !n.Is(cluster.PoweringUp) || !n.Is(cluster.Allocated)
}
