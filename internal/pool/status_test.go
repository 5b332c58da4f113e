package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func TestADestroyThatFailsMayGoOnByItselfOnlyForItsFirstTries(t *testing.T) {
	w := suspended(t)
	w.Fail(fault.Unknown, "cpu1")
	for failures := 1; failures <= step.MaxTries; failures++ {
		w.Until("it fails", func() bool { return w.Journal.State.Work["cpu1"].Attempt.Failures == failures })
		if got := w.Journal.State.Status("cpu1").MayGoOn(w.Now, time.Hour); got != (failures < step.MaxTries) {
			t.Errorf("after %d failures, it may go on: %t", failures, got)
		}
	}
}
