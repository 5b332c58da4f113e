package health

import (
	"cmp"
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// This file has the known causes that concern some nodes.

// holds leaves out a node that rests for a while after a failure of its own, as others take its jobs.
func (c *check) holds() []Problem {
	return perNode(c.State.Held(), func(name hostlist.Name) *Problem {
		switch h := c.status[name].Hold; {
		case h.Kind != "":
			what := fmt.Sprintf("the %s* nodes cannot start", h.Kind)
			return &Problem{
				Code: Held, Scope: fault.KindScope, What: what, Cause: h.Cause,
				title: what, filing: c.filingOf(h.Cause, h.Kind),
			}
		case h.Ends == reason.ByHand:
			cause := h.Cause.WithNext("%s", cmp.Or(h.Cause.Next, runRecover))
			return &Problem{Code: Held, What: "it cannot start", Cause: cause}
		}
		return nil
	})
}

// everyKindIsHeld reports whether Slurm has no pool node left that it could resume.
func (c *check) everyKindIsHeld(problems []Problem) bool {
	nodes, kinds := hostlist.Set{}, map[hostlist.Kind]bool{}
	for _, p := range problems {
		if p.Code != Held {
			continue
		}
		for name := range p.Nodes {
			nodes.Add(name)
			if p.Scope == fault.KindScope {
				kinds[c.Policy.Kinds.Of(name)] = true
			}
		}
	}
	isFree := func(name hostlist.Name) bool {
		static := c.Pool.Known() && c.Policy.Static(name, c.Pool.Value.Has(name), c.vms.Has(name))
		return c.isPoolNode(name) && !static && !nodes.Has(name) && !kinds[c.Policy.Kinds.Of(name)]
	}
	return len(nodes) > 0 && c.Nodes.Known() && !hostlist.Keys(c.Nodes.Value).Any(isFree)
}

func (c *check) isPoolNode(name hostlist.Name) bool {
	return c.Nodes.Value[name].Is(cluster.Cloud) && !c.Policy.Excluded.Has(name)
}

func (c *check) retries() []Problem {
	found := perNode(hostlist.Keys(c.status), func(name hostlist.Name) *Problem {
		s := c.status[name]
		if s.Setback == nil || s.Trial { // the cluster's hold has the cause of a trial
			return nil
		}
		p := &Problem{Code: Retrying, What: s.Setback.Outlook, Cause: s.Setback.Cause}
		if s.Destroys && c.vms.Has(name) {
			p.What = "its VM is still there; " + p.What
		}
		return p
	})
	for _, id := range c.State.JobsWithTooFewNodes() {
		short := c.State.TooFewNodes(id)
		found = append(found, Problem{
			Code: TooFewNodes, Scope: fault.KindScope, Jobs: []cluster.JobID{id},
			Since: short.Since, Tried: short.Since, Cause: short.Cause,
		})
	}
	return found
}

// comparable reports whether Slurm, the pool and the VMs could all be read.
func (c *check) comparable() bool { return c.Nodes.Known() && c.Pool.Known() && c.Inventory.Known() }

// drift returns where Slurm, the pool and the VMs disagree, and the nodes that Slurm has found at fault.
func (c *check) drift() []Problem {
	nodes := c.Nodes.Value
	found := perNode(hostlist.Keys(nodes), func(name hostlist.Name) *Problem {
		if nodes[name].ClosedBy() != cluster.SlurmCheck {
			return nil
		}
		return &Problem{Code: SlurmDrain, Since: nodes[name].Since, Cause: slurmDrain(nodes[name])}
	})
	if !c.comparable() {
		return found
	}
	networkIsDown := pool.NetworkIsDown(nodes, c.Now)
	settled := hostlist.Keys(nodes).Without(c.State.Busy())
	return append(found, perNode(settled, func(name hostlist.Name) *Problem {
		switch code := c.driftOf(name); {
		case code == Vanished && c.State.IsUntracked(name):
		case code == Dead && networkIsDown:
			return &Problem{Code: NetworkDown, Scope: fault.ClusterScope}
		case code == UnknownVM && (c.Reconciled || c.State.Records[name].Standing == vm.Unknown):
			// The record has the last word: the pool may have been read before a run ended.
		case code != "":
			return &Problem{Code: code, Since: c.State.Orphans[name]}
		}
		return nil
	})...)
}

func (c *check) driftOf(name hostlist.Name) Code {
	held := c.status[name].Hold != nil
	drift := c.Policy.DriftOf(name, pool.Views{
		Slurm: c.Nodes.Value[name], InPool: c.Pool.Value.Has(name), HasVM: c.vms.Has(name),
		Record: c.State.Records[name],
	}, c.Now)
	if drift == pool.StillHeld || held && (drift == pool.LeftShut || drift == pool.Unusable) {
		return ""
	}
	return Code(drift)
}

func slurmDrain(n cluster.Node) *fault.Cause {
	return fault.New(fault.Slurm, "Slurm took it out of service, because it found a fault: %s", n.Reason).
		WithNext("find the cause in slurmd's log on the node, then " + runRecover)
}
