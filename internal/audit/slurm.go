package audit

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// brokenInSlurm returns the first rule that the plan's updates of the node break, if any.
func (a auditor) brokenInSlurm(name hostlist.Name) pool.Rule {
	switch {
	case a.changesAdminDrain(name):
		return pool.LiftsAdminDrain
	case a.endsJob(name):
		return pool.EndsJob
	case a.opens(name) && a.plan.State.Work[name].Step == step.Destroy:
		return pool.DestroysOpen
	case a.sends(name, cluster.SetPowerDown) && !a.seen.Nodes.Value[name].Unwanted():
		return pool.DestroysOpen
	case a.sends(name, cluster.SetPowerUp) && !a.wanted(name):
		return pool.StrayPowerUp
	}
	return ""
}

func (a auditor) changesAdminDrain(name hostlist.Name) bool {
	n := a.seen.Nodes.Value[name]
	changes := slices.ContainsFunc(a.updates[name], func(c cluster.Change) bool {
		keepsIt := c.Update == cluster.SetPowerUp || c.Update.Closes() && c.Reason == n.Reason
		return !keepsIt
	})
	forced := a.before.Work[name].Override || a.recoveredByForce(name)
	return changes && n.ClosedBy() == cluster.Person && !forced
}

// endsJob reports whether a job may lose its work, or end, though no person has forced that.
func (a auditor) endsJob(name hostlist.Name) bool {
	n, w := a.seen.Nodes.Value[name], a.plan.State.Work[name]
	takesNode := a.sends(name, cluster.SetPowerDownForce, cluster.SetDown) && !n.Unwanted()
	drainsWhileWaiting := a.sends(name, cluster.SetDrain) && !n.On()
	switch {
	case w.Force && (a.givenUp(name) || w.Step == step.Release):
		return false
	case a.atStake.Has(name):
		return takesNode || drainsWhileWaiting
	case !a.seen.Jobs.Known():
		return takesNode
	}
	return takesNode && a.busy.Has(name) && !a.vmIsLost(w)
}

// vmIsLost reports whether a run has destroyed the VM, or will whatever we do.
func (a auditor) vmIsLost(w step.Work) bool {
	run := a.plan.State.RunOf(w)
	if run == nil {
		return w.VM().Destroyed
	}
	return !run.Guarded || run.Confirmed || run.Status.Applying() || run.Status.Final()
}

// wanted reports whether a person or an order has asked for the node's VM, which is billed.
func (a auditor) wanted(name hostlist.Name) bool {
	byHand := a.asked(name, func(r pool.Request) bool { return r.Verb == pool.Resume })
	return a.plan.State.CurrentPause() == nil && (byHand || a.plan.State.OrderFor(orders.Warm, name) != nil)
}
