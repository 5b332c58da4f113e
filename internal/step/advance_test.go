package step

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestWorkTurnsRoundWhenSlurmChangesItsMind(t *testing.T) {
	advance(t, []row{
		{"off before it was ready", Boot, given{poweringDown},
			Destroy, want{logs(event.Dropped), runLookedAt, drain, gains(closed, unregistered)}},
		{"off once it was up", Retain, given{poweringDown, inPool}, Destroy, want{drain, gains(closed)}},
		{"timed out", Boot, given{timedOut},
			Destroy, want{fails(fault.Timeout), probed, keepFailed, counted, runLookedAt, drain,
				gains(cause, unregistered)}},
		{"on its way off", Boot, given{notResponding, downAsked},
			Destroy, want{logs(event.Dropped), runLookedAt, drain, gains(unregistered)}},
		{"wanted again", Destroy, given{poweringUp, allocated}, Replace, want{logs(event.Dropped), gains(closed)}},
		{"up again", Destroy, nil, Retain, want{logs(event.Dropped)}},
		{"up again, under our drain", Destroy, given{ourDrain}, Destroy, want{drain, gains(closed)}},
		{"up again, with a job", Destroy, given{ourDrain, busy}, Retain, want{logs(event.Dropped), undrain}},
		{"up again, too late", Destroy, given{irreversible}, Destroy, want{drain}},
		{"not yet powered down", Destroy, given{downAsked}, Destroy, want{drain}},
		{"just given a job", Destroy, given{off, allocated}, Destroy, nil},
		{"rebooting", Destroy, given{closed, rebooting, ourDrain}, Destroy, want{loses(closed)}},
	})
}

func TestARegistrationEndsTheWayUp(t *testing.T) {
	advance(t, []row{
		{"as usual", Boot, nil, Done, want{logs(event.Ready)}},
		{"silent since", Boot, given{notResponding}, Done, want{logs(event.Ready)}},
		{"to be powered down later", Boot, given{downAsked}, Done, want{logs(event.Ready)}},
		{"during the build", Build, nil, Done, want{logs(event.Ready)}},
		{"of the old VM", Replace, given{unregistered}, Retain, want{logs(event.Ready), loses(unregistered)}},
		{"of an old VM that is going", Replace, given{irreversible},
			Destroy, want{fails(fault.OldVM), atOnce, drain, gains(cause)}},
		{"after a reboot", CheckUp, given{rebooting}, Done, want{logs(event.Spared)}},
		{"with a reboot to come", Boot, given{rebooting, poweringUp}, Boot, want{undrain}},
		{"invalid", Boot, given{invalid},
			Destroy, want{keepFailed, fails(fault.Registration), held, runLookedAt, atOnce, forcedDown, drain,
				gains(cause, powerDown, unregistered)}},
	})
}

func TestWhatWasKnownOfSlurmLapses(t *testing.T) {
	advance(t, []row{
		{"an override, with the drain", Boot, given{override, poweringUp}, Boot, want{undrain, loses(override)}},
		{"but not before", Boot, given{override, poweringUp, personsDrain}, Boot, want{undrain}},
		{"and none begins by itself", Boot, given{poweringUp, personsDrain}, Boot, want{undrain, gains(adminDrain)}},
		{"its call, once the node is off", Destroy, given{called, off}, Destroy, want{drain, loses(called)}},
		{"but not while it comes up", Boot, given{called, poweringUp}, Boot, want{undrain}},
		{"safety, when Slurm is silent", Destroy, given{closed, silent}, Destroy, want{loses(closed)}},
	})
}

func TestWorkOnANodeThatSlurmHides(t *testing.T) {
	advance(t, []row{
		{"goes on if it was safe to destroy", Destroy, given{closed, hidden}, Destroy, nil},
		{"ends if it was not", Destroy, given{hidden}, Done, want{logs(event.Dropped)}},
		{"ends if it was coming up", Replace, given{closed, hidden}, Done, want{logs(event.Dropped)}},
		{"lifts our drain once the VM is gone", Release, given{destroyed, hidden},
			Done, want{logs(event.Off), inService}},
	})
}

func TestARegistrationIsTimedAndClearsTheNodesFailures(t *testing.T) {
	ago := func(minutes time.Duration) time.Time { return noon.Add(-minutes * time.Minute) }
	for name, r := range map[string]struct {
		own, ofRun boots.BuildTimes
		want       event.Timing
	}{
		"after its run": {
			own:  boots.BuildTimes{Started: ago(29), Ended: ago(3)},
			want: event.Timing{Queue: 60, Apply: 1560, Boot: 180},
		},
		"during its run": {ofRun: boots.BuildTimes{Started: ago(2)}, want: event.Timing{Queue: 1680, Apply: 120}},
		"with no run":    {},
	} {
		s := newScene(Boot, around(func(s *scene) {
			s.work.Built, s.runs.times = r.own, r.ofRun
			s.holds.Failures.Nodes[n1] = backoff.Backoff{Count: 1, At: noon}
		}))
		s.node.Advance()
		timed := len(s.boots.TimeToReady) > 0
		if got := s.log.Events()[0].Timing; got != r.want || timed != (got != event.Timing{}) {
			t.Errorf("%s: it took %+v, and the kind has %v", name, got, s.boots.TimeToReady)
		}
		if s.boots.Readied[n1].IsZero() || len(s.holds.Failures.Nodes) > 0 {
			t.Errorf("%s: it left %+v and %+v", name, s.boots, s.holds.Failures)
		}
	}
}
