package pool_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// full returns a story in which those idle VMs fill the quota.
func full(t *testing.T, idle ...hostlist.Name) sim.Story {
	w := tell(t)
	w.BringUp(idle...)
	w.Cloud.Quota = len(idle)
	w.Forget()
	return w
}

func TestAJobThatIsRefusedForQuotaKeepsItsNodeWhileOneIdleVMMakesRoom(t *testing.T) {
	w := full(t, "cpu1", "cpu2")
	job := w.Slurm.Submit(1, "gpu1")
	job.NoRequeue = true
	w.Until("room is being made", func() bool { return w.Journal.State.Status("gpu1").Setback != nil })
	if told := w.Journal.State.Status("gpu1").Setback.Told().Text; !strings.Contains(told, "the room from cpu1") {
		t.Errorf("why would say %q", told)
	}
	w.Until("the job starts", running(job))
	w.WantRuns(1 + 3)
	w.WantVM("cpu2", true)
	w.WantEvent(event.MadeRoom, "cpu1", "to make room for gpu1")
	w.WantEvents(0, event.Held, "")
	if !slices.Contains(job.Comments, "slurm-tfe: The cloud is full; making room for your node") {
		t.Errorf("the job was told %q", job.Comments)
	}
	w.UntilIdle()
	if room := w.Journal.State.RoomState; len(room.Room.For)+len(room.Futile) > 0 {
		t.Errorf("it remembers %+v", room)
	}
}

func TestOnlyAnIdleVMThatSlurmWouldSuspendAnywayMakesRoom(t *testing.T) {
	cpu1 := hostlist.Of("cpu1")
	warmIn := func(wait time.Duration, spare int) func(sim.Story) {
		return func(w sim.Story) {
			w.Order(orders.Order{Kind: orders.Warm, Nodes: cpu1, Spare: spare, From: w.Now.Add(wait)}, time.Hour)
		}
	}
	for name, r := range map[string]struct {
		prepare func(sim.Story)
		goes    bool
	}{
		"it is idle":        {func(sim.Story) {}, true},
		"warm tomorrow":     {warmIn(24*time.Hour, 0), true},
		"warm":              {warmIn(0, 0), false},
		"warm soon":         {warmIn(3*time.Minute, 0), false},
		"a spare":           {warmIn(0, 1), false},
		"it has a job":      {func(w sim.Story) { w.Slurm.Land("cpu1") }, false},
		"a suspended job":   {func(w sim.Story) { w.Slurm.Suspend(w.Slurm.Land("cpu1")) }, false},
		"kept by an order":  {func(w sim.Story) { keep(w, time.Hour, "cpu1") }, false},
		"kept by setting":   {func(w sim.Story) { w.Policy.Keep = cpu1 }, false},
		"drained":           {func(w sim.Story) { w.Slurm.Drain("cpu1") }, false},
		"not responding":    {func(w sim.Story) { w.Slurm.Crash("cpu1") }, false},
		"excluded":          {func(w sim.Story) { w.Slurm.Excluded = cpu1 }, false},
		"excluded by count": {func(w sim.Story) { w.Policy.KeptUp = cpu1 }, false},
		"an excluded state": {func(w sim.Story) { w.Slurm.ExcludedStates = cluster.Cloud }, false},
		"never suspended": {func(w sim.Story) {
			w.Policy.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return 0, false }
		}, false},
		"reserved": {func(w sim.Story) {
			w.Slurm.Reserved = []cluster.Reservation{{Nodes: cpu1, End: w.Now.Add(time.Hour)}}
		}, false},
		"squeue is silent": {func(w sim.Story) { w.Slurm.SqueueSilent = true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := full(t, "cpu1")
			r.prepare(w)
			w.Slurm.Submit(1, "gpu1")
			pass(w, 2*time.Minute)
			w.WantVM("cpu1", !r.goes)
			if failed := len(w.Told(event.Failed, "gpu1", "no quota")) > 0; failed == r.goes {
				t.Errorf("gpu1 has failed: %t", failed)
			}
		})
	}
}

func TestNoRoomIsMadeForAnythingButAJobThatTheQuotaRefuses(t *testing.T) {
	for name, ask := range map[string]func(sim.Story){
		"a warm order": func(w sim.Story) { warm(w, 0, time.Hour, "gpu1") },
		"no stock": func(w sim.Story) {
			w.Fail(fault.Capacity, "gpu1")
			w.Slurm.Submit(1, "gpu1")
		},
		"a pause has begun": func(w sim.Story) {
			w.StartBuild("gpu1")
			pause(w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := full(t, "cpu1")
			ask(w)
			pass(w, 2*time.Minute)
			w.WantEvents(1, event.Failed, "gpu1")
			w.WantUpdates("cpu1")
		})
	}
}

func TestRoomThatDidNotHelpIsNotMadeAgainForThatKindForADay(t *testing.T) {
	w := full(t, "cpu1", "cpu2")
	w.Cloud.Errors["gpu1"] = sim.Failure{Cause: fault.OverQuota("no quota")}
	job := w.Slurm.Submit(1, "gpu1")
	pass(w, 20*time.Minute)
	w.WantVM("cpu1", false)
	w.WantVM("cpu2", true)
	w.WantEvent(event.MadeRoom, "gpu1", "suspending cpu1 did not make room")
	w.Slurm.End(job)
	for wait, stays := range []bool{true, false} {
		w.UntilIdle()
		w.Wait(time.Duration(22-20*wait) * time.Hour)
		w.Slurm.Land("gpu1")
		pass(w, 2*time.Minute)
		w.WantVM("cpu2", stays)
	}
}

func TestAJobThatTakesTheIdleNodeFirstKeepsIt(t *testing.T) {
	w := full(t, "cpu1", "cpu2")
	job := w.StartBuild("gpu1")
	w.FinishRun()
	var other *sim.Job
	w.Wait(w.Policy.PollInterval)
	w.Turn(sim.Mishap{Meanwhile: func() { other = w.Slurm.Land("cpu1") }})
	w.Until("the job starts", running(job))
	if other.State != "RUNNING" || len(w.Journal.State.Futile) > 0 {
		t.Errorf("the other job is %s, and the futile kinds are %v", other.State, w.Journal.State.Futile)
	}
	w.WantVM("cpu2", false)
}

func TestAJobIsHandedBackIfANodeThatItCanUseHasFallenIdle(t *testing.T) {
	w := full(t, "cpu1")
	other := w.Slurm.Land("cpu1")
	job := w.Slurm.Submit(1, "cpu1", "cpu2")
	w.Slurm.End(other)
	w.Until("the job starts", running(job))
	if !job.Nodes.Has("cpu1") {
		t.Errorf("it runs on %s", job.Nodes)
	}
	w.WantEvents(0, event.MadeRoom, "")
}

func TestANodeThatIsRefusedBesideADestroyIsTriedAgainAndNoOtherVMGoes(t *testing.T) {
	w := full(t, "cpu1", "cpu2")
	w.Cloud.Errors["gpu1"] = sim.Failure{Cause: fault.OverQuota("no quota"), Once: true}
	w.Slurm.Idle("cpu1")
	job := w.StartBuild("gpu1")
	w.Until("the job starts", running(job))
	w.WantRuns(1 + 2)
	w.WantVM("cpu2", true)
}

func TestTheWaitForRoomHasAnEnd(t *testing.T) {
	w := full(t, "cpu1")
	w.Slurm.IgnoresDrains = true
	job := w.Slurm.Land("gpu1")
	w.Until("the job is handed back", func() bool { return job.State != cluster.Configuring })
	if took := w.Now.Sub(w.Events[0].At); took > 2*w.Policy.GiveUpAfter+time.Minute {
		t.Errorf("it took %s", took)
	}
}

func TestAnyDestroyEndsTheHoldsForQuota(t *testing.T) {
	for name, size := range map[string]int{"one node": 1, "a job that got only some": 2} {
		t.Run(name, func(t *testing.T) {
			w := full(t, "gpu1")
			w.Cloud.Quota, w.Policy.HoldOff = size, time.Hour
			other, job := w.Slurm.Land("gpu1"), w.Slurm.Submit(size, "cpu1", "cpu2")
			pass(w, 10*time.Minute)
			if job.Requeues != 1 || job.State != cluster.Pending {
				t.Fatalf("the destroys of its own try have ended the hold: %+v", job)
			}
			w.Slurm.End(other)
			w.Slurm.Idle("gpu1")
			pass(w, 2*time.Minute)
			if job.State != "RUNNING" {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}

func TestADestroyLeavesTheHoldForAnythingElse(t *testing.T) {
	w := full(t, "gpu1")
	w.Fail(fault.Capacity, "cpu1")
	w.Slurm.Land("cpu1")
	pass(w, time.Minute)
	w.Slurm.Idle("gpu1")
	pass(w, 2*time.Minute)
	w.WantDrained("cpu[1-2]")
}

func TestANodeThatHasItsRoomFailsAtOnceForAnyOtherCause(t *testing.T) {
	w := full(t, "cpu1")
	w.Slurm.Land("gpu1")
	w.Until("room is being made", func() bool { return len(w.Told(event.MadeRoom, "cpu1", "")) > 0 })
	w.Fail(fault.NotOffered, "gpu1")
	pass(w, 2*time.Minute)
	w.WantEvents(1, event.Retried, "gpu1")
	w.WantEvents(1, event.Failed, "gpu1")
}

func TestNoVMIsSuspendedForANodeThatHasHadItsLastTry(t *testing.T) {
	w := full(t, "cpu1")
	w.Fail(fault.Transient, "gpu1")
	w.Slurm.Land("gpu1")
	w.Until("two tries have failed", func() bool { return len(w.Told(event.Retried, "gpu1", "")) == 2 })
	clear(w.Cloud.Errors)
	pass(w, 2*time.Minute)
	w.WantEvent(event.Failed, "gpu1", "no quota")
	w.WantVM("cpu1", true)
}

func TestAVMThatTheCloudDoesNotDestroyIsNoRoomToWaitFor(t *testing.T) {
	w := full(t, "cpu1", "cpu2")
	w.Fail(fault.Undeletable, "cpu1")
	w.Slurm.Idle("cpu1")
	pass(w, 5*time.Minute)
	job := w.Slurm.Submit(1, "gpu1")
	pass(w, 3*time.Minute)
	if job.State != "RUNNING" || job.Requeues > 0 {
		t.Errorf("the job is %+v", job)
	}
}

func TestAnIdleNodeThatOneJobIsHandedBackForMakesNoRoomForAnother(t *testing.T) {
	w := full(t, "cpu1")
	other := w.Slurm.Land("cpu1")
	job, _ := w.Slurm.Submit(1, "cpu1", "cpu2"), w.Slurm.Submit(1, "gpu1")
	w.Slurm.End(other)
	w.Until("the job starts", running(job))
	w.WantEvents(0, event.MadeRoom, "")
}
