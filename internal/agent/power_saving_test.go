package agent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestTheEndOfAWarmOrderSparesANodeThatWasExcludedAMomentAgo(t *testing.T) {
	for name, exclude := range map[string]func(sim.Story){
		"with scontrol": func(w sim.Story) { w.Slurm.Excluded = hostlist.Of("n1") },
		"by its state": func(w sim.Story) {
			w.Slurm.ExcludedStates = cluster.Reserved
			w.Slurm.Reserved = []cluster.Reservation{{Nodes: hostlist.Of("n1"), End: w.Now.Add(time.Hour)}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "n[1-2]")
			w.BringUp("n1", "n2")
			w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("n1", "n2")}, time.Hour)
			w.Turn(sim.Mishap{})
			w.Cancel(orders.Warm, "n1", "n2")
			exclude(w)
			w.UntilIdle()
			w.WantVM("n1", true)
			w.WantVM("n2", false)
		})
	}
}

func TestAnExcludedPoolNodeIsStillBuiltAndDestroyedWhenSlurmAsks(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Slurm.Excluded, w.Slurm.ExcludedStates = hostlist.Of("n1"), cluster.Cloud
	w.BringUp("n1")
	w.WantVM("n1", true)
	w.Slurm.Scontrol(cluster.SetPowerDown, "n1", "")
	w.Slurm.PowerSave("n1")
	w.UntilIdle()
	w.WantVM("n1", false)
}

func TestNothingIsTargetedUntilSlurmctldSaysWhatItExcludes(t *testing.T) {
	for name, request := range map[string]pool.Request{
		"with Slurm": {Verb: pool.Suspend, Force: true}, "--no-slurm": {Verb: pool.Suspend, Force: true, NoSlurm: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "n1")
			w.Fault = &sim.Fault{Method: "PowerSaving", Err: slurm.ErrSilent}
			w.ByHand(sim.Static, request)
			w.Turns(3)
			w.WantCalls(0, "SetState")
			w.WantRuns(0)
			w.Fault = nil
			w.UntilIdle()
			outcome := map[bool]event.Kind{false: event.Refused, true: event.Spared}[request.NoSlurm]
			w.WantEvent(outcome, sim.Static, "static")
		})
	}
}

func TestWithoutSlurmAVMOutsideThePoolIsDestroyedOnceSlurmctldSaysThatItIsNotStatic(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Cloud.Pool = hostlist.Set{}
	w.Restart()
	w.Journal.State.Records = nil
	w.ByHand("n1", pool.Request{Verb: pool.Suspend, Force: true, NoSlurm: true})
	w.UntilIdle()
	w.WantVM("n1", false)
}

func TestWhileSlurmctldIsDownAVMOnRecordIsNotTakenForStatic(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Cloud.Pool, w.Slurm.Silent = hostlist.Set{}, true
	w.Restart()
	w.ByHand("n1", pool.Request{Verb: pool.Suspend, Force: true, NoSlurm: true})
	w.Until("its VM is gone", func() bool { return w.Cloud.VMs["n1"] == nil })
}

func TestOnlyAnInteractiveJobIsToldThatItEndsWhereSlurmRequeuesAll(t *testing.T) {
	for interactive, want := range map[bool]string{false: "next try at", true: "so it ends"} {
		w := sim.Tell(t, "n1")
		w.Slurm.RequeuesAll = true
		w.Fail(fault.NotOffered, "n1")
		job := w.Slurm.Submit(1, "n1")
		job.NoRequeue, job.Interactive = true, interactive
		w.Until("the job loses its node", func() bool { return job.Requeues > 0 || job.State == "COMPLETED" })
		if !strings.Contains(job.Comment(), want) || (job.Requeues == 0) != interactive {
			t.Errorf("interactive: %t; the job is %+v", interactive, job)
		}
	}
}
