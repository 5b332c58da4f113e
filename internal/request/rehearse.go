package request

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// Rehearse returns what the request would lead to, and changes nothing.
func (c *Client) Rehearse(ctx context.Context, conn *agent.Connection, r pool.Request) (agent.Rehearsal, error) {
	j, _ := c.Store.Load()          // the follower, too, would start from an empty one
	j.State = j.State.Only(r.Nodes) // other nodes' work is no part of this plan
	if err := j.Accepts(c.Config.Place()); err != nil {
		return agent.Rehearsal{}, err
	}
	conn.Bind(&j)
	plan := conn.Rehearse(ctx, j, r)
	return plan, plan.Unseen()
}

// RehearseReconcile returns what a reconcile would lead to, after the requests that wait. It changes nothing.
func (c *Client) RehearseReconcile(ctx context.Context, conn *agent.Connection, j journal.Journal) agent.Rehearsal {
	conn.Bind(&j)
	return conn.Rehearse(ctx, j, append(c.Store.Pending(), journal.NewRequest(pool.Reconcile, time.Now()))...)
}

// Refused returns the nodes that the events refuse.
func Refused(events []event.Event) (nodes hostlist.Set) {
	for _, e := range events {
		if e.Kind == event.Refused {
			nodes = nodes.Union(e.Nodes)
		}
	}
	return nodes
}
