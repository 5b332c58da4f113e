package usage

import (
	"slices"
	"time"
)

// A forecast goes by the last week. Before a whole week is known, weekends may still bring it down.
const (
	week        = 7
	fewestDays  = 3
	clearMargin = 1.1
	earlyMargin = 1.5
)

// Month is this calendar month's cost so far, beside its budget.
type Month struct {
	Start    time.Time
	Budget   float64
	Cost     float64
	Forecast float64 // for the whole month; 0 in its first days

	// Neither time moves or goes away within the month, unless the budget is changed.
	Passed time.Time // the start of the day on which the cost passed the budget, or zero
	Warned time.Time // the first midnight before that at which it was clearly going to, or zero
}

// Month returns the cost of the month that now's clock shows. The ledger must have all of that month.
func (l *Ledger) Month(c Cluster, budget float64, now time.Time) Month {
	dates := MonthOf(now)
	m := Month{Start: Dates(dates, now.Location()).From, Budget: budget}
	var costs []float64 // of the days that are over
	for _, day := range l.sumDays(Dates(dates, now.Location()), l.prices.with(c, now), now) {
		var cost float64
		if priced := costOf(day.kinds); priced != nil {
			cost = *priced
		}
		m.Cost = round(m.Cost + cost)
		if m.Passed.IsZero() && m.Cost > budget {
			m.Passed = day.From
		}
		if day.To.Before(nextDay(day.From)) {
			break
		}
		costs = append(costs, cost)
		m.Forecast = forecast(costs, dates.Last.Day())
		if m.Passed.IsZero() && m.Warned.IsZero() && m.Forecast > budget*margin(len(costs)) {
			m.Warned = day.To
		}
	}
	if m.Forecast > 0 {
		m.Forecast = max(m.Forecast, m.Cost)
	}
	return m
}

// forecast expects the month's other days to be like those of the last week, but for the one that cost most.
func forecast(costs []float64, daysInMonth int) float64 {
	if len(costs) < fewestDays {
		return 0
	}
	recent := costs[max(len(costs)-week, 0):]
	usual := (sum(recent) - slices.Max(recent)) / float64(len(recent)-1)
	return round(sum(costs) + usual*float64(daysInMonth-len(costs)))
}

func margin(daysKnown int) float64 {
	if daysKnown < week {
		return earlyMargin
	}
	return clearMargin
}
