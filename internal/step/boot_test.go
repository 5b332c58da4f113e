package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestBootWaitsForSlurmdUnlessTheVMIsAnOldOneThatMayNowGo(t *testing.T) {
	advance(t, []row{
		{"a new VM", Boot, given{poweringUp}, Boot, want{undrain}},
		{"an old one that is kept", Boot, given{lastError, kept, poweringUp}, Boot, want{undrain}},
		{"one that no longer is", Boot, given{lastError, poweringUp},
			Replace, want{runLookedAt, drain, gains(unregistered), loses(lastError)}},
		{"without Slurm", Boot, given{noSlurm, inSync}, Done, want{logs(event.Ready)}},
	})
}

func TestBootTimeoutGivesUpALateVMOfOursUnlessThatEndsAJob(t *testing.T) {
	advance(t, []row{
		{"it is late", Boot, given{bootTimeout, poweringUp, jobWaits},
			Destroy, want{fails(fault.Timeout), probed, late, keepFailed, counted, runLookedAt, atOnce, forcedDown,
				jobLosesIt, drain, gains(cause, powerDown, unregistered)}},
		{"the time counts from its build", Boot, given{bootTimeout, poweringUp, built}, Boot, want{undrain}},
		{"we did not build it", Boot, given{bootTimeout, poweringUp, inPool, noRecord}, Boot, want{undrain}},
		{"it is kept", Boot, given{bootTimeout, poweringUp, kept}, Boot, want{undrain}},
		{"scaling is paused", Boot, given{bootTimeout, poweringUp, paused}, Boot, want{undrain}},
		{"it is rebooting", Boot, given{bootTimeout, poweringUp, rebooting}, Boot, want{undrain}},
		{"the jobs are unknown", Boot, given{bootTimeout, poweringUp, jobsUnknown}, Boot, want{undrain}},
		{"its job would end", Boot, given{bootTimeout, poweringUp, jobAtStake},
			Boot, want{logsFor(event.Waiting, fault.Timeout), probed, undrain, gains(lastError)}},
		{"that job is told once", Boot, given{bootTimeout, poweringUp, jobAtStake, wasLate}, Boot, want{undrain}},
		{"even after another error", Boot, given{bootTimeout, poweringUp, jobAtStake, hadError},
			Boot, want{logsFor(event.Waiting, fault.Timeout), probed, undrain}},
		{"that job has gone", Boot, given{bootTimeout, poweringUp, wasLate},
			Destroy, want{fails(fault.Timeout), probed, late, keepFailed, counted, runLookedAt, atOnce, forcedDown,
				drain, gains(cause, powerDown, unregistered), loses(lastError)}},
	})
}
