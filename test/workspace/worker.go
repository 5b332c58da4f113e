package workspace

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// QuotaMessage is the error of a VM that Settings.Quota has no room for.
const QuotaMessage = "Error creating OpenStack server: Quota exceeded for instances: Requested 1, but already used all"

// work carries the runs out, one at a time and in order.
func (s *Server) work(ctx context.Context) {
	var r *Run
	for s.await(ctx, func() bool {
		i := slices.IndexFunc(s.runs, func(r *Run) bool { return !r.Final() })
		if i < 0 || s.settings.LockedBy != "" {
			return false
		}
		r, s.current = s.runs[i], s.runs[i]
		if s.settings.CannotFetch {
			r.end("errored")
			return false
		}
		r.Status = "plan_queued"
		return s.begin(r, "plan_queued", "planning", &r.plan)
	}) {
		if job, ok := s.plan(ctx, r); ok {
			s.apply(ctx, r, job)
		}
	}
}

// begin starts a phase if the run is queued for it and there is a worker.
func (s *Server) begin(r *Run, queued, running string, p *phase) bool {
	if r.Status == queued && !s.settings.NoWorker {
		r.Status, p.status = running, "running"
	}
	return r.Status == running
}

// await waits until ready, which runs under the lock, is true.
func (s *Server) await(ctx context.Context, ready func() bool) bool {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		s.mu.Lock()
		ok := ready()
		s.mu.Unlock()
		if ok {
			return true
		}
	}
	return false
}

// advance is await for a step of a run that takes some time. It reports false as soon as
// the run ends, so that one that was cancelled does not hold up the next.
func (s *Server) advance(ctx context.Context, r *Run, takes time.Duration, ready func() bool) bool {
	var ended bool
	start := time.Now()
	return s.await(ctx, func() bool {
		ended = r.Final()
		return ended || time.Since(start) >= takes && ready()
	}) && !ended
}

// plan makes the run's plan, and reports whether there is one to apply.
func (s *Server) plan(ctx context.Context, r *Run) (job Job, ok bool) {
	if !s.advance(ctx, r, s.opts.RunTime/3, func() bool { job = s.job(r); return true }) {
		return job, false
	}
	result, err := s.makePlan(ctx, job)
	return job, s.advance(ctx, r, 0, func() bool {
		if err != nil && ctx.Err() == nil {
			s.violate("the engine failed: %v", err)
		}
		if result.Failed || err != nil {
			r.end("errored")
			return true
		}
		changes := len(r.plan.lines("planned_change")) > 0 || r.FromGit && !r.AutoApply
		r.plan.status, r.Planned = "finished", time.Now()
		switch {
		case s.settings.TaskFails:
			r.end("errored")
		case r.PlanOnly || !changes:
			r.end("planned_and_finished")
		case s.settings.PolicyStops:
			r.stopBy(s.settings.Policy)
		default:
			r.awaitConfirmation()
			s.begin(r, "apply_queued", "applying", &r.apply)
		}
		return true
	})
}

// makePlan asks the engine, but for the plans that only a real provider could make.
func (s *Server) makePlan(ctx context.Context, job Job) (Result, error) {
	var instances, vanished int
	for _, target := range job.Targets {
		name, ok := job.Shape.instanceName(target)
		if !ok {
			continue
		}
		if failure, fails := job.Errors[PlanFor(name)]; fails {
			job.Print(errorLine("", failure.Message, "").String())
			return Result{Failed: true}, nil
		}
		instances++
		if slices.Contains(job.Gone, target) && !slices.Contains(job.Pool, name) {
			vanished++
		}
	}
	if vanished > 0 && vanished == instances && !job.Broken {
		job.Print(logLine{Type: "change_summary", Changes: &counts{}}.String())
		return Result{}, nil
	}
	return s.opts.Engine.Plan(ctx, job)
}

func (s *Server) job(r *Run) Job {
	pool, isList := poolNames(r.pool)
	set, vms := s.settings, s.vms()
	return Job{
		Shape: s.opts.Shape, Pool: pool, Targets: r.Targets, Destroy: r.Destroy, Broken: set.Broken || !isList,
		Commit: set.Commit, VolumeCommit: set.VolumeCommit, PortCommit: set.PortCommit,
		Standing: slices.DeleteFunc(slices.Clone(set.Standing), func(name string) bool {
			return vms[name] == Resource{}
		}),
		Gone: slices.Sorted(maps.Keys(s.gone)), Errors: s.takeErrors(true),
		Print: func(line string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			r.plan.log = append(r.plan.log, line)
		},
	}
}

func poolNames(v Variable) (names []string, isList bool) {
	expr, diags := hclsyntax.ParseExpression([]byte(v.Value), "", hcl.InitialPos)
	if !v.HCL || diags.HasErrors() {
		return nil, false
	}
	list, diags := expr.Value(nil)
	if diags.HasErrors() || !list.CanIterateElements() {
		return nil, false
	}
	for _, name := range list.AsValueSlice() {
		names = append(names, name.AsString())
	}
	return names, true
}

// takeErrors returns the failures of a plan or of an apply, and counts one of their Times.
func (s *Server) takeErrors(ofPlan bool) map[Operation]Failure {
	taken := maps.Clone(s.settings.Errors)
	maps.DeleteFunc(taken, func(op Operation, _ Failure) bool {
		return strings.HasPrefix(string(op), planPrefix) != ofPlan
	})
	for op, failure := range taken {
		failure.Times--
		if failure.Times == 0 {
			delete(s.settings.Errors, op)
		} else if failure.Times > 0 {
			s.settings.Errors[op] = failure
		}
	}
	return taken
}

// apply applies the saved plan, once it is confirmed.
func (s *Server) apply(ctx context.Context, r *Run, job Job) {
	canceled, cancel := context.WithCancel(context.Background())
	defer cancel()
	if !s.advance(ctx, r, 0, func() bool { return s.begin(r, "apply_queued", "applying", &r.apply) }) ||
		!s.advance(ctx, r, s.opts.RunTime*2/3, func() bool {
			if !s.settings.Paused {
				r.cancel, job.Errors, job.LosesState = cancel, s.takeErrors(false), s.settings.LosesState
				s.applyQuota(r, job.Errors)
			}
			return !s.settings.Paused
		}) {
		return
	}
	job.Planned, job.Canceled = true, canceled.Done()
	job.Print = func(line string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.apply.log = append(r.apply.log, withoutAddress(job, line))
	}
	result, err := s.opts.Engine.Apply(ctx, job)
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	if err != nil {
		s.violate("the engine failed: %v", err)
	} else {
		s.store(s.withGone(job, result.Resources), time.Now())
	}
	s.mu.Unlock()
	s.announce()

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case canceled.Err() != nil:
		r.end("canceled")
	case result.Failed || err != nil:
		r.end("errored")
	default:
		r.end("applied")
	}
}

// applyQuota fails the plan's new VMs that have no room. The plan's deletes make none,
// because Terraform starts a create without waiting for another instance's delete.
func (s *Server) applyQuota(r *Run, errors map[Operation]Failure) {
	if s.settings.Quota == 0 {
		return
	}
	used := len(s.poolVMs())
	var added []string
	for _, line := range r.plan.lines("planned_change") {
		name, _ := s.opts.Shape.instanceName(line.Change.Resource.Address)
		_, failsAnyway := errors[Create(name)]
		if slices.Contains(s.opts.Shape.Pool, name) && line.Change.Action == "create" && !failsAnyway {
			added = append(added, name)
		}
	}
	slices.Sort(added)
	for _, name := range added {
		used++
		if used > s.settings.Quota {
			errors[Create(name)] = Failure{Message: QuotaMessage}
		}
	}
}

// withoutAddress takes the address out of a diagnostic whose Failure says so.
func withoutAddress(job Job, data string) string {
	line := parseLine(data)
	name, ok := job.Shape.instanceName(line.Diagnostic.Address)
	if !ok || !job.Errors[Destroy(name)].NoAddress && !job.Errors[Create(name)].NoAddress {
		return data
	}
	return errorLine("", line.Diagnostic.Summary, line.Diagnostic.Detail).String()
}

// withGone puts back in the state the deleted VMs that the job did not look at.
func (s *Server) withGone(job Job, resources map[string]Resource) map[string]Resource {
	for address, old := range s.gone {
		now, exists := resources[address]
		if exists && now != old || !exists && job.targets(address) {
			delete(s.gone, address)
		} else {
			resources[address] = old
		}
	}
	return resources
}
