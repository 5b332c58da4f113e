package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// These methods tell the state how a part of the plan went, where the next turn
// could not see that for itself.

func (s *State) edit(nodes hostlist.Set, now time.Time, change func(*step.Node)) {
	for name := range nodes {
		if w, working := s.Work[name]; working {
			n := step.NewNode(w, step.Given{Name: name, Now: now}, nil)
			change(&n)
			s.Work[name] = n.Work
		}
	}
}

// PoolWritten records how the write of the pool went.
func (s *State) PoolWritten(change Change, err *fault.Cause, now time.Time) []event.Event {
	switch {
	case err == nil:
		s.edit(change.Names(), now, func(n *step.Node) { n.InSync = true })
	case err.Kind != fault.Outage: // it was refused, so the names never got there
		s.edit(change.Added(), now, func(n *step.Node) { n.Hear(step.PoolRefused) })
	}
	return s.called(change.Names(), err, now)
}

// ActionSent records how a request about a run went.
func (s *State) ActionSent(a runs.Action, err *fault.Cause, now time.Time) []event.Event {
	if run := s.Acted(a, err); run != nil {
		return []event.Event{event.For(event.Waiting, err, run.ID).On(run.Nodes(), now)}
	}
	return nil
}

// called records how a call for the nodes went. A new kind of failure is an event.
func (s *State) called(nodes hostlist.Set, err *fault.Cause, now time.Time) []event.Event {
	trouble, isNews := s.Trouble.After(err, now)
	s.Trouble = trouble
	if !isNews {
		return nil
	}
	return []event.Event{event.For(event.Waiting, err, "").On(nodes, now)}
}

// RunSending records a run before it is sent, so that it can be found if the reply is lost.
func (s *State) RunSending(run NewRun, now time.Time) {
	s.Runs = append(s.Runs, runs.Run{Run: run.Run, Leaving: run.Leaving, Sent: now, Looked: now})
	s.edit(run.Nodes(), now, func(n *step.Node) { n.Attempt.Mark = run.Mark })
}

// RunSent records how the creation of that run went. After an outage the run may
// exist all the same, so it stays, to be looked for.
func (s *State) RunSent(id terraform.RunID, err *fault.Cause, now time.Time) []event.Event {
	run := &s.Runs[len(s.Runs)-1]
	events := s.called(run.Nodes(), err, now)
	switch {
	case err == nil:
		run.ID, run.Status = id, terraform.Pending
		events = append(events,
			event.Event{At: now, Kind: event.RunQueued, Nodes: run.Nodes(), Text: run.String(), Run: id})
	case err.Kind != fault.Outage:
		s.edit(run.Nodes(), now, func(n *step.Node) { n.Attempt.Mark = "" })
		s.Runs = s.Runs[:len(s.Runs)-1]
	}
	return events
}

// Declined records that Slurm answered a change with an error. That ends a
// request by hand, which would otherwise keep its caller waiting.
func (s *State) Declined(change cluster.Change, nodes cluster.Nodes, cause *fault.Cause, now time.Time) []event.Event {
	ended, asked := hostlist.Set{}, map[RequestID]hostlist.Set{}
	switch change.Update {
	case cluster.SetPowerUp:
		s.CountDeclined(change.Nodes.Filter(hostlist.Keys(s.Warmed).Has), now)
		ended, s.Requests = change.Nodes, slices.Clone(s.Requests)
		for i, r := range s.Requests {
			asked[r.ID] = r.Ask.Filter(ended.Has).Filter(r.Nodes.Has)
			s.Requests[i].Nodes = r.Nodes.Without(asked[r.ID])
		}
	case cluster.SetPowerDownForce:
		ended = change.Nodes.Filter(func(name hostlist.Name) bool {
			return s.Work[name].Cause == nil && s.Reversible(s.Work[name])
		})
		s.edit(ended, now, func(n *step.Node) {
			n.PowerDown = false
			for _, r := range n.TakeRequests(func(r step.Request) bool { return r.Goal != Up }) {
				if asked[r.ID] == nil {
					asked[r.ID] = hostlist.Set{}
				}
				asked[r.ID].Add(n.Name)
			}
		})
		up := ended.Filter(func(name hostlist.Name) bool { return nodes[name].On() })
		s.edit(up, now, (*step.Node).LeaveRunning)
	default:
	}
	if len(ended) == 0 {
		return nil
	}
	cause = cause.WithNext("slurm-tfe doctor shows whether power saving is on")
	refusal := event.For(event.Refused, cause, "").On(ended, now)
	for _, id := range slices.Sorted(maps.Keys(asked)) {
		if len(asked[id]) > 0 {
			refusal = refusal.Ending(id, asked[id])
		}
	}
	return []event.Event{refusal}
}
