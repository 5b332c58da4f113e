package cluster

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Change is one scontrol update. Slurm is given the reason only with an update that closes the nodes.
type Change struct {
	Update Update
	Nodes  hostlist.Set
	Reason string
}

// Changes collects what one turn does to the nodes.
type Changes struct {
	changes []Change
	probes  hostlist.Set
}

// Update adds the node to the change of that kind and reason, so that a thousand nodes make one call of scontrol.
func (c *Changes) Update(name hostlist.Name, update Update, reason string) {
	i := slices.IndexFunc(c.changes, func(old Change) bool { return old.Update == update && old.Reason == reason })
	if i < 0 {
		i, c.changes = len(c.changes), append(c.changes, Change{Update: update, Nodes: hostlist.Set{}, Reason: reason})
	}
	c.changes[i].Nodes.Add(name)
}

// RestartIdleClock makes Slurm wait for another SuspendTime before it suspends the node.
func (c *Changes) RestartIdleClock(name hostlist.Name) {
	// UNDRAIN would leave it NOT_RESPONDING until the next ping, which stalls an srun.
	c.Update(name, SetIdle, "to restart its idle clock, for a warm order")
}

// Probe has the node's VM looked at, before anything else is done to it.
func (c *Changes) Probe(name hostlist.Name) {
	if c.probes == nil {
		c.probes = hostlist.Set{}
	}
	c.probes.Add(name)
}

// Probes returns the nodes to look at.
func (c *Changes) Probes() hostlist.Set { return c.probes }

// InOrder returns the changes, in the order of Updates.
func (c *Changes) InOrder() []Change {
	slices.SortStableFunc(c.changes, func(a, b Change) int {
		return slices.Index(Updates, a.Update) - slices.Index(Updates, b.Update)
	})
	return c.changes
}
