package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// tendUp sees a node through to ready. It may turn the work to Down.
func (d *decider) tendUp(name hostlist.Name, n cluster.Node, w *Work) bool {
	delete(d.Holds, name)
	switch {
	case w.Step == Retain:
		return d.retain(name, n, w)
	case w.Step == Check && n.Is(cluster.Rebooting):
		d.note(Spared, name, "it is rebooting")
		return false
	case n.Is(cluster.InvalidReg):
		d.fail(name, w, fault.New(fault.Registration, "invalid registration: %s", n.Reason).
			WithNext("make the node's line in slurm.conf match what the VM has"))
		return true
	case n.On() && n.Is(cluster.NotResponding) && n.Is(cluster.PowerDownAsked):
		d.note(Dropped, name, "Slurm powered it down before it was ready")
		*w = d.turn(*w, Down)
		return true
	case n.On():
		return d.registered(name, n, w)
	}

	if w.Step == Check && !d.check(name, w) {
		return false
	}
	if w.Step == Destroy {
		d.fenceRebuild(name, n, w)
	} else if w.Step != Check && n.ClosedBy() == cluster.Us {
		d.do(Undrain, name, "its old VM is gone")
	}
	if w.Goal == Down {
		return true
	}
	if cause := d.hopeless(w); cause != nil {
		if w.Step == Check && d.Excluded.Has(name) { // it may be static, and boot by itself
			d.noteCause(Failed, name, "", cause)
			return false
		}
		d.fail(name, w, cause)
	}
	return true
}

// fenceRebuild makes it safe to destroy the old VM of a node that is powering up.
func (d *decider) fenceRebuild(name hostlist.Name, n cluster.Node, w *Work) {
	switch {
	case n.Is(cluster.Rebooting):
		w.Fenced = false
	case d.Keep.Has(name) && w.Mark == "":
		w.advance(Build)
		w.Rerun = true
		w.Snag = fault.New(fault.OldVM, "keep protects its old VM, which Slurm accepts only after a reboot")
		d.noteCause(Waiting, name, "", w.Snag)
	case !n.Is(cluster.Allocated):
		d.fence(name, n, w)
	case w.Young:
		// This VM may have booted after Slurm asked. Slurm would then accept it, and
		// start the job under our run. A drain would requeue the job in any case.
		d.fail(name, w, errOldVM)
	default:
		w.Fenced = true // Slurm rejects a VM that booted before it asked
	}
}

var errOldVM = fault.New(fault.OldVM, "a VM from before this request is in the way")

// registered ends the work on a node whose slurmd has joined.
func (d *decider) registered(name hostlist.Name, n cluster.Node, w *Work) bool {
	if w.Step == Destroy && w.Mark != "" {
		// The VM that our run is destroying has joined. Let no more jobs on it.
		d.fail(name, w, errOldVM)
		w.Returning = false
		d.fence(name, n, w)
		return true
	}
	key := eventKey{kind: Ready, text: "slurmd has registered", run: w.LastRun}
	if run := d.run(w.Mark); run != nil { // the VM beat the end of its run
		key.run, w.Started, w.Built = run.ID, run.Started, d.now
		if !run.Ended.IsZero() {
			w.Built = run.Ended
		}
	}
	if !w.Started.IsZero() {
		key.timing = Timing{Queue: seconds(w.Since, w.Started), Apply: seconds(w.Started, w.Built), Boot: seconds(w.Built, d.now)}
	}
	gather(d.events, key, name)
	delete(d.Strikes, StrikeKey(name))
	delete(d.Strikes, kindKey(name.Kind()))

	*w = w.leftRunning(d.now)
	return d.retain(name, n, w)
}

// retain lasts until a running node is in the pool and free of our drain.
func (d *decider) retain(name hostlist.Name, n cluster.Node, w *Work) bool {
	if n.ClosedBy() == cluster.Us && n.Is(cluster.Drain) {
		d.do(Undrain, name, "it is up, and stays")
		return true
	}
	return !w.Synced
}

func seconds(from, to time.Time) float64 {
	return max(to.Sub(from), 0).Round(time.Millisecond).Seconds()
}
