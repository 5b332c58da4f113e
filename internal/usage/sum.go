package usage

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// totals is what the VMs of one kind did in some time. The tags are those of format 1.
type totals struct {
	Time     [activities]seconds `json:"time"`
	Teardown seconds             `json:"teardown,omitempty"` // the part of Time[poweredDown] that every suspend takes
	Waits    map[seconds]int     `json:"waits,omitempty"`    // the cold starts, by how long they took
	Failures int                 `json:"failures,omitempty"`
	WhatIf   whatIf              `json:"what_if,omitzero"`
	charge
}

// longestTeardown keeps a VM that was kept or forgotten out of the price of a cold start.
const longestTeardown = 5 * usualStep

func totalsOf(kinds *map[hostlist.Kind]*totals, kind hostlist.Kind) *totals {
	if (*kinds)[kind] == nil {
		put(kinds, kind, &totals{})
	}
	return (*kinds)[kind]
}

func (t *totals) add(more totals) {
	for a, s := range more.Time {
		t.Time[a] += s
	}
	for took, n := range more.Waits {
		put(&t.Waits, took, t.Waits[took]+n)
	}
	t.Teardown += more.Teardown
	t.Failures += more.Failures
	t.WhatIf.add(more.WhatIf)
	t.charge = t.plus(more.charge)
}

func (t *totals) total() seconds { return sum(t.Time[:]) }

func (t *totals) coldStarts() int { return sum(slices.Collect(maps.Values(t.Waits))) }

func (t *totals) medianWait() seconds {
	left := (t.coldStarts() + 1) / 2
	for _, took := range sortedKeys(t.Waits) {
		left -= t.Waits[took]
		if left <= 0 {
			return took
		}
	}
	return 0
}

// A day is the part of one that lies in a report.
type day struct {
	Span
	observed seconds
	kinds    map[hostlist.Kind]*totals
	old      map[hostlist.Kind]*totals // the part of those that format 1 has counted
}

// sumDays adds up each day of a span, until now.
func (l *Ledger) sumDays(s Span, prices priceLists, now time.Time) (days []day) {
	for from := s.From; from.Before(s.To) && !from.After(now); from = nextDay(from) {
		d := day{Span: Span{from, clock.Earlier(nextDay(from), now.Truncate(time.Second))}}
		d.old, d.observed = l.old.sum(d.Span, prices)
		d.observed = min(d.observed+l.recorded(d.stretch()).length(), d.stretch().length())
		for kind, t := range d.old {
			totalsOf(&d.kinds, kind).add(*t)
		}
		days = append(days, d)
	}
	whole, tariff := l.recorded(s.stretch()), prices.tariff()
	dayAt := func(t seconds) *day {
		return &days[max(sort.Search(len(days), func(i int) bool { return unix(days[i].From) > t })-1, 0)]
	}
	count := func(at seconds, kind hostlist.Kind, more totals) {
		if whole.has(at) && at <= unix(now) {
			totalsOf(&dayAt(at).kinds, kind).add(more)
		}
	}
	for _, v := range l.Lives {
		for rest, p := range v.stretches(unix(now)) {
			for rest = rest.within(whole).within(stretch{0, unix(now)}); rest.length() > 0; {
				part := rest.within(dayAt(rest.from).stretch())
				t := totals{charge: tariff.charge(v.Node, part)}
				t.Time[p.Doing], rest.from = part.length(), part.to
				count(part.from, v.Kind, t)
			}
		}
		if v.Wait > 0 {
			count(v.ready(unix(now)), v.Kind, totals{Waits: map[seconds]int{v.Wait: 1}})
		}
		if last := v.last(); v.Gone > last.From && last.Doing == poweredDown {
			count(last.From, v.Kind, totals{Teardown: min(v.Gone-last.From, longestTeardown)})
		}
	}
	for _, f := range l.Failures {
		if !f.Dropped {
			count(f.At, f.Kind, totals{Failures: 1})
		}
	}
	return days
}

// recorded returns the part of a stretch for which the ledger has the lives.
func (l *Ledger) recorded(s stretch) stretch {
	return s.within(stretch{cmp.Or(l.Began, forever), forever})
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
