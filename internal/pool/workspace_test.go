package pool_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAfterSIGTERMWhatWaitsIsQueuedBehindTheRunInFlight(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Slurm.Land("cpu2")
	w.Slurm.PowerSave("cpu2")
	w.Turn(sim.Mishap{Closing: true})
	w.WantRuns(2)
}

func TestARunningOrKeptNodeGoesBackInThePoolEvenDuringAPause(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"running": func(w sim.Story) { w.BringUp("cpu1") },
		"kept": func(w sim.Story) {
			orphan(w, "cpu1")
			w.Policy.Keep = hostlist.Of("cpu1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			prepare(w)
			pause(w)
			w.Cloud.Pool = hostlist.Of(sim.Foreign)
			w.Request(pool.Request{Verb: pool.Reconcile})
			if sleep := w.Turn(sim.Mishap{}); sleep != 0 {
				t.Errorf("it sleeps for %s before it checks the pool", sleep)
			}
			w.WantVM("cpu1", true)
		})
	}
}

func TestAPoolThatCannotBeReadIsNotWritten(t *testing.T) {
	w := failingDestroy(t)
	w.Slurm.Node("cpu1").Node = cluster.Node{Flags: cluster.Cloud}
	w.Cloud.Err = errOutage
	w.Forget()
	w.Turns(2)
	w.WantCalls(0, "WritePool")
}

func TestAResumeDoesNotWaitForTheNextTestPlan(t *testing.T) {
	w := stopped(t)
	w.Slurm.Node("gpu1").Flags = cluster.Cloud | cluster.PoweringUp
	hook(w, pool.Resume, "gpu1")
	w.Turns(1)
	w.WantCalls(1, "CreateRun")
}
