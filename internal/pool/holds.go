package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const maxHold = time.Hour

// Hold keeps jobs off a powered-down node for a while.
type Hold struct {
	Reason
	Kind   hostlist.Kind // set if its whole kind is held
	Job    cluster.JobID // set if it lasts only while this job waits: see Shortfall
	Placed bool          // Slurm has shown our drain
}

func (t *task) newHold(strikes int, cause *fault.Cause) Hold {
	return Hold{Reason: Reason{Cause: cause, Until: t.now.Add(doubling(t.policy.HoldOff, strikes, maxHold))}}
}

func (t *task) hold(h Hold) {
	t.state.Holds[t.name] = h
	length := "for " + text.Duration(h.Until.Sub(t.now))
	if h.Ends != "" {
		length = "until " + endWords[h.Ends]
	}
	t.record(Event{Kind: Held, Text: length + ": " + h.Cause.Text, Cause: h.Cause.Kind})
}

// over reports whether the hold has come to its end.
func (t *task) over(h Hold) bool {
	_, jobWaits := t.state.Shortfalls[h.Job]
	if h.Ends != "" {
		return h.Ends == WhenFixed && t.stopCause() == nil
	}
	return h.Job != "" && !jobWaits || t.due(h.Until)
}

// joinClusterHold holds the node for the cluster's cause, unless it has a hold of its own.
func (t *task) joinClusterHold() {
	all := t.stopCause()
	if own, held := t.state.Holds[t.name]; all != nil && (!held || own.Ends == WhenFixed || t.over(own)) && !t.policy.Excluded.Has(t.name) {
		t.state.Holds[t.name] = Hold{Reason: Reason{Cause: all, Ends: WhenFixed}, Placed: own.Placed}
	}
}

// keepHolds places and lifts the holds of nodes that have no other work.
func (d *decider) keepHolds() {
	if len(d.state.Holds)+len(d.heldKinds) == 0 && d.stopCause() == nil {
		return
	}
	nodes, ok := d.nodes()
	if !ok {
		return
	}
	for _, name := range hostlist.Keys(nodes).Union(hostlist.Keys(d.state.Holds)).Sorted() {
		t := d.task(name)
		if own := d.state.Holds[name]; t.mayHold() {
			// The job goes to another kind, and does not fail on each node of this one in turn.
			if h, failing := d.heldKinds[t.kind()]; failing && own.Ends != ByHand && h.Until.After(own.Until) {
				t.hold(h)
			}
			t.joinClusterHold()
		}
		if _, held := d.state.Holds[name]; held && t.Step == Done && (!t.shown || !t.keepHold()) {
			delete(d.state.Holds, name)
		}
	}
}

// mayHold reports whether the node is idle, off and ours to drain.
func (t *task) mayHold() bool {
	open := t.closedBy() == cluster.Nobody || t.closedBy() == cluster.Us
	return t.Step == Done && t.node.Unwanted() && open && !t.policy.Excluded.Has(t.name) && !t.shielded()
}

// keepHold reports whether the hold goes on.
func (t *task) keepHold() bool {
	n, h, ours := t.node, t.state.Holds[t.name], t.closedBy() == cluster.Us
	switch {
	case !n.Unwanted() || t.closedBy() == cluster.Person:
		if ours { // someone powered it up, or a VM that we do not know of has joined
			t.lift("it is not powered down")
		}
		return ours
	case t.over(h):
		if ours {
			t.lift("its hold is over")
			t.wakeIn(t.policy.PollInterval)
		} else {
			t.clearOurReason("its hold is over")
			t.note(Lifted, "its hold is over")
		}
		return ours
	case ours && n.Reason == h.String():
		h.Placed = true
		t.state.Holds[t.name] = h
	case h.Placed && !ours && h.Cause.Kind != fault.Paused:
		if t.note(Lifted, "someone has returned it to service"); h.Ends == WhenFixed {
			t.endClusterHold("a person has returned " + string(t.name) + " to service")
		}
		return false
	default:
		t.update(cluster.SetDrain, h.String())
		t.wakeIn(t.policy.PollInterval)
	}
	return true
}
