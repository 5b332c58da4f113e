package request

import (
	"regexp"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAWatchedSuspendTellsWhatItWaitsForAndEndsIfThatWillNotPass(t *testing.T) {
	unsafe, lost := fault.New(fault.UnsafePlan, "a volume would go"), fault.New(fault.Outage, "lost")
	lostSince := func(ago time.Duration) step.Work {
		return step.Work{
			Intent:   step.Intent{Stalled: time.Now().Add(-ago)},
			Progress: step.Progress{LastError: lost, Attempt: step.Attempt{Lost: 2}},
		}
	}
	stopped := pool.State{HoldState: pool.HoldState{ClusterHold: &holds.ClusterHold{Cause: unsafe}}}
	running := func(run runs.Run) pool.State {
		run.Run, run.Sent = terraform.Run{Mark: "m", ID: "run-1"}, time.Now()
		return pool.State{RunState: pool.RunState{Runs: []runs.Run{run}}}
	}
	for name, c := range map[string]struct {
		state pool.State
		work  step.Work
		want  string // the note, then the failure
	}{
		"scaling has stopped": {stopped, step.Work{},
			`^\|scaling has stopped: a volume would go; the suspend stays pending`},
		"a run is stopped": {running(runs.Run{Ending: &runs.Ending{Cause: unsafe}}), step.Work{},
			`stopping the run: a volume would go\|$`},
		"an unreadable plan": {running(runs.Run{Doubt: lost}), step.Work{}, `^lost\|$`},
		"runs were lost":     {pool.State{}, lostSince(time.Second), `^2 runs .*\|$`},
		"runs stay lost":     {pool.State{}, lostSince(time.Hour), `^\|2 runs .*stays pending`},
	} {
		c.work.Step = step.Destroy
		c.state.Work = map[hostlist.Name]step.Work{"n1": c.work}
		s := underWay(c.state.Status("n1"), time.Minute)
		if got := s.Note + "|" + s.Failure.Text; !regexp.MustCompile(c.want).MatchString(got) || s.Ended != s.Failed() {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestARebuildThatIsRefusedFailsThoughItsNodeIsReady(t *testing.T) {
	n1 := hostlist.Of("n1")
	resume := pool.Request{ID: "resume", After: "recover", Verb: pool.Resume, Nodes: n1, Rebuild: true}
	j := journal.Journal{History: []event.Event{
		event.Event{Kind: event.Refused, Nodes: n1, Text: "job 7 waits for it"}.Ending("recover", nil),
		event.Event{Kind: event.Ready, Nodes: n1, Text: "already up"}.Ending("resume", nil),
	}}
	got := ProgressOf(resume, j, time.Minute)
	if !got.Ended() || !got.Failed() || got[0].Failure.Text != "job 7 waits for it" {
		t.Errorf("got %+v", got)
	}
}

func TestASuspendNamesNoRunBeforeItHasItsOwn(t *testing.T) {
	var w step.Work
	w.Step, w.LastRun = step.Destroy, "run-that-built-it"
	s := underWay(pool.State{Work: map[hostlist.Name]step.Work{"n1": w}}.Status("n1"), time.Minute)
	if s.Run != "" || !(Progress{{Standing: s}}).AwaitsRunID() {
		t.Errorf("got %+v", s)
	}
}

func TestARefusalOfOneRequestDoesNotEndAnother(t *testing.T) {
	w := sim.Tell(t, "cpu1")
	w.Cloud.Locked = true
	w.StartBuild("cpu1")
	id := w.Told(event.Requested, "", "")[0].Request
	resume := pool.Request{ID: id, Verb: pool.Resume, Nodes: hostlist.Of("cpu1")}
	progress := func() Progress {
		return ProgressOf(resume, journal.Journal{State: w.Journal.State, History: w.Events}, time.Hour)
	}
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Until("the suspend is refused", func() bool { return len(w.Told(event.Refused, "", "")) > 0 })
	if got := progress(); got.Ended() {
		t.Errorf("the resume has ended: %+v", got)
	}
	w.Cloud.Locked = false
	w.Until("the resume ends", func() bool { return progress().Ended() })
	if got := progress(); got.Failed() || got[0].Word != "ready" {
		t.Errorf("got %+v", got)
	}
}
