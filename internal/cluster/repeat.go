package cluster

import (
	"iter"
	"time"
)

// Repeat is the flag that makes a reservation repeat, if it has one.
type Repeat string

// The ways in which a reservation repeats.
const (
	Hourly   Repeat = "HOURLY"
	Daily    Repeat = "DAILY"
	Weekdays Repeat = "WEEKDAY"
	Weekends Repeat = "WEEKEND"
	Weekly   Repeat = "WEEKLY"
)

// Repeats lists them.
var Repeats = []Repeat{Hourly, Daily, Weekdays, Weekends, Weekly}

// Periods yields the start and the end of the period that Slurm shows, and of those that follow within two years.
func (r Reservation) Periods(zone *time.Location) iter.Seq2[time.Time, time.Time] {
	return func(yield func(start, end time.Time) bool) {
		start, end, last := r.Start.In(zone), r.End.In(zone), r.Start.AddDate(2, 0, 0)
		for start.Before(last) && yield(start, end) && r.Repeats != "" {
			if r.Repeats == Hourly {
				start, end = start.Add(time.Hour), end.Add(time.Hour)
				continue
			}
			days := r.Repeats.daysAfter(start.Weekday())
			start, end = start.AddDate(0, 0, days), end.AddDate(0, 0, days) // as in Slurm, by the wall clock
		}
	}
}

func (r Repeat) daysAfter(day time.Weekday) int {
	if r == Weekly {
		return 7
	}
	for days := 1; ; days++ {
		next := (day + time.Weekday(days)) % 7
		isWeekend := next == time.Saturday || next == time.Sunday
		if r == Daily || isWeekend == (r == Weekends) {
			return days
		}
	}
}
