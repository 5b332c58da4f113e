package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Request is a request and what came of it, for those of its nodes that fared alike. What
// slurm-tfe does unasked, such as a repair, is told in the same way.
type Request struct {
	At, Ended  time.Time // Ended is now while it lasts, and zero if it has no length
	What       string
	Nodes      hostlist.Set
	Outcome    Outcome
	Text       string
	Link, Next string

	cause  *fault.Cause // of the event that it tells
	probed bool
}

// Outcome is how a request has ended.
type Outcome int

// The outcomes.
const (
	Done Outcome = iota
	Failed
	UnderWay
)

// A ledger joins each request to the events that name it as ended.
type ledger struct {
	lines []*Request
	alike map[ending]*Request

	open      map[hostlist.Name][]*Event // the requests that have not ended, oldest first
	destroyed map[hostlist.Name]*Event   // since the node's last request
	setbacks  map[hostlist.Name]string   // the last, since the node's last request
	failures  map[hostlist.Name]*Request // if that is how the node's last request ended
	stop      *Request                   // of scaling, while it lasts
	orders    []openOrder
}

// An ending is what the nodes of one line share.
type ending struct {
	request *Event
	text    string
}

type openOrder struct {
	line *Request
	kind orders.Kind
	left hostlist.Set
}

// requestsIn sums the events up. Busy holds the nodes on which work goes on.
func requestsIn(events []Event, busy hostlist.Set, now time.Time) []Request {
	l := ledger{
		alike: map[ending]*Request{}, open: map[hostlist.Name][]*Event{}, destroyed: map[hostlist.Name]*Event{},
		setbacks: map[hostlist.Name]string{}, failures: map[hostlist.Name]*Request{},
	}
	for i := range events {
		l.read(&events[i])
	}
	for _, name := range hostlist.Keys(l.open).Sorted() {
		for _, request := range withoutRepeats(l.open[name]) {
			if busy.Has(name) {
				l.tell(name, request, now, UnderWay, joined("in progress", l.setbacks[name]))
			} else {
				l.tell(name, request, time.Time{}, Done, "its end was not recorded")
			}
		}
	}
	if l.stop != nil {
		l.stop.Ended = now
	}
	slices.SortStableFunc(l.lines, func(a, b *Request) int { return a.At.Compare(b.At) })
	return l.withStopsFolded()
}

func joined(words, detail string) string {
	if detail == "" {
		return words
	}
	return words + ": " + detail
}

// withoutRepeats returns the first request for each goal. Slurm, for one, calls the hook that a person has run.
func withoutRepeats(requests []*Event) (first []*Event) {
	for _, r := range requests {
		if !slices.ContainsFunc(first, r.sameGoal) {
			first = append(first, r)
		}
	}
	return first
}

func (e *Event) sameGoal(other *Event) bool { return pool.GoalOf(e.Verb) == pool.GoalOf(other.Verb) }

func (l *ledger) read(e *Event) {
	switch e.Kind {
	case event.Stopped:
		l.endStop(e.At)
		l.stop = l.note(e, stopOfScaling, Failed)
	case event.Restarted:
		l.endStop(e.At)
	case event.Ordered:
		l.orders = append(l.orders, openOrder{l.note(e, "order", Done), e.Order, e.Nodes})
	case event.OrderEnded:
		l.endOrders(e)
	case event.Skipped:
		l.note(e, "order", Done)
	case event.Unsafe:
		l.note(e, "audit", Failed)
	case event.Changed:
		l.note(e, "change", Done)
	case event.MadeRoom:
		l.note(e, "room", Done)
	case event.Orphaned:
		l.note(e, "orphan", Done)
	case event.UnknownVM, event.UntrackedVM:
		l.note(e, "unknown VM", Failed)
	case event.Adopted:
		if e.Nodes.Any(func(name hostlist.Name) bool { return len(l.open[name]) == 0 }) {
			l.note(e, "repair", Done)
		}
	default:
		ends := map[event.RequestID]*Event{}
		for _, end := range e.Ends {
			ends[end.Request] = &Event{e.Telling(end), e.Link}
		}
		for _, name := range e.Nodes.Sorted() {
			l.endRequests(name, e, ends)
			l.follow(name, e)
		}
	}
}

const stopOfScaling = "stop"

// note gives an event a line of its own.
func (l *ledger) note(e *Event, what string, outcome Outcome) *Request {
	line := &Request{At: e.At, What: what, Nodes: e.Nodes, Outcome: outcome, Text: e.Text, Link: e.Link, Next: e.Next}
	line.cause = e.AsCause()
	l.lines = append(l.lines, line)
	return line
}

func (l *ledger) endStop(at time.Time) {
	if l.stop != nil {
		l.stop.Ended, l.stop = at, nil
	}
}

// endOrders gives an order its length once it has ended for all its nodes.
func (l *ledger) endOrders(e *Event) {
	for i, o := range l.orders {
		if o.kind == e.Order && o.line.Ended.IsZero() {
			l.orders[i].left = o.left.Without(e.Nodes)
			if len(l.orders[i].left) == 0 {
				o.line.Ended = e.At
			}
		}
	}
}

// follow notes what the line of the node's request will tell beside its end.
func (l *ledger) follow(name hostlist.Name, e *Event) {
	open := l.open[name]
	switch e.Kind {
	case event.Requested:
		if !slices.ContainsFunc(open, e.sameGoal) {
			delete(l.setbacks, name)
			delete(l.destroyed, name)
		}
		l.open[name] = append(open, e)
	case event.Retried, event.Waiting, event.RunStopped:
		if len(open) > 0 {
			l.setbacks[name] = e.Text
		}
	case event.Destroyed:
		l.destroyed[name] = e
	case event.Probed:
		if line := l.failures[name]; line != nil && !line.probed {
			line.Text, line.probed = line.Text+"; a probe found: "+e.Text, true
		}
	default:
	}
}

// endRequests tells of the node's requests that the event ends. A failure is told even if no request is known.
func (l *ledger) endRequests(name hostlist.Name, e *Event, ends map[event.RequestID]*Event) {
	var ended, open []*Event
	for _, request := range l.open[name] {
		if end := ends[request.Request]; end != nil && end.Nodes.Has(name) {
			ended = append(ended, request)
		} else {
			open = append(open, request)
		}
	}
	l.open[name] = open
	for _, request := range withoutRepeats(ended) {
		l.end(name, request, ends[request.Request])
	}
	if len(ended) == 0 && e.Kind == event.Failed {
		l.end(name, e, e)
	}
}

func (l *ledger) end(name hostlist.Name, request, e *Event) {
	if e.Kind == event.Off && l.cleansUp(name, request) {
		return
	}
	outcome, words := Done, e.Text
	switch e.Kind {
	case event.Ready:
		words = l.afterSetback(name, "ready")
	case event.Off:
		e = cmp.Or(l.destroyed[name], e) // what matters is when the VM went
		words = l.afterSetback(name, e.Text)
	case event.Spared:
		words = "left as it is: " + e.Text
	case event.Dropped:
		words = "dropped: " + e.Text
	case event.Failed, event.Refused:
		outcome, words = Failed, string(e.Kind)+": "+e.Text
	default:
	}
	line := l.tell(name, request, e.At, outcome, words)
	line.Link, line.Next, line.cause = e.Link, e.Next, e.AsCause()
	delete(l.failures, name)
	if e.Kind == event.Failed {
		l.failures[name] = line
	}
}

func (l *ledger) afterSetback(name hostlist.Name, words string) string {
	if setback := l.setbacks[name]; setback != "" {
		return words + ", after a delay: " + setback
	}
	return words
}

// cleansUp reports whether a request is only Slurm's answer to the failure of the node's resume.
func (l *ledger) cleansUp(name hostlist.Name, request *Event) bool {
	const soon = 5 * time.Minute
	failure := l.failures[name]
	return failure != nil && request.Verb != pool.Recover && request.At.Sub(failure.Ended) < soon
}

// tell adds the node to the line of the request that has these words.
func (l *ledger) tell(name hostlist.Name, request *Event, at time.Time, outcome Outcome, words string) *Request {
	line := l.alike[ending{request, words}]
	if line == nil {
		what := cmp.Or(request.Verb, pool.Resume)
		line = &Request{At: request.At, What: string(what), Nodes: hostlist.Set{}, Outcome: outcome, Text: words}
		l.alike[ending{request, words}], l.lines = line, append(l.lines, line)
	}
	line.Nodes.Add(name)
	line.Ended = clock.Later(line.Ended, at)
	return line
}

// withStopsFolded returns the lines. A stop of scaling is told with the failure before it, if that has its cause.
func (l *ledger) withStopsFolded() (lines []Request) {
	for _, line := range l.lines {
		if line.What != stopOfScaling {
			lines = append(lines, *line)
			continue
		}
		words := "scaling was stopped for " + text.Elapsed(line.Ended.Sub(line.At))
		if line == l.stop {
			words = "scaling is still stopped"
		}
		last := len(lines) - 1
		if last >= 0 && lines[last].Outcome == Failed && fault.Same(lines[last].cause, line.cause) {
			lines[last].Text += "; " + words
			lines[last].Link = cmp.Or(lines[last].Link, line.Link)
		} else {
			line.Text = words + ": " + line.Text
			lines = append(lines, *line)
		}
	}
	return lines
}
