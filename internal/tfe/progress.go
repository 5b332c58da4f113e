package tfe

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Progress returns how far the plan or the apply under way has come. Right after
// FindRun it takes two requests. A log that cannot be had is an error, never a lack
// of progress. Behind the proxy it returns ErrHidden.
func (c *Client) Progress(ctx context.Context, ours terraform.Run) (terraform.Progress, error) {
	if c.opts.Strict {
		return terraform.Progress{}, ErrHidden
	}
	run, err := c.recall(ctx, ours.ID)
	if err != nil {
		return terraform.Progress{}, err
	}
	collection, id := "plans", run.plan
	if run.Status.Applying() {
		collection, id = "applies", run.apply
	}
	p, err := c.readPhase(ctx, collection, id)
	if err != nil {
		return terraform.Progress{}, err
	}
	log := newProgressLog(ours.Addresses.Instance)
	log.Applying = run.Status.Applying()
	if !slices.Contains([]string{"pending", "managed_queued", "agent_queued", "queued", "unreachable"}, p.Status) {
		if _, err := c.scanPhaseLog(ctx, p.Link, log.add); err != nil {
			return terraform.Progress{}, err
		}
	}
	return log.Progress, nil
}

type progressLog struct {
	terraform.Progress
	instance address
}

func newProgressLog(instance terraform.Address) *progressLog {
	template, _ := parseAddress(string(instance)) // a bad one matches nothing
	return &progressLog{terraform.Progress{Unfinished: hostlist.Set{}}, template}
}

// hookInText matches the start or the end of the work on a resource. Text has no
// line for the end of a refresh, so its start stands in; nor has it one for a failure.
var hookInText = regexp.MustCompile(`^(` + addressInText + `)(?: \(deposed object \w+\))?: ` +
	`((?:Creating|Modifying|Destroying)\.\.\.|Refreshing state|(?:Creation|Modifications|Destruction|Read) complete)`)

func (l *progressLog) add(line string) {
	if event, ok := parseEvent(line); ok {
		switch event.Type {
		case "apply_start":
			l.start(event.Hook.Resource.Address)
		case "apply_complete", "apply_errored", "refresh_complete":
			l.finish(event.Hook.Resource.Address)
		}
	} else if m := hookInText.FindStringSubmatch(text.StripEscapes(line)); m != nil {
		if strings.HasSuffix(m[2], "...") {
			l.start(m[1])
		} else {
			l.finish(m[1])
		}
	}
}

func (l *progressLog) start(address string) {
	if name, ok := l.node(address); ok {
		l.Unfinished.Add(name)
	}
}

func (l *progressLog) finish(address string) {
	l.Finished++
	if name, ok := l.node(address); ok {
		delete(l.Unfinished, name)
	}
}

func (l *progressLog) node(address string) (hostlist.Name, bool) {
	a, _ := parseAddress(address)
	return l.instance.match(a)
}
