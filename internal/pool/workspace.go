package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A batch is what all the work asks of the workspace.
type batch struct {
	in, out        hostlist.Set // names that belong in the pool, and out of it
	build, destroy hostlist.Set // nodes for the next run
}

func (b batch) add(t *task) {
	switch need := t.Need(); {
	case need.InPool:
		b.in.Add(t.Name)
		if need.Run {
			b.build.Add(t.Name)
		}
	case need.OutOfPool:
		b.out.Add(t.Name)
		if need.Run {
			b.destroy.Add(t.Name)
		}
	}
}

// syncWorkspace brings the pool variable in line with the work, and queues one
// run for all that waits, unless one of ours is in flight.
func (d *decider) syncWorkspace() {
	hold := d.state.ClusterHold
	if hold.AwaitsDestroyRun() || d.policy.GuardObstacle() != nil {
		return
	}
	b := batch{hostlist.Set{}, hostlist.Set{}, hostlist.Set{}, hostlist.Set{}}
	for _, t := range d.tasks.byName {
		// A running node still goes back in the pool, or the next untargeted run would destroy it.
		noRuns := t.Paused() || hold.BarsRuns()
		if !noRuns || !t.Step.NeedsRun() {
			b.add(t)
		}
	}
	asking := b.in.Union(b.out)
	needsRun := len(b.build)+len(b.destroy) > 0
	outOfSync := asking.Any(func(name hostlist.Name) bool { return !d.tasks.get(name).InSync })
	if !needsRun && !outOfSync {
		return
	}
	old, ok := d.read.Pool()
	// A pool that no run can act on is left as it is.
	if !ok || needsRun && !d.canQueueRun() {
		return
	}
	d.plan.Pool = Change{Old: old, New: old.Union(b.in).Without(b.out)}
	for name := range asking {
		t := d.tasks.get(name)
		t.InSync = old.Has(name) == b.in.Has(name)
		t.Hear(step.Offered)
		if t.Step == step.Retain || t.Step == step.Keep {
			d.read.WakeIn(0)
		}
	}
	if needsRun {
		d.queueRun(b)
	}
}

func (d *decider) canQueueRun() bool {
	if !d.holds.AllowsRun() {
		return false
	}
	if !d.runs.KnowsAddresses() {
		d.read.Inventory()
	}
	return d.runs.KnowsAddresses()
}

func (d *decider) queueRun(b batch) {
	group := d.runs.FirstGroup(b.build.Union(b.destroy), d.holds.ClusterHeld())
	run := terraform.Run{
		Mark: d.read.Seen.NextMark, Build: b.build.Filter(group.Has), Destroy: b.destroy.Filter(group.Has),
		Addresses: d.state.Addresses,
		Guarded:   d.policy.Guard.Mode != terraform.Off,
	}
	leaving := hostlist.Keys(d.tasks.byName).Without(d.plan.Pool.New).Without(run.Destroy).
		Filter(func(name hostlist.Name) bool { return d.tasks.get(name).Step.Destroys() })
	d.plan.Run = &NewRun{Run: run, Targets: d.policy.Targets(run), Leaving: leaving}
	d.holds.NoteRunQueued()
}

// Targets returns each node's instance and extra targets, then the provisioners.
func (p Policy) Targets(run terraform.Run) (targets []terraform.Address) {
	for _, name := range run.Nodes().Sorted() {
		targets = append(targets, run.Addresses.Instance.For(name))
		for _, extra := range p.Of(name).ExtraTargets {
			targets = append(targets, extra.For(name))
		}
	}
	return append(targets, run.Addresses.Provisioners...)
}
