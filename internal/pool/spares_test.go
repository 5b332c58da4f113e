package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAHeterogeneousJobGetsAllItsNodesOrNone(t *testing.T) {
	for name, cpusRunFirst := range map[string]bool{"while the others boot": false, "after they are up": true} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "cpu[1-2],gpu1")
			w.Fail(fault.Capacity, "gpu1")
			job := w.Slurm.Submit(3, "cpu1", "cpu2", "gpu1")
			job.Heterogeneous, w.Cloud.BootTime = true, time.Minute
			if cpusRunFirst {
				w.Cloud.Errors["gpu1"] = sim.Failure{Hangs: true}
			}
			w.Until("gpu1 fails", func() bool { return job.Requeues > 0 })
			clear(w.Cloud.Errors)
			w.Until("no VM is left", func() bool { return w.Cloud.VMs["cpu1"] == nil && w.Cloud.VMs["cpu2"] == nil })
			if short := w.Journal.State.Shortfalls[job.ID]; short.Needed != 3 {
				t.Errorf("the shortfall is %+v", short)
			}
		})
	}
}

func TestTheHoldForAJobThatCouldNotFitEndsWhenThatJob(t *testing.T) {
	for name, test := range map[string]struct {
		change func(sim.Story, *sim.Job)
		held   bool
	}{
		"still waits":      {func(sim.Story, *sim.Job) {}, true},
		"is cancelled":     {func(w sim.Story, job *sim.Job) { w.Slurm.End(job) }, false},
		"starts elsewhere": {func(_ sim.Story, job *sim.Job) { job.State = "RUNNING" }, false},
		"shrinks":          {func(_ sim.Story, job *sim.Job) { job.NodeCount = 1 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "n[1-2]")
			w.Cloud.Quota = 1
			job := w.Slurm.Submit(2, "n1", "n2")
			w.Until("it falls short", func() bool { return job.Requeues > 0 && !w.Journal.State.Working() })
			test.change(w, job)
			w.Wait(w.Policy.HoldOff)
			w.Turns(3)
			if held := w.Drained().Has("n2"); held != test.held {
				t.Errorf("n2 is held: %t", held)
			}
		})
	}
}
