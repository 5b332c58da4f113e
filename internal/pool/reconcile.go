package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Drift is a way in which Slurm, the pool and the VMs disagree about a node
// that has no work.
type Drift string

// The kinds of drift.
const (
	NoDrift   Drift = ""
	Orphan    Drift = "orphan"     // it was given up, but it has a VM or is in the pool
	UnknownVM Drift = "unknown_vm" // the same, but nobody has given it up
	Unserved  Drift = "unserved"   // Slurm is waiting for it
	Unpooled  Drift = "unpooled"   // it runs or is kept, but the next full apply would destroy it
	LeftShut  Drift = "left_shut"  // it has no VM, and is still down or drained for it
	Vanished  Drift = "vanished"   // Slurm has it as up, but it has no VM
	Dead      Drift = "dead"       // it has a VM, and Slurm has set it down as not responding
	Unusable  Drift = "unusable"   // it is powered down, but marked as not responding, so no job may get it
	StillHeld Drift = "still_held" // Slurm shows a hold that the journal has lost
)

// Views is how Slurm, the pool, the resource list and the journal see one node.
type Views struct {
	Slurm         cluster.Node
	InPool, HasVM bool
	Record        vm.Record
}

// DriftOf compares the views of one node.
func (p Policy) DriftOf(name hostlist.Name, v Views, now time.Time) Drift {
	n, inPool, hasVM := v.Slurm, v.InPool, v.HasVM
	static := p.Static(name, inPool, hasVM)
	ours := n.ClosedBy() == cluster.Us
	unpooled := hasVM && !inPool && !static
	onItsWayOut := ours && unpooled && !n.Is(cluster.Allocated|cluster.Completing) && !p.ordered.Has(name)
	unwanted := (n.Off() || onItsWayOut) && (inPool || hasVM) && !static && !p.Keeps(name)
	givenUp := v.Record.MayBeDestroyed() || !inPool || n.Is(cluster.PoweringDown) && !v.Record.StrangeToSlurm()
	switch {
	case n.Is(cluster.Rebooting), n.Claimed(), n.Is(cluster.PoweringUp) && static:
		return NoDrift
	case n.Is(cluster.PoweringUp):
		return Unserved
	case unwanted && givenUp:
		return Orphan
	case unwanted:
		return UnknownVM
	case unpooled && (n.Off() || ours && p.ordered.Has(name)):
		return Unpooled
	case ours:
		return p.driftUnderOurDrain(name, n, now)
	}
	return driftWithoutOurDrain(n, inPool, hasVM, static)
}

func (p Policy) driftUnderOurDrain(name hostlist.Name, n cluster.Node, now time.Time) Drift {
	switch why, _ := reason.Parse(n.Reason); {
	case p.ordered.Has(name):
		return NoDrift
	case n.Off() && (why.Until.After(now) || why.Ends == reason.ByHand):
		return StillHeld
	}
	return LeftShut
}

func driftWithoutOurDrain(n cluster.Node, inPool, hasVM, static bool) Drift {
	switch {
	case n.Off() && n.Is(cluster.Down) && n.ClosedBy() == cluster.Slurm: // it timed out, or was dead
		return LeftShut
	case n.Is(cluster.PoweredDown) && n.Is(cluster.NotResponding) && n.ClosedBy() == cluster.Nobody && !hasVM:
		return Unusable
	case n.Dead() && inPool:
		return Dead
	case !n.On() || !n.Is(cluster.Cloud) || static:
		return NoDrift
	case !hasVM:
		return Vanished
	case !inPool:
		return Unpooled
	}
	return NoDrift
}

// reconcile compares all of Slurm, the pool and the resource list. If one of
// them is unknown it does nothing: the timer will ask again.
func (d *decider) reconcile() {
	nodes, ok := d.read.Nodes()
	if !ok {
		return
	}
	pool, ok := d.read.Pool()
	if !ok {
		return
	}
	inventory, ok := d.read.Inventory()
	if !ok {
		return
	}
	if !d.policy.Proxy {
		d.read.Queue() // for a run that was left waiting
	}
	firstSeen := d.state.Orphans
	d.state.Orphans = map[hostlist.Name]time.Time{}
	vms := d.state.VMs(inventory)
	d.state.Strays = d.policy.Strays(nodes, pool, vms)
	for name := range hostlist.Keys(d.state.Records).Union(pool.Union(vms).Filter(hostlist.Keys(nodes).Has)) {
		switch inPool, hasVM := pool.Has(name), vms.Has(name); {
		case d.tasks.get(name).Step != step.Done:
		case !inPool && !hasVM, d.policy.Static(name, inPool, hasVM):
			d.vms.NoteNone(name)
		default:
			d.vms.Compare(name)
		}
	}
	d.trackVMs(nodes, pool, vms)
	dead, refilled := hostlist.Set{}, false
	for _, name := range hostlist.Keys(nodes).Sorted() {
		t := d.tasks.get(name)
		views := Views{Slurm: t.Slurm, InPool: pool.Has(name), HasVM: vms.Has(name), Record: d.vms.Of(name)}
		switch drift := t.policy.DriftOf(name, views, d.read.Now); {
		case t.Step != step.Done:
		case drift == Dead:
			dead.Add(name)
		default:
			d.orders.CompareKept(name, views.HasVM && !d.policy.Static(name, views.InPool, views.HasVM))
			t.repair(drift, vms.Has(name), firstSeen[name])
			refilled = refilled || drift == Unpooled
		}
	}
	if refilled {
		d.state.Refills = d.state.Refills.Recent(d.read.Now).Fail(d.read.Now)
	}
	if !NetworkIsDown(nodes, d.read.Now) {
		d.replaceDead(dead)
	}
	d.compared = true
}

func (t *task) repair(drift Drift, hasVM bool, orphanSince time.Time) {
	held := t.d.holds.Held(t.Name)
	switch {
	case drift == Orphan:
		t.orphan(orphanSince)
	case drift == UnknownVM:
		if _, known := t.d.vms.GivenUp(t.Name); known {
			t.d.vms.NoteUnknown(t.Name)
		}
	case drift == Unserved:
		t.Adopt(!orphanSince.IsZero())
	case drift == Unpooled && t.Slurm.Off():
		t.Note(event.Adopted, "it is kept, but is not in the pool")
		t.Begin(step.Keep)
	case drift == Unpooled:
		t.Note(event.Adopted, "it is up, but is not in the pool")
		t.Begin(step.Retain)
	case drift == LeftShut && !held && t.Slurm.On() && !hasVM: // lifting the drain would let jobs land on nothing
		t.Begin(step.Release)
	case drift == LeftShut && !held:
		t.WishInService("there is no reason for it to be out of service")
		t.Note(event.Lifted, "back in service")
	case drift == Unusable && !held:
		t.makeUsable()
	case drift == StillHeld && !held:
		why, _ := reason.Parse(t.Slurm.Reason)
		t.d.holds.Restore(t.Name, why)
	case !orphanSince.IsZero() && t.Slurm.Claimed():
		t.d.state.Orphans[t.Name] = orphanSince
	}
}

func (t *task) orphan(since time.Time) {
	t.d.vms.NoteRemoval(t.Name)
	if since.IsZero() {
		since = t.Now
		t.Note(event.Orphaned,
			"Slurm does not want it; its VM will be destroyed after "+text.Duration(t.policy.OrphanGrace))
	}
	if t.Now.Sub(since) < t.policy.OrphanGrace {
		t.d.state.Orphans[t.Name] = since
		return
	}
	t.Note(event.Orphaned, "Slurm does not want it, and orphan_grace has passed")
	t.Begin(step.Destroy)
}
