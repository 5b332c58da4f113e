package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	// overdue is far longer than a run takes to destroy a VM.
	overdue = 30 * time.Minute
	// failedDestroys is how many failed runs show that waiting will not help.
	failedDestroys = 3
)

// LongIdle returns the nodes that may have had no job for too long. Slurm knows whether one has come and
// gone between two checks.
func (f Facts) LongIdle(last Record) hostlist.Set {
	return hostlist.Keys(last.Idle).Filter(func(name hostlist.Name) bool {
		return f.Nodes.Value[name].On() && f.idleTooLong(name, last.Idle[name])
	})
}

func (f Facts) idleTooLong(name hostlist.Name, since time.Time) bool {
	if f.Policy.SuspendTime == nil || since.IsZero() {
		return false
	}
	limit, suspends := f.Policy.SuspendTime(name)
	return suspends && f.Now.Sub(since) > limit+f.Policy.GiveUpAfter
}

func (c *check) idleVMs() []Problem {
	if !c.Inventory.Known() {
		return nil
	}
	var idle map[hostlist.Name]time.Time
	if c.comparable() && c.Jobs.Known() {
		idle = c.idleClocks()
		c.next.Idle = idle
	}
	survivors, waited := survivors(c.History), c.waitClock()
	obstacle := cmp.Or(c.cause(Problem.Stops), c.delay())
	candidates := hostlist.Keys(idle).Union(hostlist.Keys(c.status)).Union(hostlist.Keys(c.State.Orphans))
	return perNode(candidates, func(name hostlist.Name) *Problem {
		s, tooLong := c.status[name], c.idleTooLong(name, idle[name])
		orphaned, orphan := c.State.Orphans[name]
		p := Problem{Code: IdleVM, What: "its VM is billed, and runs no job", Cause: c.whyIdle(name)}
		switch {
		case !c.vms.Has(name):
			return nil
		case survivors[name] != nil && (orphan || s.Goal == pool.Down):
			p.Cause, tooLong = survivors[name], true
		case s.LosesVM():
			setback := cmp.Or(s.Setback, &pool.Setback{})
			hindered := setback.Cause != nil || obstacle != nil
			tooLong = tooLong && hindered || setback.Failures >= failedDestroys || waited(s.Since) >= overdue
			p.What, p.Since, p.Cause = "its VM is still there, and is billed", s.Since, cmp.Or(setback.Cause, p.Cause)
			if tooLong && (setback.Cause == nil || c.ofWorkspace(setback.Cause)) {
				p = p.causedBy(obstacle)
				if c.stoppedSince(s.Since) { // it waits for scaling to catch up
					p.filing = underStopped
				}
			}
		case orphan:
			p.Since, tooLong = orphaned, waited(orphaned) >= c.Policy.OrphanGrace+overdue
		}
		if !tooLong {
			return nil
		}
		p.Since = clock.Earlier(p.Since, idle[name])
		return &p
	})
}

// idleClocks returns since when each pool VM has had no job, and no reason to be up.
func (c *check) idleClocks() map[hostlist.Name]time.Time {
	idle, busy := map[hostlist.Name]time.Time{}, hostlist.Set{}
	for _, job := range c.Jobs.Value {
		if !job.Ended() && job.State != "COMPLETING" {
			maps.Copy(busy, job.Nodes)
		}
	}
	for name := range c.vms.Without(busy) {
		n, isNode := c.Nodes.Value[name]
		ofPool := isNode && (c.Pool.Value.Has(name) || !n.On())
		if ofPool && !c.mayIdle(name, n) {
			idle[name] = clock.Later(cmp.Or(c.last.Idle[name], c.Now), c.LastBusy[name])
		}
	}
	return idle
}

// mayIdle reports whether someone wants the VM as it is, or it is still on its way up.
func (c *check) mayIdle(name hostlist.Name, n cluster.Node) bool {
	warm := slices.ContainsFunc(c.State.Orders, func(o orders.Order) bool { return o.Begun.Has(name) })
	keptUp := c.Policy.KeptUp.Has(name) || n.Is(c.Policy.ExcludedStates)
	standsBy := (warm || keptUp) && n.On() && !n.Is(cluster.Completing)
	// Another user's job may be hidden from us.
	inUse := n.Is(cluster.Allocated) && !n.Is(cluster.Completing) || n.Is(cluster.PoweringUp)
	ordered := c.State.Pause() != nil || c.Policy.Keeps(name) || c.Policy.Excluded.Has(name)
	unknown := c.State.Records[name].Standing == vm.Unknown // a problem of its own
	return standsBy || inUse || ordered || unknown || n.ClosedBy() == cluster.Person
}

func (c *check) whyIdle(name hostlist.Name) *fault.Cause {
	const destroy = "to destroy the VM, run slurm-tfe-suspend"
	switch n, shown := c.Nodes.Value[name]; {
	case n.Is(cluster.Completing):
		return fault.New(fault.Slurm, "a job is stuck completing, so Slurm does not suspend the node").
			WithNext("look on the node for an Epilog or a process that hangs; " + destroy + " --force {nodes}")
	case n.Dead():
		return Problem{Code: Dead}.causeOrDefault()
	case n.ClosedBy() == cluster.SlurmCheck:
		return slurmDrain(n)
	case shown && n.On() && !c.status[name].LosesVM():
		return unexplained("Slurm has not suspended it, though SuspendTime has passed",
			"look in slurmctld's log; "+destroy+" {nodes}")
	}
	return unexplained("Slurm does not want it, but no run has destroyed its VM yet", "run slurm-tfe history {nodes}")
}

// survivors returns the nodes whose VM outlived a run that succeeded, and why. Such a
// node becomes a new orphan each time, so it is never past its grace.
func survivors(history []event.Event) map[hostlist.Name]*fault.Cause {
	found := map[hostlist.Name]*fault.Cause{}
	for _, e := range history {
		for name := range e.Nodes {
			if e.Kind == event.Refused && e.Run != "" && e.Cause == fault.Configuration {
				found[name] = e.AsCause()
			} else if e.Kind == event.Destroyed || e.Kind == event.Built {
				delete(found, name)
			}
		}
	}
	return found
}

// waitClock returns a measure of how long a VM has waited for its run. It stops for a
// pause, and starts again from zero after it.
func (c *check) waitClock() func(since time.Time) time.Duration {
	now, unpaused := c.Now, time.Time{}
	if o := c.State.CurrentPause(); o != nil {
		now = o.From
	}
	for _, e := range slices.Backward(c.History) {
		if e.Kind == event.OrderEnded && e.Order == orders.Pause {
			unpaused = e.At
			break
		}
	}
	return func(since time.Time) time.Duration { return now.Sub(clock.Later(since, unpaused)) }
}
