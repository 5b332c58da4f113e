package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func (a *app) reconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Restart stalled work, and bring Slurm, the pool and the VMs into agreement",
		Long: `Compare Slurm, the pool and the VMs. Build the nodes that Slurm is waiting for,
destroy VMs that it has not wanted for orphan_grace, and return nodes to service.
With nothing to repair, it queues no run, and leaves Slurm and the pool unchanged.
A timer runs it every minute.`,
		Args: cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "print what it would do, and change nothing")
	cmd.RunE = a.withSession(func(s *session, cmd *cobra.Command, _ []string) error {
		err := s.reconcile(cmd.Context(), *dryRun)
		if standby, ok := errors.AsType[*notInCharge](err); ok {
			a.out.say("%s, so there is nothing to do here.", standby.Text)
			return nil
		}
		if !*dryRun {
			defer s.notify(cmd.Context(), err)
		}
		if err != nil && !*dryRun {
			s.log.Error().Str("next", fault.Of(err).Next).Msg("reconcile: " + err.Error())
		}
		return err
	})
	return cmd
}

func (s *session) reconcile(ctx context.Context, dryRun bool) error {
	a, err := s.connect()
	if err != nil {
		return err
	}
	defer a.Close()
	if err := s.mustBeInCharge(ctx); err != nil {
		return err
	}

	// Only the follower writes, so this is a rehearsal. If it finds anything, the
	// follower compares again and acts.
	j, damaged := s.store.Load()
	if damaged != nil && !errors.Is(damaged, journal.ErrUnusable) {
		return damaged
	}
	if err := j.Accepts(s.cfg.Place()); err != nil {
		return err
	}
	if s.store.Frozen() != 0 {
		s.out.say("The follower makes no progress, and must be replaced.")
	}
	a.Bind(&j)
	waiting, request := s.store.Pending(), journal.NewRequest(pool.Reconcile, time.Now())
	r := a.Rehearse(ctx, j, append(waiting, request)...)
	unknown := unseen(r)
	if unknown == nil && !r.Seen.Inventory.Known() && r.State.Trouble != nil {
		unknown = r.State.Trouble.Cause
	}
	if unknown == nil && (dryRun || s.out.terminal || len(r.Events) > 0 || r.Acts()) {
		s.printRehearsal(r)
	}
	if dryRun {
		s.printGrace(r)
		return unknown
	}
	defer a.RecordUsage(ctx, j, r.Seen, request.At) // last, so that no repair waits for it

	if r.Seen.Pool.Known() {
		if err := a.Claim(ctx); err != nil { // scaling works without it
			s.log.Warn().Str("next", fault.Of(err).Next).Msg("cannot claim the workspace: " + err.Error())
		}
	}
	// A token that only this command has says nothing of the cluster.
	stops := r.State.ClusterHold != nil && j.State.ClusterHold == nil && !s.ownSettings
	if err := s.callFollower(ctx, &j, request, r, stops || unknown == nil && (damaged != nil || drifted(j.State, r))); err != nil {
		return err
	}
	return cmp.Or(unknown, writeMetrics(a, j, r.Seen, unknown))
}

// writeMetrics reports the trouble that this command has met, in place of the journal's.
func writeMetrics(a *agent.Connection, j journal.Journal, seen pool.Snapshot, trouble error) error {
	if trouble != nil {
		j.State.Trouble = &pool.Trouble{Cause: fault.Of(trouble)}
	} else if j.State.Idle() { // else a write may still fail, which our reads do not show
		j.State.Trouble = nil
	}
	if err := a.WriteMetrics(j, seen); err != nil {
		return fault.New(fault.Unknown, "cannot write metrics_file: %v", err).WithNext("let the Slurm user write in its folder")
	}
	return nil
}

// callFollower hands the follower the request if there is something to repair, and else
// only sees that it runs if it has work.
func (s *session) callFollower(ctx context.Context, j *journal.Journal, request pool.Request, r agent.Rehearsal, repair bool) error {
	switch {
	case repair:
		request.Nodes = r.State.Busy() // for this command's own settings; the follower compares all nodes
		if _, err := s.submit(request); err != nil {
			return err
		}
		s.awaitTaken(ctx, request)
		*j, _ = s.store.Load()
	case !j.State.Idle() || len(s.store.Pending()) > 0 || s.store.Frozen() != 0:
		return s.wake(j.State.Busy().Union(r.State.Busy()), nil)
	}
	return nil
}

// drifted reports whether the comparison found anything that the journal lacks.
func drifted(before pool.State, r agent.Rehearsal) bool {
	after := r.State
	return len(r.Events) > 0 || r.Acts() ||
		before.Addresses.Instance != "" && !before.Addresses.Equal(after.Addresses) ||
		len(after.Holds) > len(before.Holds) || len(after.Kept) != len(before.Kept) ||
		len(after.Ghosts) < len(before.Ghosts) || len(after.Shortfalls) < len(before.Shortfalls) ||
		!maps.Equal(before.Strays, after.Strays) || !maps.EqualFunc(before.Orphans, after.Orphans, time.Time.Equal)
}

func (s *session) awaitTaken(ctx context.Context, r pool.Request) {
	for start := time.Now(); s.store.Waiting(r.ID) && ctx.Err() == nil && time.Since(start) < hookPatience; {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *session) printGrace(r agent.Rehearsal) {
	byEnd := map[string][]hostlist.Name{}
	for name, since := range r.State.Orphans {
		end := diagnose.Clock(since.Add(s.cfg.OrphanGrace))
		byEnd[end] = append(byEnd[end], name)
	}
	for _, end := range slices.Sorted(maps.Keys(byEnd)) {
		s.out.say("VMs that will be destroyed at %s: %s", end, hostlist.Of(byEnd[end]...))
	}
}
