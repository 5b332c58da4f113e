package usage

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// Payer is what the cost is shared out by.
type Payer string

// The payers.
const (
	Account Payer = "account"
	User    Payer = "user"
)

// NoJob names the share of the time that no job answers for.
const NoJob = "(no job)"

// Share is what one account or user pays for.
type Share struct {
	Name     string   `json:"name"`
	JobHours float64  `json:"job_hours"` // the part of Hours in which its jobs ran
	Hours    float64  `json:"hours"`
	Cost     *float64 `json:"cost,omitempty"`
}

const (
	// longestBusy is how long a VM can seem busy with no job, as Slurm is looked at only now and then.
	longestBusy = 5 * usualStep
	// longestWait is how long after a job gave up on a node that node may still come up, or fail.
	longestWait = 24 * longestStart
	// longestStart is how long a new VM's first job may have waited for its other nodes.
	longestStart = 60 * usualStep
)

// JobSpan returns the time whose jobs ShareOut needs. A VM's first and last jobs can lie outside the report.
func (r Report) JobSpan() Span {
	s := r.Observed().stretch()
	for _, v := range r.ledger.Lives {
		if life := v.lifetime(r.now); life.within(r.stretch()).length() > 0 {
			s = stretch{min(s.from, life.from), max(s.to, life.to)}
		}
	}
	return Span{s.from.in(r.To.Location()), s.to.in(r.To.Location())}
}

// ShareOut divides the report's hours and cost among the jobs, and the reservations' accounts.
func (r *Report) ShareOut(c Cluster, jobs []slurm.Allocation, by Payer) {
	all, tariff := &shares{by: by}, r.prices.tariff()
	whole, uses := r.ledger.recorded(r.stretch()), r.uses(jobs, all)
	for _, v := range r.ledger.Lives {
		all.divide(v, uses[v], r.now, func(s stretch) (hours, cost float64) {
			return s.within(whole).length().hours(), tariff.charge(v.Node, s.within(whole)).cost
		})
	}
	for _, d := range r.days {
		if len(d.old) > 0 {
			r.ledger.old.shareOut(d, c, jobs, all)
		}
	}
	r.By, r.Shares = by, all.rounded(r.Hours.Total, r.Cost)

	// Busy time is only known to the minute, and Slurm can take half of one to start a job on a new node.
	slack, missing := r.Hours.Busy/5+longestBusy.hours(), r.Hours.Busy
	for _, k := range r.Kinds {
		slack += float64(k.ColdStarts) * usualStep.hours()
	}
	for _, s := range r.Shares {
		missing -= s.JobHours
	}
	if missing > slack {
		r.HoursWithoutJobs = round(missing)
	}
}

// A use is a job's time on one VM.
type use struct {
	stretch
	weight float64
	payer  *share
}

// A boot is a node's attempt to come up. One that never joined Slurm has no VM and no uptime.
type boot struct {
	stretch
	vm     *life
	uptime stretch
}

// boots returns each node's, oldest first.
func (l *Ledger) boots(now seconds) map[hostlist.Name][]boot {
	all := map[hostlist.Name][]boot{}
	for _, v := range l.Lives {
		b := boot{stretch: v.lifetime(now)}
		if up, joined := v.uptime(now); joined {
			b = boot{stretch{v.built(), up.from}, v, up}
		}
		all[v.Node] = append(all[v.Node], b)
	}
	for _, f := range l.Failures {
		all[f.Node] = append(all[f.Node], boot{stretch: stretch{f.At, f.At}})
	}
	for _, boots := range all {
		slices.SortFunc(boots, func(a, b boot) int { return cmp.Compare(a.from, b.from) })
	}
	return all
}

// uses returns the jobs that ran on each VM, and counts the runaways.
func (r *Report) uses(jobs []slurm.Allocation, payers *shares) map[*life][]use {
	all, boots := map[*life][]use{}, r.ledger.boots(r.now)
	for _, job := range jobs {
		if job.Runaway {
			r.RunawayJobs++
			continue
		}
		held := stretch{unix(job.Start), unix(cmp.Or(job.End, r.now.in(r.To.Location())))}
		for _, b := range bootsUnder(job, held, boots) {
			// A job of no length pays for a boot like any other.
			ran := held.within(b.uptime)
			all[b.vm] = append(all[b.vm], payers.use(job, stretch{ran.from, max(ran.to, ran.from+1)}))
		}
	}
	return all
}

// bootsUnder returns the VMs that a job ran on. Slurm gives a job its nodes before they are up, so one that was
// cancelled or requeued while it waited for any of them has none.
func bootsUnder(job slurm.Allocation, held stretch, all map[hostlist.Name][]boot) (under []boot) {
	for name := range job.Nodes {
		boots := all[name]
		first := max(sort.Search(len(boots), func(i int) bool { return boots[i].from > held.from })-1, 0)
		for first > 0 && boots[first].vm == nil { // a node can fail, and keep its VM
			first--
		}
		wasUp, waited := false, false
		for _, b := range boots[first:] {
			if b.from > held.to+longestWait {
				break
			}
			// A short job can finish before the follower sees that its node is up.
			joined := b.uptime.from < held.to || job.Finished && b.from <= held.to
			// It can also start and finish in the very second in which the node goes down.
			stillUp := held.from < b.uptime.to || job.Finished && held.to == b.uptime.to
			if b.vm != nil && joined && stillUp {
				under, wasUp = append(under, b), true
			}
			waited = waited || b.to >= held.from
		}
		if waited && !wasUp && !job.Finished {
			return nil
		}
	}
	return under
}

// shares are the accounts or the users.
type shares struct {
	by     Payer
	byName map[string]*share
}

type share struct {
	name                  string
	jobHours, hours, cost float64
}

func (all *shares) of(name string) *share {
	if all.byName[name] == nil {
		put(&all.byName, name, &share{name: name})
	}
	return all.byName[name]
}

func (all *shares) use(job slurm.Allocation, ran stretch) use {
	name := job.User
	if all.by == Account {
		name = job.Account
	}
	return use{ran, job.Weight, all.of(cmp.Or(name, "(no "+string(all.by)+")"))}
}

// standIn returns who pays for a VM that no job answers for.
func (all *shares) standIn(h hold) []use {
	if all.by == Account && h.Account != "" {
		return []use{{weight: 1, payer: all.of(h.Account)}}
	}
	return []use{{weight: 1, payer: all.of(NoJob)}}
}

func (s *share) pay(hours, cost float64, forJob bool) {
	s.hours, s.cost = s.hours+hours, s.cost+cost
	if forJob {
		s.jobHours += hours
	}
}

// divide has each moment of a VM's life paid for. Meter returns how much of a stretch is in the report.
func (all *shares) divide(v *life, uses []use, now seconds, meter func(stretch) (hours, cost float64)) {
	lifetime := v.lifetime(now)
	cuts := []seconds{lifetime.to}
	for _, p := range v.Phases {
		cuts = append(cuts, p.From)
	}
	phases, last := v.Phases, all.standIn(hold{})
	first, ready := last, v.ready(now)
	if len(uses) > 0 {
		first = firstOf(uses)
		ready = v.endOfBoot(first[0].from, now)
	}
	for s, running := range sweep(uses, cuts) {
		for len(phases) > 1 && phases[1].From <= s.from {
			phases = phases[1:]
		}
		payers := last
		switch p := phases[0]; {
		case len(running) > 0:
			payers = running
		case p.Held:
			payers = all.standIn(p.hold)
		case s.from < ready:
			payers = first
		case p.Doing == busy && s.length() > longestBusy: // with a job that the accounting lacks
			payers = all.standIn(hold{})
		}
		if s.from >= ready || phases[0].Held {
			last = payers
		}
		hours, cost := meter(s.within(lifetime))
		for payer, part := range split(payers) {
			payer.pay(part*hours, part*cost, len(running) > 0)
		}
	}
}

// firstOf returns the uses that begin first.
func firstOf(uses []use) []use {
	start := slices.MinFunc(uses, byStart).from
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return u.from != start })
}

func byStart(a, b use) int { return cmp.Compare(a.from, b.from) }

// endOfBoot allows for the time in which Slurm holds a new node for its first job, before it starts that and dates it.
func (v *life) endOfBoot(firstJob, now seconds) seconds {
	wasIdle := slices.ContainsFunc(v.Phases, func(p phase) bool { return p.Doing == idle && p.From < firstJob })
	if ready := v.ready(now); wasIdle || firstJob >= ready+longestStart {
		return ready
	}
	return firstJob
}

// sweep cuts time at the cuts, and wherever a use begins or ends. It yields each piece with the uses that cover it.
func sweep(uses []use, cuts []seconds) iter.Seq2[stretch, []use] {
	for _, u := range uses {
		cuts = append(cuts, u.from, u.to)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	slices.SortStableFunc(uses, byStart)
	return func(yield func(stretch, []use) bool) {
		var running []use
		for i := 1; i < len(cuts); i++ {
			s := stretch{cuts[i-1], cuts[i]}
			running = slices.DeleteFunc(slices.Clone(running), func(u use) bool { return u.to <= s.from })
			for ; len(uses) > 0 && uses[0].from == s.from; uses = uses[1:] {
				running = append(running, uses[0])
			}
			if !yield(s, running) {
				return
			}
		}
	}
}

// split yields who pays for each use, and its part of the whole.
func split(uses []use) iter.Seq2[*share, float64] {
	return func(yield func(*share, float64) bool) {
		var whole float64
		for _, u := range uses {
			whole += u.weight
		}
		for _, u := range uses {
			if !yield(u.payer, u.weight/whole) {
				return
			}
		}
	}
}

// rounded returns shares that add up to the totals. The greatest cost is first, and NoJob is last.
func (all *shares) rounded(hours float64, cost *float64) []Share {
	if hours == 0 {
		return nil
	}
	payers := slices.DeleteFunc(slices.Collect(maps.Values(all.byName)), func(s *share) bool {
		return s.name == NoJob || s.hours == 0
	})
	slices.SortFunc(payers, func(a, b *share) int {
		return cmp.Or(
			cmp.Compare(round(b.cost), round(a.cost)), cmp.Compare(round(b.hours), round(a.hours)),
			cmp.Compare(a.name, b.name))
	})
	payers = append(payers, all.of(NoJob))
	var allHours, allCosts []float64
	for _, s := range payers {
		allHours, allCosts = append(allHours, s.hours), append(allCosts, s.cost)
	}
	rounded := make([]Share, len(payers))
	for i, h := range RoundParts(allHours, hours, Decimals) {
		rounded[i] = Share{Name: payers[i].name, JobHours: min(round(payers[i].jobHours), h), Hours: h}
	}
	if cost != nil {
		for i, part := range RoundParts(allCosts, *cost, Decimals) {
			rounded[i].Cost = &part
		}
	}
	return rounded
}
