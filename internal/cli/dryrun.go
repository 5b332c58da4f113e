package cli

import (
	"fmt"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
)

func (s *session) printDryRun(plan agent.Rehearsal) error {
	s.printRehearsal(plan)
	s.out.say("This was a dry run: nothing was changed.")
	return reportedIf(len(request.Refused(plan.Events)) > 0)
}

func eventRows(events []event.Event) (rows []row) {
	for _, e := range events {
		if len(e.Nodes) == 0 && e.Kind == event.Waiting || e.Kind == event.Requested {
			continue
		}
		words := strings.TrimPrefix(fmt.Sprintf("%s: %s", e.Nodes, e.Text), ": ")
		rows = append(rows, row{eventColour(e), []string{string(e.Kind), words}})
		if e.Kind == event.Refused && e.Next != "" {
			rows = append(rows, row{plain, []string{"", "next: " + e.Next}})
		}
	}
	return rows
}

func (s *session) printRehearsal(r agent.Rehearsal) {
	rows := eventRows(r.Events)
	add := func(c colour, label, words string) { rows = append(rows, row{c, []string{label, words}}) }
	if len(r.Probe) > 0 {
		add(bold, "probe", r.Probe.String())
	}
	for _, m := range r.Jobs {
		add(bold, "job", fmt.Sprintf("%s: %s", cluster.JobList(m.Jobs), m.Text()))
	}
	for _, change := range r.Nodes {
		add(bold, "slurm", fmt.Sprintf("%s %s (%s)", change.Update, change.Nodes, change.Reason))
	}
	for _, action := range r.Actions {
		add(bold, "run", fmt.Sprintf("%s %s (%s)", action.Kind, action.Run.ID, action.Run))
	}
	if len(r.Pool.Names()) > 0 {
		add(bold, "pool", r.Pool.String())
	}
	if r.Run != nil {
		add(bold, "run", r.Run.String())
		for _, target := range r.Run.Targets {
			add(plain, "target", string(target))
		}
	}
	if len(rows) == 0 {
		s.out.say("Nothing to change.")
	}
	s.out.table(rows)
}

func eventColour(e event.Event) colour {
	switch {
	case e.Kind == event.Failed || e.Kind == event.Refused || e.Kind == event.Unsafe:
		return red
	case e.Kind == event.Ready:
		return green
	case e.Cause != "" || e.Kind == event.Orphaned:
		return yellow
	}
	return plain
}
