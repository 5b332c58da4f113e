package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Run is a run of the workspace.
type Run struct {
	ID, Status, Message string
	Targets             []string
	FromGit             bool
	AutoApply           bool
	Created, Ended      time.Time

	pool    Variable // as it was when the run was created
	changed bool
	log     []string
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
// off, it waits for a person.
func (s *Server) Push(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue(&Run{Message: message, FromGit: true, AutoApply: s.settings.AutoApply}, nil).ID
}

// Discard ends a run that is not applying, as a person would.
func (s *Server) Discard(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.find(id); r != nil && !r.Final() && r.Status != "applying" {
		r.Status, r.Ended = "discarded", time.Now()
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
	s.runs = append(s.runs, r)
	return r
}

// work carries the runs out, one at a time and in order.
func (s *Server) work(ctx context.Context) {
	for {
		var r *Run
		if !s.await(ctx, 0, func() bool {
			i := slices.IndexFunc(s.runs, func(r *Run) bool { return !r.Final() })
			if i < 0 || s.settings.LockedBy != "" {
				return false
			}
			r, s.current = s.runs[i], s.runs[i]
			r.Status = "planning"
			return true
		}) {
			return
		}
		s.await(ctx, s.opts.RunTime/3, func() bool {
			if !r.Final() {
				r.Status = map[bool]string{true: "applying", false: "planned"}[r.AutoApply]
			}
			return r.Final() || r.AutoApply
		})
		var job Job
		var skip bool
		var err error
		if s.await(ctx, s.opts.RunTime*2/3, func() bool {
			if skip = r.Final(); !skip && !s.settings.Paused {
				job, err = s.job(r)
			}
			return skip || !s.settings.Paused
		}) && !skip {
			s.apply(ctx, r, job, err)
		}
	}
}

// await sleeps, then waits until ready, which runs under the lock, is true.
func (s *Server) await(ctx context.Context, sleep time.Duration, ready func() bool) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(sleep):
		}
		s.mu.Lock()
		ok := ready()
		s.mu.Unlock()
		if ok {
			return true
		}
		sleep = 5 * time.Millisecond
	}
}

func (s *Server) job(r *Run) (Job, error) {
	job := Job{Shape: s.opts.Shape, Targets: r.Targets, Commit: s.settings.Commit, Broken: s.settings.Broken, Errors: maps.Clone(s.settings.Errors)}
	for op, failure := range job.Errors {
		if failure.Times--; failure.Times == 0 {
			delete(s.settings.Errors, op)
		} else if failure.Times > 0 {
			s.settings.Errors[op] = failure
		}
	}
	expr, diags := hclsyntax.ParseExpression([]byte(r.pool.Value), "", hcl.InitialPos)
	if !r.pool.HCL || diags.HasErrors() {
		return job, errors.New("the pool is not a list")
	}
	list, diags := expr.Value(nil)
	if diags.HasErrors() || !list.CanIterateElements() {
		return job, errors.New("the pool is not a list")
	}
	for _, name := range list.AsValueSlice() {
		job.Pool = append(job.Pool, name.AsString())
	}
	return job, nil
}

func (s *Server) apply(ctx context.Context, r *Run, job Job, badPool error) {
	job.Broken = job.Broken || badPool != nil
	result, err := s.opts.Engine.Apply(ctx, job)
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	if err != nil {
		s.violate("the engine failed: %v", err)
	} else {
		s.store(result.Resources, time.Now())
	}
	s.mu.Unlock()
	s.announce()

	s.mu.Lock()
	defer s.mu.Unlock()
	r.log, r.changed, r.Ended = result.Log, result.Changed, time.Now()
	switch {
	case result.Failed || err != nil:
		r.Status = "errored"
	case result.Changed:
		r.Status = "applied"
	default:
		r.Status = "planned_and_finished"
	}
}
