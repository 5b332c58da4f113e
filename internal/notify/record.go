package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
)

const (
	day = 24 * time.Hour
	// keepUnsent is how long the end of a problem waits for a receiver that is broken.
	keepUnsent = 7 * day
	// slowestRetry is the longest wait between two tries at a receiver.
	slowestRetry = 30 * time.Minute
	// causeLag is how long the cause of a stall may take to show: a run gets up to ResumeTimeout.
	causeLag = 2 * time.Hour
	// mostJobs is how many jobs an episode counts.
	mostJobs = 10_000
)

// A record is the problems that are known, and who has been told what.
type record struct {
	Episodes map[health.Topic]*episode `json:"episodes"`
	Failures map[Channel]*Failure      `json:"failures"`
	LastEnd  time.Time                 `json:"last_end,omitzero"`
}

// An episode is a problem from its start until everyone has heard of its end.
type episode struct {
	health.Notice
	// While it Lasts, LastSeen is only when it last changed, so that the record need not be written.
	Lasts    bool      `json:"lasts,omitempty"`
	LastSeen time.Time `json:"last_seen"`
	Changed  time.Time `json:"changed,omitzero"`

	Due    bool                 `json:"due"` // it has outlasted its grace
	Ended  time.Time            `json:"ended,omitzero"`
	Told   map[Channel]delivery `json:"told"`
	Waited []cluster.JobID      `json:"waited,omitempty"`
	Lost   []cluster.JobID      `json:"lost,omitempty"`

	present bool // in this report
}

// A delivery is what one receiver has heard of an episode.
type delivery struct {
	At     time.Time    `json:"at"`
	Causes []fault.Kind `json:"causes"`
	End    bool         `json:"end,omitempty"`
}

// Failure is the record of a receiver that did not take its last message.
type Failure struct {
	Cause *fault.Cause `json:"cause"`
	Since time.Time    `json:"since"`
	Tried time.Time    `json:"tried"`
}

// observe starts, continues and ends episodes.
func (r *record) observe(report health.Report) {
	now := report.At
	if age := r.LastEnd.Sub(now); age > 0 && age < health.Settle { // a greater age means that the clock was set back
		return // this report is older than the last end of a problem, and must not bring that back
	}
	for _, n := range report.Notices {
		r.Episodes[n.Topic] = cmp.Or(r.Episodes[n.Topic], &episode{Told: map[Channel]delivery{}})
		r.Episodes[n.Topic].see(n, report)
	}
	for _, topic := range slices.Sorted(maps.Keys(r.Episodes)) {
		e := r.Episodes[topic]
		if e != nil && e.present && !e.Due && now.Sub(e.Since) >= e.Grace {
			r.begin(e, now)
		}
	}
	for topic, e := range r.Episodes {
		switch {
		case e.present || now.Before(e.LastSeen) && e.LastSeen.Sub(now) < health.Settle:
			continue
		case !e.Due:
			delete(r.Episodes, topic)
		case e.Lasts:
			e.Lasts, e.LastSeen = false, now
		}
		if e.Due && e.Ended.IsZero() && !report.Blind && e.over(report) {
			e.Ended, r.LastEnd = now, now
		}
	}
}

// begin makes an episode due, unless it is only another side of a problem that has been told.
func (r *record) begin(e *episode, now time.Time) {
	if r.followsFromStop(e, now) {
		return
	}
	e.Due = true
	for _, topic := range slices.Sorted(maps.Keys(r.Episodes)) {
		if earlier := r.Episodes[topic]; e.explains(earlier, now) {
			e.Title, e.Since, e.Told = earlier.Title, earlier.Since, earlier.Told
			e.Waited, e.Lost = withJobs(e.Waited, earlier.Waited), withJobs(e.Lost, earlier.Lost)
			delete(r.Episodes, topic)
			return
		}
	}
}

// followsFromStop reports whether a result has no cause of its own, while scaling has stopped.
func (r *record) followsFromStop(e *episode, now time.Time) bool {
	stop := r.Episodes[health.Stopped]
	if stop == nil || stop == e || !e.Code.IsStall() {
		return false
	}
	open := stop.Ended.IsZero() && (stop.Due || stop.present && now.Sub(stop.Since) >= stop.Grace)
	return open && (isVague(e.Cause.Kind) || e.Cause.Kind == stop.Cause.Kind)
}

// explains reports whether the episode is the cause of a result that was told before that cause was known.
func (e *episode) explains(earlier *episode, now time.Time) bool {
	if earlier == e || !earlier.Due || !earlier.Ended.IsZero() || !earlier.Code.IsStall() {
		return false
	}
	hasMoved := !earlier.present && slices.Contains(e.Codes, earlier.Code)
	unexplained := earlier.Lasts && isVague(earlier.Cause.Kind) && now.Sub(earlier.Since) < causeLag
	return hasMoved || unexplained && e.Topic == health.Stopped
}

func (e *episode) see(n health.Notice, report health.Report) {
	if !e.Ended.IsZero() {
		maps.DeleteFunc(e.Told, func(_ Channel, t delivery) bool { return t.End })
	}
	if e.Due {
		n.Title = e.Title // so that all its messages have one subject
	}
	if e.Due || !e.Since.IsZero() && e.Since.Before(n.Since) {
		n.Since = e.Since
	}
	if !e.Lasts || len(n.Nodes.Without(e.Nodes)) > 0 {
		e.LastSeen, e.Changed = report.At, report.At
	}
	e.Notice, e.present, e.Lasts, e.Ended = n, true, true, time.Time{}
	e.Waited, e.Lost = withJobs(e.Waited, n.Waiting), withJobs(e.Lost, n.Lost)
}

func withJobs(known, more []cluster.JobID) []cluster.JobID {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, more))))
	return all[:min(len(all), mostJobs)]
}

func (e *episode) over(report health.Report) bool {
	if e.Topic == health.Stopped && e.Linger > 0 && report.Unproven {
		return false
	}
	cameUp := e.EndsOnReady && report.CameUp(e.Nodes, cmp.Or(e.Changed, e.LastSeen))
	return cameUp || report.At.Sub(e.LastSeen).Abs() >= e.Linger
}

// news returns what the receiver has yet to hear of the episode, if anything.
func (e *episode) news(to Channel, now time.Time) (stage, bool) {
	switch told, ok := e.Told[to]; {
	case !e.Due:
		return "", false
	case !ok && (e.Ended.IsZero() || e.Once):
		return started, true
	case !e.Ended.IsZero():
		return ended, !told.End && !e.Once
	case !e.present: // it may be over
		return "", false
	case !e.Once && e.Grace == 0 && e.hasNewCause(told.Causes): // a short outage on top of it is no news
		return changed, true
	default:
		return lasting, e.Daily && now.Sub(told.At).Abs() >= day
	}
}

// hasNewCause reports whether the cause is of a kind that has not been told. Vague kinds count as one.
func (e *episode) hasNewCause(told []fault.Kind) bool {
	sameStall := isVague(e.Cause.Kind) && (e.Code.IsResult() || slices.ContainsFunc(told, isVague))
	return !slices.Contains(told, e.Cause.Kind) && !sameStall
}

// isVague reports whether the kind says only that something does not move, and not what to repair.
func isVague(kind fault.Kind) bool {
	return slices.Contains([]fault.Kind{
		fault.Outage, fault.Blocked, fault.Stuck, fault.Timeout, fault.Transient, fault.Unknown,
	}, kind)
}

func (e *episode) told(to Channel, now time.Time) {
	causes := e.Told[to].Causes
	if !slices.Contains(causes, e.Cause.Kind) {
		causes = append(causes, e.Cause.Kind)
	}
	e.Told[to] = delivery{At: now, Causes: causes, End: !e.Ended.IsZero()}
}

// mayTry backs off from a receiver that fails. One that is only slow may be showing
// every message that we think has failed.
func (r *record) mayTry(to Channel, now time.Time) bool {
	f := r.Failures[to]
	return f == nil || now.Sub(f.Tried).Abs() >= min(f.Tried.Sub(f.Since)/2, slowestRetry)
}

func (r *record) failed(to Channel, cause *fault.Cause, now time.Time) {
	f := cmp.Or(r.Failures[to], &Failure{Since: now})
	f.Cause, f.Tried, r.Failures[to] = cause, now, f
}

// forget drops the episodes whose end everyone has heard of.
func (r *record) forget(channels []Channel, now time.Time) {
	maps.DeleteFunc(r.Episodes, func(_ health.Topic, e *episode) bool {
		waiting := slices.ContainsFunc(channels, func(to Channel) bool {
			_, due := e.news(to, now)
			return due
		})
		return !e.Ended.IsZero() && (!waiting || now.Sub(e.Ended) > keepUnsent)
	})
	if len(r.Episodes) == 0 {
		clear(r.Failures) // nothing will be tried that could clear them
	}
}
