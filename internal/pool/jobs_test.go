package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAJobSkipsSlurmsWaitOnlyWhereThatIsSafe(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(sim.Story, *sim.Job)
		skips   int
	}{
		"its node is held":      {func(sim.Story, *sim.Job) {}, 1},
		"the cluster is held":   {func(w sim.Story, _ *sim.Job) { w.Fail(fault.Credentials, "cpu2") }, 1},
		"no node is held":       {func(w sim.Story, _ *sim.Job) { w.Policy.HoldOff = 0 }, 0},
		"it cannot be requeued": {func(_ sim.Story, job *sim.Job) { job.NoRequeue = true }, 0},
		"any node would fail":   {func(w sim.Story, _ *sim.Job) { w.Cloud.Err = errOutage }, 0},
		"Slurm refuses":         {func(w sim.Story, _ *sim.Job) { w.Slurm.Refuses = hostlist.Of("cpu2") }, 0},
		"one of its nodes was up": {func(w sim.Story, job *sim.Job) {
			w.Slurm.End(job)
			w.Slurm.Submit(2, "cpu1", "cpu2")
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			w.Fail(fault.Capacity, "cpu2")
			test.prepare(w, w.Slurm.Submit(1, "cpu2"))
			w.Until("the node fails", func() bool { return len(w.Told(event.Failed, "cpu2", "")) > 0 })
			w.Turns(1)
			w.WantCalls(test.skips, "ReleaseJobs")
		})
	}
}

func TestTheOtherVMsOfAJobThatFailsGoOnlyIfTheyWereBuiltForItAndItCannotTryAgain(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(sim.Story)
		stays   bool
	}{
		"the kind is held":      {func(sim.Story) {}, false},
		"the cluster is held":   {func(w sim.Story) { w.Fail(fault.Credentials, "cpu2") }, false},
		"only the node is held": {func(w sim.Story) { w.Fail(fault.Unknown, "cpu2") }, true},
		"it was up before":      {func(w sim.Story) { w.BringUp("cpu1") }, true},
		"it is kept":            {func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") }, true},
		"it is excluded":        {func(w sim.Story) { w.Policy.Excluded.Add("cpu1") }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Fail(fault.Capacity, "cpu2")
			test.prepare(w)
			w.Slurm.Land("cpu1", "cpu2")
			pass(w, time.Minute)
			dropped := len(w.Told(event.Dropped, "cpu1", "no other job wants this node")) > 0
			if dropped == test.stays || w.Slurm.Node("cpu1").On() != test.stays {
				t.Errorf("it is said to go: %t; it is %+v", dropped, w.Slurm.Node("cpu1"))
			}
		})
	}
}

func TestANodeThatCameUpForAJobGoesWhenTheJobsOtherNodeFailsLater(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Capacity, "cpu2")
	w.Slurm.Land("cpu1", "cpu2")
	w.Slurm.PowerSave("cpu1") // ResumeRate lets one node through first
	w.Turns(1)
	w.FinishRun()
	w.Turns(2)
	w.Slurm.Register("cpu1")
	w.Turns(2)
	pass(w, 2*time.Minute)
	w.WantVM("cpu1", false)
}

func TestTheHoldForAJobThatCannotFitDoublesEachTime(t *testing.T) {
	w := sim.Tell(t, "cpu[1-4]")
	w.Cloud.Quota = 2
	w.Slurm.Submit(3, fourCPUs...)
	pass(w, 70*time.Minute)
	for _, name := range []hostlist.Name{"cpu3", "cpu4"} {
		w.WantEvent(event.Held, name, "for 1h")
		w.WantEvent(event.Held, name, "for 2h")
	}
}

func TestTheHoldForAJobThatCannotFitLastsHoldOffEvenIfTheJobEnds(t *testing.T) {
	w := sim.Tell(t, "cpu[1-3]")
	w.Cloud.Quota = 2
	job := w.Slurm.Submit(3, "cpu1", "cpu2", "cpu3")
	pass(w, 2*time.Minute)
	w.Slurm.End(job)
	pass(w, 2*time.Minute)
	w.WantDrained("cpu3")
	w.Slurm.SqueueSilent = true // nor does it end on a guess
	pass(w, 5*time.Minute)
	w.WantDrained("cpu3")
	w.Slurm.SqueueSilent = false
	w.Turns(2)
	w.WantDrained("")
}

func TestAJobThatCannotBeRequeuedWaitsOnWhileSqueueIsSilent(t *testing.T) {
	w := tell(t)
	w.Cloud.Err = errOutage
	job := w.Slurm.Submit(2, "cpu1", "cpu2")
	job.NoRequeue = true
	pass(w, 20*time.Minute)
	w.Slurm.SqueueSilent = true
	pass(w, 10*time.Minute)
	w.WantEvents(0, event.Failed, "cpu1")
	pass(w, 20*time.Minute)
	w.WantEvent(event.Failed, "cpu1", "gave up after 4")
}

func TestAJobThatCannotBeRequeuedGetsMoreTriesAtATransientErrorButNotAtOnce(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Transient, "cpu1")
	job := w.Slurm.Submit(1, "cpu1")
	job.NoRequeue = true
	pass(w, 10*time.Minute)
	if runs := len(w.Cloud.Runs); runs <= 3 || runs > 8 {
		t.Errorf("%d runs", runs)
	}
	clear(w.Cloud.Errors)
	w.Until("the job starts", running(job))
}

func TestAJobThatCannotFitWaitsWhileSmallerOnesRun(t *testing.T) {
	w := sim.Tell(t, "n[1-8]")
	all, _ := hostlist.Expand("n[1-8]")
	w.Cloud.Quota = 5
	job, start := w.Slurm.Submit(8, all.Sorted()...), w.Now
	w.Until("50 minutes have passed", func() bool { return w.Now.Sub(start) > 50*time.Minute })
	shortfall := w.Journal.State.Shortfalls[job.ID]
	w.WantRuns(3)
	if job.Requeues != 1 || len(poolVMs(w)) > 0 || shortfall.Needed != 8 || shortfall.Got != 5 {
		t.Errorf("the VMs are %s, the job %+v, its shortfall %+v", poolVMs(w), job, shortfall)
	}
	w.Until("a smaller job starts", running(w.Slurm.Submit(5, all.Sorted()...)))

	w.Slurm.End(job)
	w.Turns(3)
	if len(w.Journal.State.Holds) > 0 {
		t.Errorf("the holds outlast the job: %v", w.Journal.State.Holds)
	}
}

func TestNodesBuiltForAJobThatCannotFitStayIfAnotherWantsThem(t *testing.T) {
	w := sim.Tell(t, "cpu[1-4]")
	w.Cloud.Quota = 2
	w.Slurm.Submit(4, fourCPUs...)
	small := w.Slurm.Submit(2, fourCPUs...)
	w.Until("the small job starts", running(small))
	w.WantRuns(2)
}

func TestAJobThatCannotBeRequeuedIsWaitedForWhileThatIsUseful(t *testing.T) {
	for name, outage := range map[string]time.Duration{"it passes": 30 * time.Minute, "it lasts": 50 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Cloud.Err = fault.New(fault.Outage, "503")
			job, start := w.Slurm.Submit(1, "cpu1"), w.Now
			job.NoRequeue = true
			w.Until("the outage ends", func() bool { return w.Now.Sub(start) > outage })
			w.Cloud.Err = nil
			w.UntilIdle()
			want := map[string]string{"it passes": "RUNNING: Your node is delayed",
				"it lasts": "COMPLETED: cannot be requeued"}[name]
			if state, words, _ := strings.Cut(want, ": "); string(job.State) != state ||
				!strings.Contains(strings.Join(job.Comments, "\n"), words) {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}

func TestAJobThatCannotBeRequeuedHoldsNoKindForLong(t *testing.T) {
	w := sim.Tell(t, "cpu[1-3]")
	w.Cloud.Quota = 2
	w.Slurm.Submit(3, "cpu1", "cpu2", "cpu3").NoRequeue = true
	pass(w, time.Minute)
	w.WantEvents(1, event.Held, "cpu3")
}

func TestAnUnrelatedJobKeepsNeitherSpareVMsNorAHold(t *testing.T) {
	w := sim.Tell(t, "cpu[1-3],gpu1")
	w.Cloud.Quota = 2
	w.Slurm.Drain("gpu1")
	w.Slurm.Submit(1, "gpu1").Partitions = []string{"gpu"}
	job := w.Slurm.Submit(3, "cpu1", "cpu2", "cpu3")
	pass(w, 2*time.Minute)
	w.WantVM("cpu1", false)
	w.Slurm.End(job)
	pass(w, 5*time.Minute)
	w.WantDrained("gpu1")
}
