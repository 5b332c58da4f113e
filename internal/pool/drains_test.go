package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAPersonsReasonThatSlurmWipesIsPutBack(t *testing.T) {
	w, _ := booting(t)
	n := w.Slurm.Node("cpu1")
	n.Flags, n.Reason = n.Flags|cluster.Drain, "bad DIMM"
	w.Turns(1)
	n.Reason = ""
	w.Turns(1)
	w.WantUpdates("cpu1") // a drain would requeue its job

	w = tell(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Slurm.Drain("cpu1")
	w.Turns(1)
	w.Slurm.PowerSave("cpu1")
	w.Turns(3)
	w.WantUpdates("cpu1", cluster.SetPowerUp, cluster.SetDrain)
	wantReason(t, w, "cpu1", "bad DIMM")
}

func TestOurDrainIsKnownAsOursAfterSlurmWipesItsReason(t *testing.T) {
	w := suspended(t)
	w.Turns(1)
	w.Slurm.Node("cpu1").Reason = ""
	w.UntilIdle()
	w.WantDrained("")
}

func TestAPersonsDownThatAPowerDownClearsComesBackAsADown(t *testing.T) {
	w := up(t)
	w.Slurm.Scontrol(cluster.SetDown, "cpu1", "bad DIMM")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.UntilIdle()
	if n := w.Slurm.Node("cpu1"); !n.Off() || !n.Is(cluster.Down) || n.Is(cluster.Drain) || n.Reason != "bad DIMM" {
		t.Errorf("the node is %+v", n)
	}
}

func TestAPersonsDownComesBackAsADrainOnANodeThatIsUp(t *testing.T) {
	w := up(t)
	w.Slurm.Scontrol(cluster.SetDown, "cpu1", "bad DIMM")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Turns(1)
	w.Forget()
	n := w.Slurm.Node("cpu1")
	n.Flags, n.Reason = cluster.Cloud|cluster.PowerDownAsked, "" // as when its slurmd registers
	w.Turns(1)
	w.WantUpdates("cpu1", cluster.SetDrain)
}

func TestTheFollowerLooksAgainAtOnceOnlyToSeeADrainThatADestroyWaitsFor(t *testing.T) {
	w := up(t)
	w.Slurm.IgnoresDrains = true
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	if first, second := w.Turn(sim.Mishap{}), w.Turn(sim.Mishap{}); first != 0 || second != w.Policy.PollInterval {
		t.Errorf("it sleeps for %s, and then for %s", first, second)
	}
	keeping := up(t)
	keep(keeping, time.Hour, "cpu1")
	for name, w := range map[string]sim.Story{"a keep": keeping, "a node that is powering down": suspended(t)} {
		if sleep := w.Turn(sim.Mishap{}); sleep != w.Policy.PollInterval {
			t.Errorf("after the drain for %s, it sleeps for %s", name, sleep)
		}
	}
}

func TestADrainCountsAsPlacedOnlyWhileSlurmShowsIt(t *testing.T) {
	w := tell(t)
	pause(w)
	keep(w, time.Hour, "cpu2")
	want := func(when string, placed bool) {
		t.Helper()
		w.Turns(1)
		if s := w.Journal.State; s.DrainPlaced("cpu1") != placed || s.DrainPlaced("cpu2") != placed {
			t.Errorf("%s, the state is %+v", when, s)
		}
	}
	want("when it is sent", false)
	want("when it shows", true)
	w.Slurm.Scontrol(cluster.SetIdle, "cpu1", "")
	w.Slurm.Scontrol(cluster.SetIdle, "cpu2", "")
	want("when it is lifted", false)
	want("when it is back", true)
	w.WantEvents(0, event.Lifted, "")
}

func TestAKeepsDrainCountsAsPlacedOnlyOnceTheWorkHasEnded(t *testing.T) {
	w := suspended(t)
	keep(w, time.Hour, "cpu1")
	w.Fault = &sim.Fault{Method: "ReadPool", Err: errOutage}
	w.Turns(5)
	w.WantDrained("cpu1")
	if w.Journal.State.DrainPlaced("cpu1") {
		t.Error("it is placed, though the name may yet have to go back in the pool")
	}
	w.Fault = nil
	w.Until("the drain is placed", func() bool { return w.Journal.State.DrainPlaced("cpu1") })
}

func TestNoKeepHidesThatSlurmHasSetANodeDown(t *testing.T) {
	w := up(t)
	w.Slurm.Crash("cpu1")
	w.Slurm.SlurmdTimeout("cpu1")
	keep(w, time.Hour, "cpu1")
	w.Turns(2)
	w.WantUpdates("cpu1")
}

func TestOurDrainIsLiftedFromANodeThatSlurmHides(t *testing.T) {
	w := suspended(t)
	w.Turns(1)
	w.Slurm.Hidden = hostlist.Of("cpu1")
	w.UntilIdle()
	w.WantDrained("")
}

func TestASuspendEndsByClearingOnlyWhatIsOurs(t *testing.T) {
	ours := reason.Reason{}.String()
	for node, want := range map[cluster.Node][]cluster.Update{
		{Flags: cluster.PoweredDown}:                                     nil,
		{Flags: cluster.PoweredDown, Reason: "a note"}:                   nil,
		{Flags: cluster.PoweredDown | cluster.Drain, Reason: "bad DIMM"}: nil,
		{Flags: cluster.PoweredDown, Reason: ours}:                       {cluster.SetIdle},
	} {
		w := tell(t)
		w.Slurm.Node("cpu1").Node = node
		hook(w, pool.Suspend, "cpu1")
		w.UntilIdle()
		w.WantUpdates("cpu1", want...)
	}
}
