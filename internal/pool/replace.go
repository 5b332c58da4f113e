package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

var errOldVM = fault.New(fault.OldVM, "a VM from before this request still exists, and must be destroyed first")

// replace makes it safe to destroy the old VM of a node that is powering up.
func (t *task) replace() {
	switch {
	case t.node.Is(cluster.Rebooting):
	case t.kept() && t.reversible():
		if t.keepOldVM(); t.Step != Replace {
			return
		}
	case !t.node.Is(cluster.Allocated):
		t.Destroying.Safe = t.drain()
	case t.NeverRegistered || t.state.Addresses.RestartLooksLikeBoot():
		// This VM may seem to have booted after Slurm asked. Slurm would accept it, and
		// start the job under our run. A drain would requeue the job in any case.
		t.fail(errOldVM)
		return
	default:
		t.Destroying.Safe = true // Slurm rejects a VM that booted before it asked
	}
	t.failIfStuck()
}

// keepOldVM handles a kept node that Slurm is powering up.
func (t *task) keepOldVM() {
	exists, known := t.keptVMExists()
	switch {
	case !known:
	case exists && t.node.Is(cluster.Allocated): // its job would hang
		t.fail(errOldVM)
	default:
		t.enter(Build)
		if t.Building.MayExist = true; exists {
			t.LastError = fault.New(fault.OldVM, "its old VM is kept, and Slurm accepts that only after a reboot")
			t.noteCause(Waiting, "", t.LastError)
		}
	}
}
