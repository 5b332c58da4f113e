package pool

import (
	"maps"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Slurm wipes the reason of a drained node when it powers the node up, and when
// slurmd registers on one that is powered down. The drain stays, and nothing shows
// whose it is. So the state keeps the reasons of the nodes that we are working on.

// recallReasons puts the wiped reasons back in the snapshot, and a person's in Slurm.
func (d *decider) recallReasons() {
	nodes, copied := d.seen.Nodes.Value, false
	for name, reason := range d.Reasons {
		n := nodes[name]
		if !n.Is(cluster.Drain) || n.Reason != "" {
			continue
		}
		if !copied {
			nodes, copied = maps.Clone(nodes), true
		}
		n.Reason = reason
		nodes[name] = n
		if n.ClosedBy() == cluster.Person && !n.Is(cluster.Allocated) {
			d.do(Drain, name, reason)
		}
	}
	d.seen.Nodes.Value = nodes
}

func (d *decider) rememberReasons() {
	if !d.seen.Nodes.Known() {
		return
	}
	d.Reasons = map[hostlist.Name]string{}
	remember := func(name hostlist.Name) {
		if n := d.seen.Nodes.Value[name]; n.Is(cluster.Drain) && n.Reason != "" {
			d.Reasons[name] = n.Reason
		}
	}
	for name := range d.Work {
		remember(name)
	}
	for name := range d.Holds {
		remember(name)
	}
	for _, r := range d.Requests {
		for name := range r.Nodes {
			remember(name)
		}
	}
	for key, nodes := range d.actions {
		if key.kind != Drain {
			continue
		}
		for name := range nodes {
			d.Reasons[name] = key.reason
		}
	}
}
