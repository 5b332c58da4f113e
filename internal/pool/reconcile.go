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

// DriftOf compares the three views of one node.
func (p Policy) DriftOf(name hostlist.Name, n cluster.Node, inPool, hasVM bool, now time.Time) Drift {
	static := p.Excluded.Has(name) && hasVM && !inPool
	spared := static || p.Keep.Has(name)
	ours := n.ClosedBy() == cluster.Us
	_, until := ParseReason(n.Reason)
	switch {
	case n.Is(cluster.Rebooting):
	case n.Is(cluster.PoweringUp):
		if !static {
			return Unserved
		}
	case n.Is(cluster.Allocated|cluster.PowerUpAsked) && n.Off():
	case (n.Off() || ours && !n.Is(cluster.Allocated|cluster.Completing)) && (inPool || hasVM) && !spared:
		return Orphan
	case ours && n.Off() && until.After(now):
		return StillHeld
	case ours || n.TimedOut():
		return LeftShut
	case n.On() && hasVM && !inPool && !static && n.Is(cluster.Cloud):
		return Unpooled
	case n.On() && !hasVM && n.Is(cluster.Cloud):
		return Vanished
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
			if wasOrphan && n.Off() && n.Is(cluster.Allocated|cluster.PowerUpAsked) {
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
