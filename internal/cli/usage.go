package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

func (a *app) usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show what the VMs cost, for whom, and what another SuspendTime would have done",
		Long: `Show for each kind of node its VM-hours, cold starts and failures, and with the
prices setting its cost. Then show the hours of each day, and what a shorter or
longer SuspendTime would have changed. With --by, share the cost out among the
jobs that sacct shows: they pay for their own time on a VM, for its boot, and
for its idle time after them.`,
		Example: `  slurm-tfe usage --since 7d
  slurm-tfe usage --month last --by account --csv > bill.csv`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	asCSV := cmd.Flags().Bool("csv", false, "print the table for a spreadsheet")
	by := cmd.Flags().String("by", "kind", "give a row to each `kind`, account or user")
	addPeriodFlags(cmd, time.Now())
	complete(cmd, "by", "kind", string(usage.Account), string(usage.User))
	cmd.RunE = a.withSession(func(s *session, _ *cobra.Command, _ []string) error {
		now := time.Now().In(usage.Zone())
		p, err := parsePeriod(cmd.Flags(), now)
		if err != nil {
			return err
		}
		payer, err := parsePayer(*by)
		err = cmp.Or(err, diagnose.RequireAdministrator(s.cfg, "the usage"))
		switch {
		case err != nil:
			return err
		case *asCSV && *asJSON:
			return fault.New(fault.Usage, "--csv and --json cannot be used together").WithNext("give one of them")
		case s.cfgErr != nil: // the state folder could be wrong
			return s.cfgErr
		case payer != "" && diagnose.IsOrdinaryUser(s.cfg):
			return fault.New(fault.Usage, "only root and the Slurm user (%s) can share out the cost: "+
				"Slurm may hide some jobs from you, and the others would pay for them", s.cfg.Slurm.User).
				WithNext("run this as one of them, or leave out --by")
		}
		policy := s.cfg.Policy()
		if saving, err := s.slurm.PowerSaving(cmd.Context()); err == nil { // only to show today's SuspendTime
			policy = policy.WithPowerSaving(saving)
		}
		cluster := usage.NewCluster(s.cfg, policy)
		ledger, err := usage.Store(s.cfg.StateDir).Load(p.Span)
		if err != nil {
			return err
		}
		report := ledger.Report(cluster, p.Span, now)
		if payer != "" {
			span := report.JobSpan()
			jobs, err := s.slurm.Allocations(cmd.Context(), span.From, span.To)
			if err != nil {
				return err
			}
			report.ShareOut(cluster, jobs, payer)
		}
		switch {
		case *asJSON:
			err = printJSON(a.out, report)
		case *asCSV:
			err = printCSV(a.out, a.errOut, p, report)
		default:
			printUsage(a.out, p, report)
		}
		if mistake := s.cfg.MistakeIn(config.KeyPrices); err == nil && mistake != nil {
			return mistake // a script must not send this bill unread
		}
		return err
	})
	return cmd
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag,
		cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder))
}

// parsePayer returns none for the table by kind.
func parsePayer(typed string) (usage.Payer, error) {
	switch payer := usage.Payer(strings.TrimSuffix(strings.ToLower(typed), "s")); payer {
	case usage.Account, usage.User:
		return payer, nil
	case "kind":
		return "", nil
	}
	return "", fault.New(fault.Usage, "the cost cannot be shown by %q", text.Clip(typed, 40)).
		WithNext("use --by account, --by user or --by kind")
}
