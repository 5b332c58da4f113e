package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func (s *session) rehearse(ctx context.Context, a *agent.Connection, request pool.Request) (agent.Rehearsal, error) {
	j, _ := s.store.Load()                // the follower, too, would start from an empty one
	j.State = j.State.Only(request.Nodes) // other nodes' work is no part of this plan
	if err := j.Accepts(s.cfg.Place()); err != nil {
		return agent.Rehearsal{}, err
	}
	a.Bind(&j)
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

func (s *session) dryRun(ctx context.Context, a *agent.Connection, request pool.Request) error {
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
		if len(e.Nodes) == 0 && e.Kind == pool.Waiting || e.Kind == pool.Requested {
			continue
		}
		add(eventColour(e), string(e.Kind), strings.TrimPrefix(fmt.Sprintf("%s: %s", e.Nodes, e.Text), ": "))
		if e.Kind == pool.Refused && e.Next != "" {
			add(plain, "", "next: "+e.Next)
		}
		refused = refused || e.Kind == pool.Refused
	}
	if len(r.Probe) > 0 {
		add(bold, "probe", r.Probe.String())
	}
	for _, m := range r.Jobs {
		add(bold, "job", fmt.Sprintf("%s: %s", m.Job, m.Text))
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
	return refused
}

func eventColour(e pool.Event) colour {
	switch {
	case e.Kind == pool.Failed || e.Kind == pool.Refused || e.Kind == pool.Unsafe:
		return red
	case e.Kind == pool.Ready:
		return green
	case e.Cause != "" || e.Kind == pool.Orphaned:
		return yellow
	}
	return plain
}
