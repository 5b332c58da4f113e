package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

const maxHold = time.Hour

// Hold keeps jobs off a powered-down node for a while.
type Hold struct {
	Reason
	Kind   hostlist.Kind // set if its whole kind is held
	Placed bool          // Slurm has shown our drain
}

func (t *task) newHold(strikes int, cause *fault.Cause) Hold {
	return Hold{Reason: Reason{Cause: cause, Until: t.now.Add(doubling(t.policy.HoldOff, strikes, maxHold))}}
}

func (t *task) hold(h Hold) {
	t.state.Holds[t.name] = h
	t.record(Event{Kind: Held, Text: "for " + h.Until.Sub(t.now).String() + ": " + h.Cause.Text, Cause: h.Cause.Kind})
}

func (t *task) holdKind(strikes int, cause *fault.Cause) {
	if t.policy.HoldOff > 0 {
		t.heldKinds[t.name.Kind()] = t.newHold(strikes, cause)
	}
}

// keepHolds places and lifts the holds of nodes that have no other work.
func (d *decider) keepHolds() {
	if len(d.state.Holds)+len(d.heldKinds) == 0 {
		return
	}
	nodes, ok := d.nodes()
	if !ok {
		return
	}
	// The job goes to another kind, and does not fail on each node of this one in turn.
	for _, name := range hostlist.Keys(nodes).Sorted() {
		if h, failing := d.heldKinds[name.Kind()]; failing && d.task(name).mayHold() && h.Until.After(d.state.Holds[name].Until) {
			d.task(name).hold(h)
		}
	}
	for _, name := range hostlist.Keys(d.state.Holds).Sorted() {
		if t := d.task(name); t.Step == Done && (!t.shown || !t.keepHold()) {
			delete(d.state.Holds, name)
		}
	}
}

// mayHold reports whether the node is idle, powered down and ours to drain.
func (t *task) mayHold() bool {
	open := t.closedBy() == cluster.Nobody || t.closedBy() == cluster.Us
	return t.Step == Done && t.node.Is(cluster.PoweredDown) && t.node.Unwanted() && open && !t.policy.Excluded.Has(t.name)
}

// keepHold reports whether the hold goes on.
func (t *task) keepHold() bool {
	n, h, ours := t.node, t.state.Holds[t.name], t.closedBy() == cluster.Us
	switch {
	case !n.Off() || n.Is(cluster.Allocated) || t.closedBy() == cluster.Person:
		if ours { // someone powered it up, or a VM that we do not know of has joined
			t.lift("it is not powered down")
		}
		return ours
	case t.due(h.Until):
		if ours {
			t.lift("its hold is over")
			t.wakeIn(t.policy.PollInterval)
		} else {
			t.note(Lifted, "its hold is over")
		}
		return ours
	case ours && n.Reason == h.String():
		t.state.Holds[t.name] = Hold{h.Reason, h.Kind, true}
	case h.Placed && !ours:
		t.note(Lifted, "a person lifted the hold")
		return false
	default:
		t.update(cluster.SetDrain, h.String())
		t.wakeIn(t.policy.PollInterval)
	}
	return true
}
