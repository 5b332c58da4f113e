package pool

import "github.com/slurm-tfe/slurm-tfe/internal/fault"

var errKept = fault.New(fault.Usage, "its VM is kept").WithNext("run slurm-tfe keep --cancel, or take it out of the keep setting")

// keep lasts until a kept VM is in the pool again. Out of it, the next run with
// no targets would destroy the VM.
func (t *task) keep() {
	pool, poolKnown := t.pool()
	list, listKnown := t.inventory()
	hasVM := list.VMs.Has(t.name) && !t.state.Ghosts.Has(t.name)
	if hasVM {
		t.noteKeptVM()
	}
	if t.shielded() {
		t.shield()
	}
	if poolKnown && listKnown && (!hasVM || pool.Has(t.name)) {
		t.enter(Release)
	}
}

func (t *task) askKeep(b *batch) {
	if outside, _ := t.outsidePool(); outside {
		t.InSync = false
		t.askPool(b)
	}
}
