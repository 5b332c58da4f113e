package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [JOB | HOSTLIST]...",
		Short: "Explain why a job is stuck, or what a node is doing",
		Long: `Explain a job or a node from the nodes' real states, and name the command that
helps. With no argument, explain every stuck job. Any user can run it; without
the token, it tells what Slurm alone can.`,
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
		printGaps(a.out, why.Unknown)
		if len(args) == 0 && len(why.Jobs) == 0 {
			a.out.say("No job is stuck.")
		}
		for _, job := range why.Jobs {
			state := string(job.State)
			if job.Reason != "None" {
				state += " (" + job.Reason + ")"
			}
			a.out.wrap(a.out.paint(bold, fmt.Sprintf("job %s", job.ID))+" is ", 2, state)
			for _, f := range job.Findings {
				printFinding(a.out, "  ", 4, f)
			}
		}
		for _, f := range why.Nodes {
			printFinding(a.out, "", 2, f)
		}
		return nil
	})
	return cmd
}
