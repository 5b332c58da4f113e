package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [HOSTLIST]...",
		Short: "Show requests, runs, outcomes and boot times",
		Long: `Show the last requests, runs and outcomes, then the median and 95th percentile of
queue, apply and boot time for each kind of node.`,
	}
	asJSON, limit := jsonFlag(cmd), cmd.Flags().Int("limit", 40, "how many events to show; 0 for all")
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, _ *session, _ *cobra.Command, args []string) error {
		nodes, err := hostlist.Expand(args...)
		if err != nil {
			return err
		}
		history, err := c.History(nodes, *limit)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.out, history)
		}
		printHistory(a.out, history)
		return nil
	})
	return cmd
}

func printHistory(out *screen, history diagnose.History) {
	if len(history.Events) == 0 {
		out.say("Nothing has happened yet.")
		return
	}
	var rows []row
	for _, e := range history.Events {
		words := e.Text
		if e.Run != "" && !strings.Contains(words, string(e.Run)) {
			words += " (" + string(e.Run) + ")"
		}
		rows = append(rows, row{eventColour(e), []string{diagnose.Clock(e.At), strings.ReplaceAll(string(e.Kind), "_", " "), e.Nodes.String(), words}})
	}
	out.table(rows)
	if len(history.Kinds) == 0 {
		return
	}
	out.println("")
	rows = []row{heading("KIND", "READY", "QUEUE", "APPLY", "BOOT", "TOTAL (median / 95th)")}
	for _, k := range history.Kinds {
		cells := []string{string(k.Kind), strconv.Itoa(k.Count)}
		for _, s := range []diagnose.Spread{k.Queue, k.Apply, k.Boot, k.Total} {
			cells = append(cells, fmt.Sprintf("%s / %s", span(s.Median), span(s.P95)))
		}
		rows = append(rows, row{plain, cells})
	}
	out.table(rows)
}

func span(seconds float64) string {
	return diagnose.Span(time.Duration(seconds * float64(time.Second)))
}
