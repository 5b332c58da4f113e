package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func (c *check) unmetOrders() (found []Problem) {
	if !c.Nodes.Asked {
		return nil
	}
	if c.Nodes.Known() {
		c.next.Warming = map[hostlist.Name]time.Time{}
	}
	for _, o := range c.Policy.AllOrders(c.State, c.Now, nil) {
		o.Unmet = c.Policy.WhyUnmet(o, c.Nodes.Value)
		if p, unmet := c.unmetOrder(o); unmet {
			p.Code, p.What, p.Detail = UnmetOrder, "an order cannot be met", "the order: "+o.String()
			found = append(found, p)
		}
	}
	return found
}

func (c *check) unmetOrder(o orders.Order) (p Problem, unmet bool) {
	late, began := hostlist.Set{}, c.Now
	for name := range c.lacking(o) {
		since := cmp.Or(c.last.Warming[name], c.status[name].Since, c.Now)
		c.next.Warming[name], began = since, clock.Earlier(began, since)
		if c.isLate(o, name, since) {
			late.Add(name)
		}
	}
	if o.Unmet != nil {
		p = Problem{Nodes: o.Nodes, Since: o.UnmetSince, Cause: o.Unmet}
		cause := c.cause(func(other Problem) bool { return fault.Same(o.Unmet, other.Cause) })
		if cause == nil && len(late) > 0 { // its nodes have failed, and wait for their next try
			cause = c.lastFailure(c.slowest(late), late, began)
		}
		if cause == nil && c.ofWorkspace(o.Unmet) {
			p.filing = underStopped
		}
		return p.causedBy(cause), true
	}
	if len(late) == 0 {
		return p, false
	}
	p = Problem{Nodes: late, Since: began, Cause: c.whyLate(late)}
	p = c.explained(p, c.slowest(late))
	p.Since = c.Now
	return p, true
}

// lacking returns the nodes that the order wants, and that are not ready.
func (c *check) lacking(o orders.Order) hostlist.Set {
	if !c.Nodes.Known() {
		return nil
	}
	missing := o.Begun.Filter(func(name hostlist.Name) bool { return !c.Nodes.Value[name].Registered() })
	if o.Spare == 0 {
		return missing
	}
	free := o.Begun.Filter(func(name hostlist.Name) bool { return !c.Nodes.Value[name].Is(cluster.Allocated) })
	if len(free.Without(missing)) >= o.Spare {
		return nil
	}
	return missing.Filter(func(name hostlist.Name) bool { return free.Has(name) && !c.Nodes.Value[name].Unwanted() })
}

// isLate reports whether a node that the order has lacked since that time is late, or surely will be.
// An order at short notice gives its nodes as long as a job does.
func (c *check) isLate(o orders.Order, name hostlist.Name, since time.Time) bool {
	kind := c.Policy.Kinds.Of(name)
	if shortNotice := o.From.Sub(since) < c.usual(kind)*3/4; shortNotice {
		return c.Now.Sub(since) > c.usual(kind)+c.Policy.GiveUpAfter
	}
	ready := c.Now
	if boots := c.State.Boots[kind].Took; len(boots) > 0 {
		ready = clock.Later(ready, cmp.Or(c.status[name].Built, c.Now).Add(slices.Min(boots)))
	}
	return ready.After(o.From)
}

func (c *check) whyLate(nodes hostlist.Set) *fault.Cause {
	notBuilt := func(name hostlist.Name) bool { return c.status[name].Code != pool.ForSlurmd }
	if nodes.Any(notBuilt) {
		return unexplained("its nodes are late, and the cause is not known", "run slurm-tfe why "+nodes.String())
	}
	return unexplained("its VMs were built, but have not joined Slurm", "run slurm-tfe probe "+nodes.String())
}

func (c *check) forgottenPause() []Problem {
	o := c.State.CurrentPause()
	if o == nil || !o.Forgotten(c.Now) {
		return nil
	}
	p := ofCluster(Pause, c.State.Pause().WithNext("if the work is done, run slurm-tfe unpause"))
	p.What, p.Since = "scaling is paused, with no end", o.From
	p.Nodes = hostlist.Keys(c.status).Filter(func(name hostlist.Name) bool { return c.status[name].LosesVM() })
	if len(p.Nodes) > 0 {
		p.Detail = "the VMs of these nodes are billed until the pause ends"
	}
	return []Problem{p}
}
