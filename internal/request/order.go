package request

import (
	"context"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// Effect is what has come of an order for one node.
type Effect int

// The effects, in the order in which they are told.
const (
	InForce      Effect = iota // the order is being obeyed
	Unmet                      // warm: the order stays, but cannot be met now
	Starting                   // keep: the VM is still to be built or to boot
	NoVM                       // keep: the node is drained, but has no VM
	Suspending                 // when idle: it had no job
	Off                        // when idle: there is nothing left to suspend
	Ended                      // it was cancelled, or its time is over
	StillOrdered               // cancel: a standing order has the node too
	Pending                    // Slurm does not show the drain placed, or lifted, yet
)

// OrderOutcome is what the journal shows of an order that was given or cancelled.
type OrderOutcome struct {
	Nodes    map[Effect]hostlist.Set // without those that were refused
	Refusals []event.Event
	Obstacle *fault.Cause // why a warm order is unmet, or why scaling is stopped after a pause

	Pause    *orders.Order   // the pause that is in force, if any
	Unpaused bool            // the request has ended one
	Run      *pool.RunStatus // the run that is still in progress, if any
	// Unconfirmed is set if it is not yet certain that a VM of a keep order is kept.
	Unconfirmed bool
}

// Failed reports whether the caller cannot rely on the order. A pause stops runs even
// before its drains are placed, and an unmet warm order is tried again.
func (o OrderOutcome) Failed() bool { return len(o.Refusals) > 0 || o.Unconfirmed }

// AwaitOrder waits a little, until Slurm shows what the order needs.
func (c *Client) AwaitOrder(ctx context.Context, t *Ticket) (OrderOutcome, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*(Patience+c.Config.PollInterval))
	defer cancel()
	var outcome OrderOutcome
	err := t.Await(ctx, func(j journal.Journal) bool {
		outcome = OutcomeOfOrder(t.Request, j.State, j.History)
		return len(outcome.Nodes[Pending]) == 0
	})
	return outcome, err
}

// OutcomeOfOrder reads the outcome of a request that the state has taken.
func OutcomeOfOrder(r pool.Request, state pool.State, history []event.Event) OrderOutcome {
	out := OrderOutcome{Nodes: map[Effect]hostlist.Set{}, Pause: state.CurrentPause(), Run: state.CurrentRun()}
	if r.Order.Kind == orders.Pause {
		out.Nodes[Pending] = awaitedByPause(state)
		out.Unpaused = slices.ContainsFunc(history, func(e event.Event) bool {
			return e.Kind == event.OrderEnded && e.Request == r.ID
		})
		if stopped := state.Stopped(); stopped != nil {
			out.Obstacle = stopped.Cause
		}
		return out
	}
	nodes := r.Order.Nodes
	out.Refusals = event.EndsOf(r.ID, history) // nothing else ends the request of an order
	for _, refusal := range out.Refusals {
		nodes = nodes.Without(refusal.Nodes)
	}
	order := given(r, state)
	for name := range nodes {
		effect := effectOn(name, r, order, state)
		if out.Nodes[effect] == nil {
			out.Nodes[effect] = hostlist.Set{}
		}
		out.Nodes[effect].Add(name)
	}
	out.Obstacle, out.Unconfirmed = order.Unmet, len(out.Nodes[Pending]) > 0
	return out
}

// given returns what is left in the state of the order that the request gave.
func given(r pool.Request, state pool.State) orders.Order {
	for _, o := range state.Orders {
		if o.Request == r.ID {
			return o
		}
	}
	return orders.Order{}
}

func effectOn(name hostlist.Name, r pool.Request, order orders.Order, state pool.State) Effect {
	kind, ordered := r.Order.Kind, order.Nodes.Has(name)
	status := state.Status(name)
	vm, seen := state.Kept[name]
	switch {
	case r.Verb == pool.CancelOrder && state.OrderFor(kind, name) != nil:
		return StillOrdered
	case kind == orders.WhenIdle && !ordered && status.Working():
		return Suspending
	case kind == orders.WhenIdle && !ordered:
		return Off
	case !ordered:
		return Ended
	case order.Unmet != nil:
		return Unmet
	case kind != orders.Keep:
		return InForce
	case status.Builds || status.Code == pool.ForSlurmd:
		return Starting
	case !seen || !state.DrainPlaced(name):
		return Pending
	case vm.Since.IsZero():
		return NoVM
	}
	return InForce
}

// awaitedByPause returns the nodes that a pause has yet to drain or, once it has ended, to return to service.
func awaitedByPause(state pool.State) hostlist.Set {
	paused := state.CurrentPause() != nil
	return state.Held().Filter(func(name hostlist.Name) bool {
		switch status := state.Status(name); {
		case status.Working():
			return false
		case paused:
			return !state.DrainPlaced(name)
		default:
			return status.Hold.Paused()
		}
	})
}
