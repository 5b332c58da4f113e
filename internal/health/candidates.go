package health

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// NeedsOffers reports whether a job may be pending because of us.
func (f Facts) NeedsOffers() bool {
	return slices.ContainsFunc(f.Jobs.Value, func(j cluster.JobRecord) bool { return j.State == cluster.Pending }) &&
		hostlist.Keys(f.Nodes.Value).Any(f.withheld)
}

// withheld reports whether the node takes no job because something has failed, and not by an order.
func (f Facts) withheld(name hostlist.Name) bool {
	n := f.Nodes.Value[name]
	if n.ClosedBy() != cluster.Us {
		return n.TimedOut()
	}
	why, _ := reason.Parse(n.Reason)
	return !why.Paused() && why.Ends != reason.WhileKept && why.Ends != reason.WhenIdle
}

// candidates is the nodes that a job could have now, if we withheld none.
type candidates struct {
	nodes, withheld hostlist.Set
	kind            hostlist.Kind // the first that is withheld
}

func (c *check) candidatesOf(job cluster.JobRecord, known map[cluster.Fit]candidates) candidates {
	fit := c.Offers.FitOf(job)
	if r, ok := known[fit]; ok {
		return r
	}
	var r candidates
	r.nodes = c.Offers.UsableBy(job).Filter(func(name hostlist.Name) bool {
		return c.withheld(name) || !c.Nodes.Value[name].Is(cluster.Allocated|cluster.Drain|cluster.Down)
	})
	r.withheld = r.nodes.Filter(c.withheld)
	if len(r.withheld) > 0 {
		r.kind = c.Policy.Kinds.Of(r.withheld.Sorted()[0])
	}
	known[fit] = r
	return r
}
