package cli

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show nodes, runs, holds and drift",
		Long: `Show the nodes by phase, with Slurm's state, the pool and the VMs side by side;
then the run in flight, the holds, and whatever has drifted or stalled.`,
		Args: cobra.NoArgs,
	}
	asJSON, watch := jsonFlag(cmd), cmd.Flags().Bool("watch", false, "keep it fresh, until Ctrl-C")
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

var phaseColours = map[pool.Phase]colour{
	pool.PhaseReady: green, pool.PhaseOff: plain, pool.PhaseHeld: red, pool.PhaseDown: red,
}

func printStatus(out *screen, status diagnose.Status) {
	rows := []row{heading("PHASE", "NODES", "POOL", "VM", "SLURM")}
	for _, g := range status.Groups {
		c, ok := phaseColours[g.Phase]
		if !ok {
			c = yellow
		}
		inPool := string(g.InPool)
		if g.Static {
			inPool = "static"
		}
		state := strings.ReplaceAll(strings.ReplaceAll(g.Slurm, "+cloud", ""), "+", " ")
		if strings.Contains(state, "power") { // it goes without saying
			state = strings.ReplaceAll(state, " not_responding", "")
		}
		rows = append(rows, row{c, []string{string(g.Phase), g.Nodes.String(), inPool, string(g.HasVM), state}})
	}
	out.table(rows)
	if len(status.Runs)+len(status.Holds)+len(status.Problems)+len(status.Unknown) > 0 {
		out.println("")
	}
	const indent = 9
	for _, r := range status.Runs {
		words := fmt.Sprintf("%s %s, queued %s ago:", r.ID, r.Status, diagnose.Span(time.Since(r.Since)))
		if len(r.Resume) > 0 {
			words += " resume " + r.Resume.String()
		}
		if len(r.Suspend) > 0 {
			words += " suspend " + r.Suspend.String()
		}
		out.item(pad("run", indent), indent, words, nonEmpty(r.Blocker, r.Link), "")
	}
	for _, h := range status.Holds {
		out.item(pad(out.paint(red, "held"), indent), indent, fmt.Sprintf("%s until %s: %s", h.Nodes, diagnose.Clock(h.Until), h.Cause), nil, "")
	}
	for _, f := range status.Problems {
		printFinding(out, pad(out.paint(yellow, "problem"), indent), indent, f)
	}
	printGaps(out, status.Unknown)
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
		out.wrap(out.paint(faint, "unknown")+"  ", 9, strings.ReplaceAll(g.Source, "_", " ")+": "+g.Reason)
	}
}
