package orders_test

import (
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func TestANodeIsSuspendedWhenIdleOnlyOnceItIsKnownToHaveNoJob(t *testing.T) {
	drained := drainedFor(orders.WhenIdleReason)
	for name, r := range map[string]struct {
		given  given
		wants  []orders.Want
		told   event.Kind
		goesOn bool
	}{
		"it is idle":             {nil, needs(orders.Suspend), "", false},
		"it has a job":           {given{allocated}, nil, "", true},
		"a suspended one":        {given{busy}, nil, "", true},
		"it may have one":        {given{jobsUnknown}, nil, "", true},
		"it has work":            {given{in(step.Retain)}, nil, "", true},
		"it is coming up":        {given{is(cluster.PoweringUp)}, nil, "", true},
		"it is rebooting":        {given{is(cluster.Rebooting)}, nil, "", true},
		"it may be static":       {given{listUnknown}, nil, "", true},
		"it is":                  {given{func(s *scene) { s.static = true }}, nil, event.Refused, false},
		"it is kept":             {given{keepSetting, ourDrain}, nil, event.Refused, false},
		"since it was drained":   {given{keepSetting, drained}, needs(orders.LeaveRunning), event.Refused, false},
		"it is off":              {given{off}, nil, event.Off, false},
		"Slurm hides it":         {given{hidden}, nil, event.Off, false},
		"Slurm has suspended it": {given{off, drained}, needs(orders.FollowSuspend), "", false},
		"it is on its way":       {given{drained, in(step.Destroy)}, nil, "", false},
		"it is called off":       {given{func(s *scene) { s.CancelWhenIdle(n1) }}, nil, "", false},
	} {
		s := newScene(append(given{func(s *scene) { s.SuspendOnceIdle(n1, "a test") }}, r.given...)...)
		wants := s.SuspendWhenIdle()
		if !slices.Equal(wants, r.wants) || s.told() != r.told || s.ConcernNodes() != r.goesOn {
			t.Errorf("%s: it wants %v, told %q, and left %v", name, wants, s.told(), s.state.Orders)
		}
	}
}
