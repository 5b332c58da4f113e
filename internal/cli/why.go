package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [JOB | HOSTLIST]...",
		Short: "Explain why a job waits, or what a node is doing",
		Long: `Explain why a job waits and when it should start, or what a node is doing, and
name the next step. With no argument, explain every job that waits. Any user can
run it.`,
		Example: "  slurm-tfe why\n  slurm-tfe why 1234\n  slurm-tfe why 'node[1-3]'",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, _ *session, cmd *cobra.Command, args []string) error {
		why, err := c.Why(cmd.Context(), args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.out, why)
		}
		if len(args) == 0 && len(why.Jobs) == 0 {
			a.out.say("No job is waiting.")
		}
		printWhy(a.out, why)
		return nil
	})
	return cmd
}

func printWhy(out *screen, why diagnose.Why) {
	printGaps(out, why.Unknown)
	for _, g := range why.Groups {
		ids, state := text.Clip(diagnose.JobList(g.IDs), 200), string(g.State)
		if g.Reason != "None" {
			state += " (" + g.Reason + ")"
		}
		if strings.ContainsAny(ids, ",[") {
			out.wrap(out.paint(bold, "jobs")+" ", 2, ids+" are "+state)
		} else {
			out.wrap(out.paint(bold, "job")+" ", 2, ids+" is "+state)
		}
		if g.Start.Text != "" {
			out.wrap("  expected start: ", 4, g.Start.Text)
		}
		for _, f := range g.Findings {
			printFinding(out, "  ", 4, f)
		}
	}
	for _, f := range why.Nodes {
		printFinding(out, "", 2, f)
	}
}
