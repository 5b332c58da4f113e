package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Record has the clocks that neither Slurm nor the journal keeps. It changes only when one starts or stops.
// If it is lost, they start again.
type Record struct {
	Problems []Episode                   `json:"problems,omitempty"`
	Waiting  map[cluster.JobID]Wait      `json:"waiting,omitempty"`
	Lost     map[cluster.JobID]Loss      `json:"lost,omitempty"`
	GaveUp   map[cluster.JobID]GiveUp    `json:"gave_up,omitempty"`
	Idle     map[hostlist.Name]time.Time `json:"idle,omitempty"`    // since when each VM has had no job
	Warming  map[hostlist.Name]time.Time `json:"warming,omitempty"` // since when an order has lacked each node
	Failure  *fault.Cause                `json:"failure,omitempty"` // of the last reconcile
	Restart  Restart                     `json:"restart,omitzero"`
	Waits    Waits                       `json:"waits,omitzero"`
}

// Restart is the end of the last problem that had stopped scaling.
type Restart struct {
	Topic Topic     `json:"topic"`
	At    time.Time `json:"at"`
}

// Episode is when the problems of one code and topic began.
type Episode struct {
	Code  Code      `json:"code"`
	Topic Topic     `json:"topic"`
	Since time.Time `json:"since"`
	Count int       `json:"count"`           // 0 while it is not known whether they have ended
	Stops bool      `json:"stops,omitempty"` // one of them stops scaling
}

func (e Episode) includes(p Problem) bool { return e.Code == p.Code && e.Topic == p.Topic() }

// Count returns how many problems with the code there were.
func (r Record) Count(code Code) (n int) {
	for _, e := range r.Problems {
		if e.Code == code {
			n += e.Count
		}
	}
	return n
}

// date gives each problem the time at which it began.
func (c *check) date(problems []Problem, unproven bool) {
	episodes := slices.Clone(c.last.Problems)
	for i := range episodes {
		episodes[i].Count = 0
	}
	for i, p := range problems {
		at := slices.IndexFunc(episodes, func(e Episode) bool { return e.includes(p) })
		if at < 0 {
			at = len(episodes)
			episodes = append(episodes, Episode{Code: p.Code, Topic: p.Topic(), Since: cmp.Or(p.Since, c.Now)})
		}
		episodes[at].Since = clock.Earlier(episodes[at].Since, c.Now) // the clock may have been set back
		episodes[at].Count++
		problems[i].Since = episodes[at].Since
	}
	c.next.Problems = slices.DeleteFunc(episodes, func(e Episode) bool {
		mayLast := c.blind() && e.Topic != Stopped && e.Code != ReconcileFailing || unproven && e.Code == ClusterHold
		return e.Count == 0 && !mayLast
	})
}

func (c *check) recordStops(problems []Problem) {
	for i, e := range c.next.Problems {
		stops := func(p Problem) bool { return e.includes(p) && p.Stops() }
		c.next.Problems[i].Stops = slices.ContainsFunc(problems, stops)
	}
}

// blind reports whether reconcile has failed before it could see everything.
func (c *check) blind() bool { return c.Failure != nil && (!c.comparable() || !c.Jobs.Known()) }

func (c *check) reconcileFailing() []Problem {
	if !c.Reconciled {
		return c.recordedFailure()
	}
	c.next.Failure = c.Failure
	switch {
	case c.Failure == nil:
		return nil
	case c.blind():
		return failingReconcile(c.Failure, Stopped)
	}
	return failingReconcile(c.Failure, Topic(ReconcileFailing)) // scaling goes on, so this must not hide a later stop
}

// recordedFailure is for a caller other than reconcile, which has only the record to go by.
func (c *check) recordedFailure() []Problem {
	if c.last.Failure == nil || fault.Is(c.last.Failure, fault.Token, fault.Claim) && c.Pool.Known() {
		return nil
	}
	for _, e := range c.last.Problems {
		if e.Code == ReconcileFailing && e.Count > 0 && c.Now.Sub(e.Since) >= c.Policy.GiveUpAfter {
			return failingReconcile(c.last.Failure, e.Topic)
		}
	}
	return nil
}

func failingReconcile(cause *fault.Cause, topic Topic) []Problem {
	p := ofCluster(ReconcileFailing, cause)
	p.What, p.filing.topic = "reconcile keeps failing", topic
	if cause.Kind == fault.Unknown || topic != Stopped { // the follower may still be at work
		p.title, p.effect = p.What, Delays
	}
	return []Problem{p}
}
