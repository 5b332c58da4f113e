package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
)

func (a *app) reconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Restart stalled work, and bring Slurm, the pool and the VMs into agreement",
		Long: `Compare Slurm, the pool and the VMs. Build the nodes that Slurm is waiting for,
destroy VMs that were given up over orphan_grace ago, and return nodes to service.
With nothing to repair, it queues no run, and leaves Slurm and the pool unchanged.
A timer runs it every minute.`,
		Args: cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "print what it would do, and change nothing")
	cmd.RunE = a.withSession(func(s *session, cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		// This comes first, as a controller that stands by needs no settings.
		if standby, ok := errors.AsType[*request.NotInCharge](s.requests.CheckInCharge(ctx)); ok {
			if *dryRun || a.out.terminal { // cron would mail it every minute
				a.out.say("%s, so there is nothing to do here.", standby.Text)
			}
			return nil
		}
		if *dryRun {
			return s.rehearseReconcile(ctx)
		}
		return s.reconcile(ctx)
	})
	return cmd
}

func (s *session) reconcile(ctx context.Context) error {
	watchdog, done := s.requests.Watchdog(s.slurm)
	defer done()
	watchdog.Trial, watchdog.OnAnswer = s.requests.OwnSettings && s.out.terminal, s.printAnswer
	_, err := s.requests.Journal()
	if err := cmp.Or(s.cfgErr, s.cfg.Require(), err); err != nil {
		return watchdog.Fail(ctx, err)
	}
	s.sayIfFrozen()
	return watchdog.Run(ctx)
}

func (s *session) printAnswer(answer journal.Answer) {
	rows := eventRows(answer.Events)
	s.out.table(rows)
	switch {
	case answer.Failure != nil || len(rows) == 0 && !s.out.terminal: // the timer runs it every minute
	case answer.Working:
		s.out.say(workContinues)
	case len(rows) == 0:
		s.out.say("Nothing to change.")
	}
}

func (s *session) rehearseReconcile(ctx context.Context) error {
	conn, err := s.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	j, err := s.requests.Journal()
	if err != nil {
		return err
	}
	s.sayIfFrozen()
	r := s.requests.RehearseReconcile(ctx, conn, j)
	if r.NotCompared() == nil {
		s.printRehearsal(r)
	}
	s.printGrace(r)
	return r.NotCompared()
}

func (s *session) sayIfFrozen() {
	if s.requests.Store.Frozen() != 0 {
		s.out.say("The follower makes no progress, and must be replaced.")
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
