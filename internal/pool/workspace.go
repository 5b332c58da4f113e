package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A batch is what all the work asks of the workspace.
type batch struct {
	in, out        hostlist.Set // names that belong in the pool, and out of it
	build, destroy hostlist.Set // nodes for the next run
}

func (t *task) askPool(b *batch) { b.in.Add(t.name) }

// mayRun reports whether the node can go in a run now.
func (t *task) mayRun() bool {
	return t.Attempt.Mark == "" && (t.seen.Closing || t.state.InFlight() == nil && t.due(t.Attempt.NotBefore))
}

// syncWorkspace brings the pool variable in line with the work, and queues one
// run for all that waits, unless one of ours is in flight.
func (d *decider) syncWorkspace() {
	b := batch{hostlist.Set{}, hostlist.Set{}, hostlist.Set{}, hostlist.Set{}}
	for _, t := range d.tasks {
		if ask := steps[t.Step].ask; ask != nil {
			ask(t, &b)
		}
	}
	asking := b.in.Union(b.out)
	needsRun := len(b.build)+len(b.destroy) > 0
	if !needsRun && len(asking.Filter(func(name hostlist.Name) bool { return !d.task(name).InSync })) == 0 {
		return
	}
	old, ok := d.pool()
	if ok && needsRun && d.state.Addresses.Instance == "" { // a pool that no run can act on is left as it is
		_, ok = d.inventory()
	}
	if !ok {
		return
	}
	d.plan.Pool = PoolChange{Old: old, New: old.Union(b.in).Without(b.out)}
	for name := range asking {
		t := d.task(name)
		t.InSync, t.Building.Offered = old.Has(name) == b.in.Has(name), t.Step == Build
		if t.Step == Retain || t.Step == Keep {
			d.wakeIn(0)
		}
	}
	if needsRun {
		run := terraform.Run{Mark: d.seen.NextMark, Build: b.build, Destroy: b.destroy, Addresses: d.state.Addresses}
		d.plan.Run = &NewRun{Run: run, Targets: d.policy.targets(run)}
	}
}

// targets returns each node's instance and extra targets, then the provisioners.
func (p Policy) targets(run terraform.Run) (targets []terraform.Address) {
	for _, name := range run.Nodes().Sorted() {
		targets = append(targets, run.Addresses.Instance.For(name))
		for _, extra := range p.of(name).ExtraTargets {
			targets = append(targets, extra.For(name))
		}
	}
	return append(targets, run.Addresses.Provisioners...)
}
