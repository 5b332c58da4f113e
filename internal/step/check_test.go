package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestTheFirstStepUpDependsOnWhatVMThereIs(t *testing.T) {
	advance(t, []row{
		{"none, and the list is not needed", CheckUp, given{poweringUp, listUnknown}, Build, want{undrain}},
		{"the pool cannot be read", CheckUp, given{poweringUp, poolUnknown, listAtHand}, CheckUp, nil},
		{"the list at hand shows one", CheckUp, given{poweringUp, listAtHand, listed, allocated},
			Replace, want{logs(event.Rebuilt), gains(closed)}},
		{"that has vanished", CheckUp, given{poweringUp, listAtHand, listed, vanished}, Build, want{undrain}},
		{"it is in the pool", CheckUp, given{poweringUp, inPool}, Replace, want{logs(event.Rebuilt), drain}},
		{"and a run is building it", CheckUp, given{poweringUp, inPool, inAnyBuild},
			Replace, want{logs(event.Rebuilt), drain, gains(unregistered)}},
		{"or was", CheckUp, given{poweringUp, inPool, unregistered}, Replace, want{logs(event.Rebuilt), drain}},
		{"one was seen, so the list is needed", CheckUp, given{oldVM, poweringUp, listUnknown}, CheckUp, nil},
		{"unless it is in the pool", CheckUp, given{oldVM, poweringUp, inPool, listUnknown},
			Replace, want{logs(event.Rebuilt), drain, loses(oldVM)}},
		{"the list is needed for the addresses", CheckUp, given{poweringUp, noAddresses, listUnknown}, CheckUp, nil},
		{"static", CheckUp, given{poweringUp, excluded, listed}, Done, want{logs(event.Spared), forgotten}},
		{"excluded, with no VM", CheckUp, given{poweringUp, excluded}, Build, want{undrain}},
		{"excluded, and in the pool", CheckUp, given{poweringUp, excluded, listAtHand, listed, inPool},
			Replace, want{logs(event.Rebuilt), drain}},
		{"adopted with its VM", CheckUp, given{adopted, poweringUp, inPool, listed},
			Boot, want{undrain, gains(inSync)}},
		{"adopted with an old one", CheckUp, given{adopted, oldVM, poweringUp, inPool, listed},
			Replace, want{logs(event.Rebuilt), drain, loses(adopted, oldVM)}},
		{"adopted outside the pool", CheckUp, given{adopted, poweringUp, listed, undeclared},
			Replace, want{logs(event.Rebuilt), drain, loses(adopted)}},
		{"adopted with none", CheckUp, given{adopted, poweringUp, inPool},
			Build, want{undrain, gains(mayExist), loses(adopted)}},
		{"without Slurm, with its VM", CheckUp, given{noSlurm, inPool, listed}, Done, want{logs(event.Ready)}},
		{"and outside the pool", CheckUp, given{noSlurm, listed}, Boot, nil},
		{"without Slurm, and only its name is in the pool", CheckUp, given{noSlurm, inPool},
			Build, want{gains(mayExist)}},
		{"without Slurm, and not a node", CheckUp, given{noSlurm, undeclared, listed},
			Done, want{logs(event.Spared), forgotten}},
	})
}

func TestTheFirstStepDownDependsOnWhatVMThereIs(t *testing.T) {
	advance(t, []row{
		{"it is in the pool", CheckDown, given{off, inPool, listUnknown}, Destroy, want{drain}},
		{"only the list shows one", CheckDown, given{off, listed}, Destroy, want{drain}},
		{"none", CheckDown, given{off}, Done, want{logs(event.Off), inService, forgotten}},
		{"one that has vanished", CheckDown, given{listed, off, vanished},
			Done, want{logs(event.Off), inService, forgotten}},
		{"static", CheckDown, given{off, excluded, listed}, Done, want{logs(event.Spared), forgotten}},
		{"static, and timed out", CheckDown, given{timedOut, excluded, listed},
			Done, want{logs(event.Spared), inService, forgotten}},
		{"without Slurm", CheckDown, given{noSlurm, listed}, Destroy, want{gains(closed)}},
	})
}

func TestACheckThatTheWorkspaceCannotAnswer(t *testing.T) {
	advance(t, []row{
		{"fails a resume", CheckUp, given{poweringUp, poolUnknown, badToken, noRecord},
			Release, want{fails(fault.Token), held, atOnce, forcedDown, unchecked, gains(cause, powerDown)}},
		{"and still destroys a VM that was given up", CheckUp, given{poweringUp, poolUnknown, badToken},
			CheckDown, want{fails(fault.Token), held, atOnce, forcedDown, drain, gains(cause, powerDown)}},
		{"also without Slurm", CheckUp, given{noSlurm, poolUnknown, badToken},
			Done, want{fails(fault.Token), atOnce, logs(event.Off)}},
		{"leaves a node that may be static", CheckUp, given{poweringUp, poolUnknown, badToken, excluded},
			Done, want{fails(fault.Token)}},
		{"drains a suspended node", CheckDown, given{off, poolUnknown, outage}, CheckDown, want{drain}},
		{"but not before it has been asked", CheckDown, given{off, poolUnknown}, CheckDown, nil},
		{"nor one that may be static", CheckDown, given{timedOut, poolUnknown, outage, excluded}, CheckDown, nil},
		{"nor one that is kept", CheckDown, given{off, poolUnknown, outage, kept}, CheckDown, nil},
		{"nor ends a suspend without Slurm", CheckDown, given{noSlurm, poolUnknown, badToken}, CheckDown, nil},
	})
}

func TestANodeIsStaticIfItIsExcludedAndHasAVMOutsideThePool(t *testing.T) {
	for name, r := range map[string]struct {
		given         given
		static, known bool
	}{
		"it is":            {given{excluded, listed}, true, true},
		"no VM":            {given{excluded}, false, true},
		"not excluded":     {given{listed}, false, true},
		"once in the pool": {given{excluded, listed, verified}, false, true},
		"in the pool":      {given{excluded, listed, inPool}, false, true},
		"perhaps in it":    {given{excluded, listed, poolUnknown}, false, false},
	} {
		if static, known := newScene(Boot, r.given...).node.Static(); static != r.static || known != r.known {
			t.Errorf("%s: static is %t, and known is %t", name, static, known)
		}
	}
}

func TestAResumeNeitherUsesNorDestroysAVMThatNobodyGaveUp(t *testing.T) {
	advance(t, []row{
		{"the list must tell", CheckUp, given{poweringUp, inPool, noRecord, listUnknown}, CheckUp, nil},
		{"only its name is in the pool", CheckUp, given{poweringUp, inPool, noRecord},
			Build, want{undrain, records(vm.Ours), gains(mayExist)}},
		{"it has a VM", CheckUp, given{poweringUp, inPool, noRecord, listed},
			Release, want{fails(fault.UnknownVM), atOnce, forcedDown, logsFor(event.UnknownVM, fault.UnknownVM),
				records(vm.Unknown), gains(cause, powerDown)}},
		{"a person may have rebuilt one that vanished", CheckUp, given{poweringUp, inPool, noRecord, listed, vanished},
			Release, want{fails(fault.UnknownVM), atOnce, forcedDown, logsFor(event.UnknownVM, fault.UnknownVM),
				records(vm.Unknown), gains(cause, powerDown)}},
		{"the list may lag", CheckUp, given{poweringUp, inPool, unknownVM},
			Release, want{fails(fault.UnknownVM), atOnce, forcedDown, gains(cause, powerDown)}},
		{"it is not adopted either", CheckUp, given{adopted, poweringUp, inPool, unknownVM, listed},
			Release, want{fails(fault.UnknownVM), atOnce, forcedDown, gains(cause, powerDown), loses(adopted)}},
	})
}
