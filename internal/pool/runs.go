package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Run is a run of ours, from just before its creation until its outcome is
// known for each of its nodes.
type Run struct {
	Mark      Mark         `json:"mark"`
	ID        RunID        `json:"id,omitempty"` // empty while its creation is in doubt
	Status    RunStatus    `json:"status,omitempty"`
	Build     hostlist.Set `json:"build,omitempty"`
	Destroy   hostlist.Set `json:"destroy,omitempty"`
	Addresses Addresses    `json:"addresses"`
	Blocker   string       `json:"blocker,omitempty"`
	Waited    bool         `json:"waited,omitempty"` // someone else had the workspace first
	Sent      time.Time    `json:"sent"`
	Started   time.Time    `json:"started,omitzero"`
	Ended     time.Time    `json:"ended,omitzero"`

	// Looked changes at every poll, and is not worth a write of the journal.
	Looked time.Time `json:"-"`
}

// Nodes returns all the nodes that the run targets.
func (r Run) Nodes() hostlist.Set { return r.Build.Union(r.Destroy) }

// InFlight returns the oldest run that has not ended, if any.
func (s State) InFlight() *Run {
	return s.findRun(func(r Run) bool { return r.Ended.IsZero() })
}

// RunOf returns the run that carries the work, if any.
func (s State) RunOf(w Work) *Run { return s.run(w.Mark) }

func (s State) run(mark Mark) *Run {
	return s.findRun(func(r Run) bool { return r.Mark == mark })
}

func (s State) findRun(match func(Run) bool) *Run {
	if i := slices.IndexFunc(s.Runs, match); i >= 0 {
		return &s.Runs[i]
	}
	return nil
}

// eachCarried lets change edit the work of each of the nodes that the run with
// the mark still carries.
func (s State) eachCarried(mark Mark, nodes hostlist.Set, change func(hostlist.Name, *Work)) {
	for name := range nodes {
		if w, ok := s.Work[name]; ok && w.Mark == mark {
			change(name, &w)
			s.Work[name] = w
		}
	}
}

func (d *decider) followRuns() {
	var open []Run
	for _, run := range d.Runs {
		if run.Ended.IsZero() && d.follow(&run) || !run.Ended.IsZero() && d.judge(&run) {
			open = append(open, run)
		}
	}
	d.Runs = open
}

// follow looks at a run that has not ended, and reports whether it is still in
// flight.
func (d *decider) follow(run *Run) bool {
	fact := d.seen.Runs[run.Mark]
	if !fact.Asked {
		if d.due(run.Looked.Add(d.pace(run))) && d.mayCall() {
			d.needs.Runs = append(d.needs.Runs, *run)
		}
		return true
	}
	run.Looked = d.now
	defer func() { d.wakeIn(d.pace(run)) }()
	if fact.Err != nil {
		return true
	}
	seen := fact.Value
	if seen.Blocker.Blocks() && seen.Blocker.String() != run.Blocker {
		gather(d.events, eventKey{kind: Waiting, text: seen.Blocker.String(), run: seen.ID, cause: fault.Blocked}, run.Nodes().Sorted()...)
	}
	run.Blocker, run.Waited = seen.Blocker.String(), run.Waited || seen.Blocker.Blocks()
	if seen.ID == "" {
		return seen.Blocker.Blocks() || !d.resend(run)
	}
	if run.ID == "" {
		gather(d.events, eventKey{kind: RunQueued, text: "found by its mark", run: seen.ID}, run.Nodes().Sorted()...)
	}
	run.ID, run.Status = seen.ID, seen.Status
	if run.Started.IsZero() && !run.Status.Queued() {
		run.Started = d.now
	}
	if run.Blocker == "" {
		d.unstall()
	}
	if !run.Status.Final() {
		return true
	}
	run.Ended, run.Looked = d.now, time.Time{}
	gather(d.events, eventKey{kind: RunEnded, text: string(run.Status), run: run.ID}, run.Nodes().Sorted()...)
	if run.Status != RunApplied {
		d.Addresses = Addresses{}
	}
	return false
}

// pace is the time between two looks at a run. While nodes wait behind it, the
// look is late by at most a twentieth of the run, however short runs are.
func (d *decider) pace(run *Run) time.Duration {
	const fastest = 100 * time.Millisecond
	if run.ID == "" || run.Blocker != "" {
		return d.backoff(run.Sent, run.Looked)
	}
	for _, w := range d.Work {
		behind := w.Mark == "" && (w.Step == Build || w.Step == Destroy) || w.Goal == Up && w.Step == Destroy
		if behind && !d.now.Before(w.NotBefore) {
			return min(max(run.Looked.Sub(run.Sent)/20, fastest), d.PollInterval)
		}
	}
	return d.PollInterval
}

// resend frees the nodes of a run that an idle workspace has no trace of, for a
// new run. Should the first exist after all, the second changes nothing.
func (d *decider) resend(run *Run) bool {
	if d.now.Sub(run.Sent) < d.PollInterval {
		return false
	}
	d.eachCarried(run.Mark, run.Nodes(), func(name hostlist.Name, w *Work) {
		w.Mark, w.Rerun = "", true
		if w.Stalled.IsZero() {
			w.Stalled = run.Sent
		}
		w.NotBefore = run.Sent.Add(d.backoff(w.Stalled, d.now))
		d.note(Retried, name, "its run did not reach the workspace")
	})
	return true
}

// unstall stops the clock of give_up_after: our run is moving.
func (d *decider) unstall() {
	for name, w := range d.Work {
		if !w.Stalled.IsZero() {
			w.Stalled = time.Time{}
			d.Work[name] = w
		}
	}
}

// blocker returns what keeps the run in flight from going on, if anything.
func (d *decider) blocker() *fault.Cause {
	run := d.InFlight()
	switch {
	case run == nil:
		return nil
	case run.Blocker != "":
		return fault.New(fault.Blocked, "%s", run.Blocker).WithNext("unlock the workspace, or confirm or discard the run that waits")
	case run.ID == "":
		return fault.New(fault.Outage, "the service does not take our run")
	}
	return nil
}
