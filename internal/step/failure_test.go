package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestAResumeWaitsForGiveUpAfterOnlyIfItsObstacleMayPass(t *testing.T) {
	advance(t, []row{
		{"an outage starts the clock", Build, given{poweringUp, outage}, Build, want{undrain, gains(stalled)}},
		{"so does a blocked run", Build, given{poweringUp, inRun, blocked}, Build, want{undrain, gains(stalled)}},
		{"and a lost one", Build, given{poweringUp, lost}, Build, want{undrain, gains(stalled)}},
		{"but not once another is sent", Build, given{poweringUp, lost, inRun}, Build, want{undrain}},
		{"and a destroy run", Build, given{poweringUp, destroyRun}, Build, want{undrain, gains(stalled)}},
		{"the guard bars a new run", Build, given{noSlurm, guardOn},
			Done, want{fails(fault.Settings), atOnce, logs(event.Off), forgotten}},
		{"but not one that was sent", Build, given{poweringUp, inRun, guardOn}, Build, want{undrain}},
		{"a pause is not for a job's node", Build, given{poweringUp, allocated, outage, paused},
			Build, want{undrain, gains(stalled)}},
		{"a pause stops it", Build, given{poweringUp, stalled, outage, paused}, Build, want{undrain, loses(stalled)}},
		{"a bad token does not stop a run", Build, given{poweringUp, inRun, badToken},
			Build, want{undrain, gains(stalled)}},
		{"the time is up", Build, given{noSlurm, stalled, outage, unregistered},
			Done, want{fails(fault.Outage), atOnce, logs(event.Off), forgotten}},
		{"the name is in the pool", Build, given{noSlurm, offered, badToken},
			Destroy, want{fails(fault.Token), runLookedAt, atOnce, gains(cause, closed, unregistered), loses(offered)}},
		{"it may have a VM already", Build, given{noSlurm, mayExist, badToken},
			Destroy, want{fails(fault.Token), runLookedAt, atOnce, gains(cause, closed, unregistered),
				loses(mayExist)}},
		{"its old VM was destroyed", Build, given{poweringUp, unregistered, badToken},
			Release, want{fails(fault.Token), held, atOnce, forcedDown, unchecked, gains(cause, powerDown),
				loses(unregistered)}},
	})
}

func TestAResumeWaitsLongerOnlyForAJobThatWouldEnd(t *testing.T) {
	advance(t, []row{
		{"the job is told", Build, given{poweringUp, allocated, stalled, outage, jobAtStake},
			Build, want{undrain, gains(told)}},
		{"it can be requeued", Build, given{poweringUp, allocated, stalled, outage, jobWaits},
			Release, want{fails(fault.Outage), held, atOnce, forcedDown, jobLosesIt, unchecked,
				gains(cause, powerDown), loses(stalled)}},
		{"no VM could boot in time", Build, given{poweringUp, allocated, stalled, outage, jobAtStake, longAgo},
			Release, want{fails(fault.Outage), held, atOnce, forcedDown, jobLosesIt, unchecked,
				gains(cause, powerDown), loses(stalled)}},
		{"only once", Build, given{poweringUp, allocated, stalled, outage, jobAtStake, told}, Build, want{undrain}},
		{"squeue falls silent", Build, given{poweringUp, allocated, stalled, outage, jobsUnknown, told},
			Build, want{undrain}},
		{"it always was", Build, given{poweringUp, allocated, stalled, outage, jobsUnknown},
			Release, want{fails(fault.Outage), held, atOnce, forgotten, gains(cause, powerDown), loses(stalled)}},
		{"the job has gone", Build, given{poweringUp, allocated, stalled, outage, told},
			Release, want{fails(fault.Outage), held, atOnce, forcedDown, unchecked, gains(cause, powerDown),
				loses(stalled, told)}},
		{"it has left the node", Build, given{poweringUp, stalled, outage, jobsUnknown, told},
			Release, want{fails(fault.Outage), held, atOnce, forgotten, gains(cause, powerDown), loses(stalled, told)}},
		{"without Slurm", Build, given{noSlurm, allocated, stalled, outage, jobAtStake},
			Done, want{fails(fault.Outage), atOnce, logs(event.Off), forgotten}},
	})
}

func TestTheTimeoutOfAStaticNodeIsNoFailureOfOurs(t *testing.T) {
	play(t, (*Node).Stop, []row{
		{"static", Retain, given{timedOut, excluded, listed}, CheckDown, nil},
	})
}

func TestKeepFailedIsOfferedOnlyAVMThatMayHaveBooted(t *testing.T) {
	play(t, (*Node).Stop, []row{
		{"still being built", Build, given{timedOut},
			Destroy, want{fails(fault.Timeout), probed, counted, runLookedAt, gains(cause, unregistered)}},
		{"built", Build, given{timedOut, built},
			Destroy, want{fails(fault.Timeout), probed, keepFailed, counted, runLookedAt, gains(cause, unregistered),
				loses(built)}},
		{"with no work", Done, given{timedOut},
			CheckDown, want{fails(fault.Timeout), probed, keepFailed, counted, gains(cause)}},
	})
}
