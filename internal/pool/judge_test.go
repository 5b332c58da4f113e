package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestTheNextRunIsQueuedBeforeTheLogOfTheLastIsRead(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Slurm.Land("cpu2")
	w.Slurm.PowerSave("cpu2")
	w.FinishRun()
	w.Forget()
	w.Wait(w.Policy.PollInterval)
	if sleep := w.Turn(sim.Mishap{}); sleep != 0 {
		t.Errorf("it sleeps for %s before it reads the log", sleep)
	}
	w.WantCalls(1, "CreateRun")
	w.WantCalls(0, "Report")
	w.Turn(sim.Mishap{})
	w.WantCalls(1, "Report")
	w.WantCalls(0, "Inventory")
}

func TestANodeWhoseOldVMIsGoneGetsItsRunInTheSameStep(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	w.StartBuild("cpu1")
	w.FinishRun()
	w.Turns(1)
	w.WantRuns(2)
}

func TestALaggingListIsReadLessAndLessOftenAndADiscardedRunsLogNever(t *testing.T) {
	w := suspended(t)
	planWaits(w)
	w.Cloud.PersonDiscards()
	w.Forget()
	w.Turns(2)
	w.WantCalls(0, "Report")

	w = suspended(t)
	w.UseProxy(true)
	w.Cloud.Errors["cpu1"] = sim.Failure{Stands: true}
	w.Turns(1)
	w.FinishRun()
	w.Forget()
	w.Turns(20)
	if reads := w.CallsOf("Inventory"); reads > 12 {
		t.Errorf("the list was read %d times in 20 polls", reads)
	}
}

func TestAVMThatARunLeavesAloneWillDoWhereSlurmCannotRejectIt(t *testing.T) {
	for name, start := range map[string]func(sim.Story){
		"without Slurm": func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Resume, NoSlurm: true}) },
		"excluded": func(w sim.Story) {
			w.Policy.Excluded.Add("cpu1")
			w.StartBuild("cpu1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			start(w)
			w.Turns(1)
			orphan(w, "cpu1")
			pass(w, time.Minute)
			w.WantEvents(1, event.Built, "cpu1")
		})
	}
}

func TestTheOtherNodesOfARunThatHungAreToldThatTheyGoAgain(t *testing.T) {
	w := tell(t)
	w.Cloud.Errors["cpu1"] = sim.Failure{Hangs: true}
	w.Slurm.Land("cpu1")
	w.Slurm.Land("gpu1")
	w.Round()
	w.Until("gpu1 is built", func() bool { return w.Cloud.VMs["gpu1"] != nil })
	w.Cloud.VMs["gpu1"].Stuck, w.Slurm.Node("gpu1").Flags = true, cluster.PoweringUp
	pass(w, 20*time.Minute)
	w.WantEvents(1, event.Retried, "gpu1")
	w.WantEvents(0, event.Failed, "gpu1")
}
