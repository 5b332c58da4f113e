package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestDestroyGivesWayToAKeepWhileItStillCan(t *testing.T) {
	advance(t, []row{
		{"in time", Destroy, given{off, kept, listed}, Keep, want{logs(event.Spared), keptVMNoted}},
		{"too late", Destroy, given{off, kept, irreversible}, Destroy, want{drain}},
	})
}

func TestDestroyLeavesAVMThatNobodyGaveUp(t *testing.T) {
	advance(t, []row{
		{"it has no record", Destroy, given{off, inPool, noRecord},
			Done, want{logsFor(event.UnknownVM, fault.UnknownVM), records(vm.Unknown), logs(event.Off), inService}},
		{"that is told once", Destroy, given{off, inPool, unknownVM}, Done, want{logs(event.Off), inService}},
		{"it has yet to be weighed", Destroy, given{off, inPool, inUse}, Destroy, want{drain}},
		{"only the pool can tell", Destroy, given{off, poolUnknown, noRecord}, Destroy, want{drain}},
		{"it has left the pool", Destroy, given{off, noRecord}, Destroy, want{drain, records(vm.GivenUp)}},
		{"our own power-down gives nothing up", Destroy, given{powerDown, ourDrain, inPool, inUse},
			Destroy, want{forcedDown, unchecked}},
		{"without Slurm", Destroy, given{noSlurm, inPool, noRecord},
			Retain, want{logsFor(event.Refused, fault.UnknownVM)}},
	})
}
