package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [JOB | HOSTLIST]...",
		Short: "Explain why a job waits, or what a node is doing",
		Long: `Explain why a job waits and when it should start, or what a node is doing, and
name the next step. With no argument, explain every job that waits, your own first.
Any user can run it, on a login node too.`,
		Example: "  slurm-tfe why\n  slurm-tfe why 1234\n  slurm-tfe why 'node[1-3]'",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, s *session, cmd *cobra.Command, args []string) error {
		why, err := c.Why(cmd.Context(), s.caller, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.out, why)
		}
		if len(args) == 0 && len(why.Groups) == 0 {
			a.out.say("%s", noJobWaits(why))
		}
		printWhy(a.out, why)
		return nil
	})
	return cmd
}

func noJobWaits(why diagnose.Why) string {
	if len(why.Problems) > 0 {
		return "No job is waiting, but scaling has " + text.Count(len(why.Problems), "problem") + "."
	}
	return "No job is waiting."
}

func printWhy(out *screen, why diagnose.Why) {
	own, rest, said := why.Groups, []diagnose.JobGroup(nil), told{}
	if i := slices.IndexFunc(why.Groups, func(g diagnose.JobGroup) bool { return !g.Own }); i >= 0 {
		own, rest = why.Groups[:i], why.Groups[i:]
	}
	printGroups(out, own, said)
	if len(own) > 0 && len(rest) > 0 {
		out.println("\nOther users' jobs:")
	}
	printGroups(out, rest, said)
	others := slices.Clone(why.Nodes)
	for _, p := range why.Problems {
		others = append(others, p.Finding)
	}
	for _, f := range worstFirst(others) {
		if said[f.Text] && len(f.Nodes) > 0 {
			f.Text = "the same as above"
		}
		printFinding(out, "", 2, said.trim(f))
	}
	printGaps(out, why.Unknown)
}

func printGroups(out *screen, groups []diagnose.JobGroup, said told) {
	groups = slices.Clone(groups)
	for i, g := range groups {
		groups[i].Findings = worstFirst(g.Findings)
	}
	slices.SortStableFunc(groups, func(a, b diagnose.JobGroup) int { return byUrgency(a.Findings[0], b.Findings[0]) })
	for _, g := range groups {
		printJobs(out, g, said)
	}
}

// printJobs puts the group's first finding in its first line.
func printJobs(out *screen, g diagnose.JobGroup, said told) {
	label, words := "job", text.Clip(diagnose.JobList(g.IDs), 200)
	if strings.ContainsAny(words, ",[") {
		label, words = "jobs", words+" are "+string(g.State)
	} else {
		words += " is " + string(g.State)
	}
	first := said.trim(g.Findings[0])
	switch {
	case len(first.Nodes) == 0:
	case g.State == cluster.Pending:
		words += ", because of " + first.Nodes.String()
	default:
		words += " on " + first.Nodes.String()
	}
	out.item(out.paint(bold, label)+" ", 2, words+": "+first.Text, first.Evidence, first.Next)
	for _, f := range g.Findings[1:] {
		printFinding(out, "  ", 4, said.trim(f))
	}
	if g.Start.Text != "" {
		out.wrap("  expected start: ", 4, g.Start.Text)
	}
	if g.Reason != "None" {
		out.wrap("  Slurm's reason: ", 4, text.Clip(g.Reason, 200))
	}
}
