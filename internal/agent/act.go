package agent

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// changeSlurm does the plan's part in Slurm. A node that Slurm did not close is left
// out of the rest of the plan; it reports whether there was none.
func (a *Agent) changeSlurm(ctx context.Context, j *journal.Journal, plan *pool.Plan, nodes cluster.Nodes) bool {
	if len(plan.Probe) > 0 {
		found := a.Slurm.Probe(ctx, plan.Probe, nodes)
		for _, name := range hostlist.Keys(found).Sorted() {
			a.record(j, event.Event{At: a.Now(), Kind: event.Probed, Nodes: hostlist.Of(name), Text: found[name]})
		}
	}
	for _, m := range plan.Jobs {
		a.tellOfEnd(ctx, m)
	}
	open := a.changeNodes(ctx, j, plan.Nodes, nodes)
	if requeued := plan.Release; len(requeued) > 0 {
		a.meanwhile(func() { a.releaseJobs(ctx, requeued, open) })
	}
	plan.LeaveOut(open, a.Policy)
	return len(open) == 0
}

// changeNodes returns the nodes that Slurm was to close, and did not.
func (a *Agent) changeNodes(ctx context.Context, j *journal.Journal, changes []cluster.Change,
	nodes cluster.Nodes) hostlist.Set {
	open, silent := hostlist.Set{}, false
	for todo := slices.Clone(changes); len(todo) > 0; todo = todo[1:] {
		change, err := todo[0], error(slurm.ErrSilent)
		if !silent { // once Slurm is silent, each further command would only wait for its timeout
			err = a.Slurm.SetState(ctx, change.Nodes, change.Update, change.Reason)
			a.logChange(string(change.Update), change.Nodes, nil, change.Reason, err)
		}
		silent = errors.Is(err, slurm.ErrSilent)
		switch {
		case err == nil:
			continue
		case !silent && len(change.Nodes) > 1: // halve it, to find the nodes that Slurm refuses
			first := change
			first.Nodes = hostlist.Of(change.Nodes.Sorted()[:len(change.Nodes)/2]...)
			change.Nodes = change.Nodes.Without(first.Nodes)
			todo = slices.Insert(todo, 1, first, change)
			continue
		case !silent:
			a.record(j, j.State.Declined(change, nodes, fault.Of(err), a.Now())...)
		}
		if change.Update.Closes() {
			maps.Copy(open, change.Nodes)
		}
	}
	return open
}

// wakePowerSaving is for a change that came in the same second as a round of Slurm's power saving, as when a
// job takes a node that we have just returned to service. Slurm would miss it until power_save_interval has passed.
func (a *Agent) wakePowerSaving(ctx context.Context, nodes cluster.Nodes) {
	for name, n := range nodes {
		if n.AwaitsPowerSaving() {
			a.Log.Debug().Err(a.Slurm.WakePowerSaving(ctx, name)).Msgf("wake_power_saving: for %s", name)
			return
		}
	}
}

// changeWorkspace confirms or ends runs, writes the pool, then queues the run. It reports
// whether all went well. With poolFresh, the pool was the last thing that the decision asked for.
func (a *Agent) changeWorkspace(ctx context.Context, j *journal.Journal, plan *pool.Plan, poolFresh bool,
	save func()) bool {
	for _, action := range plan.Actions {
		ask := map[runs.ActionKind]func(context.Context, terraform.RunID, string) error{
			runs.Confirm: a.Workspace.Confirm, runs.Discard: a.Workspace.Discard, runs.Cancel: a.Workspace.Cancel,
		}[action.Kind]
		err := ask(ctx, action.Run.ID, action.Comment)
		a.logChange(string(action.Kind), action.Run.Nodes(), nil, string(action.Run.ID), err)
		a.record(j, j.State.ActionSent(action, fault.Of(err), a.Now())...)
		if err != nil {
			return false
		}
	}
	if plan.Run == nil && len(plan.Pool.Names()) == 0 {
		return true
	}
	otherCalls := len(plan.Probe) + len(plan.Jobs) + len(plan.Nodes) + len(plan.Actions)
	written, ok := a.writePool(ctx, j, plan.Pool, poolFresh && otherCalls == 0)
	if !ok || plan.Run == nil {
		return ok
	}
	edit := pool.Change{Old: plan.Pool.New, New: written}
	if edited := edit.Names().Filter(plan.Run.Has); len(edited) > 0 {
		a.Log.Info().Stringer("nodes", edited).Msg("someone has just edited the pool, so the run is decided again")
		return false
	}
	j.State.RunSending(*plan.Run, a.Now())
	save()
	// A name that someone has just taken out stays in the run's own pool: the audit has not allowed its destruction.
	id, err := a.Workspace.CreateRun(ctx, plan.Run.Run, plan.Run.Targets, written.Union(edit.Removed()))
	a.Log.Debug().Err(err).Interface("targets", plan.Run.Targets).Msgf("queue_run: %s", plan.Run)
	a.record(j, j.State.RunSent(id, fault.Of(err), a.Now())...)
	return err == nil
}

// writePool makes the change to the pool as it is now, so that it keeps what a person has edited since
// the decision read it. It returns the new pool, and whether all went well.
func (a *Agent) writePool(ctx context.Context, j *journal.Journal, change pool.Change,
	justRead bool) (hostlist.Set, bool) {
	current, err := change.Old, error(nil)
	if !justRead {
		current, err = a.Workspace.ReadPool(ctx)
	}
	written := current.Union(change.Added()).Without(change.Removed())
	if err == nil && len(change.Names()) == 0 {
		return written, true
	}
	if err == nil {
		err = a.Workspace.WritePool(ctx, written)
	}
	a.logChange("write_pool", change.Names(), nil, change.String(), err)
	a.record(j, j.State.PoolWritten(change, fault.Of(err), a.Now())...)
	return written, err == nil
}

func (a *Agent) logChange(what string, nodes hostlist.Set, jobs []cluster.Job, words string, err error) {
	line := a.Log.Info()
	if err != nil {
		line = a.Log.Warn().Err(err)
	}
	if len(jobs) > 0 {
		line = line.Str("job", text.Clip(cluster.JobList(jobs), 200))
	}
	if len(nodes) > 0 {
		line = line.Stringer("nodes", nodes)
	}
	line.Msgf("%s: %s", what, words)
}
