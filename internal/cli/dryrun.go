package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func (s *session) rehearse(ctx context.Context, a *agent.Agent, request pool.Request) (agent.Rehearsal, error) {
	j, _ := s.store.Load()                // the follower, too, would start from an empty one
	j.State = j.State.Only(request.Nodes) // other nodes' work is no part of this plan
	r := a.Rehearse(ctx, j, request)
	return r, unseen(r)
}

// unseen returns the error of the first source that a rehearsal could not read.
func unseen(r agent.Rehearsal) error {
	if err := cmp.Or(r.Seen.Nodes.Err, r.Seen.Pool.Err, r.Seen.Inventory.Err); err != nil {
		return err
	}
	return nil
}

func (s *session) dryRun(ctx context.Context, a *agent.Agent, request pool.Request) error {
	r, err := s.rehearse(ctx, a, request)
	if err != nil {
		return err
	}
	refused := s.printRehearsal(r)
	s.out.say("This was a dry run: nothing was changed.")
	if refused {
		return errReported
	}
	return nil
}

// printRehearsal prints a plan, and reports whether it refuses any node.
func (s *session) printRehearsal(r agent.Rehearsal) (refused bool) {
	var rows []row
	add := func(c colour, label, words string) { rows = append(rows, row{c, []string{label, words}}) }
	for _, e := range r.Events {
		if len(e.Nodes) == 0 || e.Kind == pool.Requested {
			continue
		}
		add(eventColour(e), string(e.Kind), fmt.Sprintf("%s: %s", e.Nodes, e.Text))
		if e.Kind == pool.Refused && e.Next != "" {
			add(plain, "", "next: "+e.Next)
		}
		refused = refused || e.Kind == pool.Refused
	}
	for _, action := range r.Actions {
		switch action.Kind {
		case pool.WritePool:
			add(bold, "pool", action.Reason)
		case pool.QueueRun:
			add(bold, "run", action.Reason)
			for _, target := range action.Targets {
				add(plain, "target", string(target))
			}
		case pool.Probe:
			add(bold, "probe", action.Nodes.String())
		case pool.TellJob, pool.ReleaseJob:
			add(bold, "job", fmt.Sprintf("%s: %s", action.Job, action.Reason))
		default:
			add(bold, "slurm", fmt.Sprintf("%s %s (%s)", action.Kind, action.Nodes, action.Reason))
		}
	}
	if len(rows) == 0 {
		s.out.say("Nothing to change.")
	}
	s.out.table(rows)
	return refused
}

func eventColour(e pool.Event) colour {
	switch {
	case e.Kind == pool.Failed || e.Kind == pool.Refused:
		return red
	case e.Kind == pool.Ready:
		return green
	case e.Cause != "" || e.Kind == pool.Orphaned:
		return yellow
	}
	return plain
}
