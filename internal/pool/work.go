package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// tend moves one node's work on, and reports whether any remains.
func (d *decider) tend(name hostlist.Name, w *Work) bool {
	delete(d.Orphans, name)
	if w.NoSlurm {
		return d.tendWithoutSlurm(name, w)
	}
	nodes, ok := d.nodes()
	if !ok {
		w.Fenced = false
		return true
	}
	n, known := nodes[name]
	if !known {
		return d.tendUnseen(name, w)
	}
	if w.Override && n.ClosedBy() == cluster.Person {
		n.Reason = cluster.ReasonPrefix // the person who recovers it has made it ours
	} else {
		w.Override = false
	}
	d.rememberClosure(n, w)
	d.align(name, n, w)
	if w.Goal == Up {
		if more := d.tendUp(name, n, w); w.Goal == Up {
			return more
		}
	}
	return d.tendDown(name, n, w)
}

// align turns the work round when Slurm has changed its mind, without waiting
// for the hook that says so.
func (d *decider) align(name hostlist.Name, n cluster.Node, w *Work) {
	switch {
	case w.Goal == Up && n.Off():
		if w.Step != Retain && !n.TimedOut() {
			d.note(Dropped, name, "Slurm powered it down before it was ready")
		}
		*w = d.stopped(name, n, d.turn(*w, Down))
	case w.Goal == Up || w.Returning:
	case n.Is(cluster.PoweringUp):
		d.note(Dropped, name, "Slurm wants it again")
		*w = d.turn(*w, Up)
	case n.On() && !n.Is(cluster.PowerDownAsked) && w.Mark == "" && !w.Gone:
		// Its slurmd has registered. If that was before our drain, SuspendTime
		// applies again.
		if busy, _ := d.busy(); n.ClosedBy() != cluster.Us || busy.Has(name) {
			d.note(Dropped, name, "Slurm has it as up again")
			*w = w.leftRunning(d.now)
		}
	}
}

// leftRunning returns the work that remains on a node that turns out to be in
// use: undoing what we did towards destroying it.
func (w *Work) leftRunning(now time.Time) Work {
	return Work{Goal: Up, Step: Retain, Since: now, Synced: w.Step != Destroy} // only Destroy takes a name out
}

// check chooses the first step of new work, and reports whether work remains.
func (d *decider) check(name hostlist.Name, w *Work) bool {
	pool, ok := d.pool()
	if !ok {
		return true
	}
	inPool, listed := pool.Has(name), false
	if d.mustList(name, w, inPool) {
		inventory, ok := d.inventory()
		if !ok {
			return true
		}
		listed = inventory.VMs.Has(name)
	}
	// A VM is this request's own only if Slurm's asking is old news, or no concern.
	asFound := (w.Adopted || w.NoSlurm) && !w.OldVM
	switch {
	case d.Static(name, inPool, listed), w.NoSlurm && !d.NodesDeclared && listed && !inPool:
		d.note(Spared, name, "static: its VM does not depend on the pool")
		return false
	case w.Goal == Down && (inPool || listed):
		w.advance(Destroy)
	case w.Goal == Down:
		w.advance(Release)
	case asFound && inPool && listed:
		w.advance(Boot)
		w.Synced = true
	case listed || inPool && !asFound:
		w.advance(Destroy)
		w.Adopted = false
		d.note(Rebuilt, name, "Slurm would reject its old VM, so that goes first")
	default:
		w.advance(Build)
		w.Rerun, w.Adopted = w.Adopted, false // a run that we know nothing of may be building it
	}
	return true
}

// mustList reports whether the first step depends on the resource list. That is
// slow, so a plain resume or suspend does without it, unless it is at hand.
func (d *decider) mustList(name hostlist.Name, w *Work, inPool bool) bool {
	mayHaveVM := w.Goal == Down || w.OldVM || d.Excluded.Has(name)
	return w.Adopted || w.NoSlurm || !inPool && mayHaveVM || d.Addresses.Instance == "" || d.seen.Inventory.Asked
}

func (w *Work) advance(step Step) {
	w.Step, w.Synced, w.Mark, w.Fenced = step, false, "", false
	w.Tries, w.NotBefore, w.Snag = 0, time.Time{}, nil
}

func (d *decider) tendWithoutSlurm(name hostlist.Name, w *Work) bool {
	if w.Step == Check && !d.check(name, w) {
		return false
	}
	switch {
	case w.Step == Boot || w.Step == Retain && w.Synced:
		d.note(Ready, name, "it has its VM; Slurm was not asked")
		return false
	case w.Step == Release:
		d.note(Off, name, "it has no VM; Slurm was not asked")
		return false
	case w.Step == Destroy && w.Mark == "" && d.Keep.Has(name):
		d.refuse(name, errKept)
		return false
	case w.Step == Destroy && w.Mark == "":
		// If Slurm does answer, what it says about jobs still counts.
		if busy, _ := d.busy(); busy.Has(name) && !w.Force {
			d.refuse(name, errBusy)
			*w = w.leftRunning(d.now)
			return true
		}
		w.Fenced = d.seen.Jobs.Asked
	}
	if cause := d.hopeless(w); cause != nil && w.Goal == Up {
		d.fail(name, w, cause)
	}
	return true
}

// tendUnseen handles a node that has left Slurm's answer: it was taken out of
// slurm.conf, or Slurm hides it while it is powered down.
func (d *decider) tendUnseen(name hostlist.Name, w *Work) bool {
	switch {
	case w.Goal == Down && w.Step == Destroy && w.Fenced:
		return true // Slurm knew it when it gave it up
	case w.Goal == Down && w.Gone:
		d.do(SetIdle, name, "its VM is gone")
		d.note(Off, name, "powered down")
	default:
		d.note(Dropped, name, "Slurm no longer shows it")
	}
	return false
}

// hopeless returns the cause for which a node that is coming up should wait no
// longer. It also keeps the clock of give_up_after.
func (d *decider) hopeless(w *Work) *fault.Cause {
	if w.Step == Boot || w.Step == Retain {
		return nil
	}
	cause := d.obstacle()
	// A run that is under way builds the node whether or not we can watch it.
	if cause != nil && !cause.Kind.Passes() && w.Mark == "" {
		return cause
	}
	if cause == nil {
		cause = d.blocker()
	}
	if cause == nil {
		return nil
	}
	if w.Stalled.IsZero() {
		w.Stalled = d.now
	}
	if !d.due(w.Stalled.Add(d.GiveUpAfter)) {
		return nil
	}
	gaveUp := *cause
	gaveUp.Text = "gave up after " + d.GiveUpAfter.String() + ": " + cause.Text
	return &gaveUp
}
