package diagnose

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// History is what has happened, and how long nodes have taken.
type History struct {
	Events []Event     `json:"events"`
	Kinds  []KindTimes `json:"kinds"`
	Waits  []KindWait  `json:"waits"`
	Jobs   []EndedJob  `json:"jobs"`

	Requests []Request `json:"-"` // the events, summed up
	MoreJobs int       `json:"-"` // how many earlier ones the limit has left out
}

// Event is an event with the link to its run.
type Event struct {
	event.Event
	Link string `json:"link,omitempty"`
}

// KindTimes is how long the nodes of one kind took to come up.
type KindTimes struct {
	Kind  hostlist.Kind `json:"kind"`
	Count int           `json:"count"`
	Queue Spread        `json:"queue"`
	Apply Spread        `json:"apply"`
	Boot  Spread        `json:"boot"`
	Total Spread        `json:"total"`
}

// Spread sums up some durations.
type Spread struct {
	Median float64 `json:"median_seconds"`
	P95    float64 `json:"p95_seconds"`
}

// Selection says which part of the history is wanted.
type Selection struct {
	Nodes    hostlist.Set // all, if there are none
	Failures bool         // only the requests that failed, and their events
	Limit    int          // of the events, the requests and the jobs; 0 is no limit
}

// History returns the last events and requests. The times cover the whole history.
func (c *Cluster) History(wanted Selection) (History, error) {
	if err := RequireAdministrator(c.Config, "the history"); err != nil {
		return History{}, err
	}
	j, err := c.Store.Load()
	if err != nil {
		return History{}, fault.Of(err).WithNext("slurm-tfe doctor checks the journal")
	}
	v := c.viewOf(snapshot.Learn(j, nil))
	v.record = c.Store.Health()
	return v.history(wanted), nil
}

func (v view) history(wanted Selection) History {
	h := History{Events: v.eventsOf(wanted.Nodes), Kinds: TimesByKind(v.journal.Value.History, v.policy.Kinds)}
	h.Kinds = slices.DeleteFunc(h.Kinds, func(k KindTimes) bool { return !v.concerns(wanted, k.Kind) })
	h.Waits, h.Jobs = v.waitsByKind(wanted), v.endedJobs(wanted)
	h.Requests = requestsIn(h.Events, v.state().Busy(), v.now)
	if wanted.Failures {
		h.Requests = slices.DeleteFunc(h.Requests, func(r Request) bool { return r.Outcome != Failed })
		h.Events = slices.DeleteFunc(h.Events, func(e Event) bool {
			return e.Kind != event.Stopped && !slices.ContainsFunc(h.Requests, e.partOf)
		})
	}
	if wanted.Limit > 0 {
		h.Events = h.Events[max(len(h.Events)-wanted.Limit, 0):]
		h.Requests = h.Requests[max(len(h.Requests)-wanted.Limit, 0):]
		h.MoreJobs = max(len(h.Jobs)-wanted.Limit, 0)
		h.Jobs = h.Jobs[h.MoreJobs:]
	}
	return h
}

func (v view) concerns(wanted Selection, kind hostlist.Kind) bool {
	ofKind := func(name hostlist.Name) bool { return v.policy.Kinds.Of(name) == kind }
	return len(wanted.Nodes) == 0 || wanted.Nodes.Any(ofKind)
}

func (v view) eventsOf(nodes hostlist.Set) []Event {
	events := []Event{}
	for _, e := range v.journal.Value.History {
		if len(nodes) > 0 {
			e = e.Only(nodes)
		}
		if e.Kind == event.Changed && e.Next == "" {
			e.Next = "check in the run that these changes were intended; plan_guard: strict refuses such plans"
		}
		aboutAll := e.Kind == event.Stopped || e.Kind == event.Restarted
		if len(nodes) == 0 || len(e.Nodes) > 0 || aboutAll {
			events = append(events, Event{e, v.link(e.Run)})
		}
	}
	return events
}

func (e Event) partOf(r Request) bool {
	const probeTime = time.Minute
	end := clock.Later(r.Ended, r.At)
	if e.Kind == event.Probed {
		end = end.Add(probeTime)
	}
	sameNodes := e.Nodes.Any(r.Nodes.Has) || len(e.Nodes)+len(r.Nodes) == 0
	return !e.At.Before(r.At) && !e.At.After(end) && sameNodes
}

// TimesByKind returns how long the nodes of each kind took to come up.
func TimesByKind(events []event.Event, kindOf cluster.Kinds) []KindTimes {
	timings := map[hostlist.Kind][]event.Timing{}
	for _, e := range events {
		if e.Kind == event.Ready && e.Timing != (event.Timing{}) {
			for name := range e.Nodes {
				timings[kindOf.Of(name)] = append(timings[kindOf.Of(name)], e.Timing)
			}
		}
	}
	kinds := []KindTimes{}
	for _, kind := range slices.Sorted(maps.Keys(timings)) {
		all := timings[kind]
		kinds = append(kinds, KindTimes{
			Kind: kind, Count: len(all),
			Queue: SpreadOf(all, func(t event.Timing) float64 { return t.Queue }),
			Apply: SpreadOf(all, func(t event.Timing) float64 { return t.Apply }),
			Boot:  SpreadOf(all, func(t event.Timing) float64 { return t.Boot }),
			Total: SpreadOf(all, event.Timing.Total),
		})
	}
	return kinds
}

func (s Spread) median() time.Duration { return time.Duration(s.Median * float64(time.Second)) }

// Longest returns the time that all but a few have kept to.
func (s Spread) Longest() time.Duration { return time.Duration(s.P95 * float64(time.Second)) }

// SpreadOf sums up the seconds of the items, of which there is at least one.
func SpreadOf[T any](items []T, seconds func(T) float64) Spread {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = seconds(item)
	}
	slices.Sort(values)
	n := len(values)
	return Spread{Median: (values[(n-1)/2] + values[n/2]) / 2, P95: values[int(math.Ceil(0.95*float64(n)))-1]}
}
