package pool

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Review has the guard judge the run's plan in the snapshot. The leaving nodes may lose their resources too.
func (p Policy) Review(run terraform.Run, leaving, replaceable hostlist.Set,
	seen snapshot.Snapshot) terraform.Review {
	run.Destroy = run.Destroy.Union(leaving.Without(run.Build))
	guard, extras := p.Guard, p.ExtraTargets
	guard.Machines = p.Declared.Union(hostlist.Keys(seen.Nodes.Value))
	guard.PoolNodes = guard.Machines.Without(p.Excluded).Union(run.Nodes())
	guard.Replaceable = replaceable
	guard.Listed = seen.Inventory.Value.Resources
	for _, name := range run.Nodes().Sorted() {
		if own := p.Own[name]; own != nil {
			extras = slices.Concat(extras, own.ExtraTargets)
		}
	}
	return guard.Review(seen.Plans[run.Mark].Value, run, extras)
}

// GuardObstacle returns why the guard lets no run be queued, or nil if it does.
func (p Policy) GuardObstacle() *fault.Cause {
	if p.Proxy && p.Guard.Mode != terraform.Off {
		return terraform.ErrPlansHidden
	}
	return nil
}
