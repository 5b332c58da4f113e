package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Run is a run of ours, from just before its creation until its outcome is
// known for each of its nodes.
type Run struct {
	terraform.Run
	Blocker              terraform.Blocker
	Waited               bool // someone else had the workspace first
	Sent, Started, Ended time.Time
	Looked               time.Time // it changes at every poll, so the journal does not keep it
}

// InFlight returns the oldest run that has not ended, if any.
func (s State) InFlight() *Run {
	return s.findRun(func(r Run) bool { return r.Ended.IsZero() })
}

// RunOf returns the run that carries the work, if any.
func (s State) RunOf(w Work) *Run {
	return s.findRun(func(r Run) bool { return r.Mark == w.Attempt.Mark })
}

func (s State) findRun(match func(Run) bool) *Run {
	if i := slices.IndexFunc(s.Runs, match); i >= 0 {
		return &s.Runs[i]
	}
	return nil
}

// carried returns the nodes that still wait for the run's outcome.
func (d *decider) carried(run *Run) (tasks []*task) {
	for _, name := range run.Nodes().Sorted() {
		if t := d.task(name); t.Attempt.Mark == run.Mark {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (d *decider) followRuns() {
	var open []Run
	for _, run := range d.state.Runs {
		if run.Ended.IsZero() && d.follow(&run) || !run.Ended.IsZero() && d.judge(&run) {
			open = append(open, run)
		}
	}
	d.state.Runs = open
}

// follow looks at a run that has not ended, and reports whether it is still in
// flight.
func (d *decider) follow(run *Run) bool {
	fact := d.seen.Runs[run.Mark]
	if !fact.Asked {
		if d.due(run.Looked.Add(d.pace(run))) && d.mayCall() {
			d.plan.Needs.Runs = append(d.plan.Needs.Runs, run.Run)
		}
		return true
	}
	run.Looked = d.now
	defer func() { d.wakeIn(d.pace(run)) }()
	if fact.Err != nil {
		return true
	}
	seen := fact.Value
	if seen.Blocker.Blocks() && seen.Blocker != run.Blocker {
		d.recordFor(run.Nodes(), Event{Kind: Waiting, Text: seen.Blocker.String(), Run: seen.ID, Cause: fault.Blocked})
	}
	run.Blocker, run.Waited = seen.Blocker, run.Waited || seen.Blocker.Blocks()
	if seen.ID == "" {
		return seen.Blocker.Blocks() || !d.resend(run)
	}
	if run.ID == "" {
		d.recordFor(run.Nodes(), Event{Kind: RunQueued, Text: "found by its mark", Run: seen.ID})
	}
	run.ID, run.Status = seen.ID, seen.Status
	if !run.Status.Queued() {
		run.Started = cmp.Or(run.Started, d.now)
	}
	if !run.Blocker.Blocks() {
		for _, t := range d.tasks {
			t.Stalled = time.Time{} // our run is moving
		}
	}
	if !run.Status.Final() {
		return true
	}
	run.Ended, run.Looked = d.now, time.Time{}
	d.recordFor(run.Nodes(), Event{Kind: RunEnded, Text: string(run.Status), Run: run.ID, Status: run.Status})
	if run.Status != terraform.Applied {
		d.state.Addresses = terraform.Addresses{}
	}
	return false
}

// pace is the time between two looks at a run. While nodes wait behind it, the
// look is late by at most a twentieth of the run, however short runs are.
func (d *decider) pace(run *Run) time.Duration {
	const fastest = 100 * time.Millisecond
	if run.ID == "" || run.Blocker.Blocks() {
		return d.backoff(run.Sent, run.Looked)
	}
	for _, t := range d.tasks {
		if (t.Step == Replace || t.Step.NeedsRun() && t.Attempt.Mark == "") && !d.now.Before(t.Attempt.NotBefore) {
			return min(max(run.Looked.Sub(run.Sent)/20, fastest), d.policy.PollInterval)
		}
	}
	return d.policy.PollInterval
}

// resend frees the nodes of a run that an idle workspace has no trace of, for a
// new run. Should the first exist after all, the second changes nothing.
func (d *decider) resend(run *Run) bool {
	if d.now.Sub(run.Sent) < d.policy.PollInterval {
		return false
	}
	for _, t := range d.carried(run) {
		t.leaveRun()
		t.Stalled = cmp.Or(t.Stalled, run.Sent)
		t.Attempt.NotBefore = run.Sent.Add(d.backoff(t.Stalled, d.now))
		t.note(Retried, "its run did not reach the workspace")
	}
	return true
}

// leaveRun frees the node for another run.
func (t *task) leaveRun() { t.Attempt.Mark, t.Building.MayExist = "", t.Step == Build }

func (t *task) retry(run *Run, cause *fault.Cause) {
	t.leaveRun()
	t.Attempt.Failures++
	t.LastError = cause
	t.noteCause(Retried, run.ID, cause)
}

// blocker returns what keeps the run in flight from going on, if anything.
func (d *decider) blocker() *fault.Cause {
	switch run := d.state.InFlight(); {
	case run == nil:
		return nil
	case run.ID == "" && !run.Blocker.Blocks():
		return fault.New(fault.Outage, "the service does not take our run")
	default:
		return run.Blocker.Cause()
	}
}

// judge gives the nodes of a finished run their outcomes, and reports whether any
// is still in doubt.
func (d *decider) judge(run *Run) bool {
	e := evidence{run: *run, log: d.seen.Reports[run.Mark], polls: int(d.now.Sub(run.Ended) / d.policy.PollInterval)}
	switch hasLog := run.Status == terraform.Applied || run.Status == terraform.Errored; {
	case !d.settle(run, e):
		return false
	case run.Status == terraform.Applied && run.Ended.Equal(d.now):
		d.wakeIn(0) // queue the next run first
		return true
	case !e.log.Asked && !d.seen.Inventory.Asked && (!d.due(run.Looked.Add(d.backoff(run.Ended, run.Looked))) || !d.mayCall()):
		return true
	case hasLog && !e.log.Asked:
		d.plan.Needs.Reports = append(d.plan.Needs.Reports, run.Run)
		return true
	}
	d.inventory()
	run.Looked, e.list = d.now, d.seen.Inventory
	return d.settle(run, e)
}

// settle applies the outcomes that the evidence gives, and reports whether any is undecided.
func (d *decider) settle(run *Run, e evidence) (more bool) {
	for _, t := range d.carried(run) {
		o, ended := e.ofDestroy(t.name), t.destroyEnded
		if t.Step == Build {
			o, ended = e.ofBuild(t.name, t.Progress, t.NoSlurm || t.policy.Excluded.Has(t.name)), t.buildEnded
		}
		if t.LastRun = run.ID; o.result == undecided {
			more = true
		} else {
			ended(run, o)
		}
	}
	return more
}
