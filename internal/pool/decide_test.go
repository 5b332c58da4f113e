package pool_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// These tests play single stories in the simulation's world, where time is free.

func (w *world) until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for range 200 {
		if done() {
			return
		}
		w.round(false)
	}
	t.Fatalf("never: %s\n%s", what, strings.Join(w.trace, "\n"))
}

// startBuild takes cpu1 as far as a run that is applying.
func (w *world) startBuild() {
	w.submitJob("cpu1")
	w.powerSave("cpu1", false, false)
	w.now = w.now.Add(time.Second)
	w.step(smoothly)
	w.advanceRun("", nil, false)
}

func TestAFailedNodeGoesBackWithinTwoPolls(t *testing.T) {
	for _, proxy := range []bool{false, true} {
		w := newWorld(proxy)
		w.startBuild()
		w.advanceRun("cpu1", fault.New(fault.Unknown, "broken"), false)
		for range 2 {
			w.now = w.now.Add(simPolicy.PollInterval)
			w.step(smoothly)
		}
		if n := w.nodes["cpu1"]; n.job != "" || n.ClosedBy() != cluster.Us || w.pool.Has("cpu1") || len(w.runs) != 2 {
			t.Errorf("proxy %t: the node is %+v, the pool %s, with %d runs", proxy, n, w.pool, len(w.runs))
		}
	}
}

func TestHoldsDoubleUpToAnHourAndASuccessResetsThem(t *testing.T) {
	w := newWorld(false)
	var holds []time.Duration
	fail := func() {
		w.startBuild()
		w.advanceRun("cpu1", fault.New(fault.Capacity, "no quota"), false)
		w.now = w.now.Add(simPolicy.PollInterval)
		w.step(smoothly)
		holds = append(holds, w.state.Holds["cpu2"].Until.Sub(w.now)/time.Minute)
		w.until(t, "the hold lifts", func() bool { return w.state.Idle() })
	}
	for range 6 {
		fail()
	}
	w.submitJob("cpu2")
	w.until(t, "cpu2 runs its job", func() bool { return w.nodes["cpu2"].started() && w.state.Idle() })
	w.nodes["cpu2"].endJob()
	w.powerSave("cpu2", true, false)
	w.until(t, "cpu2 is off", func() bool { return w.vms["cpu2"] == nil && w.state.Idle() })
	fail()
	if want := []time.Duration{5, 10, 20, 40, 60, 60, 5}; !slices.Equal(holds, want) {
		t.Errorf("holds of %d minutes, want %d", holds, want)
	}
}

func TestAPersonMayLiftAHold(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	w.advanceRun("cpu1", fault.New(fault.Capacity, "no quota"), false)
	w.until(t, "the hold is placed", func() bool { return w.state.Holds["cpu2"].Placed })
	w.scontrol(pool.SetIdle, "cpu2", "")
	w.round(false)
	if _, held := w.state.Holds["cpu2"]; held || w.nodes["cpu2"].Is(cluster.Drain) {
		t.Error("the hold is back")
	}
}

func TestAHoldEndsThoughTheFollowerDiesAsItLiftsIt(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	w.advanceRun("cpu1", fault.New(fault.Capacity, "no quota"), false)
	w.until(t, "the hold is placed", func() bool { return w.state.Holds["cpu2"].Placed })
	w.byHand(pool.Resume, "cpu2")
	w.step(mishap{killAfter: 0})
	w.now = w.now.Add(time.Hour)
	if w.play(nil); w.violation != "" {
		t.Error(w.violation)
	}
}

func TestAJobIsHandedBackRatherThanStartedOnAVMThatIsBeingDestroyed(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	// Before the follower's next step, the node goes down and a new job lands on it.
	w.scontrol(pool.ForceDown, "cpu1", "")
	w.now = w.now.Add(time.Second)
	w.powerSave("cpu1", false, false)
	w.now = w.now.Add(time.Minute)
	w.powerSave("cpu1", false, false)
	w.submitJob("cpu1")
	w.powerSave("cpu1", false, false)
	w.step(smoothly)
	if w.nodes["cpu1"].job != "" {
		t.Error("the job still waits for a VM that Slurm will accept and we will destroy")
	}
	if w.play(nil); w.violation != "" {
		t.Error(w.violation)
	}
}

func TestASuspendIsNotLostBetweenTwoResumesThatFail(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	w.until(t, "cpu1 runs its job", func() bool { return w.nodes["cpu1"].started() && w.state.Idle() })
	// The follower takes these three requests in one step, and its token has expired.
	w.byHand(pool.Resume, "cpu1")
	w.nodes["cpu1"].endJob()
	w.powerSave("cpu1", true, false)
	w.now = w.now.Add(time.Minute)
	w.powerSave("cpu1", false, false)
	w.submitJob("cpu1")
	w.powerSave("cpu1", false, false)
	w.apiError = fault.New(fault.Token, "401")
	w.step(smoothly)
	if w.play(nil); w.violation != "" {
		t.Error(w.violation)
	}
}

func TestAPersonsDrainOfANodeThatIsAlsoDownComesBackAsADrain(t *testing.T) {
	w := newWorld(false)
	w.nodes["cpu1"].Node = cluster.Node{Flags: cluster.Cloud | cluster.Down | cluster.Drain, Reason: "bad DIMM"}
	w.byHand(pool.Suspend, "cpu1")
	w.step(smoothly)
	w.until(t, "cpu1 is off", func() bool { return w.nodes["cpu1"].Off() && w.state.Idle() })
	if n := w.nodes["cpu1"]; !n.Is(cluster.Drain) || n.Reason != "bad DIMM" {
		t.Errorf("the node is %+v", n)
	}
}

func TestAResumeThatSlurmCallsForARebootChangesNothing(t *testing.T) {
	w := newWorld(false)
	w.pool.Add("cpu1")
	w.nodes["cpu1"].Flags = cluster.Cloud | cluster.Allocated | cluster.PoweringUp | cluster.Rebooting
	w.hook(pool.Resume, "cpu1")
	if w.step(smoothly); !w.state.Idle() || !w.pool.Has("cpu1") || len(w.runs) > 0 {
		t.Errorf("the state is %+v", w.state)
	}
}

func TestAStatusThatWeDoNotKnowIsInProgress(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	w.runs[0].status = "a_new_status"
	w.now = w.now.Add(time.Hour / 2)
	w.step(smoothly)
	if w.state.InFlight() == nil || w.nodes["cpu1"].job != cluster.Configuring {
		t.Errorf("the state is %+v", w.state)
	}
}

func TestDecideChangesNoneOfItsArguments(t *testing.T) {
	w := newWorld(false)
	w.startBuild()
	w.submitJob("cpu2")
	w.powerSave("cpu2", false, false)
	w.state.Accept(w.inbox[0])
	before, _ := json.Marshal(w.state)
	first, second := w.decide(true), w.decide(true)
	if after, _ := json.Marshal(w.state); string(after) != string(before) {
		t.Errorf("the state went from %s to %s", before, after)
	}
	if a, b := fmt.Sprint(first.Actions[0]), fmt.Sprint(second.Actions[0]); a != b {
		t.Errorf("it decided %s, then %s", a, b)
	}
}

func FuzzParseReason(f *testing.F) {
	f.Add("no quota (held until never)", int64(1))
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		hold := pool.Hold{Cause: &fault.Cause{Text: text}, Until: time.Unix(1+int64(uint32(seconds)), 0)}
		if _, until := pool.ParseReason(hold.Reason()); !until.Equal(hold.Until) {
			t.Fatalf("%q ends at %v", hold.Reason(), until)
		}
	})
}
