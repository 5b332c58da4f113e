package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// Verb is what a request asks for.
type Verb = event.Verb

// The verbs, one for each program or command that changes things.
const (
	Resume      Verb = "resume"
	Suspend     Verb = "suspend"
	ResumeFail  Verb = "resume-fail"
	Recover     Verb = "recover"
	Reconcile   Verb = "reconcile"
	GiveOrder   Verb = "order"
	CancelOrder Verb = "cancel_order"
)

// GoalOf returns where the verb takes a node.
func GoalOf(v Verb) step.Goal {
	if v == Resume {
		return step.Up
	}
	return step.Down
}

// UnderWay reports whether Slurm already takes the node where the verb does.
func UnderWay(v Verb, n cluster.Node) bool {
	if v == Resume {
		return n.Is(cluster.PoweringUp)
	}
	return n.Unwanted()
}

// RequestID names a request.
type RequestID = event.RequestID

// Request is one call of a hook or command. It stays in the State, with the
// nodes that remain, until each has been checked against Slurm.
type Request struct {
	ID    RequestID    `json:"id"`
	Verb  Verb         `json:"verb"`
	At    time.Time    `json:"at"`
	Nodes hostlist.Set `json:"nodes,omitempty"`
	// Ask holds the nodes that Slurm was not powering that way when the request
	// was made. For the others the request is only a reason to look, so one that
	// is handled late cannot undo what Slurm has done since.
	Ask       hostlist.Set   `json:"ask,omitempty"`
	Force     bool           `json:"force,omitempty"`
	Rebuild   bool           `json:"rebuild,omitempty"`
	NoSlurm   bool           `json:"no_slurm,omitempty"`
	FromSlurm bool           `json:"from_slurm,omitempty"` // slurmctld started the hook
	ByHand    bool           `json:"by_hand,omitempty"`    // it surely did not
	Order     *orders.Order  `json:"order,omitempty"`      // to give or to cancel
	Skips     []orders.Order `json:"skips,omitempty"`      // the periods of standing orders to cancel too
	After     RequestID      `json:"after,omitempty"`      // the recover of a rebuild, if this is its resume
}

// IsSuspendHook reports whether the request may be Slurm's call of its suspend or resume-fail program.
func (r Request) IsSuspendHook() bool {
	return (r.Verb == Suspend || r.Verb == ResumeFail) && !r.ByHand && !r.Force && !r.NoSlurm
}

func (s *State) acceptOrder(r Request) (events []event.Event) {
	if r.Order.Kind == orders.Pause {
		s.StaleAddresses = true // a person may change anything meanwhile
	}
	change := s.Give
	if r.Verb == CancelOrder {
		change = s.Cancel
	}
	order := *r.Order
	order.Request = r.ID
	for _, period := range r.Skips {
		events = append(events, s.Skip(period, order.Who).On(period.Nodes, r.At))
	}
	e := change(order).On(order.Nodes, r.At)
	e.Request = r.ID
	if e.Kind == event.Spared && len(events) > 0 { // the skips are all that it does
		return events
	}
	return append(events, e)
}

// Accept adds a new request. It replaces what earlier requests still had to
// ask Slurm for the same nodes.
func (s *State) Accept(r Request) []event.Event {
	if r.Order != nil {
		return s.acceptOrder(r)
	}
	e := event.Event{At: r.At, Kind: event.Requested, Nodes: r.Nodes, Text: string(r.Verb), Verb: r.Verb, Request: r.ID}
	for i, earlier := range s.Requests {
		switch {
		case r.NoSlurm:
			s.Requests[i].Nodes = earlier.Nodes.Without(r.Nodes)
		case GoalOf(earlier.Verb) != GoalOf(r.Verb):
			s.Requests[i].Nodes = earlier.Nodes.Filter(func(n hostlist.Name) bool {
				return !earlier.Ask.Has(n) || !r.Ask.Has(n)
			})
		}
		if len(s.Requests[i].Nodes) < len(earlier.Nodes) {
			e = e.Ending(earlier.ID, earlier.Nodes.Without(s.Requests[i].Nodes))
		}
	}
	s.Requests = append(s.Requests, r)
	if s.Trouble != nil { // try at once, so that the caller gets a fresh answer
		s.Trouble = &snapshot.Trouble{Cause: s.Trouble.Cause, Since: s.Trouble.Since}
	}
	return []event.Event{e}
}

// Served returns what the work remembers of the request.
func (r Request) Served() step.Request {
	if r.Verb == Recover {
		return step.Request{ID: r.ID}
	}
	return step.Request{ID: r.ID, Goal: GoalOf(r.Verb)}
}

// Check returns an error if no hook or command could have made the request.
func (r Request) Check() error {
	verbs := []Verb{Resume, Suspend, ResumeFail, Recover, Reconcile}
	if r.Order != nil {
		verbs = []Verb{GiveOrder, CancelOrder}
	}
	if !slices.Contains(verbs, r.Verb) {
		return fmt.Errorf("unknown request %q", r.Verb)
	}
	for name := range r.Nodes {
		if err := name.Check(); err != nil {
			return fmt.Errorf("node %q: %w", name, err)
		}
	}
	return nil
}
