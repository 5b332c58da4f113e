package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// These methods tell the state how an action went, where the next step could not
// see that for itself.

// PoolWritten records that a WritePool action was done.
func (s *State) PoolWritten(a Action) {
	for name := range a.Add.Union(a.Remove) {
		w := s.Work[name]
		w.Synced = true
		s.Work[name] = w
	}
	s.Trouble = nil
}

// RunCreated records that a QueueRun action was done.
func (s *State) RunCreated(a Action, id RunID, now time.Time) Event {
	run := s.run(a.Mark)
	run.ID, run.Status = id, RunPending
	s.Trouble = nil
	return Event{At: now, Kind: RunQueued, Nodes: a.Nodes, Text: a.Reason, Run: id}
}

// NotDone records that an action was left out, because a vital one before it
// failed. All others are derived again from what the next step sees.
func (s *State) NotDone(a Action) {
	if a.Kind != QueueRun {
		return
	}
	s.eachCarried(a.Mark, a.Nodes, func(_ hostlist.Name, w *Work) { w.Mark = "" })
	s.Runs = s.Runs[:len(s.Runs)-1]
}

// WriteFailed records the failure of a WritePool or QueueRun action. After an
// outage the run may exist all the same, so it stays, to be looked for.
func (s *State) WriteFailed(a Action, cause *fault.Cause, now time.Time) []Event {
	if cause.Kind != fault.Outage {
		s.NotDone(a)
		for name := range a.Add {
			if w := s.Work[name]; a.Kind == WritePool && !w.Rerun { // it was refused, so the name never got there
				w.Offered = false
				s.Work[name] = w
			}
		}
	}
	if !s.setTrouble(cause, now) {
		return nil
	}
	return []Event{{At: now, Kind: Waiting, Nodes: a.Add.Union(a.Remove), Text: cause.Text, Cause: cause.Kind, Next: cause.Next}}
}

// Declined records that Slurm answered an action with an error. That ends a
// request by hand, which would otherwise keep its caller waiting.
func (s *State) Declined(a Action, cause *fault.Cause, now time.Time) []Event {
	ended := hostlist.Set{}
	switch a.Kind {
	case PowerUp:
		ended = a.Nodes
		for i, r := range s.Requests {
			s.Requests[i].Nodes = r.Nodes.Filter(func(name hostlist.Name) bool { return !r.Ask.Has(name) || !ended.Has(name) })
		}
	case ForceDown:
		for name := range a.Nodes {
			if w := s.Work[name]; w.Cause == nil && !w.Gone && w.Mark == "" {
				s.Work[name] = w.leftRunning(now)
				ended.Add(name)
			}
		}
	default:
	}
	if len(ended) == 0 {
		return nil
	}
	return []Event{{At: now, Kind: Refused, Nodes: ended, Text: cause.Text, Cause: cause.Kind, Next: "slurm-tfe doctor shows whether power saving is on"}}
}
