package runs

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Run is a run of ours, from just before its creation until its outcome is
// known for each of its nodes.
type Run struct {
	terraform.Run
	Blocker terraform.Blocker `json:"-"`
	Waited  bool              `json:"waited,omitempty"`  // someone else had the workspace first
	Leaving hostlist.Set      `json:"leaving,omitempty"` // the other nodes that were on their way out of its pool
	Sent    time.Time         `json:"sent"`
	Started time.Time         `json:"started,omitzero"`
	Ended   time.Time         `json:"ended,omitzero"`
	Looked  time.Time         `json:"-"`
	// ReallyEnded is by the service's word, if it gave one. Ended is when we saw it, which an outage delays.
	ReallyEnded time.Time    `json:"really_ended,omitzero"`
	Judged      hostlist.Set `json:"judged,omitempty"` // the nodes that have had their outcome

	Moved    time.Time    `json:"moved,omitzero"`     // when its status last changed, or it last finished a resource
	Finished int          `json:"finished,omitempty"` // resources, when its progress was last read
	Checked  time.Time    `json:"checked,omitzero"`   // when that was
	Hung     hostlist.Set `json:"hung,omitempty"`     // the nodes that it was working on when it timed out

	Asking    Asking       `json:"asking,omitzero"`
	Stuck     *fault.Cause `json:"stuck,omitempty"`     // why it has passed its deadline
	Confirmed bool         `json:"confirmed,omitempty"` // we have asked for it to apply
	Doubt     *fault.Cause `json:"doubt,omitempty"`     // why its plan cannot be checked
	Ending    *Ending      `json:"ending,omitempty"`
}

func (r Run) times() boots.BuildTimes {
	return boots.BuildTimes{Started: r.Started, Ended: r.Ended, VMs: len(r.Build)}
}

func (r Run) mayHaveApplied() bool { return r.Confirmed || r.Status.Applying() || r.Status.Final() }

// InFlight returns the oldest run that has not ended, if any.
func (s State) InFlight() *Run {
	return s.findRun(func(r Run) bool { return r.Ended.IsZero() })
}

// RunOf returns the run that carries the work, if any.
func (s State) RunOf(w step.Work) *Run {
	return s.findRun(func(r Run) bool { return r.Mark == w.Attempt.Mark })
}

func (s State) findRun(match func(Run) bool) *Run {
	if i := slices.IndexFunc(s.Runs, match); i >= 0 {
		return &s.Runs[i]
	}
	return nil
}

// Reversible reports whether no run has destroyed the node's VM, and none can without our word.
func (s State) Reversible(w step.Work) bool {
	run := s.RunOf(w)
	return !w.VM().Destroyed && (run == nil || run.Guarded && !run.mayHaveApplied())
}

// carried returns the nodes that still wait for the run's outcome.
func (k *Keeper) carried(run *Run) hostlist.Set {
	return run.Nodes().Filter(func(name hostlist.Name) bool {
		return k.work(name).Attempt.Mark == run.Mark && !k.settled.Has(name)
	})
}

// Follow looks at the runs whose time has come, and judges those that have ended.
func (k *Keeper) Follow() Wants {
	var open []Run
	for _, run := range k.state.Runs {
		goesOn := false
		if run.Ended.IsZero() {
			goesOn = k.follow(&run)
		}
		if !run.Ended.IsZero() {
			goesOn = k.judge(&run)
			k.noteChanges(&run)
		}
		if goesOn {
			open = append(open, run)
		}
	}
	k.state.Runs = open
	return k.takeWants()
}

// follow looks at a run that has not ended, and reports whether it is still in
// flight.
func (k *Keeper) follow(run *Run) bool {
	fact := k.read.Seen.Runs[run.Mark]
	if !fact.Asked {
		if k.read.Due(run.Looked.Add(k.pace(run))) {
			k.read.Run(run.Run)
		}
		return true
	}
	run.Looked = k.read.Now
	defer func() { k.read.WakeIn(k.pace(run)) }()
	if fact.Err != nil {
		return true
	}
	seen := fact.Value
	if seen.ID != "" {
		k.noteStatus(run, seen)
	}
	k.noteBlocker(run, seen.Blocker)
	switch {
	case run.Blocker.Blocks():
	case seen.ID == "" && run.ID == "":
		return !k.resend(run)
	case seen.ID == "": // the service had it, so the resource list can tell what it did
		run.Status = terraform.Lost
	case !run.waits(seen) && run.Stuck == nil:
		k.wants.Moving = true
	}
	if run.Status.Final() {
		k.noteEnd(run, seen)
	}
	return run.Ended.IsZero()
}

func (k *Keeper) noteStatus(run *Run, seen terraform.RunState) {
	if run.ID == "" {
		k.log.Add(run.Nodes(), event.Event{
			Kind: event.RunQueued, Text: "the reply was lost, but the run exists", Run: seen.ID,
		})
	}
	if run.Status != seen.Status || run.Moved.IsZero() {
		run.Finished = 0
		run.moved(k.read.Now)
	}
	run.ID, run.Status = seen.ID, seen.Status
	if !run.Status.Queued() {
		run.Started = cmp.Or(run.Started, k.read.Now)
	}
	if !seen.Confirmable {
		run.Doubt = nil
	}
}

func (k *Keeper) noteBlocker(run *Run, blocker terraform.Blocker) {
	const usualWait = 5 // polls, for which any run may wait for a worker
	if run.Status.AwaitsWorker() && k.read.Now.Sub(run.Moved) < usualWait*k.read.PollInterval {
		blocker = terraform.Blocker{}
	}
	if blocker.Blocks() && blocker != run.Blocker {
		k.log.Add(run.Nodes(), event.For(event.Waiting, blocker.Cause(), run.ID))
	}
	if run.behindOthers() && blocker != run.Blocker {
		run.moved(k.read.Now)
	}
	run.Blocker, run.Waited = blocker, run.Waited || blocker.Blocks() && !run.Status.AwaitsWorker()
}

func (k *Keeper) noteEnd(run *Run, seen terraform.RunState) {
	run.Ended, run.Looked = k.read.Now, time.Time{}
	if seen.Ended.After(run.Sent) && seen.Ended.Before(run.Ended) { // else the two clocks differ
		run.ReallyEnded = seen.Ended
	}
	k.log.Add(run.Nodes(), event.Event{Kind: event.RunEnded, Text: string(run.Status), Run: run.ID, Status: run.Status})
	if run.Status != terraform.Applied {
		k.DoubtAddresses()
	}
	switch {
	case seen.PlanOnly:
		cause := fault.New(fault.Workspace, "the service made %s a plan-only run, which applies nothing", run.ID).
			WithNext("check that the workspace's newest configuration version is not speculative, " +
				"and that the token may apply runs")
		run.Ending = &Ending{Refusing, cause}
		k.stop(cause, run.ID)
	case run.Status.Succeeded():
		k.state.Unblamed, k.wants.Succeeded = nil, append(k.wants.Succeeded, run.ID)
	}
}

// pace is the time between two looks at a run. While nodes wait behind it, the
// look is late by at most a twentieth of the run, however short runs are.
func (k *Keeper) pace(run *Run) time.Duration {
	const fastest = 100 * time.Millisecond
	mustCatch := run.Ending != nil && !run.Guarded // before it applies by itself
	if run.ID == "" || run.Blocker.Blocks() && !mustCatch || run.Doubt != nil || run.Stuck != nil {
		return k.read.LookAfter(run.Sent, run.Looked)
	}
	for _, w := range k.given.Nodes.Working() {
		if w.Step == step.Replace || k.isReadyForRun(w) {
			return min(max(run.Looked.Sub(run.Sent)/20, fastest), k.read.PollInterval)
		}
	}
	return k.read.PollInterval
}

// resend frees the nodes of a run that an idle workspace has no trace of, for a
// new run. Should the first exist after all, the second changes nothing.
func (k *Keeper) resend(run *Run) bool {
	if k.read.Now.Sub(run.Sent) < k.read.PollInterval {
		return false
	}
	for _, name := range k.carried(run).Sorted() {
		k.give(name, run, step.Outcome{Result: step.Lost, Sent: run.Sent})
	}
	return true
}

// Acted records how a request about a run went, and returns the run if that is news. What came of the request,
// the next look tells. An error is the run's, and no trouble of the workspace's: the next look would hide it.
func (s *State) Acted(a Action, err *fault.Cause) (failed *Run) {
	run := s.findRun(func(r Run) bool { return r.ID == a.Run.ID })
	if run == nil {
		return nil
	}
	if err != nil && run.Asking.Err == nil {
		failed = run
	}
	run.Asking.Err = err
	return failed
}
