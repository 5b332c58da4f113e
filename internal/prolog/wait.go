package prolog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// controller is what a prolog asks of Slurm.
type controller interface {
	StartingNodes(ctx context.Context) (hostlist.Set, error)
	ConfiguringJobs(ctx context.Context) ([]cluster.JobID, error)
	Running(ctx context.Context) (slurm.Running, error)
}

type waiter struct {
	job    job
	slurm  controller
	shared folder
	alive  func()
}

// wait returns when the job's nodes are up, or the job no longer waits for them.
func (w waiter) wait(ctx context.Context) error {
	slot, number, err := w.shared.takeSlot() // first, so that a burst of prologs does not queue for an answer
	if err != nil {
		return err
	}
	defer slot.Close()
	if starting, err := w.nodesAreStarting(ctx); !starting {
		return err
	}
	w.alive()
	limits, err := w.limits(ctx)
	if err != nil {
		return err
	}
	if number >= limits.Slots {
		return errTooMany
	}
	for time.Since(w.job.began) < limits.Wait {
		w.alive()
		sleepUntilNextRound() // and so no answer is older than the job's allocation
		if starting, err := w.nodesAreStarting(ctx); !starting {
			return err
		}
		// Slurm ends the prolog of a job that is cancelled, but one that is requeued cannot start until we end.
		if configuring, err := w.jobIsConfiguring(ctx); !configuring {
			return err
		}
	}
	return errors.New("PrologTimeout is near, and Slurm would then requeue or kill the job")
}

func (w waiter) nodesAreStarting(ctx context.Context) (bool, error) {
	list, err := share(w.shared, "nodes", func() (string, error) {
		nodes, err := w.slurm.StartingNodes(ctx)
		return nodes.String(), err
	})
	starting, _ := hostlist.Expand(list)
	return w.job.nodes.Any(starting.Has), err
}

func (w waiter) jobIsConfiguring(ctx context.Context) (bool, error) {
	jobs, err := share(w.shared, "jobs", func() ([]cluster.JobID, error) { return w.slurm.ConfiguringJobs(ctx) })
	return slices.Contains(jobs, w.job.number), err
}

func (w waiter) limits(ctx context.Context) (limits, error) {
	return share(w.shared, "limits", func() (limits, error) {
		running, err := w.slurm.Running(ctx)
		return limitsOf(running), err
	})
}
