package step

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// This file has the work remember the requests that it serves, so that the event that ends one can name it.
// No step depends on them.

// Request is a request that has been taken in, and has not ended.
type Request struct {
	ID   event.RequestID `json:"id"`
	Goal Goal            `json:"goal,omitempty"` // empty for a recover, which either goal serves
}

// TakeIn calls admit, which reports whether it has taken the request. Unless admit has also ended the
// request, the work then serves it, in place of any that went the other way.
func (n *Node) TakeIn(r Request, admit func() bool) (taken bool) {
	n.arriving = &r
	taken = admit()
	goesOn := taken && n.arriving != nil
	n.arriving = nil
	if !goesOn {
		return taken
	}
	if r.Goal == "" || r.Goal == n.Goal() {
		n.dropRequests(func(old Request) bool { return old.Goal != "" && old.Goal != n.Goal() })
	}
	n.Serves = append(slices.Clip(n.Serves), r)
	return true
}

// DropUnserved ends the requests that are left when the work has nothing more to do for any.
func (n *Node) DropUnserved() {
	if n.Step == Done || n.Step == Retain {
		n.dropRequests(func(Request) bool { return true })
	}
}

func (n *Node) dropRequests(match func(Request) bool) {
	if slices.ContainsFunc(n.Serves, match) {
		n.parts.Log.Add(hostlist.Of(n.Name), n.endRequests(event.Replaced, match))
	}
}

// record logs an event of the node, with the requests that it ends.
func (n *Node) record(e event.Event) {
	// A node that powers up has recovered only once it is ready.
	recovers := !n.Slurm.Is(cluster.PoweringUp) || e.Kind != event.Lifted && e.Kind != event.Dropped
	ends := func(r Request) bool { return r.Goal == "" && recovers || r.Goal != "" && e.Kind != event.Lifted }
	switch {
	case e.Kind.Outcome() == "":
	case n.arriving != nil && e.Kind != event.Failed: // a failure is the earlier work's
		if ends(*n.arriving) {
			e, n.arriving = e.Ending(n.arriving.ID, nil), nil
		}
	default:
		e = n.endRequests(e, func(r Request) bool { return ends(r) && (r.Goal == "" || r.Goal == n.Goal()) })
	}
	n.parts.Log.Add(hostlist.Of(n.Name), e)
}

func (n *Node) endRequests(e event.Event, match func(Request) bool) event.Event {
	for _, r := range n.TakeRequests(match) {
		e = e.Ending(r.ID, nil)
	}
	return e
}

// TakeRequests returns the requests that match, and serves them no more.
func (k *Known) TakeRequests(match func(Request) bool) (taken []Request) {
	var left []Request
	for _, r := range k.Serves {
		if match(r) {
			taken = append(taken, r)
		} else {
			left = append(left, r)
		}
	}
	k.Serves = left
	return taken
}
