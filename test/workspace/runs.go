package workspace

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Run is a run of the workspace.
type Run struct {
	ID, Status, Message string
	Targets             []string
	FromGit             bool
	AutoApply           bool
	Destroy             bool
	PlanOnly            bool
	Comments            []string // of the actions that the API accepted
	Created, Ended      time.Time
	Planned, Confirmed  time.Time // zero if it was not; a run with auto apply needs no confirmation

	pool        Variable // as it was when the run was created
	policy      Policy   // that it failed
	plan, apply phase
	cancel      context.CancelFunc // of the apply, once the engine has it
}

// Final reports whether the run has ended.
func (r Run) Final() bool { return !r.Ended.IsZero() }

// Runs returns all runs, oldest first.
func (s *Server) Runs() []Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	runs := make([]Run, len(s.runs))
	for i, r := range s.runs {
		runs[i] = *r
	}
	return runs
}

// Idle reports whether every run has ended.
func (s *Server) Idle() bool {
	return !slices.ContainsFunc(s.Runs(), func(r Run) bool { return !r.Final() })
}

// Push queues the run that a git push makes, and returns its id. With auto apply
// off, it waits for a person even if it changes no resource, as for a new output.
func (s *Server) Push(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue(&Run{Message: message, FromGit: true, AutoApply: s.settings.AutoApply}, nil).ID
}

// PushDestroy queues a run that destroys the whole cluster, and returns its id.
// It waits for Confirm.
func (s *Server) PushDestroy() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue(&Run{Message: "Queued manually to destroy infrastructure", Destroy: true}, nil).ID
}

// end gives the run its last status.
func (r *Run) end(status string) {
	r.Status, r.Ended = status, time.Now()
	for _, p := range []*phase{&r.plan, &r.apply} {
		switch {
		case p.ended():
		case p.status == "pending":
			p.status = "unreachable"
		case status == "errored":
			p.status = "errored"
		case status == "applied":
			p.status = "finished"
		default:
			p.status = "canceled"
		}
	}
}

func (s *Server) find(id string) *Run {
	if i := slices.IndexFunc(s.runs, func(r *Run) bool { return r.ID == id }); i >= 0 {
		return s.runs[i]
	}
	return nil
}

func isPool(v Variable) bool { return v.Key == "pool" && v.Category == "terraform" }

// queue adds a run. Its pool comes from a priority set, the run, or the workspace.
func (s *Server) queue(r *Run, own []Variable) *Run {
	sources := slices.Concat(own, s.settings.Variables)
	for _, set := range s.settings.Sets {
		if set.Priority {
			sources = slices.Concat(set.Variables, sources)
		}
	}
	if i := slices.IndexFunc(sources, isPool); i >= 0 {
		r.pool = sources[i]
	}
	r.ID, r.Status, r.Created = fmt.Sprintf("run-Lab%04d", len(s.runs)+1), "pending", time.Now()
	r.PlanOnly, r.plan.status, r.apply.status = s.settings.PlanOnly, "pending", "pending"
	s.runs = append(s.runs, r)
	return r
}
