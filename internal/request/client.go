// Package request takes a command's request to the follower, and reads from the journal what came of it.
//
// A command checks its request, submits it, waits with its Ticket, and reports the outcome. So it reports what
// happened, and not only what it asked for.
package request

import (
	"cmp"
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// Slurm is what the checks of a request need of Slurm.
type Slurm interface {
	Check() error
	Listens() bool
	Nodes(context.Context) (cluster.Nodes, error)
	Reservations(context.Context) ([]cluster.Reservation, error)
	InCharge(ctx context.Context, host string) (controller string, self bool, err error)
}

// Client checks and submits the requests of one command.
type Client struct {
	Config      *config.Config
	OwnSettings bool // Config differs from what the follower reads in the files
	Slurm       Slurm
	Store       *journal.Store
	Log         zerolog.Logger
}

// Submit records the request, and makes sure that a follower runs.
//
// A request that cannot be served yet is still recorded, unless it names a workspace
// of its own, as its settings would not last until then.
func (c *Client) Submit(r pool.Request) (*Ticket, error) {
	j, err := c.Store.Load()
	if errors.Is(err, journal.ErrUnusable) {
		err = nil // the follower sets it aside
	}
	obstacle := cmp.Or(err, j.Accepts(c.Config.Place()))
	if obstacle != nil && c.Config.OwnWorkspace {
		return nil, obstacle
	}
	t := &Ticket{Request: r, store: c.Store, wake: func() error { return c.wake(r.Nodes, nil) }}
	stored := journal.Request{Request: r, Workspace: c.Config.Place(), OwnSettings: c.OwnSettings}
	err = c.Store.Submit(stored)
	switch {
	case err == nil:
		return t, cmp.Or(c.wake(r.Nodes, nil), obstacle)
	case !c.Store.Usable() || errors.Is(err, journal.ErrRequestTooLarge):
		return nil, err
	}
	c.Log.Warn().Msg(err.Error() + "; the request is sent directly to the follower")
	t.Unsaved = fault.Of(err)
	return t, cmp.Or(c.wake(r.Nodes, &stored), obstacle)
}

// wake wakes the follower, or starts one if there is none or it is frozen. If this command has settings of
// its own, they go with the nodes.
func (c *Client) wake(nodes hostlist.Set, unsaved *journal.Request) error {
	return c.handOver(agent.Handoff{Nodes: nodes, Unsaved: unsaved})
}

func (c *Client) handOver(h agent.Handoff) error {
	agent.KillFrozen(c.Store, c.Log)
	if c.OwnSettings {
		h.Config = c.Config
	} else {
		h.Nodes = nil
	}
	return agent.Wake(c.Store, c.Config.SlurmConf, h)
}
