package event

import (
	"cmp"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// RequestID names a request. IDs sort in the order in which they were made.
type RequestID string

// Outcome is how a request has ended for a node.
type Outcome string

// The outcomes. The values are stored in the journal, and appear in --json output.
const (
	RequestSucceeded Outcome = "succeeded" // or there was nothing to do
	RequestFailed    Outcome = "failed"    // or it was refused
	RequestDropped   Outcome = "dropped"   // Slurm or a later request wanted something else
)

// Replaced is the event of a request that a later one has made pointless.
var Replaced = Event{Kind: Dropped, Text: "a later request has replaced this one"}

// Outcome returns how an event of this kind ends a request, or nothing if it ends none.
func (k Kind) Outcome() Outcome {
	switch k {
	case Ready, Off, Lifted, Spared:
		return RequestSucceeded
	case Failed, Refused:
		return RequestFailed
	case Dropped:
		return RequestDropped
	default:
		return ""
	}
}

// Ending is the end of one request, for some of an event's nodes.
type Ending struct {
	Request RequestID    `json:"request"`
	Outcome Outcome      `json:"outcome"`
	Nodes   hostlist.Set `json:"nodes,omitempty"` // empty for all of them
}

// Ending returns the event as one that ends the request for those of its nodes, or for all if there are none.
// An event whose kind has no outcome has replaced the request.
func (e Event) Ending(id RequestID, nodes hostlist.Set) Event {
	e.Ends = append(slices.Clip(e.Ends), Ending{id, cmp.Or(e.Kind.Outcome(), RequestDropped), nodes})
	return e
}

// Telling returns the event that tells of one of this event's endings, with only the nodes of that.
func (e Event) Telling(end Ending) Event {
	if len(end.Nodes) > 0 {
		e.Nodes = end.Nodes.Filter(e.Nodes.Has)
	}
	if end.Outcome != e.Kind.Outcome() {
		return Replaced.On(e.Nodes, e.At)
	}
	return e
}

// EndsOf returns the events that end the request, each with only the nodes for which it does.
func EndsOf(id RequestID, history []Event) (ends []Event) {
	for _, e := range history {
		for _, end := range e.Ends {
			if end.Request == id {
				ends = append(ends, e.Telling(end))
			}
		}
	}
	return ends
}

// Only returns the event as it concerns those nodes.
func (e Event) Only(nodes hostlist.Set) Event {
	all := e.Ends
	e.Nodes, e.Ends = e.Nodes.Filter(nodes.Has), nil
	for _, end := range all {
		if len(end.Nodes) == 0 || end.Nodes.Any(nodes.Has) {
			e.Ends = append(e.Ends, Ending{end.Request, end.Outcome, end.Nodes.Filter(nodes.Has)})
		}
	}
	return e
}
