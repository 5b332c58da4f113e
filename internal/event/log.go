package event

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// order is the order in which the events of one turn are told.
var order = []Kind{
	Requested, Skipped, OrderEnded, Ordered,
	RunEnded, Changed, RunStopped, Stopped, Restarted,
	Adopted, Orphaned, UnknownVM, UntrackedVM, Rebuilt, Built, Ready,
	Retried, Failed, MadeRoom, Probed, Destroyed, Off, Held, Lifted,
	Spared, Refused, Dropped, Waiting, RunQueued, Unsafe,
}

// Verb is what a request asks for. Package pool has the verbs.
type Verb string

// OrderKind is what an order asks for. Package orders has the kinds.
type OrderKind string

// Event is a line of the log and of the history.
type Event struct {
	At      time.Time        `json:"at"`
	Kind    Kind             `json:"event"`
	Nodes   hostlist.Set     `json:"nodes,omitempty"`
	Text    string           `json:"text"`
	Run     terraform.RunID  `json:"run,omitempty"`
	Cause   fault.Kind       `json:"cause,omitempty"`
	CauseID fault.ID         `json:"cause_id,omitempty"`
	Next    string           `json:"next,omitempty"`
	Timing  Timing           `json:"timing,omitzero"`
	Status  terraform.Status `json:"status,omitempty"`  // with which a run ended
	Verb    Verb             `json:"verb,omitempty"`    // of a request
	Order   OrderKind        `json:"order,omitempty"`   // that began or ended
	Request RequestID        `json:"request,omitempty"` // that has arrived
	Ends    []Ending         `json:"ends,omitempty"`    // the requests that it ends
}

// Timing is where the time to ready went, in seconds.
type Timing struct {
	Queue float64 `json:"queue_seconds"`
	Apply float64 `json:"apply_seconds"`
	Boot  float64 `json:"boot_seconds"`
}

// Total returns the seconds from the request to ready.
func (t Timing) Total() float64 { return t.Queue + t.Apply + t.Boot }

// For returns the event that tells of a cause.
func For(kind Kind, cause *fault.Cause, run terraform.RunID) Event {
	e := Event{Kind: kind, Text: cause.Text, Next: cause.Next, Cause: cause.Kind, Run: run}
	if cause.Kind != "" {
		e.CauseID = cause.ID()
	}
	return e
}

// AsCause is the reverse of For.
func (e Event) AsCause() *fault.Cause {
	return &fault.Cause{Kind: e.Cause, Text: e.Text, Next: e.Next, Origin: e.CauseID}
}

// On returns the event as one that has happened to the nodes at that time.
func (e Event) On(nodes hostlist.Set, at time.Time) Event {
	e.Nodes, e.At = nodes, at
	return e
}

// A Log collects the events of one turn. Those that differ only in their nodes are merged, so that a
// thousand nodes make one line.
type Log struct {
	now     time.Time
	entries []*entry
	byKey   map[key]*entry
}

// An entry is an event, with the nodes for which it ends each request.
type entry struct {
	Event
	ended map[RequestID]hostlist.Set
}

type key struct {
	kind       Kind
	text, next string
	run        terraform.RunID
	timing     Timing
}

// NewLog returns the log of a turn at that time.
func NewLog(now time.Time) *Log { return &Log{now: now, byKey: map[key]*entry{}} }

// Add records an event for the nodes, or for the whole cluster if there are none.
func (l *Log) Add(nodes hostlist.Set, e Event) {
	k := key{e.Kind, e.Text, e.Next, e.Run, e.Timing}
	merged := l.byKey[k]
	if merged == nil {
		merged = &entry{e.On(hostlist.Set{}, l.now), map[RequestID]hostlist.Set{}}
		l.byKey[k], l.entries = merged, append(l.entries, merged)
	}
	maps.Copy(merged.Nodes, nodes)
	for _, end := range e.Ends {
		if merged.ended[end.Request] == nil {
			merged.ended[end.Request] = hostlist.Set{}
		}
		maps.Copy(merged.ended[end.Request], e.On(nodes, l.now).Telling(end).Nodes)
	}
}

// Note records what has happened to one node.
func (l *Log) Note(name hostlist.Name, kind Kind, text string) {
	l.Add(hostlist.Of(name), Event{Kind: kind, Text: text})
}

// Events returns all that were recorded.
func (l *Log) Events() (events []Event) {
	for _, merged := range l.entries {
		e := merged.Event
		e.Ends = nil
		for _, id := range slices.Sorted(maps.Keys(merged.ended)) {
			end := Ending{id, e.Kind.Outcome(), merged.ended[id]}
			if len(end.Nodes) == len(e.Nodes) {
				end.Nodes = nil
			}
			e.Ends = append(e.Ends, end)
		}
		events = append(events, e)
	}
	slices.SortStableFunc(events, func(a, b Event) int {
		return slices.Index(order, a.Kind) - slices.Index(order, b.Kind)
	})
	return events
}
