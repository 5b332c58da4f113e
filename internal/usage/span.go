package usage

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
)

// seconds is a length of time, or a time as Unix counts it.
type seconds int64

func secondsOf(d time.Duration) seconds { return seconds(d / time.Second) }

func unix(t time.Time) seconds { return seconds(t.Unix()) }

func (s seconds) hours() float64 { return float64(s) / 3600 }

func (s seconds) in(zone *time.Location) time.Time { return time.Unix(int64(s), 0).In(zone) }

// A stretch is a Span to compute with. It is empty if it does not end after it begins.
type stretch struct{ from, to seconds }

func (s stretch) length() seconds { return max(s.to-s.from, 0) }

func (s stretch) has(t seconds) bool { return s.from <= t && t < s.to }

func (s stretch) within(other stretch) stretch {
	return stretch{max(s.from, other.from), min(s.to, other.to)}
}

func (s stretch) widened(by seconds) stretch { return stretch{s.from - by, s.to + by} }

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Since returns the time before now. It starts with a whole hour or, if that is
// more than two days ago, a whole day.
func Since(back time.Duration, now time.Time) Span {
	from := now.Add(-back)
	if back <= 48*time.Hour {
		return Span{startOfHour(from), nextDay(now)}
	}
	return Span{startOfDay(from), nextDay(now)}
}

// Dates returns the time from the start of the first date to the end of the last. With no first date, From is zero.
func Dates(d schedule.Dates, zone *time.Location) Span {
	s := Span{To: schedule.Reach(d.Last.AddDate(0, 0, 1), zone)}
	if !d.First.IsZero() {
		s.From = schedule.Reach(d.First, zone)
	}
	return s
}

// MonthOf returns the dates of the month that t's clock shows.
func MonthOf(t time.Time) schedule.Dates {
	first := time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
	return schedule.Dates{First: first, Last: first.AddDate(0, 1, -1)}
}

func (s Span) stretch() stretch { return stretch{unix(s.From), unix(s.To)} }

// clamp returns the whole second within the span that is nearest to t.
func (s Span) clamp(t time.Time) time.Time {
	t = t.Truncate(time.Second)
	if t.After(s.To) {
		t = s.To
	}
	return clock.Later(s.From, t).In(s.To.Location())
}

// Date is a day in the controller's time zone, such as 2027-01-12.
type Date string

func dateOf(t time.Time) Date { return Date(t.Format(time.DateOnly)) }

func (d Date) start(zone *time.Location) time.Time {
	date, _ := time.Parse(time.DateOnly, string(d))
	return schedule.Reach(date, zone)
}

// startOfDay and nextDay are also right where the clocks skip midnight.
func startOfDay(t time.Time) time.Time { return schedule.Reach(schedule.DateOf(t), t.Location()) }

func nextDay(t time.Time) time.Time {
	return schedule.Reach(schedule.DateOf(t).AddDate(0, 0, 1), t.Location())
}

// startOfHour differs from Truncate in zones such as India's.
func startOfHour(t time.Time) time.Time {
	return t.Truncate(time.Minute).Add(-time.Duration(t.Minute()) * time.Minute)
}
