package step

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

var errOldVM = fault.New(fault.OldVM, "a VM from before this request still exists, and must be destroyed first")

func isOldVM(cause *fault.Cause) bool { return cause != nil && cause.Kind == fault.OldVM }

// replacing destroys the old VM of a node that is powering up.
type replacing struct{ removal }

func (r *replacing) act(n *Node) {
	switch {
	case n.Slurm.Is(cluster.Rebooting):
	case n.Kept() && n.Reversible():
		r.keepOldVM(n)
	case n.nobodyGaveUp():
		n.parts.VMs.NoteUnknown(n.Name)
		n.fail(vm.ErrUnknown)
	case !n.Slurm.Is(cluster.Allocated):
		r.drain(n)
	case n.NeverRegistered || n.parts.Runs.RestartLooksLikeBoot():
		// This VM may seem to have booted after Slurm asked. Slurm would accept it, and
		// start the job under our run. A drain would requeue the job in any case.
		n.fail(errOldVM)
	default:
		r.Closed = true // Slurm rejects a VM that booted before it asked
	}
	if n.Step == Replace {
		n.failIfStuck()
	}
}

func (r *replacing) actWithoutSlurm(n *Node) {
	r.removal.actWithoutSlurm(n)
	if n.Step == Replace {
		n.failIfStuck()
	}
}

// keepOldVM handles a kept node that Slurm is powering up.
func (*replacing) keepOldVM(n *Node) {
	switch exists, known := n.keptVMExists(); {
	case !known:
	case !exists:
		n.enterBuild(true)
	case n.Slurm.Is(cluster.Allocated): // its job would hang
		n.fail(errOldVM)
	default:
		n.awaitReboot()
	}
}

// awaitReboot waits for a kept VM to register. It goes in a run only if the list lacks it, as a run might replace it.
func (n *Node) awaitReboot() {
	switch listed, known := n.HasVM(); {
	case !known:
		return
	case listed:
		n.enter(Boot, nil)
	default:
		n.enterBuild(true)
	}
	n.LastError = fault.New(fault.OldVM, "its old VM is kept, and Slurm accepts that only after a reboot")
	n.NoteCause(event.Waiting, "", n.LastError)
}
