package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// Format 1 had no lives, but sums by kind for each day, and for each of its last 48 hours. Those cannot be turned
// into lives, so they stay as they are, and reports add them in. The lives begin with its last look.

// format1 is what is still of use in a file of that format.
type format1 struct {
	Began     time.Time `json:"began,omitzero"`
	LastLook  time.Time `json:"last_look,omitzero"`
	LastEvent time.Time `json:"last_event,omitzero"`

	Nodes map[hostlist.Name]struct {
		VM    bool     `json:"vm,omitempty"`
		Doing activity `json:"doing,omitempty"`
	} `json:"nodes,omitempty"`

	Days   map[Date]period    `json:"days,omitempty"`
	Hours  map[seconds]period `json:"hours,omitempty"` // by their start
	Breaks []Span             `json:"breaks,omitempty"`

	prices map[hostlist.Kind]history
}

// A period is a day or an hour.
type period struct {
	Observed seconds                  `json:"observed"`
	Kinds    map[hostlist.Kind]totals `json:"kinds,omitempty"`
	Pool     string                   `json:"pool,omitempty"` // the hostlist of the nodes that had a VM on a day
}

// A unit is the length of a period.
type unit int

const (
	aDay unit = iota
	anHour
	units
)

// otherKinds stands for a period's kinds beyond the first 32.
const otherKinds hostlist.Kind = "(other)"

// withPast returns the latest records, with the days that had been moved to another file.
func (f format1) withPast(past format1) format1 {
	for date, day := range past.Days {
		if _, recent := f.Days[date]; !recent {
			put(&f.Days, date, day)
		}
	}
	return f
}

// continued returns a ledger that goes on from the last look. After a break, which format 1 does not count, it
// begins now.
func (f format1) continued(kinds cluster.Kinds, now seconds) Ledger {
	at := unix(f.LastLook)
	if now-at > longestSilence {
		at = now
	}
	l := Ledger{Began: at, LastLook: at, Compared: at, LastEvent: f.LastEvent, LastChange: f.LastLook}
	for _, name := range hostlist.Keys(f.Nodes).Sorted() {
		if n := f.Nodes[name]; n.VM {
			first := phase{From: at, Doing: n.Doing}
			l.Lives = append(l.Lives, &life{Node: name, Kind: kinds.Of(name), Phases: []phase{first}})
		}
	}
	return l
}

// begin returns the first look, unless the oldest day is another. It is zero if there are no days.
func (f format1) begin(zone *time.Location) time.Time {
	if len(f.Days) == 0 {
		return time.Time{}
	}
	if oldest := slices.Min(slices.Collect(maps.Keys(f.Days))); oldest != dateOf(f.Began.In(zone)) {
		return oldest.start(zone)
	}
	return f.Began.In(zone)
}

// history returns a kind's prices. If they end with none, the first of the later ones fills that time.
func (f format1) history(kind hostlist.Kind, later priceLists) history {
	h, next := slices.Clone(f.prices[kind]), later.history(kind)
	switch last := len(h) - 1; {
	case len(next) == 0:
	case last < 0:
		h = next[:1]
	case h[last].None:
		h[last].None, h[last].Hourly, h[last].Mixed = false, next[0].Hourly, next[0].Mixed
	}
	return h
}

// sum takes a day whole, unless the span leaves out its first hours.
func (f format1) sum(s Span, later priceLists) (kinds map[hostlist.Kind]*totals, observed seconds) {
	take := func(p period, whole stretch, u unit) {
		observed += p.Observed
		for kind, t := range p.Kinds {
			t.charge = f.history(kind, later).charge(t.total(), whole, u)
			totalsOf(&kinds, kind).add(t)
		}
	}
	day := Span{s.From, nextDay(s.From)}.stretch()
	if s.From.Equal(startOfDay(s.From)) {
		take(f.Days[dateOf(s.From)], day, aDay)
		return kinds, observed
	}
	for _, start := range sortedKeys(f.Hours) {
		if day.has(start) {
			take(f.Hours[start], stretch{start, start + secondsOf(time.Hour)}, anHour)
		}
	}
	return kinds, observed
}

// charge prices the time that was used in a whole day or hour.
func (h history) charge(used seconds, period stretch, u unit) (c charge) {
	for i, ch := range slices.Backward(h) {
		if i > 0 && unix(ch.From) >= period.to {
			continue
		}
		var before seconds
		within := i > 0 && unix(ch.From) > period.from
		if within {
			before = min(ch.Counted[u], used)
		}
		if ch.None {
			c.unpriced += used - before
		} else {
			c = c.plus(charge{cost: (used - before).hours() * ch.Hourly, priced: true})
		}
		if !within {
			return c
		}
		used = before
	}
	return charge{unpriced: used}
}

// shareOut divides a day. Jobs pay only for their own time, at the kind's mean price of that day.
func (f format1) shareOut(d day, c Cluster, jobs []slurm.Allocation, to *shares) {
	pool, _ := hostlist.Expand(f.Days[dateOf(d.From)].Pool)
	counted := d.stretch().within(stretch{unix(f.begin(d.From.Location())), unix(f.LastLook)})
	uses := map[hostlist.Name][]use{}
	for _, job := range jobs {
		ran := stretch{unix(job.Start), unix(cmp.Or(job.End, d.To))}.within(counted)
		if ran.length() == 0 || job.Runaway {
			continue
		}
		for name := range job.Nodes {
			if pool.Has(name) || len(pool) == 0 { // the earliest releases did not record it
				uses[name] = append(uses[name], to.use(job, ran))
			}
		}
	}
	used := map[hostlist.Kind]map[*share]float64{}
	for _, name := range sortedKeys(uses) {
		kind := d.oldKindOf(name, c)
		hours := used[kind]
		for s, running := range sweep(uses[name], nil) {
			for payer, part := range split(running) {
				put(&hours, payer, hours[payer]+part*f.observed(s).hours())
			}
		}
		used[kind] = hours
	}
	for kind, t := range d.old {
		price, claimed := t.cost/max(t.total(), 1).hours(), sum(slices.Collect(maps.Values(used[kind])))
		granted := min(claimed, (t.Time[busy] + t.Time[idle]).hours()) // jobs cannot have had more
		for payer, hours := range used[kind] {
			if hours > 0 {
				payer.pay(hours*granted/claimed, price*hours*granted/claimed, true)
			}
		}
		rest := t.total().hours() - granted
		to.of(NoJob).pay(rest, rest*price, false)
	}
}

// observed returns how much of a stretch lies in no break.
func (f format1) observed(s stretch) seconds {
	length := s.length()
	for _, b := range f.Breaks {
		length -= s.within(b.stretch()).length()
	}
	return length
}

// oldKindOf returns the kind under which a node was counted. slurm.conf may have changed since.
func (d day) oldKindOf(name hostlist.Name, c Cluster) hostlist.Kind {
	for _, kind := range []hostlist.Kind{c.Policy.Kinds.Of(name), name.Kind()} {
		if d.old[kind] != nil {
			return kind
		}
	}
	return otherKinds
}
