package diagnose

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// candidates is the nodes that a pending job could use.
type candidates struct {
	nodes, closed hostlist.Set
	holdEnds      []time.Time // of the closed nodes that have one, in order
	anyUp         bool
	sample        hostlist.Name // a node of the kind that it will probably get
	findings      []Finding
	reservations  []Finding // that have yet to begin
	timedOut      hostlist.Set
}

// candidatesFor remembers its answers, as thousands of jobs may ask for the same nodes.
func (q *inquiry) candidatesFor(job cluster.JobRecord) candidates {
	fit := q.offers.FitOf(job)
	if c, ok := q.candidates[fit]; ok {
		return c
	}
	c := candidates{nodes: q.offers.UsableBy(job), closed: hostlist.Set{}}
	for _, name := range slices.Backward(c.nodes.Sorted()) {
		n := q.nodes.Value[name]
		c.sample = name
		if n.ClosedBy() == cluster.Nobody {
			c.anyUp = c.anyUp || n.Registered()
			continue
		}
		c.closed.Add(name)
		if r := q.reason(name); r.Ends == "" && !r.Until.IsZero() {
			c.holdEnds = append(c.holdEnds, r.Until)
		} else if o := q.state().CurrentPause(); r.Paused() && o != nil && !o.Until.IsZero() {
			c.holdEnds = append(c.holdEnds, o.Until)
		}
	}
	slices.SortFunc(c.holdEnds, time.Time.Compare)
	// A node that boots for another job is not what this one waits for.
	c.findings = q.obstaclesOn(c.nodes.Filter(func(name hostlist.Name) bool {
		return !q.nodes.Value[name].Is(cluster.Allocated) || c.closed.Has(name)
	}))
	var reserved []Finding
	for name := range q.offers.ReservedFrom(job) {
		reserved = append(reserved, q.explainReserved(name).on(name))
	}
	c.findings = append(c.findings, merge(reserved)...)
	c.reservations, c.timedOut = q.comingReservations(c.nodes), c.nodes.Filter(q.timedOut)
	q.candidates[fit] = c
	return c
}
