package waiting

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// A closure is why we keep jobs off a node.
type closure struct {
	line string
	ends time.Time // zero if nobody can say
	wide bool      // it has closed the node's whole kind, or the cluster
}

// A choice is what has become of the nodes that a job could use.
type choice struct {
	open, free   int
	closed, wide []closure // the first to end comes first
}

// NeedsOffers reports whether a job may be pending because of us.
func (f Facts) NeedsOffers() bool {
	isClosed := func(name hostlist.Name) bool { return f.closureOf(name).line != "" }
	return slices.ContainsFunc(f.Jobs, wantsNodes) && hostlist.Keys(f.Nodes).Any(isClosed)
}

func wantsNodes(job cluster.JobRecord) bool { return job.WaitsForRoom() || wasRequeued(job) }

func wasRequeued(job cluster.JobRecord) bool {
	return job.State == cluster.Pending && job.Restarts > 0 && job.Reason == "BeginTime"
}

// ofPending leaves out a job that waits its turn on a busy cluster, unless the cluster would be larger but for us.
func (f Facts) ofPending(job cluster.JobRecord, known map[cluster.Fit]choice) string {
	if !wantsNodes(job) {
		return ""
	}
	fit := f.Offers.FitOf(job)
	if _, ok := known[fit]; !ok {
		known[fit] = f.choiceAmong(f.Offers.UsableBy(job))
	}
	switch c, need := known[fit], max(job.NodeCount, 1); {
	case c.open < need && c.open+len(c.closed) >= need:
		return c.closed[need-c.open-1].line
	case c.free < need && c.free+len(c.wide) >= need:
		return c.wide[need-c.free-1].line
	case wasRequeued(job) && job.Comment != "": // it was waiting for a node of ours
		return "Your node did not start; next try at " + f.clock(job.Eligible)
	}
	return ""
}

func (f Facts) choiceAmong(nodes hostlist.Set) (c choice) {
	for _, name := range nodes.Sorted() {
		switch n, why := f.Nodes[name], f.closureOf(name); {
		case why.line != "":
			c.closed = append(c.closed, why)
		case n.ClosedBy() != cluster.Nobody && n.ClosedBy() != cluster.Us: // ours is being lifted
		case n.Is(cluster.Allocated | cluster.Completing):
			c.open++
		default:
			c.open, c.free = c.open+1, c.free+1
		}
	}
	never := f.Now.AddDate(200, 0, 0)
	slices.SortStableFunc(c.closed, func(a, b closure) int {
		return cmp.Or(a.ends, never).Compare(cmp.Or(b.ends, never))
	})
	c.wide = slices.DeleteFunc(slices.Clone(c.closed), func(why closure) bool { return !why.wide })
	return c
}

// closureOf is zero for a node that we do not keep from jobs.
func (f Facts) closureOf(name hostlist.Name) closure {
	n, s := f.Nodes[name], f.Status[name]
	shown, _ := reason.Parse(n.Reason)
	byOrder := slices.Contains([]reason.End{reason.WhileKept, reason.WhenIdle, reason.WhenDecided}, shown.Ends)
	switch {
	case n.ClosedBy() == cluster.Person:
	case s.Hold != nil && (s.Hold.Ends != "" || s.Hold.Until.After(f.Now)):
		return f.ofHold(*s.Hold)
	case s.Goal == pool.Down && s.Obstacle != nil:
		return f.ofHold(pool.HoldStatus{Reason: reason.Reason{Cause: s.Obstacle.Cause}})
	case s.Goal == pool.Down:
		return closure{line: "Your node is shutting down, and will then be started again", ends: f.Now}
	case n.ClosedBy() == cluster.Us && byOrder:
		return closure{line: "The nodes that this job needs are out of service, for an administrator"}
	}
	return closure{}
}

func (f Facts) ofHold(h pool.HoldStatus) closure {
	why := closure{ends: cmp.Or(h.Until, h.OrderEnds), wide: h.Kind != "" || h.Ends == reason.WhenFixed}
	cannotStart := "New nodes cannot start: " + reason.Words(h.Cause)
	switch paused := h.Cause.Kind == fault.Paused; {
	case paused && why.ends.IsZero():
		why.line = "Paused for maintenance"
	case paused:
		why.line = "Paused for maintenance until " + f.clock(why.ends)
	case why.ends.IsZero():
		why.line = cannotStart + "; waiting for this to be fixed"
	case h.Cause.Kind == fault.Capacity:
		why.line = "The cloud is full; next try at " + f.clock(why.ends)
	default:
		why.line = cannotStart + "; next try at " + f.clock(why.ends)
	}
	return why
}
