package orders_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func TestAKeptNodeIsRecordedUntilItsKeepHasBeenUndone(t *testing.T) {
	keep := ordered(orders.Keep)
	follow := func(s *scene) { s.FollowKeeps(nil) }
	noted := func(s *scene) { s.NoteKeptVM(n1) }
	drained := drainedFor(reason.Reason{Cause: errQuota, Ends: reason.WhileKept})
	withVM, noVM := &orders.KeptVM{Since: noon, Ordered: true}, &orders.KeptVM{Ordered: true}
	unordered := &orders.KeptVM{Since: noon}
	stopping, whenIdle := drainedFor(orders.WhenIdleReason), func(s *scene) { s.SuspendOnceIdle(n1, "a test") }
	for name, r := range map[string]struct {
		given  given
		record *orders.KeptVM
		wants  []orders.Want
	}{
		"it is up":                {given{keep}, withVM, nil},
		"a while later":           {given{keep, follow, after(m)}, withVM, nil},
		"it has work":             {given{keep, in(step.Boot)}, noVM, nil},
		"off":                     {given{keep, off}, noVM, nil},
		"off, with a VM":          {given{keep, off, hasVM}, withVM, nil},
		"or perhaps with one":     {given{keep, off, listUnknown}, withVM, nil},
		"Slurm hides it":          {given{keep, hidden}, nil, nil},
		"by the setting, and off": {given{keepSetting, off, noted}, unordered, nil},
		"by the setting, and up":  {given{keepSetting, noted}, nil, nil},
		"the setting is gone":     {given{off, noted, drained}, unordered, needs(orders.InService)},
		"the order ends":          {given{keep, follow, cancelled, drained}, unordered, needs(orders.InService)},
		"while it is off":         {given{keep, follow, cancelled, off}, unordered, needs(orders.EndKeep)},
		"while it has work":       {given{keep, follow, cancelled, in(step.Keep)}, withVM, nil},
		"under another drain":     {given{keep, follow, cancelled, ourDrain}, nil, nil},
		"of a suspend called off": {given{keep, follow, cancelled, stopping}, unordered, needs(orders.InService)},
		"of one that goes on":     {given{keep, follow, cancelled, stopping, whenIdle}, nil, nil},
	} {
		s := newScene(r.given...)
		wants := s.FollowKeeps(nil)
		got, recorded := s.state.Kept[n1]
		if recorded != (r.record != nil) || recorded && got != *r.record || !slices.Equal(wants, r.wants) {
			t.Errorf("%s: it records %v, and wants %v", name, s.state.Kept, wants)
		}
	}
	s := newScene(keep, off, listUnknown)
	s.FollowKeeps(hostlist.Of(n1))
	if s.state.Kept[n1] != *noVM {
		t.Error("the list is asked for at every step")
	}
}

func TestTheKeepSettingDrainsOnlyANodeThatIsOffAndHasAVM(t *testing.T) {
	compared := func(hasVM bool) fact { return func(s *scene) { s.CompareKept(n1, hasVM) } }
	for name, r := range map[string]struct {
		given             given
		drained, recorded bool
	}{
		"it does":         {given{keepSetting, off, compared(true)}, true, true},
		"it is up":        {given{keepSetting, compared(true)}, false, false},
		"it is not kept":  {given{off, compared(true)}, false, false},
		"it has no VM":    {given{keepSetting, off, compared(false)}, false, false},
		"its VM has gone": {given{keepSetting, off, compared(true), compared(false)}, false, true},
	} {
		if s := newScene(r.given...); s.KeptFromJobs(n1) != r.drained || s.ConcernNodes() != r.recorded {
			t.Errorf("%s: drained is %t, with %v", name, s.KeptFromJobs(n1), s.state.Kept)
		}
	}
}

func TestAKeepIsRefusedOnlyIfNothingCanSaveTheVM(t *testing.T) {
	irreversible := func(s *scene) { s.irreversible = true }
	for name, r := range map[string]struct {
		given given
		told  event.Kind
	}{
		"in time":  {given{in(step.Destroy)}, ""},
		"too late": {given{in(step.Destroy), irreversible}, event.Refused},
		"a build":  {given{in(step.Build), irreversible}, ""},
	} {
		s := newScene(append(r.given, ordered(orders.Keep))...)
		s.RefuseLateKeeps()
		if s.told() != r.told || s.Kept(n1) != (r.told == "") {
			t.Errorf("%s: it told %q, and left %v", name, s.told(), s.state.Orders)
		}
	}
}

func TestKeepFailedKeepsOneVMOfEachKind(t *testing.T) {
	never := func(s *scene) { s.given.KeepFailed = func(hostlist.Name) time.Duration { return 0 } }
	failed := func(name hostlist.Name) fact { return func(s *scene) { s.KeepFailedVM(name, errQuota) } }
	for name, r := range map[string]struct {
		fact fact
		want bool
	}{
		"another kind's is kept": {failed("gpu1"), true},
		"one of its own":         {failed("n2"), false},
		"one by a person":        {giving(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("n2")}), true},
		"it is kept in any case": {keepSetting, false},
		"it may be static":       {excluded, false},
		"the setting is off":     {never, false},
	} {
		s := newScene(r.fact, failed(n1))
		if got := s.state.OrderFor(orders.Keep, n1); (got != nil) != r.want {
			t.Errorf("%s: its order is %v", name, got)
		}
		if shown := s.KeptReason(n1).String(); strings.Contains(shown, errQuota.Text) {
			t.Errorf("%s: every user reads %q", name, shown)
		}
	}
}
