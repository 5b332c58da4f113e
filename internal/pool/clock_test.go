package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
)

func TestAnOrderAndAHoldKeepTheirEndsWhenTheClockIsSetBack(t *testing.T) {
	w := held(t)
	keep(w, time.Hour, "gpu1")
	untilNoWork(w)
	before := w.Journal.State
	w.SetClockBack(time.Hour)
	w.Turns(1)
	after := w.Journal.State
	if !after.Orders[0].Until.Equal(before.Orders[0].Until) ||
		!after.Holds["cpu1"].Until.Equal(before.Holds["cpu1"].Until) {
		t.Errorf("the order is %+v, and the hold %+v", after.Orders[0], after.Holds["cpu1"])
	}
}

func TestBootTimeoutGoesOnDoublingAfterTheClockIsSetBack(t *testing.T) {
	w := tell(t)
	w.Policy.BootTimeout, w.Cloud.BadVMs = "5m", 2
	for misses := 1; misses <= 2; misses++ {
		w.StartBuild("cpu1")
		w.UntilIdle()
		if late := w.Journal.State.Boots["cpu"].Late; late.Count != misses {
			t.Fatalf("%d misses count as %d", misses, late.Count)
		}
		pass(w, time.Minute)
		w.SetClockBack(24 * time.Hour)
		w.Turns(1)
	}
}

func TestAFailureCountsThoughTheClockWasSetBackSinceTheLast(t *testing.T) {
	w := held(t)
	w.UntilIdle()
	w.SetClockBack(time.Hour)
	w.Turns(1)
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Held, "cpu1", "for 10m")
}
