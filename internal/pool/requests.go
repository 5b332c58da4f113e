package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

const (
	// hookDelay is the longest that a hook takes from Slurm's call to its request.
	hookDelay = 10 * time.Second
	// slurmPatience is the least that a resume by hand waits for Slurm to comply.
	slurmPatience = 10 * time.Minute
)

// admitRequests turns requests into work, in order, as Slurm confirms them.
func (d *decider) admitRequests() {
	var waiting []Request
	recovering := hostlist.Set{} // a rebuild's resume must not overtake its recover
	for _, r := range d.Requests {
		if r.Verb == Reconcile {
			d.reconcile()
			continue
		}
		r.Nodes = r.Nodes.Filter(func(name hostlist.Name) bool {
			return r.Rebuild && recovering.Has(name) || !d.admit(r, name)
		})
		if r.Verb == Recover {
			recovering = recovering.Union(r.Nodes)
		}
		if len(r.Nodes) > 0 {
			waiting = append(waiting, r)
		}
	}
	d.Requests = waiting
}

// admit handles one node of a request, and reports whether it is through.
func (d *decider) admit(r Request, name hostlist.Name) bool {
	if r.NoSlurm {
		d.admitWithoutSlurm(r, name)
		return true
	}
	nodes, ok := d.nodes()
	if !ok {
		return false
	}
	n, known := nodes[name]
	switch {
	case !known:
		d.refuse(name, fault.New(fault.Usage, "Slurm does not know this node"))
		return true
	case r.Verb == Recover:
		return d.admitRecover(r, name, n)
	case r.Verb == Resume:
		return d.admitResume(r, name, n)
	}
	return d.admitSuspend(r, name, n)
}

func (d *decider) refuse(name hostlist.Name, cause *fault.Cause) {
	d.noteCause(Refused, name, "", cause)
}

func (d *decider) admitWithoutSlurm(r Request, name hostlist.Name) {
	w := d.Work[name]
	if goal := r.Verb.Goal(); w.Goal != goal {
		w = d.turn(w, goal)
	}
	w.NoSlurm, w.Force, w.NotBefore = true, r.Force, time.Time{}
	d.Work[name] = w
}

// turn returns the work that takes the place of w, which may be empty.
func (d *decider) turn(w Work, goal Goal) Work {
	next := Work{Goal: goal, Step: Check, Since: d.now, Closure: w.Closure, Young: w.Young, LastRun: w.LastRun}
	switch w.Step {
	case Destroy: // whatever the goal, the old VM goes first
		next.Step, next.Mark, next.Synced = Destroy, w.Mark, w.Synced
	case Build, Boot:
		next.Step, next.Young = Destroy, true
	case Release:
		if w.Gone { // the resource list may still show the VM
			next.Step, next.Gone = Release, true
			if goal == Up {
				next.Step, next.Young, next.Gone = Build, false, false
			}
		}
	case Check:
		next.OldVM = w.OldVM || w.Goal == Down
	case Retain:
	}
	return next
}

func (d *decider) admitResume(r Request, name hostlist.Name, n cluster.Node) bool {
	w, exists := d.Work[name]
	switch {
	case r.Rebuild && w.Goal == Down: // recover is still clearing its old VM away
		return false
	case n.Is(cluster.PoweringUp):
		// A repeat changes nothing. But reconcile can beat the hook to a node, and
		// then it has adopted a VM that is older than Slurm's request.
		outrun := w.Adopted && r.At.Sub(w.Since) < hookDelay
		if !exists || w.NoSlurm || w.Goal == Up && (w.Lapsed || outrun) {
			next := d.turn(w, Up)
			next.Young = next.Young && !outrun
			if _, orphan := d.Orphans[name]; orphan {
				next.OldVM = true
			}
			d.Work[name] = next
		}
		return true
	case n.Registered() && !n.Is(cluster.PowerDownAsked) && w.Goal != Down:
		if !exists {
			d.note(Ready, name, "already up")
		}
		return true
	case !r.Ask.Has(name):
		if !exists {
			d.note(Dropped, name, "Slurm is not powering it up")
		}
		return true
	}
	return d.askPowerUp(r, name, n)
}

// askPowerUp serves a resume by hand. The pool changes only once Slurm shows
// the node powering up, because Slurm rejects a VM that booted before that.
func (d *decider) askPowerUp(r Request, name hostlist.Name, n cluster.Node) bool {
	patience := max(d.GiveUpAfter, slurmPatience)
	_, working := d.Work[name]
	switch {
	case n.Is(cluster.PowerUpAsked): // ResumeRate can delay it for long, but it will come
		return false
	case d.now.Sub(r.At) > patience:
		d.refuse(name, fault.New(fault.Slurm, "Slurm has not powered it up after %s", patience).WithNext("slurm-tfe why %s", name))
		return true
	case working || n.Is(cluster.PoweringDown|cluster.PowerDownAsked): // Slurm would drop the request
		return false
	case n.On():
		d.refuse(name, fault.New(fault.Slurm, "Slurm has it as up, but it is not healthy").WithNext("slurm-tfe recover %s", name))
		return true
	}
	static, known := d.static(name)
	if _, readable := d.pool(); !known || !readable {
		return d.refuseIfHopeless(r, name)
	}
	if static {
		d.note(Spared, name, "static node: it has its VM")
		return true
	}
	if !d.Holds[name].Placed { // else tendHolds ends the hold, once Slurm shows it lifted
		delete(d.Holds, name)
	}
	d.lift(name, n, "resumed by hand")
	d.do(PowerUp, name, "resumed by hand")
	return false
}

// refuseIfHopeless ends a request that has changed nothing yet, if waiting
// for the workspace cannot help.
func (d *decider) refuseIfHopeless(r Request, name hostlist.Name) bool {
	cause := d.obstacle()
	if cause == nil || cause.Kind.Passes() && !d.due(r.At.Add(d.GiveUpAfter)) {
		return false
	}
	d.refuse(name, cause)
	return true
}

// static reports whether the node's VM exists whatever the pool says.
func (d *decider) static(name hostlist.Name) (static, known bool) {
	if !d.Excluded.Has(name) {
		return false, true
	}
	if w, ok := d.Work[name]; ok && w.Step != Check {
		return false, true // it is out of the pool because we took it out
	}
	return d.outsidePool(name)
}

// outsidePool reports whether the node has a VM though the pool lacks it.
func (d *decider) outsidePool(name hostlist.Name) (outside, known bool) {
	pool, ok := d.pool()
	if !ok || pool.Has(name) {
		return false, ok
	}
	inventory, ok := d.inventory()
	return inventory.VMs.Has(name), ok
}

func (d *decider) admitSuspend(r Request, name hostlist.Name, n cluster.Node) bool {
	w, exists := d.Work[name]
	switch {
	case n.Unwanted():
		_, held := d.Holds[name]
		switch {
		case exists && w.Goal == Down && !w.NoSlurm:
			if r.At.Sub(w.Since) > hookDelay { // a person asks again, so try again now
				w.NotBefore = time.Time{}
				d.Work[name] = w
			}
		case exists && !w.NoSlurm: // tend turns it round
		case held && n.Is(cluster.PoweringDown): // Slurm's echo of our own handing back
			d.note(Off, name, "already has no VM")
		default:
			d.Work[name] = d.stopped(name, n, d.turn(w, Down))
		}
		return true
	case !r.Ask.Has(name):
		return d.lateSuspend(r, name, n)
	}
	return d.askPowerDown(r, name, n)
}

// lateSuspend handles a suspend that Slurm has gone back on since.
func (d *decider) lateSuspend(r Request, name hostlist.Name, n cluster.Node) bool {
	w, exists := d.Work[name]
	switch {
	case exists && w.Goal == Up:
		w.Lapsed = w.Lapsed || r.At.After(w.Since)
		w.OldVM = w.OldVM || w.Step == Check // nothing has destroyed the VM that Slurm gave up
		d.Work[name] = w
	case !exists && !n.On(): // Slurm wants it again, but its old VM is still to go
		d.Work[name] = d.turn(w, Down)
		return true
	}
	if w.Goal != Down {
		d.note(Dropped, name, "Slurm is not powering it down")
	}
	return true
}

// askPowerDown serves a suspend by hand.
func (d *decider) askPowerDown(r Request, name hostlist.Name, n cluster.Node) bool {
	static, known := d.static(name)
	if !known {
		return d.refuseIfHopeless(r, name)
	}
	busy, ok := d.busy()
	if !ok {
		return false
	}
	switch {
	case static:
		d.refuse(name, fault.New(fault.Usage, "it is a static node").WithNext("remove it in main.tf, if it should go"))
	case d.Keep.Has(name):
		d.refuse(name, errKept)
	case n.Is(cluster.Rebooting):
		d.refuse(name, errRebooting)
	case !r.Force && (busy.Has(name) || n.Is(cluster.Allocated|cluster.Completing)):
		d.refuse(name, errBusy)
	default:
		d.powerDown(name, r.Force)
	}
	return true
}

var (
	errKept      = fault.New(fault.Usage, "the keep setting protects it").WithNext("take it out of keep first")
	errRebooting = fault.New(fault.Slurm, "it is rebooting").WithNext("try again when it is back")
	errBusy      = fault.New(fault.Slurm, "it has a job").WithNext("wait for the job, or use slurm-tfe-suspend --force to requeue it")
)

// powerDown makes Slurm power a node down at once, and starts the work that
// destroys its VM when Slurm shows that.
func (d *decider) powerDown(name hostlist.Name, force bool) {
	w := d.Work[name]
	if w.Goal != Down || w.NoSlurm {
		w = d.turn(w, Down)
	}
	w.Returning, w.Force = true, force
	d.Work[name] = w
}
