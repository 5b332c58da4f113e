package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

func (a *app) orderCommand(cmd *cobra.Command, opts *orderOptions) *cobra.Command {
	cmd.Flags().StringVar(&opts.reason, "reason", "", "a reason to show in status and history")
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "print what it would do, and change nothing")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = a.withSession(func(s *session, cmd *cobra.Command, args []string) error {
		return s.order(cmd.Context(), *opts, args)
	})
	return cmd
}

func (a *app) warmCommand() *cobra.Command {
	opts := &orderOptions{kind: orders.Warm}
	cmd := &cobra.Command{
		Use:   "warm {HOSTLIST... | --partition NAME} --for DURATION",
		Short: "Keep nodes up, so that jobs start at once",
		Long: `Power the nodes up, and keep them up for a time. They take jobs as usual. When
the time is over, idle nodes are suspended, and busy ones finish their jobs.

For an order of the warm setting, --cancel skips its current or next period.`,
		Example: `  slurm-tfe warm 'gpu[1-4]' --at 09:00 --for 3h --reason 'CUDA class'
  slurm-tfe warm --partition gpu --at 'Tue 09:00' --for 3h
  slurm-tfe warm 'node[1-40]' --spare 2 --for 8h
  slurm-tfe warm --cancel 'gpu[1-4]'`,
	}
	cmd.Flags().StringVar(&opts.length, "for", "", "how long, such as 90m, 8h or 2d")
	cmd.Flags().StringVar(&opts.at, "at", "",
		"have the nodes ready by this `time`, such as 09:00, 'Tue 09:00' or '2027-01-12 09:00'")
	cmd.Flags().StringVar(&opts.partition, "partition", "", "the pool nodes of the partition with this `name`")
	_ = cmd.RegisterFlagCompletionFunc("partition", a.completePartitions) // the flag exists
	cmd.Flags().IntVar(&opts.spare, "spare", 0,
		"keep only this `number` of the nodes idle, and replace each that a job takes")
	cmd.Flags().BoolVar(&opts.cancel, "cancel", false, "end the order for these nodes, or skip one period of it")
	return a.orderCommand(cmd, opts)
}

func (a *app) completePartitions(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, _ := config.Load(config.NewSources(a.configFile, cmd.Flags(), a.environ)) // with an error, there are no names
	partitions, _ := slurm.NewClient(cfg.Slurm, cfg.SlurmBinDir).Partitions(cmd.Context())
	return slices.Sorted(maps.Keys(partitions)), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) keepCommand() *cobra.Command {
	opts := &orderOptions{kind: orders.Keep}
	cmd := &cobra.Command{
		Use:   "keep HOSTLIST...",
		Short: "Keep the VMs of nodes, so that you can examine them",
		Long: `Keep the nodes' VMs as they are for a time, even if Slurm powers the nodes down.
They get no new job meanwhile. Afterwards a node that is up returns to service,
and one that Slurm has powered down loses its VM.`,
		Example: "  slurm-tfe keep node3 --for 2h --reason 'GPU errors'\n  slurm-tfe keep --cancel node3",
	}
	cmd.Flags().StringVar(&opts.length, "for", "24h", "how long, such as 90m, 8h or 2d")
	cmd.Flags().BoolVar(&opts.cancel, "cancel", false, "end the order for these nodes")
	return a.orderCommand(cmd, opts)
}

func (a *app) pauseCommand() *cobra.Command {
	opts := &orderOptions{kind: orders.Pause}
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop queueing runs, so that you can work in the workspace",
		Long: `Stop scaling until slurm-tfe unpause. A run in progress is finished, and the nodes that
jobs already have are built first. Other jobs that need a new node wait in the queue,
and suspended nodes keep their VMs.`,
		Example: "  slurm-tfe pause --for 2h --reason 'Magic Castle upgrade'",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&opts.length, "for", "", "end the pause by itself after this long, such as 2h")
	return a.orderCommand(cmd, opts)
}

func (a *app) unpauseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unpause", Short: "End a pause", Args: cobra.NoArgs}
	return a.orderCommand(cmd, &orderOptions{kind: orders.Pause, cancel: true})
}
