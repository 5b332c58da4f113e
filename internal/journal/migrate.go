package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// earlier has the fields of the state that earlier releases wrote, and this one keeps elsewhere.
type earlier struct {
	Holds, Kept map[hostlist.Name]struct{ Placed bool }
	Work        map[hostlist.Name]struct{ Late bool }
	Failures    struct{ Leftover runs.Leftover }
	// Strikes is keyed by a node, a kind and "*", "*" for the cluster, or a node and "!" for a reset.
	Strikes map[string]holds.KindFailures
}

// migrate fills in what earlier releases stored in another way. It changes nothing that this one wrote.
func (j *Journal) migrate(version int, data []byte) error {
	var old struct{ State earlier }
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	}
	old.State.moveTo(&j.State)
	if version == 1 {
		migrateFrom1(&j.State)
	}
	if version < 3 {
		old.State.recordVMs(&j.State)
	}
	nameCauses(&j.State)
	nameSubjects(j.History)
	if version < 3 {
		nameRequests(j)
	}
	return nil
}

func (e earlier) moveTo(s *pool.State) {
	for name := range hostlist.Keys(e.Holds).Union(hostlist.Keys(e.Kept)) {
		if e.Holds[name].Placed || e.Kept[name].Placed {
			s.Placed.Add(name)
		}
	}
	s.Leftover = cmp.Or(s.Leftover, e.Failures.Leftover)
	for key, strike := range e.Strikes {
		kind, ofKind := strings.CutSuffix(key, "*")
		node, isReset := strings.CutSuffix(key, "!")
		switch {
		case key == "*":
			s.Failures.Plans = strike.Backoff
		case ofKind:
			s.Failures.Kinds[hostlist.Kind(kind)] = strike
		case isReset:
			s.Failures.Resets[hostlist.Name(node)] = strike.At
		default:
			s.Failures.Nodes[hostlist.Name(key)] = strike.Backoff
		}
	}
}

// recordVMs lets the work in flight go on. A VM that runs gets its record at the next reconcile.
func (e earlier) recordVMs(s *pool.State) {
	s.Restored = true
	for name, w := range s.Work {
		switch {
		case w.Step == step.Build, w.Step == step.Boot:
			s.Records.Set(name, vm.Ours, w.Since)
		case w.Step.Destroys(), w.Step == step.CheckDown, w.Step == step.CheckUp && w.VM().Old:
			s.Records.GiveUp(name, vm.Inherited, w.Since)
		}
		if e.Work[name].Late { // its job cannot be requeued, so it must not be handed back
			w.NeverRegistered = false
			s.Work[name] = w
		}
	}
}

func migrateFrom1(s *pool.State) {
	for name, w := range s.Work {
		w.Verified = w.Step.NeedsRun() || w.Step == step.Boot || w.VM().Destroyed // these always followed a check
		s.Work[name] = w
	}
	for i, r := range s.Runs {
		if r.Blocker.By != "" {
			s.Runs[i].Blocker.Kind = terraform.Unspecified
		}
	}
}

// nameCauses fills in what earlier releases told by an order's author, and by the kind of a hold's cause.
func nameCauses(s *pool.State) {
	for i, o := range s.Orders {
		s.Orders[i].AfterFailure = o.AfterFailure || o.Who == orders.KeepFailed
	}
	if h := s.ClusterHold; h != nil {
		byKind := map[fault.Kind]holds.Awaited{fault.Token: holds.WorkingToken, fault.Blocked: holds.EndOfDestroyRun}
		h.Awaits = cmp.Or(h.Awaits, byKind[h.Cause.Kind], holds.GoodPlan)
	}
}

// nameSubjects fills in what the events of earlier releases say only in their text, or by a lack of nodes.
func nameSubjects(history []event.Event) {
	for i, e := range history {
		aboutOrder := e.Kind == event.Ordered || e.Kind == event.OrderEnded
		switch {
		case e.Kind == event.Requested && e.Verb == "":
			history[i].Verb = pool.Verb(e.Text)
		case aboutOrder && len(e.Nodes) == 0 && e.Order == "":
			history[i].Order = orders.Pause
		}
	}
}

// nameRequests gives each request of the history an id, and puts that on the event that must have ended it,
// or on the work that still serves it.
func nameRequests(j *Journal) {
	open := map[hostlist.Name][]step.Request{} // oldest first
	for i, e := range j.History {
		if e.Kind == event.Requested {
			r := pool.Request{ID: pool.RequestID(fmt.Sprint("earlier-", i)), Verb: e.Verb}
			for _, waiting := range j.State.Requests {
				if waiting.Verb == e.Verb && waiting.At.Equal(e.At) {
					r.ID = waiting.ID
				}
			}
			j.History[i].Request = r.ID
			for name := range e.Nodes {
				open[name] = append(open[name], r.Served())
			}
		} else if e.Kind.Outcome() != "" {
			j.History[i].Ends = guessEndings(e, open)
		}
	}
	for name, w := range j.State.Work {
		w.Serves = slices.DeleteFunc(open[name], func(r step.Request) bool {
			waits := slices.ContainsFunc(j.State.Requests, func(p pool.Request) bool {
				return p.ID == r.ID && p.Nodes.Has(name)
			})
			return waits || w.Step == step.Retain || r.Goal != "" && r.Goal != w.Goal()
		})
		j.State.Work[name] = w
	}
}

// guessEndings takes the requests that the event has ended out of the open ones.
func guessEndings(e event.Event, open map[hostlist.Name][]step.Request) (ends []event.Ending) {
	add := func(name hostlist.Name, id pool.RequestID, outcome event.Outcome) {
		i := slices.IndexFunc(ends, func(end event.Ending) bool { return end.Request == id && end.Outcome == outcome })
		if i < 0 {
			i, ends = len(ends), append(ends, event.Ending{Request: id, Outcome: outcome, Nodes: hostlist.Set{}})
		}
		ends[i].Nodes.Add(name)
	}
	for _, name := range e.Nodes.Sorted() {
		requests := open[name]
		if len(requests) == 0 {
			continue
		}
		goal := map[event.Kind]step.Goal{
			event.Ready: step.Up, event.Failed: step.Up, event.Off: step.Down, event.Dropped: requests[0].Goal,
			event.Spared: requests[len(requests)-1].Goal, event.Refused: requests[len(requests)-1].Goal,
		}[e.Kind]
		isEnded := func(r step.Request) bool { return r.Goal == goal || r.Goal == "" }
		first, overtakes := slices.IndexFunc(requests, isEnded), e.Kind != event.Spared && e.Kind != event.Refused
		open[name] = nil
		for i, r := range requests {
			switch {
			case isEnded(r):
				add(name, r.ID, e.Kind.Outcome())
			case i < first && overtakes:
				add(name, r.ID, event.RequestDropped)
			default:
				open[name] = append(open[name], r)
			}
		}
	}
	return ends
}
