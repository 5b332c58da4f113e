package request

import (
	"context"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// Skipping is what a cancel does to the standing orders.
type Skipping struct {
	Periods []orders.Order // that it cancels
	Already hostlist.Set   // the nodes that skip a period already, so that a repeated command skips no more
	Returns []orders.Order // the first periods of both that are left
}

// Nodes returns all that it concerns.
func (s Skipping) Nodes() hostlist.Set {
	nodes := s.Already
	for _, o := range s.Periods {
		nodes = nodes.Union(o.Nodes)
	}
	return nodes
}

// PlanCancel finds the periods to skip, for the nodes for which no command has given an order. It refuses
// the cancelling of an order that nobody gave.
func (c *Client) PlanCancel(ctx context.Context, o orders.Order) (Skipping, error) {
	j, _ := c.Store.Load() // Submit reports an error
	for _, waiting := range c.Store.Pending() {
		j.State.Accept(waiting)
	}
	policy := c.Config.Policy()
	var reservations []cluster.Reservation
	if o.Kind == orders.Warm && policy.Warm.NeedReservations() {
		var err error
		reservations, err = c.Slurm.Reservations(ctx)
		if err != nil {
			return Skipping{}, err
		}
	}
	return planCancel(o, j.State.Clone(), func(s pool.State) []orders.Order {
		return policy.StandingOrders(s, o.From, reservations)
	})
}

func planCancel(o orders.Order, state pool.State, standing func(pool.State) []orders.Order) (Skipping, error) {
	if o.Kind == orders.Pause {
		return Skipping{}, nil
	}
	others, now := o.Nodes, o.From
	for _, old := range state.Orders {
		if old.Kind == o.Kind && !old.Standing {
			others = others.Without(old.Nodes)
		}
	}
	var s Skipping
	if o.Kind == orders.Warm {
		state.ForgetSkips(now)
		s = skipFirst(others, &state, standing(state), now)
		s.Returns = orders.FirstPeriods(standing(state), s.Nodes(), now)
	}
	if i := slices.IndexFunc(s.Periods, func(period orders.Order) bool { return period.Until.IsZero() }); i >= 0 {
		return s, fault.New(fault.Usage, "the warm order for %s has no end, so it has no period to skip",
			s.Periods[i].Nodes).WithNext("change or remove the entry at %s", s.Periods[i].Who)
	}
	if len(others) == len(o.Nodes) && len(s.Nodes()) == 0 {
		next := "slurm-tfe status lists the orders"
		if o.Kind == orders.Keep {
			next += "; what the keep setting asks for ends only when you edit the settings"
		}
		return s, fault.New(fault.Usage, "no command has given a %s order for %s", o.Kind, o.Nodes).WithNext("%s", next)
	}
	return s, nil
}

func skipFirst(nodes hostlist.Set, state *pool.State, standing []orders.Order, now time.Time) Skipping {
	s := Skipping{Already: nodes.Filter(state.Skips.Has)}
	for _, period := range orders.FirstPeriods(standing, nodes, now) {
		if period.From.After(now) {
			period.Nodes = period.Nodes.Without(s.Already)
		}
		if len(period.Nodes) > 0 {
			s.Periods = append(s.Periods, period)
		}
	}
	for _, period := range s.Periods {
		s.Already = s.Already.Without(period.Nodes)
		state.Skip(period, "")
	}
	return s
}
