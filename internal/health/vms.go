package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// This file starts from the VMs and the pool, so it finds what Slurm's list of nodes cannot show.

const (
	// tooManyRefills is how often running nodes must leave the pool before it cannot be a slip.
	tooManyRefills = 3
	// refillsStopped is how long the pool must then be left alone.
	refillsStopped = time.Hour
)

func (c *check) recordedVMs() []Problem {
	unknown := perNode(c.State.Records.With(vm.Unknown), func(name hostlist.Name) *Problem {
		if c.Policy.Keeps(name) {
			return nil
		}
		return &Problem{Code: UnknownVM, Since: c.State.Records[name].Since}
	})
	return append(unknown, perNode(hostlist.Keys(c.State.Untracked), func(name hostlist.Name) *Problem {
		return &Problem{Code: UntrackedVM, Since: c.State.Untracked[name]}
	})...)
}

// notShown returns what is left of the nodes that Slurm does not show.
func (c *check) notShown() []Problem {
	if !c.comparable() {
		return nil
	}
	pool := c.Pool.Value
	strays := c.Policy.Strays(c.Nodes.Value, pool, c.vms)
	names := pool.Union(hostlist.Keys(c.State.Records)).Without(hostlist.Keys(c.Nodes.Value)).Without(c.State.Busy())
	return perNode(names, func(name hostlist.Name) *Problem {
		_, wasNode := c.State.Records[name]
		switch declared, hasVM := c.Policy.Declared.Has(name), c.vms.Has(name); {
		case c.Policy.Keeps(name):
		case strays.Has(name), hasVM && !declared:
			return &Problem{Code: Stray}
		case hasVM:
			return &Problem{Code: HiddenVM}
		case wasNode && !declared && pool.Has(name):
			return &Problem{Code: StrayName}
		}
		return nil
	})
}

func (c *check) emptiedPool() []Problem {
	refills := c.State.Refills
	if refills.Count < tooManyRefills || c.Now.Sub(refills.At) >= refillsStopped {
		return nil
	}
	p := ofCluster(PoolEmptied, nil)
	p.Tried, p.Detail = refills.At, fmt.Sprintf("slurm-tfe has put them back %d times", refills.Count)
	return []Problem{p}
}

// unreachableKinds tells of a kind whose new VMs register, and then do not work.
func (c *check) unreachableKinds() (found []Problem) {
	streaks := c.State.Unreachable(c.Now)
	for _, kind := range slices.Sorted(maps.Keys(streaks)) {
		s := streaks[kind]
		nodes := hostlist.Keys(c.Nodes.Value).Filter(c.isOfKind(kind)).Filter(c.isPoolNode).Union(s.Nodes)
		found = append(found, Problem{
			Code: Unreachable, Scope: fault.KindScope, Nodes: nodes, Since: s.Since, filing: underKind(kind),
			What:  fmt.Sprintf("%d new VMs in a row did not work", s.Count),
			Cause: s.Cause, Detail: c.lastProbe(s.Nodes),
		})
	}
	return found
}

func (c *check) lastProbe(nodes hostlist.Set) string {
	for _, e := range slices.Backward(c.History) {
		if e.Kind == event.Probed && e.Nodes.Any(nodes.Has) {
			return fmt.Sprintf("the probe of %s found: %s", e.Nodes, e.Text)
		}
	}
	return ""
}
