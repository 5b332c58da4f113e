package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [HOSTLIST]...",
		Short: "Show requests, how they ended, and boot times",
		Long: `Show the latest requests, one a line: when, what, how long it took, and how it
ended. Then name the jobs that were lost or gave up in the last 15 days, and their
owners. Last, show how long each kind of node takes to be queued, built and booted,
and how long jobs wait for it in all, as the median and the 95th percentile.`,
	}
	var wanted diagnose.Selection
	cmd.Flags().IntVar(&wanted.Limit, "limit", 40, "how many requests, events or jobs to show; 0 for all")
	cmd.Flags().BoolVar(&wanted.Failures, "failures", false, "show only what failed, with the next step")
	asJSON, verbose := jsonFlag(cmd), cmd.Flags().Bool("verbose", false, "show every event")
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, _ *session, _ *cobra.Command, args []string) (err error) {
		wanted.Nodes, err = hostlist.Expand(args...)
		if err != nil {
			return err
		}
		history, err := c.History(wanted)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.out, history)
		}
		printHistory(a.out, history, wanted.Failures, *verbose)
		return nil
	})
	return cmd
}

func printHistory(out *screen, history diagnose.History, onlyFailures, verbose bool) {
	switch {
	case len(history.Events) == 0 && len(history.Jobs) > 0:
		out.say("No request has failed.")
	case len(history.Events) == 0 && onlyFailures:
		out.say("The history has no failure.")
	case len(history.Events) == 0:
		out.say("Nothing has happened yet.")
	case verbose || len(history.Requests) == 0:
		printEvents(out, history.Events)
	default:
		out.say("%s", historyVerdict(history, onlyFailures))
		printRequests(out, history.Requests, onlyFailures)
	}
	if len(history.Jobs) > 0 {
		out.println("")
		printEndedJobs(out, history.Jobs, history.MoreJobs)
	}
	if len(history.Kinds) > 0 && !onlyFailures {
		out.println("")
		printBootTimes(out, history.Kinds)
	}
	if len(history.Waits) > 0 && !onlyFailures {
		out.println("")
		printWaits(out, history.Waits)
	}
}

func historyVerdict(history diagnose.History, onlyFailures bool) string {
	failures, since := 0, diagnose.Clock(history.Requests[0].At)
	for _, r := range history.Requests {
		if r.Outcome == diagnose.Failed {
			failures++
		}
	}
	verdict := fmt.Sprintf("Found %s since %s.", text.Count(failures, "failure"), since)
	switch {
	case failures == 0 && len(history.Jobs) > 0:
		return "No request has failed since " + since + ", but some jobs were lost or gave up."
	case failures == 0:
		return "Nothing has failed since " + since + "."
	case onlyFailures:
		return verdict
	}
	return verdict + " Add --failures to see what to do."
}

var outcomeColours = map[diagnose.Outcome]colour{diagnose.Failed: red, diagnose.UnderWay: yellow}

func printRequests(out *screen, requests []diagnose.Request, withDetails bool) {
	rows, said := []row{heading("WHEN", "WHAT", "NODES", "TOOK", "OUTCOME")}, told{}
	for _, r := range requests {
		took := ""
		if r.Ended.After(r.At) {
			took = text.Elapsed(r.Ended.Sub(r.At))
		}
		cells := []string{diagnose.Clock(r.At), r.What, r.Nodes.String(), took, r.Text}
		rows = append(rows, row{outcomeColours[r.Outcome], cells})
		if withDetails {
			for _, line := range said.news(details(r.Link, r.Next)...) {
				rows = append(rows, row{plain, []string{"", "", "", "", line}})
			}
		}
	}
	out.table(rows)
}

func printEvents(out *screen, events []diagnose.Event) {
	var rows []row
	var last []string
	for _, e := range events {
		words := e.Text
		if e.Run != "" && !strings.Contains(words, string(e.Run)) {
			words += " (" + string(e.Run) + ")"
		}
		kind := strings.ReplaceAll(string(e.Kind), "_", " ")
		rows = append(rows, row{eventColour(e.Event), []string{diagnose.Clock(e.At), kind, e.Nodes.String(), words}})
		// One failure makes several events in a row, so its details are told once.
		needsPerson := e.Next != "" || e.Kind == event.RunStopped
		if lines := details(e.Link, e.Next); needsPerson && !slices.Equal(lines, last) {
			last = lines
			for _, line := range lines {
				rows = append(rows, row{plain, []string{"", "", "", line}})
			}
		}
	}
	out.table(rows)
}

func printBootTimes(out *screen, kinds []diagnose.KindTimes) {
	rows := []row{heading("KIND", "READY", "QUEUE", "APPLY", "BOOT", "TOTAL (median / 95th)")}
	for _, k := range kinds {
		cells := []string{string(k.Kind), strconv.Itoa(k.Count)}
		for _, s := range []diagnose.Spread{k.Queue, k.Apply, k.Boot, k.Total} {
			cells = append(cells, spread(s))
		}
		rows = append(rows, row{plain, cells})
	}
	out.table(rows)
}

func printWaits(out *screen, waits []diagnose.KindWait) {
	rows := []row{heading("KIND", "JOBS", "WHOLE WAIT, FROM ALLOCATION TO START (median / 95th)")}
	for _, w := range waits {
		rows = append(rows, row{plain, []string{string(w.Kind), strconv.Itoa(w.Count), spread(w.Spread)}})
	}
	out.table(rows)
}

func printEndedJobs(out *screen, jobs []diagnose.EndedJob, more int) {
	rows := []row{heading("WHEN", "JOB", "OWNER", "OUTCOME")}
	for _, job := range jobs {
		outcome := fmt.Sprintf("lost, because a node failed (%s)", job.Nodes)
		if job.Fate == diagnose.GaveUp {
			outcome = fmt.Sprintf("gave up after waiting %s for the %s* nodes", span(job.Waited), job.Kind)
		}
		rows = append(rows, row{red, []string{diagnose.Clock(job.At), string(job.ID), job.User, outcome}})
	}
	out.table(rows)
	if more > 0 {
		out.say("Add --limit 0 to see %s.", text.Count(more, "earlier job"))
	}
}

func spread(s diagnose.Spread) string { return span(s.Median) + " / " + span(s.P95) }

func details(link, next string) []string {
	if next == "" {
		return nonEmpty(link)
	}
	return nonEmpty(link, "next: "+next)
}

func span(seconds float64) string {
	return text.Elapsed(time.Duration(seconds * float64(time.Second)))
}
