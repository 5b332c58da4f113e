package runs_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestALookAtARunNotesHowItStands(t *testing.T) {
	noWorker := given{status("plan_queued"), blockedBy(terraform.NoWorker, "run-1")}
	for name, r := range map[string]struct {
		given                    given
		told                     event.Kind
		inFlight, moving, waited bool
	}{
		"it is at work":           {nil, "", true, true, false},
		"it is queued":            {given{status(terraform.Pending)}, "", true, false, false},
		"it is stuck":             {given{func(s *scene) { s.run().Stuck = errOutage }}, "", true, false, false},
		"the look fails":          {given{lookFails}, "", true, false, false},
		"it is blocked":           {given{locked}, event.Waiting, true, false, true},
		"that is told once":       {given{locked, followed}, "", true, false, true},
		"and remembered":          {given{locked, followed, blockedBy("", "")}, "", true, true, true},
		"no worker yet":           {noWorker, "", true, false, false},
		"nor after five polls":    {append(noWorker, after(5*poll)), event.Waiting, true, false, false},
		"its reply was lost":      {given{replyLost}, event.RunQueued, true, true, false},
		"it may yet show":         {given{replyLost, notFound}, "", true, false, false},
		"or wait behind a lock":   {given{replyLost, notFound, locked, after(m)}, event.Waiting, true, false, true},
		"the service has lost it": {given{notFound}, event.RunEnded, false, false, false},
		"it has ended":            {given{becomes(terraform.Applied)}, event.RunEnded, false, true, false},
	} {
		s := newScene(r.given...)
		wants := s.Follow()
		if s.told() != r.told || s.Free() == r.inFlight || wants.Moving != r.moving || s.run().Waited != r.waited {
			t.Errorf("%s: it told %q, wants %+v, and left %+v", name, s.told(), wants, *s.run())
		}
	}
}

func TestARunThatAnIdleWorkspaceLacksIsSentAgain(t *testing.T) {
	s := newScene(replyLost, notFound, after(poll))
	if got := s.Follow().Outcomes; len(got) != 1 || got[0].Result != step.Lost || len(s.state.Runs) > 0 {
		t.Errorf("the outcomes are %+v, and the runs %+v", got, s.state.Runs)
	}
}

func TestARunsDeadlineStartsAgainWhenItMoves(t *testing.T) {
	for name, r := range map[string]struct {
		given given
		moved bool
	}{
		"as it was":         {nil, false},
		"a new status":      {given{becomes("applying")}, true},
		"never timed":       {given{func(s *scene) { s.run().Moved = time.Time{} }}, true},
		"a lock is lifted":  {given{locked, followed, blockedBy("", "")}, true},
		"it stays":          {given{locked, followed}, false},
		"our own wait ends": {given{blockedBy(terraform.PolicyStop, "run-1"), followed, blockedBy("", "")}, false},
	} {
		s := newScene(append(r.given, after(m))...)
		s.run().Stuck, s.run().Doubt = errOutage, errOutage
		s.Follow()
		if run := s.run(); run.Moved.Equal(s.now) != r.moved || (run.Stuck == nil) != r.moved || run.Doubt != nil {
			t.Errorf("%s: it is %+v", name, *run)
		}
	}
}

func TestARunIsTimedFromWhenItLeavesTheQueue(t *testing.T) {
	s := newScene(status(terraform.Pending), followed, after(m), becomes("planning"), followed,
		after(m), becomes(terraform.Applied), followed)
	want := boots.BuildTimes{Started: noon.Add(m), Ended: noon.Add(2 * m), VMs: 1}
	if _, got, _ := s.TimesOf(s.work[n1]); got != want {
		t.Errorf("its times are %+v", got)
	}
}

func TestARunIsLookedAtOftenOnlyWhileThatCanHelp(t *testing.T) {
	const often, usual, seldom = 100 * time.Millisecond, poll, 10 * poll
	old := func(s *scene) { s.run().Sent = noon.Add(-time.Hour) }
	ending := func(s *scene) { s.run().Ending = &runs.Ending{} }
	later := working("n2", func(w *step.Work) { w.Attempt.NotBefore = noon.Add(m) })
	for name, r := range map[string]struct {
		given given
		want  time.Duration
	}{
		"nothing waits":     {given{outside(step.Boot, "n2")}, usual},
		"a node waits":      {given{outside(step.Build, "n2")}, often},
		"but not yet":       {given{outside(step.Build, "n2"), later}, usual},
		"a build follows":   {given{carries(step.Replace, n1)}, often},
		"it is not found":   {given{old, replyLost, lookFails}, seldom},
		"it is blocked":     {given{old, locked, unguarded}, seldom},
		"and to be ended":   {given{old, locked, ending}, seldom},
		"before it applies": {given{old, locked, ending, unguarded}, usual},
		"it is in doubt":    {given{old, confirmable, func(s *scene) { s.run().Doubt = errOutage }}, seldom},
		"it is stuck":       {given{old, func(s *scene) { s.run().Stuck = errOutage }}, seldom},
	} {
		s := newScene(r.given...)
		s.Follow()
		if s.read.Sleep() != r.want {
			t.Errorf("%s: the next look is in %s", name, s.read.Sleep())
		}
	}
	lookNow := func(s *scene) { s.LookAt(s.work[n1]) }
	for looks, sooner := range []fact{after(0), lookNow} {
		s := newScene(followed, notLookedAt, sooner)
		s.Follow()
		if got := s.read.Needs().Runs; len(got) != looks {
			t.Errorf("it asks for %v", got)
		}
	}
}

func TestTheEndOfARunSaysWhetherPlansWorkAndTheAddressesHold(t *testing.T) {
	known := func(s *scene) { s.state.Addresses, s.state.Unblamed = addresses, &runs.Unblamed{} }
	listed := func(s *scene) { s.seen.Inventory = snapshot.Learn(terraform.Inventory{Addresses: addresses}, nil) }
	planOnly := func(s *scene) { s.shown.PlanOnly = true }
	for name, r := range map[string]struct {
		given               given
		works, stops, knows bool
	}{
		"applied":            {given{becomes(terraform.Applied)}, true, false, true},
		"no changes":         {given{becomes(terraform.NoChanges)}, true, false, false},
		"with the list read": {given{becomes(terraform.NoChanges), listed}, true, false, true},
		"errored":            {given{becomes(terraform.Errored)}, false, false, false},
		"plan only":          {given{becomes(terraform.NoChanges), planOnly}, false, true, false},
	} {
		s := newScene(append(r.given, known)...)
		wants := s.Follow()
		works, stops := len(wants.Succeeded) > 0, len(wants.Stops) > 0 && len(wants.Outcomes) > 0
		if works != r.works || works != (s.state.Unblamed == nil) || stops != r.stops || s.KnowsAddresses() != r.knows {
			t.Errorf("%s: it wants %+v, and left %+v", name, wants, s.state)
		}
	}
}

func TestWhatARunMayHaveDoneToAVM(t *testing.T) {
	for name, r := range map[string]struct {
		given             given
		reversible, built bool
	}{
		"it awaits our word": {given{notLookedAt}, true, false},
		"it has that":        {given{func(s *scene) { s.run().Confirmed = true }}, false, true},
		"it applies":         {given{status("applying")}, false, true},
		"it has ended":       {given{status(terraform.Errored)}, false, true},
		"it needs no word":   {given{unguarded}, false, false},
		"and may have moved": {given{unguarded, notLookedAt}, false, true},
		"the node has left":  {given{status("applying"), outside(step.Build, n1)}, true, false},
		"it boots":           {given{outside(step.Boot, n1)}, true, true},
	} {
		s := newScene(r.given...)
		if w := s.work[n1]; s.Reversible(w) != r.reversible || s.MayHaveBuilt(w) != r.built {
			t.Errorf("%s: reversible is %t, and built is %t", name, s.Reversible(w), s.MayHaveBuilt(w))
		}
	}
}

func TestOnlyTheFirstErrorOfAnActionInARowIsNews(t *testing.T) {
	s := newScene()
	var news []bool
	for _, err := range []*fault.Cause{nil, errOutage, errOutage, nil, errOutage} {
		news = append(news, s.state.Acted(runs.Action{Run: s.run().Run}, err) != nil)
	}
	if !slices.Equal(news, []bool{false, true, false, false, true}) {
		t.Errorf("the news is %v", news)
	}
}
