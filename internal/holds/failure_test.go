package holds_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestAFailureHoldsItsNodeOrItsKindForAsLongAsTheirRecordCallsFor(t *testing.T) {
	twice := func(name hostlist.Name, kind fault.Kind) given { return given{failed(name, kind), failed(name, kind)} }
	const day = 24 * time.Hour
	ready := func(name hostlist.Name) fact { return func(s *scene) { s.NoteReady(name) } }
	for name, r := range map[string]struct {
		given      given
		kind       fault.Kind
		own, other time.Duration
	}{
		"an old VM":               {nil, fault.OldVM, 0, 0},
		"an unknown VM":           {nil, fault.UnknownVM, 0, 0},
		"the cluster's cause":     {given{badCode}, fault.Configuration, 0, 0},
		"another cause":           {given{badCode}, fault.Transient, 5 * m, 0},
		"a passing error, thrice": {twice(n1, fault.Transient), fault.Transient, 20 * m, 0},
		"a day later":             {given{failed(n1, fault.Capacity), after(day + m)}, fault.Capacity, 5 * m, 5 * m},
		"after it came up":        {given{failed(n1, fault.Capacity), ready(n1)}, fault.Capacity, 5 * m, 5 * m},
		"no capacity, again":      {given{failed("n3", fault.Capacity)}, fault.Capacity, 10 * m, 10 * m},
		"credentials":             {nil, fault.Credentials, 5 * m, 5 * m},
		"holds are off":           {given{noHoldOff}, fault.Capacity, 0, 0},
		"one timeout":             {nil, fault.Timeout, 0, 0},
		"its second":              {given{failed(n1, fault.Timeout)}, fault.Timeout, 5 * m, 0},
		"the kind's third":        {twice("n3", fault.Timeout), fault.Timeout, 10 * m, 10 * m},
		"a third registration":    {twice("n3", fault.Registration), fault.Registration, 10 * m, 10 * m},
		"a second is missing":     {given{failed("n3", fault.Missing)}, fault.Missing, 5 * m, 0},
		"a third":                 {twice("n3", fault.Missing), fault.Missing, 10 * m, 10 * m},
		"always the same":         {twice(n1, fault.Missing), fault.Missing, 20 * m, 0},
		"a third is discarded":    {twice("n3", fault.Abandoned), fault.Abandoned, 10 * m, 10 * m},
		"an unknown error":        {nil, fault.Unknown, 5 * m, 0},
		"on the same node":        {given{failed(n1, fault.Unknown)}, fault.Unknown, 10 * m, 0},
		"on a second":             {given{failed("n3", fault.Unknown)}, fault.Unknown, 5 * m, 5 * m},
	} {
		s := newScene(r.given...)
		failed(n1, r.kind)(s)
		for _, other := range []hostlist.Name{"n2", "gpu1"} {
			s.Review(holds.Node{Name: other, Slurm: s.node.Slurm, Shown: true})
		}
		if s.heldFor(n1) != r.own || s.heldFor("n2") != r.other || s.heldFor("gpu1") > 0 {
			t.Errorf("%s: n1 is held for %s, and n2 for %s", name, s.heldFor(n1), s.heldFor("n2"))
		}
		if (s.told() == "") != (r.own == 0) || s.OfHeldKinds(hostlist.Of(n1)).Has(n1) != (r.other > 0) {
			t.Errorf("%s: it told %q of %+v", name, s.told(), s.state.Holds[n1])
		}
	}
}

func TestRequestsThatWereInFlightTogetherAreOneFailure(t *testing.T) {
	s := newScene(failed("n2", fault.Capacity), after(m))
	s.CountFailure(n1, noon, cause(fault.Capacity))
	if last := s.state.Failures.Kinds["n"]; last.Count != 1 || !last.At.Equal(s.now) {
		t.Errorf("the kind has %+v", last)
	}
}

func TestRecoverEndsEveryHoldAndForgetsTheFailures(t *testing.T) {
	s := newScene(failed(n1, fault.Transient), failed(n1, fault.Exists), badCode, after(2*holds.MaxHold))
	if hold, held := s.Current(n1); !held || hold.Ends != reason.ByHand {
		t.Errorf("a name that is taken leads to %+v", hold)
	}
	s.Recover(n1)
	if s.Held(n1) || s.ClusterHeld() || s.FailuresOf(n1) > 0 || !s.Wants().RetryAll || s.Wants().RetryAll {
		t.Errorf("it left %+v", s.state)
	}
}

func TestAJobMayDoBetterOnAnotherNodeIfTheFailingOnesAreHeld(t *testing.T) {
	for name, r := range map[string]struct {
		given given
		kind  fault.Kind
		want  bool
	}{
		"its node is":    {nil, fault.Transient, true},
		"holds are off":  {given{noHoldOff}, fault.Transient, false},
		"all would fail": {nil, fault.Outage, false},
		"its kind is":    {nil, fault.Credentials, true},
		"the cluster is": {given{badCode}, fault.Configuration, true},
	} {
		s := newScene(append(r.given, failed(n1, r.kind))...)
		if _, got := s.Outlook(n1, cause(r.kind)); got != r.want {
			t.Errorf("%s: it is %t", name, got)
		}
	}
}

func TestAKindRestsAfterItsSecondFailureEvenWithHoldsOff(t *testing.T) {
	declined := func(s *scene) { s.state.CountDeclined(hostlist.Of("n2"), s.now) }
	for name, r := range map[string]struct {
		given given
		want  bool
	}{
		"one": {nil, false}, "two": {given{declined}, true}, "a while ago": {given{declined, after(m)}, false},
	} {
		s := newScene(append(given{noHoldOff, failed(n1, fault.Transient)}, r.given...)...)
		if got := s.Resting(hostlist.Of("n1", "n2", "gpu1")); got["n"] != r.want || got["gpu"] {
			t.Errorf("%s: it is %v", name, got)
		}
	}
}

func TestAResetThatHasNotHelpedWaitsForAnHour(t *testing.T) {
	s := newScene()
	first, second := s.TryReset(n1), s.TryReset(n1)
	s.decideAfter(time.Hour)
	if !first || second || !s.TryReset(n1) {
		t.Errorf("the first is %t, and the second %t", first, second)
	}
}

func TestDenialsHoldTheClusterOnlyIfNoKindIsLeftToTry(t *testing.T) {
	weigh := func(name hostlist.Name, kind fault.Kind, created ...hostlist.Name) fact {
		log := terraform.Report{Created: hostlist.Of(created...)}
		log.Failed = map[hostlist.Name]*fault.Cause{name: cause(kind)}
		return func(s *scene) { s.WeighDenials("run-1", hostlist.Of(name, "n2"), log) }
	}
	cpu, gpu := weigh(n1, fault.Credentials), weigh("gpu1", fault.Credentials)
	for name, r := range map[string]struct {
		given given
		want  bool
	}{
		"one kind":           {given{cpu}, false},
		"the only kind":      {given{excluded, func(s *scene) { s.given.Excluded.Add("n2") }, gpu}, true},
		"two of three":       {given{func(s *scene) { s.given.Declared = hostlist.Of("big1") }, cpu, gpu}, true},
		"another error":      {given{cpu, weigh("gpu1", fault.Capacity)}, false},
		"long after":         {given{cpu, after(3 * time.Hour), gpu}, false},
		"a run built a node": {given{cpu, weigh("gpu1", fault.Credentials, "n2"), gpu}, false},
		"a node came up":     {given{cpu, func(s *scene) { s.NoteReady("n2") }, gpu}, false},
	} {
		if got := newScene(r.given...).ClusterHeld(); got != r.want {
			t.Errorf("%s: held is %t", name, got)
		}
	}
}

func TestAShortfallHoldsAKindForAsLongAsItsJobWaits(t *testing.T) {
	only := func(id cluster.JobID, state cluster.JobState, nodes int) snapshot.Fact[[]cluster.Job] {
		return snapshot.Learn([]cluster.Job{{ID: id, State: state, NodeCount: nodes}}, nil)
	}
	job := cluster.Job{ID: "7", Nodes: hostlist.Of("n1", "n3", "gpu1")}
	for name, r := range map[string]struct {
		wait time.Duration
		jobs snapshot.Fact[[]cluster.Job]
		held bool
	}{
		"it waits":         {5 * m, only("7", cluster.Pending, 3), true},
		"it may":           {5 * m, snapshot.Fact[[]cluster.Job]{}, true},
		"it has just gone": {m, snapshot.Learn([]cluster.Job{}, nil), true},
		"another waits":    {5 * m, only("8", cluster.Pending, 3), false},
		"it has shrunk":    {5 * m, only("7", cluster.Pending, 2), false},
		"it has started":   {5 * m, only("7", "RUNNING", 3), false},
	} {
		s := newScene(failed(n1, fault.Capacity))
		s.HoldForShortfall(job, hostlist.Of("n1", "gpu1"))
		s.Review(holds.Node{Name: "n2", Slurm: s.node.Slurm, Shown: true})
		if s.heldFor(n1) != time.Hour || s.heldFor("n2") != time.Hour || s.Held("gpu1") {
			t.Fatalf("the holds are %+v", s.state.Holds)
		}
		s.seen.Jobs = r.jobs
		s.decideAfter(r.wait)
		s.ForgetShortfalls()
		if _, held := s.Current("n2"); held != r.held {
			t.Errorf("%s: held is %t", name, held)
		}
	}
}
