package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestReplaceDestroysAnOldVMOnlyIfNoJobCanStartOnIt(t *testing.T) {
	advance(t, []row{
		{"no job waits", Replace, given{poweringUp}, Replace, want{drain}},
		{"Slurm would reject the VM", Replace, given{poweringUp, allocated}, Replace, want{gains(closed)}},
		{"it may yet boot", Replace, given{unregistered, poweringUp, allocated},
			Destroy, want{fails(fault.OldVM), atOnce, forcedDown, drain, gains(cause, powerDown)}},
		{"a restart would look like a boot", Replace, given{incus, poweringUp, allocated},
			Destroy, want{fails(fault.OldVM), atOnce, forcedDown, drain, gains(cause, powerDown)}},
		{"it is rebooting", Replace, given{poweringUp, rebooting}, Replace, nil},
		{"the workspace is down", Replace, given{poweringUp, outage}, Replace, want{drain, gains(stalled)}},
		{"also without Slurm", Replace, given{noSlurm, outage}, Replace, want{gains(closed, stalled)}},
		{"which leaves a busy node", Replace, given{noSlurm, outage, busy},
			Retain, want{logsFor(event.Refused, fault.Slurm)}},
	})
}

func TestReplaceLeavesAKeptVM(t *testing.T) {
	advance(t, []row{
		{"and waits for a reboot", Replace, given{poweringUp, kept, listed},
			Boot, want{logsFor(event.Waiting, fault.OldVM), undrain, gains(lastError)}},
		{"and sends its job on", Replace, given{poweringUp, allocated, kept, listed},
			Keep, want{fails(fault.OldVM), atOnce, forcedDown, logs(event.Spared), keptVMNoted,
				gains(cause, powerDown)}},
		{"if there is one", Replace, given{poweringUp, kept}, Build, want{undrain, gains(mayExist)}},
		{"which the list must tell", Replace, given{poweringUp, kept, listUnknown}, Replace, nil},
		{"even of one that was being built", Replace, given{poweringUp, kept, unregistered, listUnknown}, Replace, nil},
		{"unless it is too late", Replace, given{poweringUp, kept, listed, irreversible}, Replace, want{drain}},
	})
}
