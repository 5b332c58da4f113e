package notify

import (
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// A message has no line breaks, control characters or secrets in its parts.
type message struct {
	subject string
	lines   []string
}

// A stage is how far a problem has come, in the words that start a message's subject.
type stage string

const (
	started stage = "Problem"
	changed stage = "New cause"
	lasting stage = "Reminder"
	ended   stage = "Ended"
)

const timeLayout = "Mon 2006-01-02 15:04 MST"

func (n *Notifier) describe(e *episode, s stage) message {
	var lines []string
	if len(e.Nodes) > 0 {
		lines = append(lines, "Nodes: "+e.Nodes.String())
	}
	lines = append(lines, "Cause: "+e.Cause.Text)
	lines = append(lines, e.Cause.Evidence...)
	lines = append(lines, "Since: "+e.Since.In(time.Local).Format(timeLayout))
	switch {
	case s == ended:
		lines = append(lines, "Last seen: "+e.LastSeen.In(time.Local).Format(timeLayout), e.impact(),
			"Next: to check that all is well, run slurm-tfe status")
	case e.Cause.Next == "":
		lines = append(lines, "Next: run "+e.More)
	case e.More == "": // an earlier release has recorded it
		lines = append(lines, "Next: "+e.Cause.Next)
	default:
		lines = append(lines, "Next: "+e.Cause.Next, "More: "+e.More)
	}
	return n.compose(fmt.Sprintf("%s on %s: %s", s, n.cluster, e.Title), lines...)
}

func (n *Notifier) compose(subject string, lines ...string) message {
	m := message{subject: clean("[slurm-tfe] "+subject, n.secrets)}
	for _, line := range append(lines, "Controller: "+n.host) {
		m.lines = append(m.lines, clean(line, n.secrets))
	}
	return m
}

// impact says how long an episode lasted, and what it did to jobs.
func (e *episode) impact() string {
	count := func(jobs []cluster.JobID) string {
		switch len(jobs) {
		case 0:
			return "no job"
		case mostJobs:
			return "at least " + text.Count(mostJobs, "job")
		}
		return text.Count(len(jobs), "job")
	}
	lost := "none was"
	if len(e.Lost) == 1 {
		lost = "1 was"
	} else if len(e.Lost) > 1 {
		lost = fmt.Sprint(len(e.Lost), " were")
	}
	return fmt.Sprintf("It lasted %s; %s waited, and %s lost.",
		text.Duration(max(e.LastSeen.Sub(e.Since).Round(time.Minute), time.Minute)), count(e.Waited), lost)
}

func clean(words string, secrets []string) string {
	return text.Clip(text.Redact(text.Line(words), secrets...), 600)
}

// Clean returns the same cause, in words that are short and safe to store.
func Clean(c *fault.Cause, secrets []string) *fault.Cause {
	if c == nil {
		return nil
	}
	out := &fault.Cause{Kind: c.Kind, Text: clean(c.Text, secrets), Next: clean(c.Next, secrets), Origin: c.ID()}
	for _, line := range c.Evidence[:min(len(c.Evidence), 6)] {
		out.Evidence = append(out.Evidence, clean(line, secrets))
	}
	return out
}
