package pool

import (
	"maps"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Slurm loses drains in two ways. Powering a node down clears the drain. Powering
// it up, or a registration while it is powered down, wipes the reason and leaves
// the drain, so that nothing shows whose it is. This file remembers both.

// AdminDrain is an administrator's drain or down.
type AdminDrain struct {
	Reason string
	Down   bool
	// Settled is set once it is seen on a node that is off. If it goes after
	// that, the administrator lifted it.
	Settled bool
}

func (t *task) rememberAdminDrain() {
	switch n := t.node; {
	case t.closedBy() == cluster.Person:
		// Of a drain and a down, the drain is the one that outlasts a registration.
		t.AdminDrain = &AdminDrain{Reason: n.Reason, Down: !n.Is(cluster.Drain), Settled: n.Off() && !t.PowerDown}
	case t.AdminDrain != nil && (t.AdminDrain.Settled || t.goal() == Up && !n.Off()):
		t.AdminDrain = nil
	}
}

func (t *task) restoreAdminDrain() {
	switch {
	case t.AdminDrain == nil || t.closedBy() == cluster.Person || t.node.Is(cluster.Allocated):
	case t.AdminDrain.Down:
		t.update(cluster.SetDown, t.AdminDrain.Reason)
	default:
		t.update(cluster.SetDrain, t.AdminDrain.Reason)
	}
}

// withReasons returns the nodes with their wiped reasons put back, and which those are.
func (s State) withReasons(nodes cluster.Nodes) (cluster.Nodes, hostlist.Set) {
	nodes, wiped := maps.Clone(nodes), hostlist.Set{}
	for name, reason := range s.Reasons {
		if n := nodes[name]; n.Is(cluster.Drain) && n.Reason == "" {
			n.Reason = reason
			nodes[name] = n
			wiped.Add(name)
		}
	}
	return nodes, wiped
}

// restoreReasons gives Slurm the administrators' reasons that it has wiped.
func (d *decider) restoreReasons(wiped hostlist.Set) {
	for _, name := range wiped.Sorted() {
		if t := d.task(name); t.node.ClosedBy() == cluster.Person && !t.node.Is(cluster.Allocated) {
			t.update(cluster.SetDrain, t.node.Reason)
		}
	}
}

// rememberReasons keeps the reasons of the drained nodes that we are working on.
func (d *decider) rememberReasons() {
	if !d.seen.Nodes.Known() {
		return
	}
	d.state.Reasons = map[hostlist.Name]string{}
	for name := range d.state.Busy().Union(hostlist.Keys(d.state.Holds)) {
		if n := d.seen.Nodes.Value[name]; n.Is(cluster.Drain) && n.Reason != "" {
			d.state.Reasons[name] = n.Reason
		}
	}
	for _, change := range d.plan.Nodes {
		for name := range change.Nodes {
			if change.Update == cluster.SetDrain {
				d.state.Reasons[name] = change.Reason
			}
		}
	}
}
