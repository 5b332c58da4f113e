package orders

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Kind is what an order asks for. Each has a file of its own.
type Kind = event.OrderKind

// The kinds of order.
const (
	Warm     Kind = "warm"      // the nodes are up
	Keep     Kind = "keep"      // their VMs stay as they are, and get no new job
	Pause    Kind = "pause"     // no run is queued
	WhenIdle Kind = "when_idle" // each node is suspended once its jobs have ended
)

// Order is something that an administrator wants for some nodes, for some time. It
// lasts only while we act on it: if we stop, Slurm goes on suspending idle nodes.
type Order struct {
	Kind  Kind         `json:"kind"`
	Nodes hostlist.Set `json:"nodes,omitempty"`
	Spare int          `json:"spare,omitempty"` // if set, only this many of the nodes are kept idle
	From  time.Time    `json:"from,omitzero" clock:"fixed"`
	Until time.Time    `json:"until,omitzero" clock:"fixed"` // zero if it has no end
	Who   string       `json:"who"`
	Why   string       `json:"why,omitempty"`

	Request event.RequestID `json:"request,omitempty"` // that gave it, if a command did

	Reservation  string `json:"reservation,omitempty"`   // whose nodes and times it has
	Standing     bool   `json:"standing,omitempty"`      // it comes from the settings, whose file and line are in Who
	AfterFailure bool   `json:"after_failure,omitempty"` // the keep_failed setting gave it

	// Begun has the nodes whose time has come. It stays so, even if the lead gets shorter.
	Begun      hostlist.Set `json:"begun,omitempty"`
	Served     hostlist.Set `json:"served,omitempty"` // a pause still builds these, as jobs already have them
	Unmet      *fault.Cause `json:"unmet,omitempty"`  // why it cannot be met now
	UnmetSince time.Time    `json:"unmet_since,omitzero"`
}

func (o Order) String() string {
	if o.Until.IsZero() {
		return o.Wish() + ", " + o.Origin()
	}
	return o.Wish() + " until " + o.Until.Format(text.DateLayout(o.Until, o.From)+" 15:04") + ", " + o.Origin()
}

// Wish says what the order asks for.
func (o Order) Wish() string {
	if o.Spare > 0 {
		return fmt.Sprintf("%d spare of %s", o.Spare, o.Nodes)
	}
	return fmt.Sprintf(map[Kind]string{
		Warm: "warm %s", Keep: "keep the VM of %s", Pause: "pause scaling%s",
		WhenIdle: "suspend %s when idle",
	}[o.Kind], o.Nodes)
}

// Origin says who gave the order, and why.
func (o Order) Origin() string {
	if o.Why == "" {
		return "by " + o.Who
	}
	return "by " + o.Who + ": " + o.Why
}

// told returns the event of the order's beginning, or of its end.
func (o Order) told(kind event.Kind) event.Event {
	return event.Event{Kind: kind, Order: o.Kind, Nodes: o.Nodes, Text: o.String()}
}

func (o Order) over(now time.Time) bool {
	return !o.Until.IsZero() && !now.Before(o.Until) || len(o.Nodes) == 0 && o.Kind != Pause
}

// OrderFor returns the order of that kind for the node, if there is one.
func (s State) OrderFor(kind Kind, name hostlist.Name) *Order {
	return s.findOrder(func(o Order) bool { return o.Kind == kind && o.Nodes.Has(name) })
}

func (s State) findOrder(match func(Order) bool) *Order {
	if i := slices.IndexFunc(s.Orders, match); i >= 0 {
		return &s.Orders[i]
	}
	return nil
}

// Ordered returns the nodes of all orders of that kind.
func (s State) Ordered(kind Kind) hostlist.Set {
	nodes := hostlist.Set{}
	for _, o := range s.Orders {
		if o.Kind == kind {
			maps.Copy(nodes, o.Nodes)
		}
	}
	return nodes
}

// cancel takes the nodes out of the orders of that kind, or ends a pause.
func (s *State) cancel(kind Kind, nodes hostlist.Set) {
	var orders []Order
	for _, o := range s.Orders {
		if o.Kind == kind && !o.Standing {
			o.Nodes = o.Nodes.Without(nodes)
			if len(o.Nodes) == 0 {
				continue
			}
		}
		orders = append(orders, o)
	}
	s.Orders = orders
}

// Give adds an order. Warm orders add up; any other replaces the last.
func (s *State) Give(o Order) event.Event {
	if o.Kind != Warm {
		s.cancel(o.Kind, o.Nodes)
	}
	s.Orders = append(s.Orders, o)
	return o.told(event.Ordered)
}

// Cancel ends the orders of that kind for the nodes of o, or ends a pause.
func (s *State) Cancel(o Order) event.Event {
	isEnded := func(old Order) bool {
		return old.Kind == o.Kind && !old.Standing && (o.Kind == Pause || old.Nodes.Any(o.Nodes.Has))
	}
	if s.findOrder(isEnded) == nil {
		return event.Event{Kind: event.Spared, Text: fmt.Sprintf("%s had no %s order to cancel", o.Who, o.Kind)}
	}
	s.cancel(o.Kind, o.Nodes)
	return event.Event{
		Kind: event.OrderEnded, Order: o.Kind, Nodes: o.Nodes,
		Text: fmt.Sprintf("%s has cancelled the %s order", o.Who, o.Kind),
	}
}

// Renew ends the orders that are over, and begins the standing ones whose time is near.
func (k *Keeper) Renew() {
	k.state.ForgetSkips(k.read.Now)
	standing := k.nearStandingOrders()
	var orders []Order
	for _, o := range k.state.Orders {
		i := slices.IndexFunc(standing, o.SameAs)
		switch {
		case o.over(k.read.Now), o.Standing && i < 0:
			k.log.Add(o.Nodes, o.told(event.OrderEnded))
			continue
		case o.Standing:
			standing = slices.Delete(standing, i, i+1)
		}
		orders = append(orders, o)
		if !o.Until.IsZero() {
			k.read.Due(o.Until)
		}
	}
	for _, o := range standing {
		k.log.Add(o.Nodes, o.told(event.Ordered))
	}
	k.state.Orders = slices.Concat(orders, standing)
}

func (k *Keeper) give(o Order) {
	k.state.Orders = append(k.state.Orders, o)
	k.log.Add(o.Nodes, o.told(event.Ordered))
}
