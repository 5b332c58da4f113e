package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// held returns a story in which cpu1 has run out of quota, and cpu2 is held for it.
func held(t *testing.T) sim.Story {
	w := tell(t)
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	w.Until("the hold is placed", func() bool { return w.Journal.State.DrainPlaced("cpu2") })
	return w
}

func TestAFailedNodeGoesBackWithinTwoPolls(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Unknown, "cpu1")
	job := w.StartBuild("cpu1")
	w.FinishRun()
	w.Turns(2)
	if n := w.Slurm.Node("cpu1"); n.Job != nil || n.ClosedBy() != cluster.Us {
		t.Errorf("the node is %+v, and the job %+v", n, job)
	}
	w.WantRuns(2)
}

func TestAJobMovesToAnotherKindWhenQuotaRunsOut(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Capacity, "cpu1", "cpu2")
	job := w.Slurm.Submit(1, "cpu1", "cpu2", "gpu1")
	start := w.Now
	w.Until("the job starts", func() bool { return job.State == "RUNNING" })
	if job.Requeues != 1 || w.Now.Sub(start) > time.Minute {
		t.Errorf("after %s the job is %+v", w.Now.Sub(start), job)
	}
}

func TestHoldsDoubleUpToAnHourAndASuccessResetsThem(t *testing.T) {
	w := tell(t)
	var holds []time.Duration
	fail := func() {
		w.Fail(fault.Capacity, "cpu1")
		w.StartBuild("cpu1")
		w.Until("cpu2 is held", func() bool { return len(w.Journal.State.Holds) == 2 })
		holds = append(holds, w.Journal.State.Holds["cpu2"].Until.Sub(w.Now).Round(time.Minute)/time.Minute)
		w.UntilIdle()
	}
	for range 6 {
		fail()
	}
	w.BringUp("cpu2")
	w.Slurm.Idle("cpu2")
	w.UntilIdle()
	fail()
	if want := []time.Duration{5, 10, 20, 40, 60, 60, 5}; !slices.Equal(holds, want) {
		t.Errorf("holds of %d minutes, want %d", holds, want)
	}
}

func TestAPersonMayLiftAHold(t *testing.T) {
	w := held(t)
	w.Slurm.Scontrol(cluster.SetIdle, "cpu2", "")
	w.Round()
	if _, held := w.Journal.State.Holds["cpu2"]; held || w.Slurm.Node("cpu2").Is(cluster.Drain) {
		t.Error("the hold is back")
	}
}

func TestAHoldEndsThoughTheFollowerDiesAsItLiftsIt(t *testing.T) {
	w := held(t)
	w.ByHand("cpu2", pool.Request{Verb: pool.Resume})
	w.Turn(sim.Mishap{KillAt: 2})
	w.Wait(time.Hour)
	w.Settle()
}

func TestRecoverTakesTheNodesThatAreHeld(t *testing.T) {
	w := held(t)
	w.Slurm.Drain("gpu1")
	w.Until("cpu1 is off", func() bool { return !w.Journal.State.Working() })
	nodes, _ := w.Slurm.Nodes(t.Context())
	stranded := pool.Stranded(w.Journal.State, nodes)
	w.Request(pool.Request{Verb: pool.Recover, Nodes: stranded})
	w.Turns(3)
	if stranded.String() != "cpu[1-2]" || !w.Journal.State.Idle() || w.Slurm.Node("cpu2").Is(cluster.Drain) {
		t.Errorf("it took %s, and left %+v", stranded, w.Journal.State)
	}
}

func TestAHoldThatEndsBeforeItsDrainLeavesNoReasonBehind(t *testing.T) {
	w := tell(t)
	reason := reason.Reason{Cause: fault.New(fault.Capacity, "no quota"), Until: w.Now}
	w.Slurm.Node(
		"cpu1").Reason, w.Journal.State.Holds = reason.String(), map[hostlist.Name]holds.Hold{"cpu1": {Reason: reason}}
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.UntilIdle()
	if w.Slurm.Node("cpu1").Reason != "" {
		t.Errorf("the node is %+v", w.Slurm.Node("cpu1"))
	}
}

func TestAKindsHoldLeavesExcludedNodesInService(t *testing.T) {
	w := sim.Tell(t, "cpu[1-3]")
	w.Policy.Excluded.Add("cpu2")
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	pass(w, 2*time.Minute)
	w.WantDrained("cpu[1,3]")
}

func TestAKindsHoldDoesNotReplaceOneThatOnlyAPersonEnds(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Exists, "cpu2")
	w.StartBuild("cpu2")
	w.UntilIdle()
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.WantDrained("cpu2")
}

func TestAHoldIsToldWhenItBeginsAndEnds(t *testing.T) {
	w := held(t)
	w.Slurm.Scontrol(cluster.SetIdle, "cpu2", "")
	w.Fail(fault.Exists, "gpu1")
	w.StartBuild("gpu1")
	w.UntilIdle()
	w.WantEvent(event.Lifted, "cpu2", "someone has returned it")
	w.WantEvent(event.Lifted, "cpu1", "its hold is over")
	w.WantEvent(event.Held, "gpu1", "until slurm-tfe recover is run")
	w.WantEvents(2, event.Lifted, "")
}

func TestAKindsHoldTakesOnlyNodesThatAreOffAndFree(t *testing.T) {
	w := sim.Tell(t, "cpu[1-6]")
	w.BringUp("cpu2", "cpu5")
	w.Slurm.Drain("cpu3")
	keep(w, time.Hour, "cpu4")
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	w.FinishRun()
	w.Slurm.Idle("cpu5")
	w.Turns(1)
	if got := hostlist.Keys(w.Journal.State.Holds).String(); got != "cpu[1,6]" {
		t.Errorf("%s are held", got)
	}
}

func TestAShorterHoldDoesNotReplaceALongerOne(t *testing.T) {
	w := tell(t)
	w.Policy.HoldOff = time.Hour
	w.Fail(fault.Unknown, "cpu2")
	w.StartBuild("cpu2")
	untilNoWork(w)
	w.Policy.HoldOff = time.Minute
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	pass(w, 10*time.Minute)
	pause(w)
	w.Turns(2)
	wantReason(t, w, "cpu2", "failed:")
}

func TestAHoldEndsWhenSomeoneElseTakesTheNodeOver(t *testing.T) {
	for name, test := range map[string]struct {
		take    func(sim.Story)
		drained string
	}{
		"a person drains it": {func(w sim.Story) { w.Slurm.Drain("cpu2") }, "cpu[1-2]"},
		"Slurm drops it":     {func(w sim.Story) { w.Slurm.Hidden = hostlist.Of("cpu2") }, "cpu[1-2]"},
		"a VM joins":         {func(w sim.Story) { w.Slurm.Node("cpu2").Flags &^= cluster.PoweredDown }, "cpu1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := held(t)
			test.take(w)
			w.Turns(3)
			w.WantDrained(test.drained)
			w.WantEvents(0, event.Lifted, "cpu2")
			if _, held := w.Journal.State.Holds["cpu2"]; held {
				t.Error("it is still held")
			}
		})
	}
}

func TestAPauseLeavesAnExcludedNodeInServiceAfterItsSuspend(t *testing.T) {
	w := tell(t)
	w.Policy.Excluded.Add("cpu1")
	pause(w)
	hook(w, pool.Suspend, "cpu1")
	w.Turns(3)
	w.WantDrained("cpu2,gpu1")
}
