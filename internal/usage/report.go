package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Report is the usage of a stretch of time.
type Report struct {
	Span
	ObservedHours    float64  `json:"observed_hours"`
	NotObservedHours float64  `json:"not_observed_hours"`
	NotObserved      []Span   `json:"not_observed"` // the times of which there are no records
	Hours            Hours    `json:"hours"`
	Cost             *float64 `json:"cost,omitempty"` // of the kinds that have a price
	Kinds            []Kind   `json:"kinds"`
	Days             []Day    `json:"days"`
	By               Payer    `json:"by,omitempty"`
	Shares           []Share  `json:"shares,omitempty"` // they add up to Hours.Total and Cost
	// HoursWithoutJobs are busy hours for which sacct shows no job, if they are too many to be an error of measure.
	HoursWithoutJobs float64 `json:"busy_hours_without_jobs,omitempty"`
	// RunawayJobs have no end in the accounting, though slurmctld does not run them. They pay nothing.
	RunawayJobs int `json:"runaway_jobs,omitempty"`

	RecordsBegin time.Time `json:"records_begin,omitzero"`
	Stopped      time.Time `json:"-"` // the last look, if no more are coming

	ledger *Ledger
	prices priceLists
	days   []day
	now    seconds
}

// Hours is the time of VMs, by what Slurm was doing with their nodes.
type Hours struct {
	Booting     float64 `json:"booting"`
	Busy        float64 `json:"busy"`
	Idle        float64 `json:"idle"`
	PoweredDown float64 `json:"powered_down"` // being destroyed, kept or an orphan
	Total       float64 `json:"total"`
}

// Kind is the usage of one kind of node.
type Kind struct {
	Kind          hostlist.Kind `json:"kind"`
	Hours         Hours         `json:"hours"`
	ColdStarts    int           `json:"cold_starts"`
	MedianWait    float64       `json:"median_wait_seconds,omitempty"`
	Failures      int           `json:"failures"`
	Cost          *float64      `json:"cost,omitempty"`
	UnpricedHours float64       `json:"unpriced_hours,omitempty"`       // the cost leaves them out
	Prices        []Price       `json:"prices,omitempty"`               // those that held in the period
	MixedPrices   bool          `json:"mixed_prices,omitempty"`         // its nodes differ, and Prices are means
	SuspendTime   *float64      `json:"suspend_time_seconds,omitempty"` // today's, if all its nodes have the same
	IdleGaps      int           `json:"idle_gaps"`
	Advice        []Advice      `json:"advice"`
}

// Day is the part of a day that lies in the report.
type Day struct {
	Date             Date     `json:"date"`
	Hours            Hours    `json:"hours"`
	Cost             *float64 `json:"cost,omitempty"`
	NotObservedHours float64  `json:"not_observed_hours"`
}

// Report sums up a span from Since or Dates, until now. A zero From is the start of the records.
func (l *Ledger) Report(c Cluster, s Span, now time.Time) Report {
	now = now.Truncate(time.Second)
	r := Report{
		Kinds: []Kind{}, Days: []Day{}, RecordsBegin: l.begin(now.Location()),
		ledger: l, prices: l.prices.with(c, now), now: unix(now),
	}
	r.Span = Span{s.From, clock.Earlier(s.To, now)}
	if s.From.IsZero() {
		r.From = startOfDay(clock.Earlier(cmp.Or(r.RecordsBegin, now), r.To.Add(-time.Second)))
	}
	if l.LastLook > 0 && r.now-l.LastLook > longestSilence {
		r.Stopped = l.LastLook.in(now.Location())
	}
	r.days = l.sumDays(Span{r.From, s.To}, r.prices, now)
	var kinds map[hostlist.Kind]*totals
	var observed seconds
	for _, d := range r.days {
		for kind, t := range d.kinds {
			totalsOf(&kinds, kind).add(*t)
		}
		observed += d.observed
		missed := d.stretch().length() - d.observed
		r.Days = append(r.Days, Day{dateOf(d.From), hoursOf(d.kinds), costOf(d.kinds), round(missed.hours())})
	}
	l.addGaps(kinds, l.recorded(r.stretch()), r.now)
	r.Hours, r.Cost, r.NotObserved = hoursOf(kinds), costOf(kinds), r.notObserved()
	r.ObservedHours, r.NotObservedHours = round(observed.hours()), round((r.stretch().length() - observed).hours())
	suspendTimes := c.suspendTimes()
	for _, kind := range sortedKeys(kinds) {
		t := kinds[kind]
		k := Kind{
			Kind: kind, Hours: t.hours(), ColdStarts: t.coldStarts(), MedianWait: float64(t.medianWait()),
			Failures: t.Failures, Cost: t.amount(), UnpricedHours: round(t.unpriced.hours()),
			IdleGaps: t.WhatIf.Gaps, Advice: t.advice(),
		}
		k.Prices, k.MixedPrices = r.history(kind).during(r.Span)
		if len(suspendTimes[kind]) == 1 {
			k.SuspendTime = new(suspendTimes[kind][0].Seconds())
		}
		r.Kinds = append(r.Kinds, k)
	}
	return r
}

// begin returns where the records begin. It is zero if there are none.
func (l *Ledger) begin(zone *time.Location) time.Time {
	if l.Began == 0 {
		return l.old.begin(zone)
	}
	return clock.Earlier(l.old.begin(zone), l.Began.in(zone))
}

// notObserved returns the time before the records, and what format 1 did not count.
func (r Report) notObserved() []Span {
	old, began := r.ledger.old, cmp.Or(r.ledger.Began, r.now).in(time.UTC)
	breaks := []Span{{To: cmp.Or(r.RecordsBegin, began)}}
	if !old.LastLook.IsZero() {
		breaks = slices.Concat(breaks, old.Breaks, []Span{{old.LastLook, began}})
	}
	spans := []Span{}
	for _, b := range breaks {
		b = Span{r.clamp(b.From), r.clamp(b.To)}
		if b.From.Before(b.To) {
			spans = append(spans, b)
		}
	}
	return spans
}

// history returns a kind's prices, from before the lives and since.
func (r Report) history(kind hostlist.Kind) history {
	old, h := r.ledger.old.history(kind, r.prices), r.prices.history(kind)
	if len(h) > 0 {
		h[0].From = r.ledger.old.LastLook
	}
	return append(old, h...)
}

// suspendTimes returns the different ones that each kind's nodes have today.
func (c Cluster) suspendTimes() map[hostlist.Kind][]time.Duration {
	all := map[hostlist.Kind][]time.Duration{}
	for name := range c.Policy.Declared {
		kind := c.Policy.Kinds.Of(name)
		if limit, suspends := c.Policy.SuspendTime(name); suspends && !slices.Contains(all[kind], limit) {
			all[kind] = append(all[kind], limit)
		}
	}
	return all
}

func hoursOf(kinds map[hostlist.Kind]*totals) Hours {
	var all totals
	for _, t := range kinds {
		all.add(*t)
	}
	return all.hours()
}

func (t *totals) hours() Hours {
	of := func(a activity) float64 { return round(t.Time[a].hours()) }
	return Hours{
		Booting: of(booting), Busy: of(busy), Idle: of(idle), PoweredDown: of(poweredDown),
		Total: round(t.total().hours()),
	}
}

// Observed returns the report's span, without the time before the records.
func (r Report) Observed() Span { return Span{r.clamp(cmp.Or(r.RecordsBegin, r.To)), r.To} }
