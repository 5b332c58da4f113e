package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAResumeAndASuspendThatStillPlansShareTheNextRun(t *testing.T) {
	w := suspended(t)
	w.Turns(1)
	w.Cloud.Advance()
	suspend := w.Cloud.Active()
	job := w.Slurm.Land("cpu2")
	w.Slurm.PowerSave("cpu2")
	w.Turns(3)
	w.Until("the job starts", running(job))
	last := w.Cloud.Runs[len(w.Cloud.Runs)-1]
	if suspend.Status != "canceled" || last.String() != "resume cpu2, suspend cpu1" {
		t.Errorf("the suspend is %s, and the last run is to %s", suspend.Status, last.Run)
	}
	w.WantRuns(3)
	w.WantVM("cpu1", false)
}

func TestSlurmsPowerSavingIsWokenForAJobThatTakesANodeAsItReturnsToService(t *testing.T) {
	w := suspended(t)
	w.Turns(1)
	w.FinishRun()
	w.Wait(time.Minute)
	w.Slurm.PowerSave("cpu1")
	w.Turns(1)
	if sleep := w.Turn(sim.Mishap{}); sleep < time.Second || sleep > 2*time.Second || len(w.Drained()) > 0 {
		t.Fatalf("it sleeps for %s, with %s drained", sleep, w.Drained())
	}
	w.WantCalls(0, "WakePowerSaving")
	w.Slurm.Land("cpu1")
	w.Turns(1)
	w.WantCalls(1, "WakePowerSaving")
	w.Slurm.PowerSave("cpu1")
	w.Turns(2)
	w.WantCalls(1, "WakePowerSaving")
}

func TestSlurmsPowerSavingIsWokenForAPowerDownThatItHasMissed(t *testing.T) {
	w := up(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Turns(2)
	w.WantUpdates("cpu1", cluster.SetDrain, cluster.SetPowerDownForce)
	w.WantCalls(0, "WakePowerSaving")
	w.Turns(1)
	w.WantCalls(1, "WakePowerSaving")
}
