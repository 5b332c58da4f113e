package agent

import (
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// Rehearsal is what a request would lead to, as far as its first run.
type Rehearsal struct {
	pool.Plan
	Seen snapshot.Snapshot
}

// Rehearse observes, decides and audits, but does not act. Where a turn would only
// change something in Slurm, it assumes that this works, and decides again.
func (a *Agent) Rehearse(ctx context.Context, j journal.Journal, requests ...pool.Request) (r Rehearsal) {
	const rounds = 4
	j.State = j.State.Clone()
	(&Agent{Log: zerolog.Nop()}).Take(&j, requests...)
	j.FitClock(a.Now())
	r.State = j.State
	o := a.newObserver()
	o.seen.Rehearsal = true
	for round := range rounds {
		plan := o.plan(ctx, r.State)
		if round == 0 {
			r.Seen = o.seen
		}
		r.State, r.Pool, r.Run, r.Actions = plan.State, plan.Pool, plan.Run, append(r.Actions, plan.Actions...)
		r.Events, r.Jobs = append(r.Events, plan.Events...), append(r.Jobs, plan.Jobs...)
		r.Probe = r.Probe.Union(plan.Probe)
		for _, change := range plan.Nodes {
			if !slices.ContainsFunc(r.Nodes, func(c cluster.Change) bool {
				return c.Update == change.Update && c.Reason == change.Reason && len(change.Nodes.Without(c.Nodes)) == 0
			}) {
				r.Nodes = append(r.Nodes, change)
			}
			o.seen = pool.After(o.seen, change)
		}
		if len(plan.Nodes) == 0 || plan.Run != nil {
			break
		}
	}
	return r
}

// Unseen returns the error of the first source that the rehearsal could not read.
func (r Rehearsal) Unseen() error { return asError(unseen(r.Seen)) }

// NotCompared returns why the rehearsal of a reconcile could not compare Slurm, the pool and the VMs.
func (r Rehearsal) NotCompared() error { return asError(whyNotCompared(r.Seen, r.State)) }

func asError(cause *fault.Cause) error {
	if cause == nil {
		return nil
	}
	return cause
}
