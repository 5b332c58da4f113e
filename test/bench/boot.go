package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// badVM compares a job's wait for a VM that never registers, with boot_timeout and without, in simulated time.
func (b *bench) badVM() error {
	auto, errAuto := waitAfterBadVM(boots.Auto)
	off, errOff := waitAfterBadVM("0s")
	b.rows = append(b.rows, row{
		what:   "one bad VM, boot_timeout auto against 0s: wait of a batch job",
		ours:   fmt.Sprintf("%.1f min against %.1f min", auto.Minutes(), off.Minutes()),
		target: "a third", missed: auto > off/3,
	})
	return errors.Join(errAuto, errOff)
}

// waitAfterBadVM lets three good boots teach the limit, and times the job that gets the next VM.
func waitAfterBadVM(timeout boots.Timeout) (time.Duration, error) {
	w := sim.New("n[1-2]")
	w.Policy.BootTimeout, w.Cloud.BootTime = timeout, 5*time.Minute
	for range 3 {
		if _, err := runOneJob(w); err != nil {
			return 0, err
		}
	}
	w.Cloud.BadVMs = 1
	return runOneJob(w)
}

// runOneJob returns the job's wait, and leaves its node powered down.
func runOneJob(w *sim.World) (time.Duration, error) {
	start, job := w.Now, w.Slurm.Submit(1, "n1", "n2")
	for ; job.State != cluster.Running; w.Round() {
		if w.Violation != "" || w.Now.Sub(start) > 3*time.Hour {
			return 0, fmt.Errorf("the job is %s: %s", job.State, w.Violation)
		}
		for node := range job.Nodes {
			w.Slurm.PowerSave(node) // unlike a round, this lets ResumeTimeout pass
		}
	}
	wait, node := w.Now.Sub(start), job.Nodes.Sorted()[0]
	w.Round() // the follower sees that the node is up
	w.Slurm.End(job)
	w.Slurm.Idle(node)
	for end := w.Now.Add(5 * time.Minute); w.Now.Before(end); {
		w.Round()
	}
	return wait, nil
}
