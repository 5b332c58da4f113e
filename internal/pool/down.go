package pool

import (
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// tendDown sees a node through to having no VM and being usable again.
func (d *decider) tendDown(name hostlist.Name, n cluster.Node, w *Work) bool {
	w.Fenced = false
	if n.Is(cluster.Rebooting) {
		return true
	}
	if w.Returning && !d.handBack(name, n, w) {
		return true
	}
	if n.Off() && n.Is(cluster.Allocated) && !w.Returning {
		return true // a job has landed, and a drain would requeue it; Slurm turns the work round
	}
	d.restoreClosure(name, n, w)

	if w.Step == Check && d.obstacle() == nil {
		d.jobs() // it will be needed next, and can be fetched beside the pool
	}
	if w.Step == Check && !d.check(name, w) {
		if n.TimedOut() {
			d.do(SetIdle, name, "a static node is only returned to service")
		}
		return false
	}
	if w.Step == Destroy && w.Mark == "" && d.Keep.Has(name) {
		d.note(Spared, name, "the keep setting protects its VM")
		w.advance(Release)
	}
	switch {
	case w.Step == Release:
		return d.release(name, n, w)
	case w.Step == Check && (d.Excluded.Has(name) || d.Keep.Has(name) || d.obstacle() == nil):
		// Not drained yet: it may be static, or have no VM.
	default:
		d.fence(name, n, w)
	}
	return true
}

// handBack makes Slurm power the node down, which requeues the job that waits
// for it. It reports whether the work can go on in this step.
func (d *decider) handBack(name hostlist.Name, n cluster.Node, w *Work) bool {
	if n.Unwanted() {
		w.Returning = false
		return true
	}
	if n.Is(cluster.PowerDownAsked) && !n.Is(cluster.Allocated|cluster.PoweringUp) {
		return w.Cause != nil // by hand, the pool changes only once Slurm shows it
	}
	busy, ok := d.busy()
	if !ok {
		return false
	}
	if busy.Has(name) && !w.Force && w.Mark == "" && !w.Gone {
		d.note(Dropped, name, "a job has started on it")
		*w = w.leftRunning(d.now)
		return false
	}
	if w.Cause == nil && !w.Force && n.On() && !n.Is(cluster.Drain|cluster.Down) {
		// By hand: drain, and look again, so that a job that starts just now is safe.
		d.do(Drain, name, w.reason())
		d.wakeIn(0)
		return false
	}
	reason := w.reason()
	if w.Closure != nil {
		reason = w.Closure.Reason
	}
	d.do(ForceDown, name, reason)
	if w.Cause != nil {
		d.returned[name] = w.Cause
	}
	return w.Cause != nil
}

// fence keeps jobs off a node until its VM is gone. Slurm alone would use it
// again after SuspendTimeout, while our run still waits.
func (d *decider) fence(name hostlist.Name, n cluster.Node, w *Work) {
	// Slurm clears a drain as it starts to power a node down. Until that is past,
	// only a node that cannot register is safe.
	lasting := w.Unbuilt || !w.Returning && !n.Is(cluster.PowerDownAsked)
	if n.ClosedBy() == cluster.Person || w.Closure != nil {
		w.Fenced = lasting
		return
	}
	drained := n.Is(cluster.Drain) && n.ClosedBy() == cluster.Us
	if !drained || n.Reason != w.reason() {
		d.do(Drain, name, w.reason())
	}
	// In other states a job can start between our look and our drain.
	w.Fenced = lasting && (drained || n.Is(cluster.PoweringDown) || w.Unbuilt)
	if !w.Fenced && !w.Hurried {
		d.wakeIn(0)
	}
	w.Hurried = !w.Fenced
}

// release ends the work on a node that has no VM, or whose VM we keep.
func (d *decider) release(name hostlist.Name, n cluster.Node, w *Work) bool {
	_, held := d.Holds[name]
	switch {
	case !n.Off():
		// Its VM registered while it was drained, so Slurm takes it to be up.
		if !w.Returning {
			w.Returning = true
			d.handBack(name, n, w)
		}
		return true
	case w.Closure != nil && !w.Closure.Settled:
		return true
	case n.ClosedBy() == cluster.Person:
	case held && !n.Is(cluster.Down): // tendHolds rewords our drain
	case n.ClosedBy() != cluster.Nobody:
		d.lift(name, n, "it has no VM")
		return true // until Slurm shows it
	case !held && strings.HasPrefix(n.Reason, cluster.ReasonPrefix):
		d.do(liftKind(n), name, "it has no VM") // powering down has cleared our drain, but not its reason
	}
	d.note(Off, name, "powered down")
	return false
}

// lift returns a node to service, unless a person took it out.
func (d *decider) lift(name hostlist.Name, n cluster.Node, reason string) {
	if by := n.ClosedBy(); by == cluster.Us || by == cluster.Slurm {
		d.do(liftKind(n), name, reason)
	}
}

func liftKind(n cluster.Node) ActionKind {
	if n.Is(cluster.PoweredDown) && !n.Is(cluster.Allocated|cluster.PoweringUp) {
		return SetIdle // RESUME would leave it NOT_RESPONDING
	}
	return SetResume
}

// rememberClosure notes a person's drain or down, and forgets one that a person
// has lifted.
func (d *decider) rememberClosure(n cluster.Node, w *Work) {
	switch {
	case n.ClosedBy() == cluster.Person:
		// Of a drain and a down, the drain is the one that outlasts a registration.
		w.Closure = &Closure{Reason: n.Reason, Down: !n.Is(cluster.Drain), Settled: n.Off() && !w.Returning}
	case w.Closure != nil && (w.Closure.Settled || w.Goal == Up && !n.Off()):
		w.Closure = nil
	}
}

func (d *decider) restoreClosure(name hostlist.Name, n cluster.Node, w *Work) {
	if w.Closure == nil || n.ClosedBy() == cluster.Person || n.Is(cluster.Allocated) {
		return
	}
	kind := Drain
	if w.Closure.Down {
		kind = SetDown
	}
	d.do(kind, name, w.Closure.Reason)
}

// maxReason is the most characters of a cause that go into a node's reason.
const maxReason = 200

func (w *Work) reason() string {
	if w.Cause == nil {
		return ReasonDestroying
	}
	return cluster.ReasonPrefix + text.Clip(text.Line(w.Cause.Text), maxReason)
}

// ReasonDestroying is the reason on a suspended node until its VM is gone.
const ReasonDestroying = cluster.ReasonPrefix + "waiting for its VM to be destroyed"
