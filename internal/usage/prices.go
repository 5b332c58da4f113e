package usage

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A priceList is the prices setting, from some time on.
type priceList struct {
	From  time.Time `json:"from"`
	Rates []rate    `json:"rates"`
}

// A rate is what an hour costs on some nodes of one kind.
type rate struct {
	Kind   hostlist.Kind `json:"kind"`
	Nodes  string        `json:"nodes"`
	Hourly float64       `json:"hourly"`
}

// priceLists are oldest first. Time that had no price takes the next one that is set, and the first
// list also holds for all the time before it.
type priceLists []priceList

// with returns the lists with today's at their end.
func (lists priceLists) with(c Cluster, now time.Time) priceLists {
	if !c.HasPrices {
		return lists
	}
	var rates, latest []rate
	for _, r := range c.Prices {
		kinds := map[hostlist.Kind][]hostlist.Name{}
		for name := range r.Nodes {
			kind := c.Policy.Kinds.Of(name)
			kinds[kind] = append(kinds[kind], name)
		}
		for _, kind := range sortedKeys(kinds) {
			rates = append(rates, rate{kind, hostlist.Of(kinds[kind]...).String(), r.Hourly})
		}
	}
	if len(lists) > 0 {
		latest = lists[len(lists)-1].Rates
	}
	if slices.Equal(rates, latest) {
		return lists
	}
	// The clock may have been set back.
	lists = slices.DeleteFunc(slices.Clone(lists), func(list priceList) bool { return list.From.After(now) })
	return append(lists, priceList{now.Truncate(time.Second), rates})
}

// A tariff is price lists, made ready to look up.
type tariff struct {
	lists priceLists
	steps map[hostlist.Name][]priceStep
}

// A priceStep is a node's price until some time, from the end of the step before.
type priceStep struct {
	until  seconds
	hourly float64
}

const forever seconds = 1 << 62

func (lists priceLists) tariff() tariff {
	t := tariff{lists, map[hostlist.Name][]priceStep{}}
	for i, list := range lists {
		for _, r := range list.Rates {
			nodes, _ := hostlist.Expand(r.Nodes) // the store has checked it
			for name := range nodes {
				t.steps[name] = append(t.steps[name], priceStep{lists.until(i), r.Hourly})
			}
		}
	}
	return t
}

func (lists priceLists) until(i int) seconds {
	if i+1 < len(lists) {
		return unix(lists[i+1].From)
	}
	return forever
}

// charge prices some time of a node's VM.
func (t tariff) charge(name hostlist.Name, s stretch) (c charge) {
	for _, step := range t.steps[name] {
		if part := s.within(stretch{s.from, step.until}); part.length() > 0 {
			c = c.plus(charge{cost: part.length().hours() * step.hourly, priced: true})
			s.from = part.to
		}
	}
	c.unpriced = s.length()
	return c
}

// history returns the mean price of a kind's nodes in each list that has any.
func (lists priceLists) history(kind hostlist.Kind) (h history) {
	var from time.Time
	for i, list := range lists {
		var prices []float64
		for _, r := range list.Rates {
			if r.Kind == kind {
				count, _ := hostlist.Count(r.Nodes)
				prices = append(prices, slices.Repeat([]float64{r.Hourly}, count)...)
			}
		}
		if len(prices) > 0 {
			mean := Round(sum(prices)/float64(len(prices)), 9)
			h = append(h, change{From: from, Hourly: mean, Mixed: slices.Min(prices) != slices.Max(prices)})
			from = lists.until(i).in(time.UTC)
		}
	}
	return h
}

// A charge is what some time of VMs cost.
type charge struct {
	cost     float64
	priced   bool // there was a price, if only for a part
	unpriced seconds
}

func (c charge) plus(more charge) charge {
	return charge{c.cost + more.cost, c.priced || more.priced, c.unpriced + more.unpriced}
}

// amount returns nil if there was no price.
func (c charge) amount() *float64 {
	if !c.priced {
		return nil
	}
	return new(round(c.cost))
}

// costOf adds up the rounded costs, so that the sum is that of the kinds as they are shown.
func costOf(kinds map[hostlist.Kind]*totals) *float64 {
	var all charge
	for _, t := range kinds {
		all = all.plus(charge{cost: round(t.cost), priced: t.priced})
	}
	return all.amount()
}

// Price is what an hour of a kind's VM cost from some time on.
type Price struct {
	From   time.Time `json:"from"`
	Hourly float64   `json:"hourly"`
}

// A change is a kind's mean price, with the time from which it held.
type change struct {
	From   time.Time `json:"from"`
	Hourly float64   `json:"hourly"`
	Mixed  bool      `json:"mixed,omitempty"` // its nodes differ

	// Only format 1 has these.
	None    bool           `json:"none,omitempty"`   // the kind has no price
	Counted [units]seconds `json:"counted,omitzero"` // the kind's time in that day and that hour, before the change
}

// A history is a kind's prices, oldest first. The first also holds for all the time before it.
type history []change

// during returns the prices that held in a span, and whether any is a mean.
func (h history) during(s Span) (prices []Price, mixed bool) {
	for i, ch := range h {
		over := i+1 < len(h) && !h[i+1].From.After(s.From)
		toCome := i > 0 && !ch.From.Before(s.To)
		if over || toCome || ch.None {
			continue
		}
		if len(prices) == 0 {
			prices = []Price{{s.From, ch.Hourly}}
		} else if ch.Hourly != prices[len(prices)-1].Hourly {
			prices = append(prices, Price{s.clamp(ch.From), ch.Hourly})
		}
		mixed = mixed || ch.Mixed
	}
	return prices, mixed
}
