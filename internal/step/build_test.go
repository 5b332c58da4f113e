package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestBuildNotesThatAPersonMayBuildTheNodeDuringAPause(t *testing.T) {
	advance(t, []row{
		{"no pause", Build, given{offered, poweringUp}, Build, want{undrain}},
		{"it is in the pool", Build, given{offered, paused, poweringUp}, Build, want{undrain, gains(mayExist)}},
		{"it is not", Build, given{paused, poweringUp}, Build, want{undrain}},
		{"it may exist in any case", Build, given{mayExist, paused, poweringUp}, Build, want{undrain}},
		{"its own run goes on", Build, given{offered, inRun, paused, poweringUp}, Build, want{undrain}},
	})
}

func TestBuildHearsWhatBecameOfTheWriteOfThePool(t *testing.T) {
	play(t, func(n *Node) { n.Hear(Offered) }, []row{
		{"it is sent", Build, nil, Build, want{gains(offered)}},
	})
	play(t, func(n *Node) { n.Hear(PoolRefused) }, []row{
		{"it is refused", Build, given{offered}, Build, want{loses(offered)}},
		{"after an earlier run", Build, given{offered, mayExist}, Build, nil},
	})
}

func TestBuildNeedsSlurmsWordToRunForANodeThatMayHaveAVM(t *testing.T) {
	waits, runs := Need{InPool: true}, Need{InPool: true, Run: true}
	wantNeeds(t, Build, map[string]needRow{
		"a run is in flight":         {nil, waits},
		"Slurm answers":              {given{noRunInFlight, offered, mayExist}, runs},
		"it is silent":               {given{noRunInFlight, offered, mayExist, silent}, waits},
		"no run has had the node":    {given{noRunInFlight, offered, silent}, runs},
		"nor has the pool":           {given{noRunInFlight, mayExist, silent}, runs},
		"without Slurm":              {given{noRunInFlight, offered, mayExist, silent, noSlurm}, runs},
		"it has a run":               {given{noRunInFlight, inRun}, waits},
		"its next try is not due":    {given{noRunInFlight, delayed}, waits},
		"the follower is closing":    {given{closing, delayed}, runs},
		"a held cluster lets it run": {given{noRunInFlight, clusterHeld}, runs},
	})
}

func TestABuildThatGivesAVMLeadsToBoot(t *testing.T) {
	runEnds(t, Succeeded, "", []row{
		{"as usual", Build, given{inRun, stalled, blamed},
			Boot, want{logs(event.Built), gains(built, inSync), loses(blamed, inRun, stalled)}},
		{"told only once", Build, given{built}, Boot, want{gains(inSync)}},
		{"of an old VM that is kept", Build, given{lastError}, Boot, want{logs(event.Built), gains(built, inSync)}},
	})
	runEnds(t, Succeeded, fault.Credentials, []row{
		{"a lasting error of the provisioner", Build, nil,
			Boot, want{logs(event.Built), logsFor(event.Waiting, fault.Credentials), gains(built, inSync, lastError)}},
	})
	runEnds(t, Succeeded, fault.Transient, []row{
		{"a passing one", Build, given{inRun, version},
			Build, want{logs(event.Built), retries(fault.Transient), gains(built, failures, lastError, mayExist),
				loses(inRun)}},
		{"on the last try", Build, given{built, failures},
			Boot, want{logsFor(event.Waiting, fault.Transient), gains(inSync, lastError), loses(failures)}},
	})
	runEnds(t, ProbablyDone, fault.Unknown, []row{
		{"no log", Build, given{built}, Build, want{retries(fault.Unknown), gains(failures, lastError, mayExist)}},
	})
}

func TestABuildThatFailsIsTriedAgainOnlyForAPassingCause(t *testing.T) {
	runEnds(t, Failed, fault.Capacity, []row{
		{"no capacity", Build, given{offered},
			Destroy, want{fails(fault.Capacity), held, runLookedAt, atOnce,
				gains(cause, noSlurmd, powerDown, unregistered), loses(offered)}},
	})
	runEnds(t, Failed, fault.Transient, []row{
		{"the first try", Build, given{built},
			Build, want{retries(fault.Transient), gains(failures, lastError, mayExist), loses(built)}},
		{"the last", Build, given{failures},
			Release, want{fails(fault.Transient), held, atOnce, forgotten, gains(cause, powerDown), loses(failures)}},
		{"the last, with a job at stake", Build, given{failures, allocated, jobAtStake},
			Build, want{retries(fault.Transient), gains(delayed, lastError, mayExist, told)}},
	})
	runEnds(t, Unchanged, "", []row{
		{"an old VM", Build, nil, Release, want{fails(fault.OldVM), atOnce, forgotten, gains(cause, powerDown)}},
		{"one that was thought gone", Build, given{listed, vanished},
			Release, want{reappears, fails(fault.Configuration), held, atOnce, forgotten, gains(cause, powerDown)}},
	})
}
