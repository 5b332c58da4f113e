package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// booted returns a story in which three boots of five minutes are known.
func booted(t *testing.T) sim.Story {
	w := sim.Tell(t, "n[1-2]")
	w.Journal.State.Boots = map[hostlist.Kind]boots.Boots{
		"n": {Took: slices.Repeat([]time.Duration{5 * time.Minute}, 3)},
	}
	w.Cloud.BootTime = 5 * time.Minute
	return w
}

// run returns how long a new job waits.
func run(w sim.Story, noRequeue bool) (*sim.Job, time.Duration) {
	job, start := w.Slurm.Submit(1, "n1", "n2"), w.Now
	job.NoRequeue = noRequeue
	for !job.Started() && w.Now.Sub(start) < 59*time.Minute {
		w.Round()
	}
	return job, w.Now.Sub(start)
}

func TestAJobMovesOnFromAVMThatNeverJoins(t *testing.T) {
	w := booted(t)
	w.Cloud.BadVMs = 1
	if job, waited := run(w, false); job.Requeues != 1 || waited < 20*time.Minute || waited > 22*time.Minute {
		t.Errorf("it was requeued %d times, and waited %s", job.Requeues, waited)
	}
	w.WantEvent(event.Failed, "n1", "within 15m (boot_timeout)")
	w.WantEvents(1, event.Probed, "n1")
	w.UntilIdle()
	w.WantVM("n1", false)
	if boots := w.Journal.State.Boots["n"]; boots.Late.Count != 0 || len(boots.Took) != 4 {
		t.Errorf("after a good boot, the record is %+v", boots)
	}
}

func TestAJobThatCannotBeRequeuedIsToldOnceAndKeepsItsLateVM(t *testing.T) {
	w := booted(t)
	w.Cloud.BootTime = 50 * time.Minute
	job, _ := run(w, true)
	const told = "slurm-tfe: Your node is delayed: slurmd did not register in time; still trying"
	if job.State != "RUNNING" || !slices.Contains(job.Comments, told) {
		t.Errorf("it is %s: %q", job.State, job.Comments)
	}
	w.WantEvents(1, event.Probed, "n1")
	w.WantUpdates("n1")
	w.WantRuns(1)
}

func TestALateVMIsLeftToResumeTimeoutIf(t *testing.T) {
	for name, set := range map[string]func(sim.Story){
		"it is off":              func(w sim.Story) { w.Policy.BootTimeout = "0s" },
		"it is kept":             func(w sim.Story) { w.Policy.Keep = hostlist.Of("n1") },
		"the jobs are not known": func(w sim.Story) { w.Slurm.SqueueSilent = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := booted(t)
			w.Cloud.BadVMs = 1
			w.StartBuild("n1")
			w.FinishRun()
			w.Turns(3)
			set(w)
			w.Wait(27 * time.Minute)
			w.Turns(3)
			w.WantRuns(1)
			w.WantEvents(0, event.Probed, "n1")
		})
	}
}

func TestKeepFailedKeepsALateVM(t *testing.T) {
	w := booted(t)
	w.Cloud.BadVMs, w.Policy.KeepFailed = 1, time.Hour
	if job, _ := run(w, false); !job.Nodes.Has("n2") {
		t.Errorf("the job has %s", job.Nodes)
	}
	w.WantVM("n1", true)
}

func TestASlowerImageIsLearnt(t *testing.T) {
	w := booted(t)
	w.Cloud.BootTime = 18 * time.Minute
	for range 5 {
		job, _ := run(w, false)
		if !job.Started() {
			t.Fatal("the job never starts")
		}
		name := job.Nodes.Sorted()[0]
		w.Slurm.End(job)
		w.Slurm.Idle(name)
		w.UntilIdle()
	}
	w.WantEvents(1, event.Failed, "")
}

func TestVMsThatAreLateTogetherAreOneMiss(t *testing.T) {
	w := booted(t)
	w.Cloud.BadVMs = 2
	w.StartBuild("n1", "n2")
	w.Until("they fail", func() bool { return len(w.Told(event.Failed, "n1", "15m")) > 0 })
	w.WantEvent(event.Failed, "n2", "15m")
	if late := w.Journal.State.Boots["n"].Late; late.Count != 1 {
		t.Errorf("the misses are %+v", late)
	}
}
