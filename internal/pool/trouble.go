package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Trouble is the failure of the last call to the workspace.
type Trouble struct {
	Cause        *fault.Cause
	Since, Tried time.Time
}

// called records how a call for the nodes went. A new kind of failure is an event.
func (s *State) called(nodes hostlist.Set, err *fault.Cause, now time.Time) []Event {
	old := s.Trouble
	if s.Trouble = nil; err == nil {
		return nil
	}
	if s.Trouble = (&Trouble{Cause: err, Since: now, Tried: now}); old != nil {
		if s.Trouble.Since = old.Since; old.Cause.Kind == err.Kind {
			return nil
		}
	}
	return []Event{causeEvent(Waiting, nodes, err, now)}
}

// backoff is the wait between looks at something that has been wrong since
// the given time: the longer it lasts, the less often we ask.
func (d *decider) backoff(since, lastLook time.Time) time.Duration {
	return min(max(lastLook.Sub(since)/4, d.policy.PollInterval), d.policy.PollInterval*slowest)
}

// mayCall reports whether the workspace may be asked anything now.
func (d *decider) mayCall() bool {
	t := d.state.Trouble
	return t == nil || t.Tried.IsZero() || d.due(t.Tried.Add(d.backoff(t.Since, t.Tried)))
}

// obstacle returns why the workspace cannot be used, if a call has failed in
// this step or the next try is not due.
func (d *decider) obstacle() *fault.Cause {
	if d.mayCall() {
		return nil
	}
	return d.state.Trouble.Cause
}
