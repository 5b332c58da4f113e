package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

var fourCPUs = []hostlist.Name{"cpu1", "cpu2", "cpu3", "cpu4"}

func TestAJobIsOnAnotherKindAfterAtMostTwoFailedRuns(t *testing.T) {
	for kind, most := range map[fault.Kind]int{fault.Capacity: 1, fault.NotOffered: 1, fault.Unknown: 2} {
		for _, proxy := range []bool{false, true} {
			w := sim.Tell(t, "cpu[1-4],gpu1")
			w.UseProxy(proxy)
			w.Fail(kind, fourCPUs...)
			job := w.Slurm.Submit(1, append(fourCPUs[:4:4], "gpu1")...)
			w.Until("the job starts", running(job))
			failed := slices.DeleteFunc(w.Cloud.Runs, func(r *sim.Run) bool { return r.Status != terraform.Errored })
			if len(failed) > most && (!proxy || len(failed) > 2) { // the proxy hides the kind of error
				t.Errorf("%s, proxy %t: %d runs failed", kind, proxy, len(failed))
			}
		}
	}
}

func TestOneKindsStockOutDoesNotHoldAnotherWithTheSamePrefix(t *testing.T) {
	w := sim.Tell(t, "gpu-a[101-102,1001-1002]")
	w.Policy.Kinds = cluster.Kinds{
		"gpu-a101": "gpu-a10", "gpu-a102": "gpu-a10", "gpu-a1001": "gpu-a100", "gpu-a1002": "gpu-a100",
	}
	w.Fail(fault.Capacity, "gpu-a1001")
	w.StartBuild("gpu-a1001")
	w.FinishRun()
	w.Turns(1)
	if hostlist.Keys(w.Journal.State.Holds).String() != "gpu-a[1001-1002]" {
		t.Errorf("the holds are %v", w.Journal.State.Holds)
	}
}

func TestANodeThatAlreadyExistsIsHeldUntilAPersonActs(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Exists, "cpu1")
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.Wait(48 * time.Hour)
	w.LoseJournal()
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.UntilIdle()
	if !w.Slurm.Node("cpu1").Is(cluster.Drain) || w.Slurm.Node("cpu2").Is(cluster.Drain) {
		t.Errorf("the node is %+v", w.Slurm.Node("cpu1"))
	}
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	if w.Slurm.Node("cpu1").Is(cluster.Drain) {
		t.Error("recover leaves it held")
	}
}

func TestALaggingListCostsTheGoodVMsNothingBehindTheProxy(t *testing.T) {
	w := tell(t)
	w.UseProxy(true)
	w.Cloud.ListLag = 10 * time.Second
	w.Fail(fault.Capacity, "gpu1")
	for _, name := range []hostlist.Name{"cpu1", "cpu2", "gpu1"} {
		w.Slurm.Land(name)
	}
	w.Round()
	w.FinishRun()
	built := w.Cloud.VMs["cpu1"]
	w.Turns(6) // they have yet to boot
	w.WantEvent(event.Failed, "gpu1", "errored")
	w.UntilIdle()
	if w.Cloud.VMs["cpu1"] != built || !w.Slurm.Node("cpu2").Busy() {
		t.Error("a good VM was lost")
	}
}

func TestAnAppliedRunThatLeavesTheVMIsReported(t *testing.T) {
	w := suspended(t)
	w.Cloud.Errors["cpu1"] = sim.Failure{Stands: true}
	w.UntilIdle()
	w.WantEvent(event.Refused, "cpu1", "its VM exists")
}

func TestANodeWhoseVMWasDeletedInTheConsoleGetsANewOne(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	w.Cloud.Delete("cpu1")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.UntilIdle()
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.UntilIdle()
	orphans, job := len(w.Journal.State.Orphans), w.Slurm.Submit(1, "cpu1")
	w.Until("the job starts", running(job))
	if job.Requeues > 0 || orphans > 0 {
		t.Errorf("with %d orphans, the job is %+v", orphans, job)
	}
}

func TestASecondPowerUpGetsANewVMAndARepeatByHandChangesNothing(t *testing.T) {
	w := tell(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.Slurm.PowerSave("cpu1")
	w.Turns(1)
	w.FinishRun()
	w.Turns(2)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(3)
	w.WantRuns(1)
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.Until("it is up", func() bool { return w.Slurm.Node("cpu1").Registered() })
	w.WantRuns(3)
}

func TestOneTimeoutHoldsNothingASecondHoldsTheNodeAndAThirdItsKind(t *testing.T) {
	w := tell(t)
	for _, drained := range []string{"", "cpu1", "cpu[1-2]"} {
		timeOut(w)
		w.WantDrained(drained)
		w.UntilIdle()
		w.Until("it is powered down", func() bool { return w.Slurm.Node("cpu1").Is(cluster.PoweredDown) })
	}
	w.WantEvents(2, event.Held, "cpu1")
}

func TestAThirdInvalidRegistrationHoldsTheKind(t *testing.T) {
	w := sim.Tell(t, "cpu[1-4]")
	for _, name := range fourCPUs[:3] {
		w.WantEvents(0, event.Held, "cpu4")
		w.StartBuild(name)
		w.Slurm.Node(name).Flags |= cluster.InvalidReg
		w.Turns(1)
		untilNoWork(w)
	}
	w.WantEvents(1, event.Held, "cpu4")
}

func TestAThirdRunThatBuildsNothingHoldsTheKindUnlessItIsForTheSameNode(t *testing.T) {
	for third, holds := range map[hostlist.Name]int{"cpu2": 0, "cpu3": 1} {
		w := sim.Tell(t, "cpu[1-4]")
		w.Fail(fault.Missing, "cpu1", "cpu2", "cpu3")
		for _, name := range []hostlist.Name{"cpu1", "cpu2", third} {
			w.WantEvents(0, event.Held, "cpu4")
			w.StartBuild(name)
			w.UntilIdle()
		}
		w.WantEvents(holds, event.Held, "cpu4")
	}
}

func TestAnUnknownErrorThatRepeatsOnOneNodeHoldsOnlyThatNode(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Unknown, "cpu1")
	for range 2 {
		w.StartBuild("cpu1")
		w.UntilIdle()
	}
	w.WantEvents(2, event.Held, "cpu1")
	w.WantEvents(0, event.Held, "cpu2")
}

func TestWithHoldOffZeroNothingIsHeld(t *testing.T) {
	w := tell(t)
	w.Policy.HoldOff = 0
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.WantEvents(0, event.Held, "")
}

func TestANodeThatFailsForItsOwnCauseGetsItsOwnHoldThoughTheClusterIsHeld(t *testing.T) {
	w := stopped(t)
	w.Cloud.Pending = ""
	w.Fail(fault.Exists, "gpu1")
	w.Slurm.Node("gpu1").Flags = cluster.Cloud | cluster.PoweringUp
	hook(w, pool.Resume, "gpu1")
	pass(w, time.Minute)
	w.WantEvent(event.Held, "gpu1", "until slurm-tfe recover is run")
}
