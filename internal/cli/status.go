package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether scaling works, and the state of nodes and runs",
		Long: `Say whether scaling works, how many VMs are billed, and whether anything is wrong.
Then show each problem with its next step, the nodes as Slurm and the workspace see
them, the run in progress, the orders, the nodes that are drained, and the budget.`,
		Args: cobra.NoArgs,
	}
	asJSON, watch := jsonFlag(cmd), cmd.Flags().Bool("watch", false, "keep updating the output, until you press Ctrl-C")
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, s *session, cmd *cobra.Command, _ []string) error {
		for ctx := cmd.Context(); ; {
			status := c.Status(ctx)
			select {
			case <-ctx.Done(): // it was cut short
				return nil
			default:
			}
			var page bytes.Buffer // drawn whole, so that the screen does not flicker
			out := *a.out
			out.Writer = &page
			if !*asJSON {
				if *watch && out.terminal {
					page.WriteString("\x1b[H\x1b[2J")
				}
				printStatus(&out, status)
			} else if err := printJSON(&out, status); err != nil {
				return err
			}
			if _, err := page.WriteTo(a.out); err != nil || !*watch {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(max(s.cfg.PollInterval, time.Second)):
			}
		}
	})
	return cmd
}

// phaseKept is shown for a kept node. Scripts and metrics know it as held, which is the word for a failure.
const phaseKept pool.Phase = "kept"

var phaseColours = map[pool.Phase]colour{
	pool.PhaseReady: green, pool.PhaseOff: plain, pool.PhaseHeld: red, pool.PhaseDown: red,
}

var scalingColours = map[diagnose.Scaling]colour{
	diagnose.Working: green, diagnose.Delayed: yellow, diagnose.Paused: yellow, diagnose.Stopped: red,
}

// sectionIndent is the width of the labels below the table.
const sectionIndent = 9

func printStatus(out *screen, status diagnose.Status) {
	scaling := status.Summary.Scaling
	out.wrap(out.paint(scalingColours[scaling], scaling.Verdict())+" ", 0, status.Summary.Details)
	section(out, func(out *screen) { printProblems(out, status.Problems); printGaps(out, status.Unknown) })
	section(out, func(out *screen) { printNodes(out, status.Groups) })
	section(out, func(out *screen) {
		printRuns(out, status.Runs, status.At)
		printOrders(out, status.Orders, status.Kept, status.At)
		printHolds(out, status.Holds, status.Problems)
		printBudget(out, status)
	})
}

// section prints an empty line first, unless there is nothing to print.
func section(out *screen, fill func(*screen)) {
	var lines bytes.Buffer
	inner := *out
	inner.Writer = &lines
	fill(&inner)
	if lines.Len() > 0 {
		out.println("\n" + strings.TrimSuffix(lines.String(), "\n"))
	}
}

func printProblems(out *screen, problems []diagnose.Problem) {
	for _, p := range problems {
		if p.Found.Code == health.ClusterHold { // the first line says that scaling has stopped
			p.Text = p.Found.Cause.Text
		}
		if !p.Repeats() {
			printFinding(out, pad(out.paint(yellow, "problem"), sectionIndent), sectionIndent, p.Finding)
		}
	}
}

func printBudget(out *screen, status diagnose.Status) {
	isProblem := slices.ContainsFunc(status.Problems, func(p diagnose.Problem) bool {
		return health.Code(p.Code) == health.OverBudget || health.Code(p.Code) == health.BudgetAtRisk
	})
	if status.Month.Budget > 0 && !isProblem {
		out.wrap(pad("budget", sectionIndent), sectionIndent, status.Month.String())
	}
}

// joinAlike returns each distinct line, in order, and the nodes of all the items that have it.
func joinAlike[T any, L comparable](items []T, read func(T) (L, hostlist.Set)) (lines []L, nodes map[L]hostlist.Set) {
	nodes = map[L]hostlist.Set{}
	for _, item := range items {
		line, its := read(item)
		if nodes[line] == nil {
			lines = append(lines, line)
		}
		nodes[line] = nodes[line].Union(its)
	}
	return lines, nodes
}

func printNodes(out *screen, groups []diagnose.Group) {
	lines, nodes := joinAlike(groups, func(g diagnose.Group) (diagnose.Row, hostlist.Set) {
		g.Slurm = strings.ReplaceAll(strings.ReplaceAll(g.Slurm, "+cloud", ""), "+", " ")
		if strings.Contains(g.Slurm, "power") { // it goes without saying
			g.Slurm = strings.ReplaceAll(g.Slurm, " not_responding", "")
		}
		if g.Kept {
			g.Phase = phaseKept
		}
		return g.Row, g.Nodes
	})
	rows := []row{heading("PHASE", "NODES", "POOL", "VM", "SLURM")}
	for _, line := range lines {
		c, ok := phaseColours[line.Phase]
		if !ok {
			c = yellow
		}
		inPool := string(line.InPool)
		if line.Static {
			inPool = "static"
		}
		cells := []string{string(line.Phase), nodes[line].String(), inPool, string(line.HasVM), line.Slurm}
		rows = append(rows, row{c, cells})
	}
	out.table(rows)
}

func printRuns(out *screen, runs []diagnose.RunState, at time.Time) {
	for _, r := range runs {
		words := fmt.Sprintf("%s (%s) was queued at %s, to %s",
			cmp.Or(r.ID, "a run"), r.Status, diagnose.When(r.Since, at),
			terraform.Describe("resume", r.Resume, "suspend", r.Suspend))
		out.item(pad("run", sectionIndent), sectionIndent, words, nonEmpty(r.Note, r.Link), "")
	}
}

func printOrders(out *screen, all []diagnose.Order, kept []diagnose.KeptVM, at time.Time) {
	for _, o := range all {
		label, words := "order", o.Text
		isIts := func(k diagnose.KeptVM) bool { return o.Kind == orders.Keep && o.Nodes.Has(k.Node) }
		if i := slices.IndexFunc(kept, isIts); i >= 0 {
			label = out.paint(yellow, "kept")
			words += "; billed, with no new job since " + diagnose.When(kept[i].Since, at)
			kept = slices.DeleteFunc(slices.Clone(kept), isIts)
		}
		out.item(pad(label, sectionIndent), sectionIndent, words, nil, "")
	}
	ages, nodes := joinAlike(kept, func(k diagnose.KeptVM) (string, hostlist.Set) {
		return diagnose.When(k.Since, at), hostlist.Of(k.Node)
	})
	for _, age := range ages {
		words := nodes[age].String() + ": its VM is billed, and has taken no new job since " + age
		out.item(pad(out.paint(yellow, "kept"), sectionIndent), sectionIndent, words, nil, "")
	}
}

func printHolds(out *screen, holds []diagnose.Hold, problems []diagnose.Problem) {
	type line struct{ text, cause, next string }
	lines, nodes := joinAlike(holds, func(h diagnose.Hold) (line, hostlist.Set) {
		if h.Ends == reason.WhenFixed || slices.ContainsFunc(problems, h.ToldBy) { // or a pause has it
			return line{text: h.Text}, h.Nodes
		}
		return line{h.Text, "the cause: " + h.Cause, h.Next}, h.Nodes
	})
	for _, l := range lines {
		words := nodes[l].String() + ": " + l.text
		out.item(pad(out.paint(red, "held"), sectionIndent), sectionIndent, words, nonEmpty(l.cause), l.next)
	}
}

func nonEmpty(lines ...string) (kept []string) {
	for _, line := range lines {
		if line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

func printFinding(out *screen, label string, indent int, f diagnose.Finding) {
	if len(f.Nodes) > 0 {
		f.Text = f.Nodes.String() + ": " + f.Text
	}
	out.item(label, indent, f.Text, f.Evidence, f.Next)
}

func printGaps(out *screen, gaps []diagnose.Gap) {
	for _, g := range gaps {
		out.wrap(out.paint(faint, "unknown")+"  ", sectionIndent, strings.ReplaceAll(g.Source, "_", " ")+": "+g.Reason)
	}
}
