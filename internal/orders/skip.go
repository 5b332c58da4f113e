package orders

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Skip is one period of a standing order that a person has cancelled for some nodes. It names the period by
// its end, as the entry's line can move in the settings.
type Skip struct {
	Nodes hostlist.Set `json:"nodes"`
	Until time.Time    `json:"until" clock:"fixed"`
}

// Skips is the periods that are skipped, and have not ended.
type Skips []Skip

// of returns the nodes that skip the period with that end.
func (skips Skips) of(until time.Time) hostlist.Set {
	nodes := hostlist.Set{}
	for _, skip := range skips {
		if skip.Until.Equal(until) {
			maps.Copy(nodes, skip.Nodes)
		}
	}
	return nodes
}

// applyTo gives each of the order's nodes the first of the periods that it does not skip.
func (skips Skips) applyTo(o Order, all periods) (orders []Order) {
	left := o.Nodes
	for o.From, o.Until = range all {
		o.Nodes = left.Without(skips.of(o.Until))
		if len(o.Nodes) > 0 {
			orders, left = append(orders, o), left.Without(o.Nodes)
		}
		if len(left) == 0 {
			break
		}
	}
	return orders
}

// Has reports whether the node skips any period.
func (skips Skips) Has(name hostlist.Name) bool {
	return slices.ContainsFunc(skips, func(skip Skip) bool { return skip.Nodes.Has(name) })
}

// Skip cancels the period of a standing order for its nodes.
func (s *State) Skip(period Order, who string) event.Event {
	s.Skips = append(slices.Clip(s.Skips), Skip{period.Nodes, period.Until})
	return event.Event{
		Kind: event.Skipped, Order: Warm, Nodes: period.Nodes,
		Text: fmt.Sprintf("%s has cancelled one period: %s", who, period),
	}
}

// FirstPeriods returns, of the standing orders, the present periods of the nodes, or else the next one of each.
// Each has only those nodes.
func FirstPeriods(all []Order, nodes hostlist.Set, now time.Time) (first []Order) {
	all = slices.SortedStableFunc(slices.Values(all), func(a, b Order) int { return a.From.Compare(b.From) })
	left := nodes
	for _, o := range all {
		among := left
		if !o.From.After(now) {
			among = nodes
		}
		o.Nodes = among.Filter(o.Nodes.Has)
		if o.Standing && len(o.Nodes) > 0 {
			first, left = append(first, o), left.Without(o.Nodes)
		}
	}
	return first
}

// ForgetSkips forgets those whose periods have ended.
func (s *State) ForgetSkips(now time.Time) {
	s.Skips = slices.DeleteFunc(slices.Clone(s.Skips), func(skip Skip) bool { return !now.Before(skip.Until) })
}
