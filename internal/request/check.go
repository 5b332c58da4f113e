package request

import (
	"context"
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// NotInCharge is the error of a command that runs on a controller that stands by.
type NotInCharge struct {
	*fault.Cause
	NoneAnswers bool // no slurmctld answers, so the other controller is named only because it is the primary
}

func (e *NotInCharge) Unwrap() error { return e.Cause }

// CheckInCharge returns a *NotInCharge if another controller is in charge. While no slurmctld
// answers, the primary counts as in charge, so only the primary reports the outage as an error.
func (c *Client) CheckInCharge(ctx context.Context) error {
	host, _ := os.Hostname()
	controller, self, err := c.Slurm.InCharge(ctx, host)
	if self {
		return nil
	}
	cause := fault.New(fault.Slurm, "%s is the controller in charge", controller)
	if err != nil {
		cause = fault.New(fault.Slurm, "%v, and the primary controller is %s", err, controller)
	}
	return &NotInCharge{cause.WithNext("run this on %s", controller), err != nil}
}

// CheckOrder refuses an order for nodes that Slurm lacks.
func (c *Client) CheckOrder(ctx context.Context, r pool.Request) error {
	if err := c.CheckInCharge(ctx); err != nil {
		return err
	}
	if r.Order.Kind == orders.Pause || r.Verb == pool.CancelOrder { // a pause must work while slurmctld is down
		return nil
	}
	nodes, err := c.Slurm.Nodes(ctx)
	if err != nil {
		return err
	}
	return slurm.CheckKnown(r.Order.Nodes, nodes, c.Config.Slurm)
}

// ToRecover returns the names, if Slurm knows them. With all, it returns the nodes that are stranded.
func (c *Client) ToRecover(ctx context.Context, names hostlist.Set, all bool) (hostlist.Set, error) {
	nodes, err := c.Slurm.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	j, _ := c.Store.Load() // without a journal, more nodes count as stuck
	if all {
		names = pool.Stranded(j.State, nodes)
	}
	if err := slurm.CheckKnown(names.Without(hostlist.Keys(j.State.Untracked)), nodes, c.Config.Slurm); err != nil {
		return nil, err
	}
	return names, c.CheckInCharge(ctx)
}
