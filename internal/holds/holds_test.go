package holds_test

import (
	"reflect"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func closedBy(author cluster.Author) fact { return func(s *scene) { s.node.ClosedBy = author } }
func up(s *scene)                         { s.node.Slurm.Flags = 0 }
func placed(s *scene)                     { s.node.Placed = true }
func hasWork(s *scene)                    { s.node.HasWork = true }
func keepsVM(s *scene)                    { s.node.KeepsVM = true }
func joined(s *scene)                     { s.JoinStop(n1) }

func TestAHoldIsForgottenOnlyOnceSlurmShowsItsDrainLifted(t *testing.T) {
	own, drained, over := failed(n1, fault.Transient), closedBy(cluster.Us), after(5*m)
	fixed := func(s *scene) { s.EndClusterHold("a test") }
	for name, r := range map[string]struct {
		given           given
		held, inService bool
		told            event.Kind
	}{
		"it has none":              {nil, false, false, ""},
		"it goes on":               {given{own, drained, placed}, true, false, ""},
		"its drain is yet to show": {given{own}, true, false, ""},
		"it is over":               {given{own, drained, over}, true, true, ""},
		"and lifted":               {given{own, over}, false, true, event.Lifted},
		"but the node has work":    {given{own, over, hasWork}, true, false, ""},
		"its VM is kept":           {given{own, drained, keepsVM}, false, false, ""},
		"Slurm hides it":           {given{own, func(s *scene) { s.node.Shown = false }}, false, false, ""},
		"a person has drained it":  {given{own, closedBy(cluster.Person)}, false, false, ""},
		"or lifted it":             {given{own, placed}, false, false, event.Lifted},
		"or powered it up":         {given{own, drained, up}, true, true, ""},
		"and it is lifted":         {given{own, up}, false, false, ""},
		"the cluster's is over":    {given{badCode, joined, fixed, drained}, true, true, ""},
		"a person lifts that":      {given{badCode, placed}, false, false, event.Restarted + event.Lifted},
		"but not with its own":     {given{own, badCode, placed}, false, false, event.Lifted},
		"nor a pause":              {given{paused, placed}, true, false, ""},
	} {
		s := newScene(r.given...)
		why := s.Review(s.node)
		if s.Held(n1) != r.held || (why != "") != r.inService || s.told() != r.told {
			t.Errorf("%s: held is %t; it says %q, and told %q", name, s.Held(n1), why, s.told())
		}
	}
}

func TestOnlyANodeThatIsIdleOffAndOursToDrainMayBeHeld(t *testing.T) {
	for name, r := range map[string]struct {
		fact fact
		want bool
	}{
		"open": {closedBy(cluster.Nobody), true}, "drained by us": {closedBy(cluster.Us), true},
		"by Slurm": {closedBy(cluster.Slurm), false}, "with work": {hasWork, false}, "up": {up, false},
		"excluded": {excluded, false}, "with a VM": {keepsVM, false},
	} {
		if s := newScene(r.fact); s.MayHold(s.node) != r.want {
			t.Errorf("%s: it is not %t", name, r.want)
		}
	}
	if newScene(badCode, excluded, joined).Held(n1) || !newScene(badCode, failed(n1, fault.Configuration)).Held(n1) {
		t.Error("the wrong node joins the cluster's hold")
	}
}

func TestAKindsHoldReplacesOnlyAShorterOne(t *testing.T) {
	own := failed(n1, fault.Transient)
	for name, r := range map[string]struct {
		given given
		kind  hostlist.Kind
	}{
		"shorter, and drained before": {given{own, placed}, "n"},
		"longer":                      {given{own, own}, ""},
		"until recover":               {given{failed(n1, fault.Exists)}, ""},
	} {
		s := newScene(r.given...)
		failed("n2", fault.Capacity)(s)
		s.Review(s.node)
		if hold := s.state.Holds[n1]; hold.Kind != r.kind || !s.Held(n1) {
			t.Errorf("%s: it has %+v", name, hold)
		}
	}
}

func TestSlurmIsAskedForAReviewOnlyIfThereIsAHold(t *testing.T) {
	for want, s := range map[string]*scene{
		"": newScene(), "gpu1,n[1-2]": newScene(paused), "gpu1,n[1-3]": newScene(failed("n3", fault.Transient)),
	} {
		if got := s.ToReview().String(); got != want {
			t.Errorf("it reviews %q, not %q", got, want)
		}
	}
}

func TestACloneCanChangeAlone(t *testing.T) {
	s := newScene(badCode)
	before := s.state
	s.state = before.Clone()
	failed(n1, fault.Capacity)(s)
	denied := map[hostlist.Name]*fault.Cause{n1: cause(fault.Credentials)}
	s.WeighDenials("", hostlist.Of(n1), terraform.Report{Failed: denied})
	s.state.TryAgain()
	if !reflect.DeepEqual(before, newScene(badCode).state) {
		t.Errorf("the first has become %+v", before)
	}
}
