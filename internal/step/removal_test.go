package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestAVMIsClosedOnlyIfNoJobCanStartOnIt(t *testing.T) {
	advance(t, []row{
		{"off, with no drain", Destroy, given{closed, off}, Destroy, want{drain, loses(closed)}},
		{"with our drain", Destroy, given{off, ourDrain}, Destroy, want{drain, gains(closed)}},
		{"with a person's", Destroy, given{off, personsDrain}, Destroy, want{drain, gains(adminSettled, closed)}},
		{"with Slurm's", Destroy, given{off, slurmsDrain}, Destroy, want{drain}},
		{"only down", Destroy, given{off, ourDown}, Destroy, want{drain}},
		{"Slurm is about to clear the drain", Destroy, given{downAsked, ourDrain}, Destroy, want{drain}},
		{"we are about to make it", Destroy, given{cause, powerDown, ourDrain}, Destroy, want{forcedDown, drain}},
		{"it was never built", Destroy, given{noSlurmd, off}, Destroy, want{drain, gains(closed)}},
		{"but a job has just got its node", Destroy, given{cause, powerDown, noSlurmd, off, allocated},
			Destroy, want{forcedDown, drain}},
		{"but has registered", Destroy, given{noSlurmd, irreversible}, Destroy, want{drain}},
	})
}

func TestANameLeavesThePoolOnlyWhenItsVMIsSafeToDestroy(t *testing.T) {
	stays, leaves, runs := Need{}, Need{OutOfPool: true}, Need{OutOfPool: true, Run: true}
	wantNeeds(t, Destroy, map[string]needRow{
		"it is safe":               {given{closed}, leaves},
		"it has left":              {given{closed, inSync}, stays},
		"and can have a run":       {given{closed, inSync, noRunInFlight}, runs},
		"the next plan is not due": {given{closed, noRunInFlight, clusterHeld}, leaves},
		"it has a run":             {given{closed, inRun}, stays},
		"a job could start":        {nil, stays},
		"it is kept":               {given{closed, kept}, stays},
		"nobody gave it up":        {given{closed, inPool, inUse}, stays},
		"it has a job":             {given{closed, busy}, stays},
		"it may have one":          {given{closed, jobsUnknown}, stays},
		"without Slurm":            {given{closed, jobsUnknown, noSlurm}, leaves},
	})
}

func TestWithoutSlurmARemovalStillSparesAJobAndAKeep(t *testing.T) {
	advance(t, []row{
		{"idle", Destroy, given{noSlurm}, Destroy, want{gains(closed)}},
		{"kept", Destroy, given{noSlurm, kept}, Retain, want{logsFor(event.Refused, fault.Usage)}},
		{"busy", Destroy, given{noSlurm, busy}, Retain, want{logsFor(event.Refused, fault.Slurm)}},
		{"forced", Destroy, given{noSlurm, busy, force}, Destroy, want{gains(closed)}},
		{"its run has been sent", Destroy, given{noSlurm, busy, inRun}, Destroy, nil},
	})
}

func TestARemovalMovesOnByWhatItsRunDid(t *testing.T) {
	runEnds(t, Succeeded, "", []row{
		{"destroyed", Destroy, given{unregistered, blamed},
			Release, want{logs(event.Destroyed), forgotten, gains(destroyed), loses(blamed, unregistered)}},
		{"replaced", Replace, nil, Build, want{logs(event.Destroyed), forgotten}},
		{"a test plan", Destroy, given{trial}, Release, want{forgotten, gains(destroyed)}},
	})
	runEnds(t, Vanished, fault.Unknown, []row{
		{"nothing to destroy", Destroy, given{trial},
			Release, want{vanishes, logsFor(event.Destroyed, fault.Unknown), forgotten, gains(destroyed)}},
	})
	runEnds(t, Unchanged, "", []row{
		{"the VM stands", Destroy, nil, Release, want{logsFor(event.Refused, fault.Configuration)}},
		{"the old VM stands", Replace, nil,
			Release, want{fails(fault.Configuration), held, atOnce, gains(cause, powerDown)}},
	})
}

func TestARemovalThatFailsIsTriedAgainAndBlamedOnlyForItsOwnFault(t *testing.T) {
	runEnds(t, Failed, fault.Unknown, []row{
		{"its own error", Destroy, given{inRun},
			Destroy, want{retries(fault.Unknown), gains(blamed, delayed, failures, lastError), loses(inRun)}},
		{"the cluster's", Destroy, given{clusterHeld},
			Destroy, want{retries(fault.Unknown), gains(delayed, failures, lastError)}},
		{"it fails a resume", Replace, nil,
			Destroy, want{fails(fault.Unknown), held, atOnce, retries(fault.Unknown),
				gains(blamed, cause, delayed, failures, lastError, powerDown)}},
	})
	runEnds(t, Failed, fault.Abandoned, []row{
		{"a person's discard", Destroy, nil,
			Destroy, want{retries(fault.Abandoned), gains(delayed, failures, lastError)}},
	})
	runEnds(t, Failed, fault.Transient, []row{
		{"a passing error", Replace, nil, Replace, want{retries(fault.Transient), gains(delayed, failures, lastError)}},
		{"on the last try", Replace, given{failures},
			Destroy, want{fails(fault.Transient), held, atOnce, retries(fault.Transient),
				gains(cause, delayed, lastError, powerDown)}},
	})
	play(t, func(n *Node) { n.RunEnded(Outcome{Result: Failed, Hung: true}) }, []row{
		{"it hung", Destroy, nil,
			Destroy, want{retries(fault.Undeletable), gains(blamed, delayed, failures, lastError)}},
	})
}
