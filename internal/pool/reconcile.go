package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Drift is a way in which Slurm, the pool and the VMs disagree about a node
// that no work is tending.
type Drift string

// The kinds of drift.
const (
	NoDrift   Drift = ""
	Orphan    Drift = "orphan"     // Slurm does not want it, but it has a VM or is in the pool
	Unserved  Drift = "unserved"   // Slurm is waiting for it
	Unpooled  Drift = "unpooled"   // it runs, but the next full apply would destroy it
	LeftShut  Drift = "left_shut"  // it has no VM, and is still down or drained for it
	Vanished  Drift = "vanished"   // Slurm has it as up, but it has no VM
	StillHeld Drift = "still_held" // Slurm shows a hold that the journal has lost
)

// Static reports whether the node's VM exists whatever the pool says.
func (p Policy) Static(name hostlist.Name, inPool, hasVM bool) bool {
	return p.Excluded.Has(name) && hasVM && !inPool
}

// DriftOf compares the three views of one node.
func (p Policy) DriftOf(name hostlist.Name, n cluster.Node, inPool, hasVM bool, now time.Time) Drift {
	static := p.Static(name, inPool, hasVM)
	ours := n.ClosedBy() == cluster.Us
	unwanted := n.Off() || ours && !n.Is(cluster.Allocated|cluster.Completing)
	_, until := ParseReason(n.Reason)
	switch {
	case n.Is(cluster.Rebooting), n.Claimed(), n.Is(cluster.PoweringUp) && static:
		return NoDrift
	case n.Is(cluster.PoweringUp):
		return Unserved
	case unwanted && (inPool || hasVM) && !static && !p.Keep.Has(name):
		return Orphan
	case ours && n.Off() && until.After(now):
		return StillHeld
	case ours || n.TimedOut():
		return LeftShut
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
	nodes, ok := d.nodes()
	if !ok {
		return
	}
	pool, ok := d.pool()
	if !ok {
		return
	}
	inventory, ok := d.inventory()
	if !ok {
		return
	}
	firstSeen := d.Orphans
	d.Orphans = map[hostlist.Name]time.Time{}
	for name, n := range nodes {
		if _, working := d.Work[name]; working || name.Check() != nil {
			continue
		}
		since, wasOrphan := firstSeen[name]
		switch d.DriftOf(name, n, pool.Has(name), inventory.VMs.Has(name), d.now) {
		case Orphan:
			d.orphan(name, since)
		case Unserved:
			d.note(Adopted, name, "Slurm is waiting for it")
			d.Work[name] = Work{Goal: Up, Step: Check, Since: d.now, Adopted: true, OldVM: wasOrphan}
		case Unpooled:
			d.note(Adopted, name, "it runs, but is not in the pool")
			d.Work[name] = Work{Goal: Up, Step: Retain, Since: d.now}
		case LeftShut:
			d.reopenLeftShut(name, n, inventory.VMs.Has(name))
		case StillHeld:
			if _, held := d.Holds[name]; !held {
				cause, until := ParseReason(n.Reason)
				d.Holds[name] = Hold{Until: until, Cause: fault.New(fault.Unknown, "%s", cause), Placed: true}
			}
		case NoDrift, Vanished: // only a person knows where the VM went
			if wasOrphan && n.Claimed() {
				d.Orphans[name] = since
			}
		}
	}
}

func (d *decider) orphan(name hostlist.Name, since time.Time) {
	if since.IsZero() {
		since = d.now
		d.note(Orphaned, name, "Slurm does not want it; it goes after "+d.OrphanGrace.String())
	}
	if d.now.Sub(since) < d.OrphanGrace {
		d.Orphans[name] = since
		return
	}
	d.note(Orphaned, name, "Slurm does not want it, and its grace is over")
	d.Work[name] = Work{Goal: Down, Step: Destroy, Since: d.now}
}

func (d *decider) reopenLeftShut(name hostlist.Name, n cluster.Node, hasVM bool) {
	if _, held := d.Holds[name]; held {
		return
	}
	if n.On() && !hasVM { // lifting the drain would let jobs land on nothing
		d.Work[name] = Work{Goal: Down, Step: Release, Since: d.now}
		return
	}
	d.lift(name, n, "nothing keeps it out of service")
	d.note(Lifted, name, "back in service")
}
