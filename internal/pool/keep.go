package pool

import "github.com/slurm-tfe/slurm-tfe/internal/fault"

var errKept = fault.New(fault.Usage, "the keep setting protects it").WithNext("take it out of keep first")

// keep lasts until a kept VM is in the pool again. Out of it, the next run with
// no targets would destroy the VM.
func (t *task) keep() {
	if outside, known := t.outsidePool(); known && (!outside || t.state.Ghosts.Has(t.name)) {
		t.enter(Release)
	}
}

func (t *task) askKeep(b *batch) {
	if outside, _ := t.outsidePool(); outside {
		t.InSync = false
		t.askPool(b)
	}
}
