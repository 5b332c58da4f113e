package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestReadySaysWhereTheTimeWent(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Wait(time.Minute)
	w.Turns(1)
	w.Wait(2 * time.Minute)
	w.FinishRun()
	w.Turns(2)
	w.Wait(3 * time.Minute)
	w.UntilIdle()
	timing := w.Told(event.Ready, "cpu1", "")[0].Timing
	if minutes := []int{int(timing.Queue / 60), int(timing.Apply / 60), int(timing.Boot / 60)}; !slices.Equal(minutes,
		[]int{1, 2, 3}) {
		t.Errorf("the timing is %+v", timing)
	}
}

func TestAVMThatIsBuiltAgainIsNoLongerTakenToBeGone(t *testing.T) {
	w := tell(t)
	w.Cloud.Give("cpu1")
	w.Cloud.Delete("cpu1")
	hook(w, pool.Suspend, "cpu1")
	w.UntilIdle()
	w.BringUp("cpu1")
	if vms := w.Journal.State.VMs(terraform.Inventory{VMs: hostlist.Of("cpu1")}); !vms.Has("cpu1") {
		t.Error("it counts as having no VM")
	}
}

func TestTheFollowerLooksAgainAtOnceAfterAFailure(t *testing.T) {
	w := tell(t)
	w.Cloud.Err = fault.New(fault.Workspace, "404")
	w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	if sleep := w.Turn(sim.Mishap{}); sleep != 0 {
		t.Errorf("it sleeps for %s", sleep)
	}
}
