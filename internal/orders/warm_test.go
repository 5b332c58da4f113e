package orders_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func (s *scene) keepWarm() []orders.Want {
	return s.KeepWarm(holds.NewKeeper(&s.holds, s.read, s.log, holds.Given{Pause: s.pause}), s.trouble)
}

func warmed(s *scene) { s.keepWarm() }

func heldFor(length time.Duration) fact {
	return func(s *scene) {
		s.holds.Holds[n1] = holds.Hold{Reason: reason.Reason{Cause: errQuota, Until: noon.Add(length)}}
	}
}

func hasFailed(times int) fact {
	return func(s *scene) { s.holds.Failures.Nodes[n1] = backoff.Backoff{Count: times, At: noon} }
}

func inTrouble(s *scene) { s.trouble = fault.New(fault.Outage, "503") }

func TestAWarmNodeIsPoweredUpAndKeptUpUnlessSomethingStandsInTheWay(t *testing.T) {
	powerUp, restart := needs(orders.PowerUp), needs(orders.RestartIdleClock)
	paused := func(s *scene) { s.pause = &reason.Reason{Cause: fault.New(fault.Paused, "paused")} }
	neverSuspends := func(s *scene) {
		s.given.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return 0, false }
	}
	for name, r := range map[string]struct {
		given given
		wants []orders.Want
		unmet fault.Kind
	}{
		"too early":              {given{off, after(-11 * m)}, nil, ""},
		"its lead has begun":     {given{off, after(-10 * m)}, powerUp, ""},
		"and stays so":           {given{allocated, warmed, after(-time.Hour), personsDrain}, nil, fault.Slurm},
		"Slurm was just asked":   {given{off, warmed}, nil, ""},
		"still powering down":    {given{is(cluster.PoweringDown)}, nil, ""},
		"its old VM is going":    {given{off, ourDrain, in(step.Destroy)}, nil, ""},
		"its hold is just over":  {given{off, ourDrain, heldFor(0)}, nil, ""},
		"it is up":               {nil, restart, ""},
		"before half its time":   {given{warmed, after(29 * m)}, nil, ""},
		"at half its time":       {given{warmed, after(30 * m)}, restart, ""},
		"it has a job":           {given{allocated}, nil, ""},
		"it is coming up":        {given{is(cluster.PoweringUp)}, nil, ""},
		"it is to go down":       {given{is(cluster.PowerDownAsked)}, nil, ""},
		"we suspend it":          {given{in(step.Destroy)}, nil, ""},
		"it is excluded":         {given{excluded}, nil, ""},
		"it never suspends":      {given{neverSuspends}, nil, ""},
		"it has just joined":     {given{is(cluster.NotResponding), in(step.Boot)}, nil, ""},
		"it is silent":           {given{is(cluster.NotResponding)}, nil, fault.Slurm},
		"maintenance":            {given{off, is(cluster.Maintenance)}, nil, fault.Slurm},
		"a person's drain":       {given{personsDrain, in(step.Boot)}, nil, fault.Slurm},
		"a stray drain of ours":  {given{ourDrain}, nil, fault.Slurm},
		"it is no node":          {given{hidden}, nil, fault.Usage},
		"it is kept":             {given{ordered(orders.Keep)}, nil, fault.Usage},
		"it is held":             {given{off, heldFor(m)}, nil, fault.Capacity},
		"a pause":                {given{off, paused}, nil, fault.Paused},
		"trouble":                {given{off, inTrouble}, nil, fault.Outage},
		"trouble, but it is up":  {given{inTrouble}, restart, ""},
		"its kind keeps failing": {given{off, hasFailed(2)}, nil, fault.Unknown},
	} {
		s := newScene(append(given{ordered(orders.Warm)}, r.given...)...)
		wants, unmet := s.keepWarm(), cmp.Or(s.state.Orders[0].Unmet, &fault.Cause{})
		if !slices.Equal(wants, r.wants) || unmet.Kind != r.unmet || (unmet.Next == "") != (r.unmet == "") {
			t.Errorf("%s: it wants %v, and is unmet for %+v", name, wants, *unmet)
		}
	}
}

func TestAnUnmetOrderIsToldOnceAndTimedUntilItIsMet(t *testing.T) {
	s := newScene(ordered(orders.Warm), off, inTrouble)
	for _, want := range []event.Kind{event.Waiting, ""} {
		s.keepWarm()
		if since := s.state.Orders[0].UnmetSince; s.told() != want || !since.Equal(noon) {
			t.Errorf("it told %q, and is unmet since %s", s.told(), since)
		}
		after(m)(s)
		s.decide()
	}
	s.trouble = nil
	s.keepWarm()
	if o := s.state.Orders[0]; o.Unmet != nil || !o.UnmetSince.IsZero() || s.read.Sleep() != time.Second {
		t.Errorf("it is unmet since %s, and sleeps for %s", o.UnmetSince, s.read.Sleep())
	}
}

func TestASpareIsTheNodeThatIsReadySoonest(t *testing.T) {
	spare := giving(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("n1", "n2"), Spare: 1, From: noon})
	otherOff := shown("n2", cluster.PoweredDown, "")
	for name, r := range map[string]struct {
		given  given
		warmed string
	}{
		"the first":           {nil, "n1"},
		"one with no job":     {given{allocated, otherOff}, "n2"},
		"one that is up":      {given{off}, "n2"},
		"or further up":       {given{is(cluster.PoweringUp)}, "n2"},
		"that has not failed": {given{off, otherOff, hasFailed(1)}, "n2"},
		"that has no work":    {given{in(step.Release), off, otherOff}, "n2"},
		"that is quite off":   {given{is(cluster.PoweringDown), otherOff}, "n2"},
		"that stays up":       {given{in(step.Destroy)}, "n2"},
		"all have jobs":       {given{allocated, shown("n2", cluster.Allocated, "")}, ""},
	} {
		s := newScene(append(r.given, spare)...)
		s.keepWarm()
		got, unmet := hostlist.Keys(s.state.Warmed).String(), s.state.Orders[0].Unmet
		if got != r.warmed || unmet != nil || s.read.Sleep() != time.Second {
			t.Errorf("%s: it warms %q, is unmet for %v, and sleeps for %s", name, got, unmet, s.read.Sleep())
		}
	}
}

func TestTheEndOfAWarmOrderSuspendsOnlyAnIdleNode(t *testing.T) {
	for name, r := range map[string]struct {
		fact            fact
		suspends, waits bool
	}{
		"idle":           {after(m), true, false},
		"about to start": {is(cluster.PowerUpAsked), false, true},
		"perhaps busy":   {jobsUnknown, false, true},
		"busy":           {fact: busy}, "allocated": {fact: allocated}, "off": {fact: off}, "hidden": {fact: hidden},
		"drained": {fact: personsDrain}, "rebooting": {fact: is(cluster.Rebooting)}, "going": {fact: in(step.Destroy)},
		"kept": {fact: keepSetting}, "excluded": {fact: excluded},
	} {
		s := newScene(ordered(orders.Warm), warmed, cancelled, r.fact)
		wants := s.keepWarm()
		if slices.Equal(wants, needs(orders.Suspend)) != r.suspends || s.ConcernNodes() != r.waits {
			t.Errorf("%s: it wants %v, and left %v", name, wants, s.state.Warmed)
		}
	}
}

func TestAStandingOrderThatHasBegunCountsOnceTowardsItsLead(t *testing.T) {
	s, most := newScene(), 0
	s.given.Standing = orders.Entries{{Reservation: "class", Where: "yaml:1"}}
	s.seen.Reservations = snapshot.Learn([]cluster.Reservation{
		{Name: "class", Nodes: hostlist.Of("n1", "n2"), Start: noon, End: noon.Add(time.Hour)},
	}, nil)
	s.given.Lead = func(_ hostlist.Name, together int) time.Duration {
		most = max(most, together)
		return m
	}
	for range 2 {
		s.decide()
		s.Renew()
	}
	if most != 2 {
		t.Errorf("its nodes count as %d", most)
	}
}

func TestOrdersThatStartTogetherShareALongerLead(t *testing.T) {
	warm := func(nodes hostlist.Set, spare int, from time.Time) fact {
		return giving(orders.Order{Kind: orders.Warm, Nodes: nodes, Spare: spare, From: from})
	}
	s := newScene(ordered(orders.Warm), ordered(orders.Keep), warm(hostlist.Of("a1", "a2"), 0, noon),
		warm(hostlist.Of("b1", "b2", "b3"), 1, noon), warm(hostlist.Of("c1"), 0, noon.Add(time.Hour)))
	got := map[hostlist.Name]int{}
	s.given.Lead = func(name hostlist.Name, together int) time.Duration {
		got[name] = together
		return m
	}
	s.decide()
	s.Renew()
	s.keepWarm()
	if got[n1] != 4 || got["c1"] != 1 {
		t.Errorf("they count as %v", got)
	}
}
