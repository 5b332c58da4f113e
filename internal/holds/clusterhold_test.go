package holds_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A look is one decision's look at the cause. It wants what the hold awaits afterwards, if there is one.
type look struct {
	name   string
	given  given
	awaits holds.Awaited
	told   event.Kind
}

func watch(s *scene) {
	s.Begin()
	s.WatchCause()
}

func looks(t *testing.T, rows []look) {
	t.Helper()
	for _, r := range rows {
		s := newScene(r.given...)
		watch(s)
		if s.awaits() != r.awaits || s.told() != r.told {
			t.Errorf("%s: it awaits %q, and told %q", r.name, s.awaits(), s.told())
		}
		changed := r.told == event.Stopped || r.told == event.Restarted
		if changed != (s.read.Sleep() == 0) {
			t.Errorf("%s: it sleeps for %s", r.name, s.read.Sleep())
		}
	}
}

func poolSays(err error) fact {
	return func(s *scene) { s.seen.Pool = snapshot.Learn(hostlist.Set{}, err) }
}

func TestARejectedTokenHoldsTheClusterUntilThePoolCanBeRead(t *testing.T) {
	rejected := poolSays(cause(fault.Token))
	looks(t, []look{
		{"rejected", given{rejected}, holds.WorkingToken, event.Stopped},
		{"another's workspace", given{poolSays(cause(fault.Claim))}, holds.WorkingToken, event.Stopped},
		{"an outage", given{poolSays(cause(fault.Outage))}, "", ""},
		{"Slurm was not asked", given{rejected, func(s *scene) { s.seen.Nodes.Asked = false }}, "", ""},
		{"it is already held", given{badCode, rejected}, holds.GoodPlan, ""},
		{"it works again", given{rejected, watch, poolSays(nil)}, "", event.Restarted},
	})
}

func TestSomeonesNewRunThatSucceedsEndsAHoldForAGoodPlan(t *testing.T) {
	old, next := queued(terraform.Queue{Applied: "run-a"}), queued(terraform.Queue{Applied: "run-b"})
	looks(t, []look{
		{"one from before", given{badCode, old, watch}, holds.GoodPlan, ""},
		{"it is no longer shown", given{badCode, old, watch, queued(terraform.Queue{})}, holds.GoodPlan, ""},
		{"a new one", given{badCode, old, watch, next}, "", event.Restarted},
	})
	s := newScene(badCode, old, watch, next)
	watch(s)
	if !s.Wants().LookAddresses {
		t.Error("the addresses are not looked up after it")
	}
}

func TestTheQueueOfAHeldClusterIsReadOnlyWhenThatIsDue(t *testing.T) {
	for wait, want := range map[time.Duration]bool{0: false, time.Second: true} {
		s := newScene(badCode, watch, after(wait))
		watch(s)
		if s.read.Needs().Queue != want {
			t.Errorf("after %s it needs %+v", wait, s.read.Needs())
		}
	}
}

func TestADestroyRunHoldsTheClusterUntilTheListShowsThatItSurvived(t *testing.T) {
	destroying, ended := queued(terraform.Queue{Destroying: "run-d"}), queued(terraform.Queue{Destroyed: "run-d"})
	ask := func(s *scene) { s.AllowsRun() }
	listed := func(s *scene) { s.seen.Inventory.Asked = true }
	looks(t, []look{
		{"it goes on", given{destroying, ask, listed, after(m)}, holds.EndOfDestroyRun, ""},
		{"the list may lag", given{ended, ask, listed}, holds.EndOfDestroyRun, ""},
		{"it cannot be read", given{ended, ask, after(m)}, holds.EndOfDestroyRun, ""},
		{"it has the instances", given{ended, ask, listed, after(m)}, "", event.Restarted},
	})
	if s := newScene(destroying); s.AllowsRun() || s.DestroyRunAhead() == nil || newScene().AllowsRun() {
		t.Error("a run may follow a destroy run, or an unread queue")
	}
	if !newScene(ended, ask, listed, after(m), watch).AllowsRun() {
		t.Error("the same run holds the cluster again")
	}
}

func TestPlansForAHeldClusterAreSpacedOut(t *testing.T) {
	tried := func(s *scene) { s.NoteRunQueued() }
	for name, r := range map[string]struct {
		given         given
		mayTry, trial bool
	}{
		"no hold":              {nil, true, false},
		"just held":            {given{badCode}, false, false},
		"with holds off":       {given{noHoldOff, badCode}, false, false},
		"it is time":           {given{badCode, after(5 * m)}, true, true},
		"in a pause":           {given{badCode, after(5 * m), paused}, true, false},
		"the same cause again": {given{badCode, after(5 * m), badCode}, true, true},
		"another":              {given{badCode, after(5 * m), clusterHeld(holds.GoodPlan, fault.Stuck)}, false, false},
		"after a try":          {given{badCode, tried, after(5 * m)}, false, false},
		"a node came up":       {given{badCode, func(s *scene) { s.NoteReady(n1) }, tried, after(5 * m)}, true, true},
		"the settings changed": {given{badCode, func(s *scene) { s.state.TryAgain() }}, true, true},
		"a run has succeeded":  {given{badCode, func(s *scene) { s.NoteRunSucceeded("run-2") }}, true, false},
		"a token needs none":   {given{clusterHeld(holds.WorkingToken, fault.Token)}, true, false},
		"nor a destroy run":    {given{clusterHeld(holds.EndOfDestroyRun, fault.Blocked)}, true, false},
		"nor the guard":        {given{clusterHeld(holds.GuardOff, fault.Settings)}, true, false},
		"nor a pending change": {given{clusterHeld(holds.AppliedChange, fault.Blocked)}, true, false},
	} {
		if s := newScene(r.given...); s.MayTryPlan() != r.mayTry || s.WantsTrial() != r.trial {
			t.Errorf("%s: it may try is %t, and it wants to is %t", name, s.MayTryPlan(), s.WantsTrial())
		}
	}
}

func TestOnlyTheSettingsEndTheGuardsHold(t *testing.T) {
	guard := func(cause *fault.Cause) fact { return func(s *scene) { s.given.GuardObstacle = cause } }
	on := guard(cause(fault.Settings))
	looks(t, []look{
		{"it is on", given{on}, holds.GuardOff, event.Stopped},
		{"recover", given{on, watch, func(s *scene) { s.Recover(n1) }}, holds.GuardOff, ""},
		{"it is off", given{on, watch, guard(nil)}, "", event.Restarted},
	})
	if newScene(on, watch).Obstacle() == nil {
		t.Error("a run may be queued")
	}
}

func TestBehindTheProxyNoRunFollowsAChangeThatNobodyApplied(t *testing.T) {
	proxy := func(on bool) fact { return func(s *scene) { s.given.Proxy = on } }
	theirs := func(status terraform.Status) fact {
		return func(s *scene) {
			s.given.Proxy = true
			queued(terraform.Queue{Untargeted: terraform.UntargetedRun{ID: "run-u", Status: status}})(s)
		}
	}
	atWork, failed, covered := theirs("planning"), theirs(terraform.Errored), queued(terraform.Queue{})
	shows := func(run terraform.RunState) fact {
		return func(s *scene) {
			s.seen.Runs = map[terraform.Mark]snapshot.Fact[terraform.RunState]{"": snapshot.Learn(run, nil)}
		}
	}
	applied := shows(terraform.RunState{ID: "run-u", Status: terraform.Applied})
	looks(t, []look{
		{"there is none", given{proxy(true), covered}, "", ""},
		{"it is at work", given{atWork}, "", event.Waiting},
		{"that is told once", given{atWork, watch}, "", ""},
		{"it has failed", given{failed}, holds.AppliedChange, event.Stopped},
		{"it is tried again", given{failed, watch, atWork}, holds.AppliedChange, ""},
		{"and applied", given{failed, watch, theirs(terraform.Applied)}, "", event.Restarted},
		{"a later run hides it", given{failed, watch, covered, applied}, holds.AppliedChange, ""},
		{"the service has lost it", given{atWork, watch, covered, shows(terraform.RunState{})},
			holds.AppliedChange, event.Stopped},
		{"it is yet to be read", given{atWork, watch, covered}, "", ""},
		{"the proxy is gone", given{failed, watch, proxy(false)}, "", event.Restarted},
	})
	s := newScene(atWork, watch, covered, applied)
	if s.AllowsRun() || s.Obstacle() == nil {
		t.Error("a run may follow one that is at work")
	}
	watch(s)
	if !s.AllowsRun() || s.Obstacle() != nil || !s.Wants().LookAddresses {
		t.Errorf("after it has applied, it left %+v", s.state)
	}
}
