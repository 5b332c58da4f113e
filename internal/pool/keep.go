package pool

import "github.com/slurm-tfe/slurm-tfe/internal/fault"

var errKept = fault.New(fault.Usage, "its VM is kept").WithNext("run slurm-tfe keep --cancel, or take it out of the keep setting")

// keep lasts until a kept VM is in the pool again. Out of it, the next run with
// no targets would destroy the VM.
func (t *task) keep() {
	pool, poolKnown := t.pool()
	hasVM, known := t.keptVMExists()
	if hasVM {
		t.noteKeptVM()
	}
	if t.shielded() {
		t.shield()
	}
	if poolKnown && known && (!hasVM || pool.Has(t.name)) {
		t.enter(Release)
	}
}

// keptVMExists takes a VM that was being built to exist: the list may not show it yet.
func (t *task) keptVMExists() (exists, known bool) {
	if t.NeverRegistered {
		return true, true
	}
	list, known := t.inventory()
	return list.VMs.Has(t.name) && !t.state.Ghosts.Has(t.name), known
}

func (t *task) askKeep(b *batch) {
	if exists, _ := t.keptVMExists(); exists {
		t.InSync = false
		t.askPool(b)
	}
}
