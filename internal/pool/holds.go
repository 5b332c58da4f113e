package pool

import (
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const heldUntil = " (held until "

// Reason is what Slurm shows on the held node. It carries the end of the hold
// for users who cannot read the journal.
func (h Hold) Reason() string {
	return cluster.ReasonPrefix + text.Clip(text.Line(h.Cause.Text), maxReason) + heldUntil + h.Until.UTC().Format(time.RFC3339) + ")"
}

// ParseReason takes apart a reason that we wrote. Until is zero unless it is
// the reason of a hold.
func ParseReason(reason string) (cause string, until time.Time) {
	cause = strings.TrimPrefix(reason, cluster.ReasonPrefix)
	if i := strings.LastIndex(cause, heldUntil); i >= 0 {
		if until, err := time.Parse(time.RFC3339, strings.TrimSuffix(cause[i+len(heldUntil):], ")")); err == nil {
			return cause[:i], until
		}
	}
	return cause, time.Time{}
}

func (d *decider) hold(name hostlist.Name, h Hold) {
	d.Holds[name] = h
	gather(d.events, eventKey{kind: Held, text: "for " + h.Until.Sub(d.now).String() + ": " + h.Cause.Text, cause: h.Cause.Kind}, name)
}

// tendHolds places and lifts the holds of nodes that have no other work.
func (d *decider) tendHolds() {
	if len(d.Holds)+len(d.heldKinds) == 0 {
		return
	}
	nodes, ok := d.nodes()
	if !ok {
		return
	}
	d.holdKinds(nodes)
	for name, h := range d.Holds {
		if _, working := d.Work[name]; working {
			continue
		}
		if n, known := nodes[name]; known && d.tendHold(name, n, &h) {
			d.Holds[name] = h
		} else {
			delete(d.Holds, name)
		}
	}
}

// holdKinds holds the idle, powered-down nodes of kinds that have just failed,
// so that the job goes to another kind and does not fail on each in turn.
func (d *decider) holdKinds(nodes cluster.Nodes) {
	if len(d.heldKinds) == 0 || d.HoldOff == 0 {
		return
	}
	for name, n := range nodes {
		h, failing := d.heldKinds[name.Kind()]
		_, working := d.Work[name]
		free := n.Is(cluster.PoweredDown) && n.Unwanted()
		open := n.ClosedBy() == cluster.Nobody || n.ClosedBy() == cluster.Us
		if failing && !working && free && open && !d.Excluded.Has(name) && h.Until.After(d.Holds[name].Until) {
			d.hold(name, h)
		}
	}
}

// tendHold reports whether the hold goes on.
func (d *decider) tendHold(name hostlist.Name, n cluster.Node, h *Hold) bool {
	ours := n.ClosedBy() == cluster.Us
	switch {
	case !n.Off() || n.Is(cluster.Allocated) || n.ClosedBy() == cluster.Person:
		if ours { // someone powered it up, or a VM that we do not know of has joined
			d.lift(name, n, "it is not powered down")
		}
		return ours
	case d.due(h.Until):
		if ours {
			d.lift(name, n, "its hold is over")
			d.wakeIn(d.PollInterval)
		} else {
			d.note(Lifted, name, "its hold is over")
		}
		return ours
	case ours && n.Reason == h.Reason():
		h.Placed = true
	case h.Placed && !ours:
		d.note(Lifted, name, "a person lifted the hold")
		return false
	default:
		d.do(Drain, name, h.Reason())
		d.wakeIn(d.PollInterval)
	}
	return true
}
