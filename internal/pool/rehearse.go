package pool

import (
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Only returns the part of the state that concerns the nodes.
func (s State) Only(nodes hostlist.Set) State {
	s = s.Clone()
	maps.DeleteFunc(s.Work, func(name hostlist.Name, _ Work) bool { return !nodes.Has(name) })
	maps.DeleteFunc(s.Holds, func(name hostlist.Name, _ Hold) bool { return !nodes.Has(name) })
	s.Runs = slices.DeleteFunc(s.Runs, func(r Run) bool { return len(r.Nodes().Filter(nodes.Has)) == 0 })
	for i, r := range s.Requests {
		s.Requests[i].Nodes = r.Nodes.Filter(nodes.Has)
	}
	return s
}

// After returns the snapshot as it would be once Slurm has carried out the
// action. With it a dry run sees past the steps that only ask Slurm.
func (s Snapshot) After(a Action) Snapshot {
	nodes := maps.Clone(s.Nodes.Value)
	for name := range a.Nodes {
		n, known := nodes[name]
		switch a.Kind {
		case Drain:
			n.Flags, n.Reason = n.Flags|cluster.Drain, a.Reason
		case SetDown:
			n.Flags, n.Reason = n.Flags|cluster.Down, a.Reason
		case Undrain:
			n.Flags &^= cluster.Drain
		case SetIdle, SetResume:
			n.Flags &^= cluster.Drain | cluster.Down
		case PowerUp:
			n.Flags = n.Flags&^cluster.PoweredDown | cluster.PoweringUp
		case ForceDown:
			n.Flags = n.Flags&cluster.Cloud | cluster.PoweringDown
		case Probe, TellJob, ReleaseJob, WritePool, QueueRun:
		}
		if known {
			nodes[name] = n
		}
	}
	s.Nodes.Value = nodes
	if a.Kind == ForceDown {
		s.Jobs.Value = slices.DeleteFunc(slices.Clone(s.Jobs.Value), func(j cluster.Job) bool { return len(j.Nodes.Filter(a.Nodes.Has)) > 0 })
	}
	return s
}
