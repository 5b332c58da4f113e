package orders

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// Standing is an entry of the warm setting. It has its own nodes and times, or those of some reservations.
type Standing struct {
	Nodes       hostlist.Set
	When        schedule.Schedule
	Reservation string // a name, in which * and ? match as in a shell
	Term        schedule.Term
	Spare       int    // how many of the nodes are to be idle; with 0, all of them are up
	Where       string // file:line
}

func (s Standing) String() string {
	words := fmt.Sprintf("%s %s%s", s.Nodes, s.When, s.Term)
	if s.Reservation != "" {
		words = fmt.Sprintf("reservation %s%s", s.Reservation, s.Term)
	}
	if s.Spare > 0 {
		return fmt.Sprintf("%d spare of %s", s.Spare, words)
	}
	return words
}

// MayCome reports whether the entry can ever apply again.
func (s Standing) MayCome(now time.Time) bool {
	_, _, comes := s.When.Next(now, s.Term)
	return comes
}

// Entries is the warm setting.
type Entries []Standing

// NeedReservations reports whether Orders does.
func (e Entries) NeedReservations() bool {
	return slices.ContainsFunc(e, func(s Standing) bool { return s.Reservation != "" })
}

// Orders returns the order for the present or next period of each entry, and of each of its reservations.
// Those for reservations leave out the excluded nodes. Nodes that skip a period have an order for the one after.
func (e Entries) Orders(now time.Time, reservations []cluster.Reservation, excluded hostlist.Set,
	skips Skips) (orders []Order) {
	for _, s := range e {
		o := Order{Kind: Warm, Nodes: s.Nodes, Spare: s.Spare, Who: s.Where, Standing: true}
		if s.Reservation == "" {
			orders = append(orders, skips.applyTo(o, s.periods(now))...)
		}
		for _, r := range reservations {
			if s.follows(r) {
				o.Nodes, o.Reservation, o.Why = r.Nodes.Without(excluded), r.Name, "reservation "+r.Name
				orders = append(orders, skips.applyTo(o, s.periodsOf(r, now))...)
			}
		}
	}
	return orders
}

// periods yields the start and the end of each, from the present one on.
type periods = iter.Seq2[time.Time, time.Time]

func (s Standing) periods(now time.Time) periods {
	return func(yield func(from, until time.Time) bool) {
		for from, until, comes := s.When.Next(now, s.Term); comes; from, until, comes = s.When.Next(until, s.Term) {
			if !yield(from, until) || until.IsZero() {
				return
			}
		}
	}
}

// periodsOf goes on past the one period that Slurm shows, as that may be on a holiday.
func (s Standing) periodsOf(r cluster.Reservation, now time.Time) periods {
	return func(yield func(from, until time.Time) bool) {
		for from, until := range r.Periods(now.Location()) {
			date := schedule.DateOf(from)
			if s.Term.EndsBefore(date) || s.Term.Has(date) && until.After(now) && !yield(from, until) {
				return
			}
		}
	}
}

func (s Standing) follows(r cluster.Reservation) bool {
	plain := strings.NewReplacer("/", "\x00").Replace           // a name is no path, so * matches a slash too
	named, _ := path.Match(plain(s.Reservation), plain(r.Name)) // the settings have checked the pattern
	return named && !r.Maintenance
}

// nearStandingOrders returns those that have begun, or soon will. While Slurm does not say what is
// reserved, the orders for reservations stay as they are.
func (k *Keeper) nearStandingOrders() (orders []Order) {
	var reservations snapshot.Fact[[]cluster.Reservation]
	if k.given.Standing.NeedReservations() {
		reservations = k.read.Reservations()
	}
	for _, o := range k.state.Orders {
		if o.Reservation != "" && reservations.Err != nil && !o.over(k.read.Now) {
			orders = append(orders, o)
		}
	}
	standing := k.given.Standing.Orders(k.read.Now, reservations.Value, k.given.Excluded, k.state.Skips)
	k.countTogether(standing)
	for _, o := range standing {
		near := o.Nodes.Filter(func(name hostlist.Name) bool { return k.begun(o, name, timerGap) })
		if len(near) > 0 || slices.ContainsFunc(k.state.Orders, o.SameAs) {
			orders = append(orders, o)
		}
	}
	return orders
}

// SameAs reports whether both are for one period of one standing order.
func (o Order) SameAs(other Order) bool {
	sameEntry := o.Who == other.Who && o.Spare == other.Spare && o.Reservation == other.Reservation
	// Only a reservation's start can move. That of many whole days in a row is not exact.
	sameStart := o.Reservation == "" || o.From.Equal(other.From)
	return sameEntry && sameStart && o.Until.Equal(other.Until) && maps.Equal(o.Nodes, other.Nodes)
}
