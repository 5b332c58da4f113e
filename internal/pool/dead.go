package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	// manySilent is how many nodes must fall silent together for the network to be blamed.
	manySilent = 3
	// together is long enough for Slurm to notice that of all of them.
	together = 10 * time.Minute
)

// NetworkIsDown reports whether several nodes went silent together, and no node answers at all.
func NetworkIsDown(nodes cluster.Nodes, now time.Time) bool {
	var silentSince []time.Time
	for _, n := range nodes {
		switch {
		case !n.On():
		case !n.Is(cluster.NotResponding):
			return false
		case n.Dead():
			silentSince = append(silentSince, n.Since)
		case n.ClosedBy() == cluster.Nobody: // Slurm has yet to set it down
			silentSince = append(silentSince, now)
		}
	}
	slices.SortFunc(silentSince, time.Time.Compare)
	for i := manySilent - 1; i < len(silentSince); i++ {
		if silentSince[i].Sub(silentSince[i-manySilent+1]) <= together {
			return true
		}
	}
	return false
}

// noteSilence records that Slurm could not hear a node now, however healthy that was.
func (d *decider) noteSilence() {
	if nodes := d.read.Seen.Nodes; nodes.Err != nil || NetworkIsDown(nodes.Value, d.read.Now) {
		// It is rounded, so that the journal is not written at each look.
		d.state.NoneAnswered = d.read.Now.Truncate(d.policy.PollInterval * snapshot.Slowest)
	}
}

// DeadAt returns when a node that Slurm has set down has been silent for long enough to be replaced.
func (s State) DeadAt(n cluster.Node, p Policy) time.Time {
	return clock.Later(n.Since, s.NoneAnswered).Add(p.ReplaceDeadAfter)
}

// ReplacesDead reports whether replace_dead_after applies to the node. It spares one that Slurm never suspends.
func (p Policy) ReplacesDead(name hostlist.Name) bool {
	if p.Of(name).ReplaceDeadAfter == 0 || p.Keeps(name) || p.Excluded.Has(name) {
		return false
	}
	_, suspends := p.SuspendTime(name)
	return suspends
}

// replaceDead takes the VMs of nodes that were pre-empted or have crashed, and returns the nodes to service.
func (d *decider) replaceDead(down hostlist.Set) {
	due := down.Filter(func(name hostlist.Name) bool {
		t := d.tasks.get(name)
		longEnough := !t.Slurm.Since.IsZero() && !d.read.Now.Before(d.state.DeadAt(t.Slurm, t.policy))
		return longEnough && d.policy.ReplacesDead(name)
	})
	for _, name := range d.read.Silent(due).Sorted() {
		t := d.tasks.get(name)
		wait := text.Duration(t.policy.ReplaceDeadAfter)
		t.Note(event.Adopted, "it has been down and not responding for over "+wait+", so its VM is destroyed")
		t.ClearOut()
		t.d.vms.GiveUp(t.Name, vm.Dead)
		t.Force = true // a job can be stuck completing on it
	}
}

// makeUsable clears the NOT_RESPONDING that RESUME or UNDRAIN leaves on a node that is off.
// Only powering it down again does that for good.
func (t *task) makeUsable() {
	if mayTry := t.d.holds.TryReset(t.Name); !mayTry {
		return
	}
	t.d.slurm.Update(t.Name, cluster.SetPowerDown, "it is marked as not responding, though it is powered down")
	t.Note(event.Lifted, "it was marked as not responding, so no job could get it")
}

// Strays returns the VMs in the pool that are not nodes, as when slurm.conf has lost them.
// They are billed, but only a person can say that they should go.
func (p Policy) Strays(nodes cluster.Nodes, pool, vms hostlist.Set) hostlist.Set {
	notNodes := pool.Filter(vms.Has).Without(hostlist.Keys(nodes)).Without(p.Declared)
	return notNodes.Without(notNodes.Filter(p.Keeps))
}
