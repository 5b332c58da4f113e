package runs_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A steering is what one decision does with the run.
type steering struct {
	name   string
	given  given
	action runs.ActionKind
	ends   runs.EndReason
	holds  fault.Kind // the cluster, for this cause
}

func steer(t *testing.T, always fact, rows []steering) {
	t.Helper()
	for _, r := range rows {
		s := newScene(append(given{always}, r.given...)...)
		wasEnding := s.run().Ending != nil
		s.Follow()
		wants, got := s.Steer(), steering{}
		for _, action := range wants.Actions {
			got.action += action.Kind
		}
		for _, stop := range wants.Stops {
			got.holds += stop.Cause.Kind
		}
		if end := s.run().Ending; end != nil {
			got.ends = end.Why
		}
		if got.action != r.action || got.ends != r.ends || got.holds != r.holds {
			t.Errorf("%s: it asks %q, ends as %q, and holds for %q", r.name, got.action, got.ends, got.holds)
		}
		told := slices.ContainsFunc(s.log.Events(), func(e event.Event) bool { return e.Kind == event.RunStopped })
		if told != (r.ends != "" && !wasEnding) || r.holds == fault.Stuck && !wants.Stuck {
			t.Errorf("%s: it told %q, and stuck is %t", r.name, s.told(), wants.Stuck)
		}
	}
}

func TestAResumeDoesNotWaitForARunThatOnlyDestroysUnlessThatApplies(t *testing.T) {
	const n2 = "n2"
	suspect := func(w *step.Work) { w.Suspect = step.Blamed }
	later := func(w *step.Work) { w.Attempt.NotBefore = noon.Add(m) }
	resumeWaits := func(s *scene) {
		s.given.MayMerge = true
		for _, f := range (given{cancelable, carries(step.Destroy, n1), outside(step.Build, n2)}) {
			f(s)
		}
	}
	steer(t, resumeWaits, []steering{
		{"it plans", nil, runs.Cancel, runs.Unwanted, ""},
		{"it has its plan", given{confirmable}, runs.Discard, runs.Unwanted, ""},
		{"the other has an old VM", given{outside(step.Replace, n2)}, runs.Cancel, runs.Unwanted, ""},
		{"it applies", given{status("applying")}, "", "", ""},
		{"we have confirmed it", given{func(s *scene) { s.run().Confirmed = true }}, "", "", ""},
		{"only a suspend waits", given{outside(step.Destroy, n2)}, "", "", ""},
		{"the other only boots", given{outside(step.Boot, n2)}, "", "", ""},
		{"the other is tried later", given{working(n2, later)}, "", "", ""},
		{"the other is a suspect", given{working(n2, suspect)}, "", "", ""},
		{"its own node is a suspect", given{working(n1, suspect)}, "", "", ""},
		{"a job waits for its own node", given{carries(step.Replace, n1)}, "", "", ""},
		{"it also builds", given{carries(step.Build, "n3")}, "", "", ""},
		{"no run may follow", given{func(s *scene) { s.given.MayMerge = false }}, "", "", ""},
	})
}

func TestARunThatBuildsOnlyWhatNobodyWantsIsEndedBeforeItApplies(t *testing.T) {
	dropped, done := outside(step.Destroy, n1), outside(step.Done, n1)
	up := func(s *scene) { s.seen.Nodes.Value[n1] = cluster.Node{} }
	steer(t, cancelable, []steering{
		{"it is wanted", nil, "", "", ""},
		{"it is not", given{dropped}, runs.Cancel, runs.Unwanted, ""},
		{"it waits for us", given{dropped, confirmable}, runs.Discard, runs.Unwanted, ""},
		{"it was just asked", given{dropped, steered}, "", runs.Unwanted, ""},
		{"three polls ago", given{dropped, steered, after(3 * poll)}, runs.Cancel, runs.Unwanted, ""},
		{"not cancelable", given{dropped, func(s *scene) { s.shown.Cancelable = false }}, "", runs.Unwanted, ""},
		{"it was not looked at", given{dropped, notLookedAt}, "", "", ""},
		{"behind the proxy", given{dropped, proxy}, "", "", ""},
		{"it applies", given{dropped, status("applying")}, "", "", ""},
		{"it is about to", given{dropped, status(terraform.Confirmed)}, "", runs.Unwanted, ""},
		{"but is blocked", given{dropped, status(terraform.Confirmed), locked}, runs.Cancel, runs.Unwanted, ""},
		{"another node is wanted", given{dropped, carries(step.Build, "n2")}, "", "", ""},
		{"it only destroys", given{carries(step.Destroy, n1)}, "", "", ""},
		{"the node has joined", given{outside(step.Retain, n1)}, "", "", ""},
		{"and is up", given{done, up}, "", "", ""},
		{"it may be", given{done, func(s *scene) { s.seen.Nodes.Asked = false }}, "", "", ""},
		{"it is not up", given{done}, runs.Cancel, runs.Unwanted, ""},
		{"it is no node", given{done, func(s *scene) { clear(s.seen.Nodes.Value) }}, runs.Cancel, runs.Unwanted, ""},
		{"a destroy run", given{blockedBy(terraform.DestroyRun, "run-d")}, runs.Cancel, runs.Refusing, fault.Blocked},
	})
}

func progress(finished int, unfinished ...hostlist.Name) fact {
	p := terraform.Progress{Finished: finished, Unfinished: hostlist.Of(unfinished...)}
	return func(s *scene) { s.seen.Progress = ofRun(p, nil) }
}

func TestARunThatMakesNoProgressIsCancelled(t *testing.T) {
	late := after(15 * m)
	unreadable := func(s *scene) { s.seen.Progress = ofRun(terraform.Progress{}, errOutage) }
	endingAs := func(why runs.EndReason) fact {
		return func(s *scene) { s.run().Ending = &runs.Ending{Why: why, Cause: errOutage} }
	}
	steer(t, func(s *scene) { status("applying")(s); cancelable(s); progress(0, n1)(s) }, []steering{
		{"not yet", given{after(14 * m)}, "", "", ""},
		{"a VM hangs", given{late}, runs.Cancel, runs.Hanging, ""},
		{"something else does", given{late, progress(0)}, runs.Cancel, runs.Hanging, fault.Transient},
		{"it has moved", given{late, progress(1)}, "", "", ""},
		{"but only once", given{progress(1, n1), steered, late}, runs.Cancel, runs.Hanging, ""},
		{"its log cannot be read", given{late, unreadable}, "", "", ""},
		{"run_timeout is off", given{late, func(s *scene) { s.given.RunTimeout = 0 }}, "", "", ""},
		{"it is blocked", given{late, locked}, "", "", ""},
		{"it was refused", given{late, endingAs(runs.Refusing)}, "", runs.Refusing, ""},
	})
	s := newScene(status("applying"), endingAs(runs.Unwanted), progress(0, n1), late, steered)
	if run := s.run(); run.Ending.Why != runs.Hanging || !run.Hung.Has(n1) || run.Ending.Cause.Kind != fault.Capacity {
		t.Errorf("an unwanted run that hangs is %+v", *run)
	}
}

func TestARunsProgressIsReadFiveTimesInEachRunTimeout(t *testing.T) {
	unread := func(s *scene) { s.seen.Progress = nil }
	for name, r := range map[string]struct {
		given given
		reads int
	}{
		"too soon":   {given{after(2 * m)}, 0},
		"it is time": {given{after(3 * m)}, 1},
		"just read":  {given{after(3 * m), progress(0), steered, unread}, 0},
	} {
		if s := newScene(r.given...); len(s.Steer().Actions) > 0 || len(s.read.Needs().Progress) != r.reads {
			t.Errorf("%s: it needs %+v", name, s.read.Needs())
		}
	}
}

func TestARunThatPassesItsDeadlineHoldsTheCluster(t *testing.T) {
	pending, noWorker := status(terraform.Pending), blockedBy(terraform.NoWorker, "run-1")
	hung := given{status("applying"), progress(0, n1), after(15 * m), steered}
	steer(t, cancelable, []steering{
		{"not yet", given{pending, after(9 * m)}, "", "", ""},
		{"it stays queued", given{pending, after(10 * m)}, "", runs.Unwanted, fault.Stuck},
		{"that is told once", given{pending, after(10 * m), steered}, runs.Cancel, runs.Unwanted, ""},
		{"an apply that stands", given{status("apply_queued"), after(10 * m), steered}, runs.Cancel, runs.Unwanted, ""},
		{"behind the proxy", given{pending, proxy, after(10 * m)}, "", "", fault.Stuck},
		{"behind someone else", given{pending, locked, after(time.Hour)}, "", "", ""},
		{"with no worker", given{pending, noWorker, after(10 * m)}, "", "", fault.Blocked},
		{"a strange status", given{status("musing"), after(14 * m)}, "", "", ""},
		{"for run_timeout", given{status("musing"), after(15 * m)}, "", runs.Unwanted, fault.Stuck},
		{"at work", given{after(59 * m)}, "", "", ""},
		{"for ResumeTimeout", given{after(time.Hour)}, "", "", fault.Stuck},
		{"a cancel has no effect", append(hung, after(10*m), steered, after(3*poll)), "", runs.Hanging, fault.Stuck},
	})
}

func TestOnlyTheRunInFlightBlocksItsNodes(t *testing.T) {
	for want, facts := range map[fault.Kind]given{
		"":            nil,
		fault.Blocked: {replyLost, notFound, locked, followed},
		fault.Outage:  {replyLost},
		fault.Stuck:   {after(time.Hour), steered},
	} {
		if got, _ := newScene(facts...).Blocker(); cmp.Or(got, &fault.Cause{}).Kind != want {
			t.Errorf("it is %v, not %q", got, want)
		}
	}
}

func TestAWaitingRunOfOursThatTheJournalLacksIsDiscarded(t *testing.T) {
	waits := func(id terraform.RunID) fact {
		return func(s *scene) { s.seen.Queue = snapshot.Learn(terraform.Queue{Waiting: id}, nil) }
	}
	leftover, behindIt := waits("run-0"), blockedBy(terraform.OtherWaits, "run-0")
	for name, r := range map[string]struct {
		given    given
		discards int
		told     event.Kind
	}{
		"it is":              {given{leftover}, 1, event.RunStopped},
		"it was just asked":  {given{leftover, steered}, 0, ""},
		"three polls ago":    {given{leftover, steered, after(3 * poll)}, 1, ""},
		"the journal has it": {given{waits("run-1")}, 0, ""},
		"it may have it":     {given{leftover, replyLost}, 0, ""},
		"ours is behind it":  {given{leftover, replyLost, notFound, behindIt, followed}, 1, event.RunStopped},
		"behind the proxy":   {given{leftover, proxy}, 0, ""},
	} {
		s := newScene(r.given...)
		if got := s.Steer().Actions; len(got) != r.discards || s.told() != r.told {
			t.Errorf("%s: it asks %+v, and told %q", name, got, s.told())
		}
	}
	for s, want := range map[*scene]bool{
		newScene(behindIt, followed): true, newScene(locked, followed): false,
		newScene(behindIt, followed, notLookedAt): false,
	} {
		s.Steer()
		if s.read.Needs().Queue != want {
			t.Errorf("behind %v, it needs %+v", s.run().Blocker, s.read.Needs())
		}
	}
}
