package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Stranded returns the nodes that power saving has left out of service, or
// waiting for a VM that nobody is building.
func Stranded(state State, nodes cluster.Nodes) hostlist.Set {
	stranded := hostlist.Set{}
	for name, n := range nodes {
		_, working := state.Work[name]
		by := n.ClosedBy()
		managed := n.Is(cluster.Cloud) || !n.On() || by == cluster.Us
		closed := by == cluster.Us || by == cluster.Slurm
		if managed && !n.Is(cluster.Rebooting) && (closed || n.Is(cluster.PoweringUp) && !working) {
			stranded.Add(name)
		}
	}
	return stranded
}

func (d *decider) admitRecover(r Request, name hostlist.Name, n cluster.Node) bool {
	static, known := d.static(name)
	if _, readable := d.pool(); !known || !readable {
		return d.refuseIfHopeless(r, name)
	}
	busy, ok := d.busy()
	if !ok {
		return false
	}
	w, working := d.Work[name]
	d.rememberClosure(n, &w) // which powering down may just have cleared
	protected := static || d.Keep.Has(name)
	healthy := n.Registered() && n.ClosedBy() != cluster.Us
	switch {
	case w.Closure != nil && !r.Force:
		d.refuse(name, fault.New(fault.Slurm, "a person took it out of service: %s", w.Closure.Reason).
			WithNext("slurm-tfe recover --force %s", name))
		return true
	case n.Is(cluster.Rebooting):
		d.refuse(name, errRebooting)
		return true
	case protected && r.Rebuild:
		d.refuse(name, fault.New(fault.Usage, "it is static or kept, so its VM is never destroyed"))
		return true
	case protected || healthy && !r.Rebuild:
		d.reopen(name, n)
	case busy.Has(name):
		d.refuse(name, errBusy)
		return true
	case n.Is(cluster.PoweringUp) && !r.Rebuild:
		if n.ClosedBy() != cluster.Nobody && (n.ClosedBy() != cluster.Us || !working) { // else the work lifts it
			d.reopen(name, n)
		}
		if !working {
			d.note(Adopted, name, "Slurm is waiting for it")
			d.Work[name] = Work{Goal: Up, Step: Check, Since: d.now, Adopted: true}
		}
	default:
		d.clearOut(name, n, w)
	}
	delete(d.Holds, name)
	delete(d.Strikes, StrikeKey(name))
	delete(d.Strikes, kindKey(name.Kind()))
	return true
}

// reopen puts a node back in service as it is.
func (d *decider) reopen(name hostlist.Name, n cluster.Node) {
	if n.ClosedBy() == cluster.Nobody {
		d.note(Spared, name, "already in service")
		return
	}
	if w, working := d.Work[name]; working {
		w.Closure = nil
		d.Work[name] = w
	}
	d.do(liftKind(n), name, "recovered by hand")
	d.note(Lifted, name, "back in service")
}

// clearOut sends a node down the path of any suspend, which destroys what VM
// it has and ends by lifting our drain.
func (d *decider) clearOut(name hostlist.Name, n cluster.Node, w Work) {
	if w.Goal != Down {
		w = d.turn(w, Down)
	}
	w.Closure, w.Cause, w.NoSlurm = nil, nil, false
	w.NotBefore, w.Returning = d.now, !n.Off() || n.Is(cluster.Allocated)
	w.Override = n.ClosedBy() == cluster.Person
	d.Work[name] = w
}
