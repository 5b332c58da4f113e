package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// Only returns the part of the state that concerns the nodes.
func (s State) Only(nodes hostlist.Set) State {
	s = s.Clone()
	maps.DeleteFunc(s.Work, func(name hostlist.Name, _ step.Work) bool { return !nodes.Has(name) })
	maps.DeleteFunc(s.Holds, func(name hostlist.Name, _ holds.Hold) bool { return !nodes.Has(name) })
	maps.DeleteFunc(s.Warmed, func(name hostlist.Name, _ time.Time) bool { return !nodes.Has(name) })
	s.Runs = slices.DeleteFunc(s.Runs, func(r runs.Run) bool { return !r.Nodes().Any(nodes.Has) })
	for i, r := range s.Requests {
		s.Requests[i].Nodes = r.Nodes.Filter(nodes.Has)
	}
	return s
}

// After returns the snapshot as it would be once Slurm has made the change. With
// it a dry run sees past the steps that only ask Slurm.
func After(s snapshot.Snapshot, change cluster.Change) snapshot.Snapshot {
	s.Nodes.Value = maps.Clone(s.Nodes.Value)
	for name := range change.Nodes.Filter(hostlist.Keys(s.Nodes.Value).Has) {
		n := s.Nodes.Value[name]
		switch change.Update {
		case cluster.SetDrain:
			n.Flags, n.Reason = n.Flags|cluster.Drain, change.Reason
		case cluster.SetDown:
			n.Flags, n.Reason = n.Flags|cluster.Down, change.Reason
		case cluster.SetUndrain, cluster.SetIdle, cluster.SetResume:
			n.Flags &^= cluster.Drain | cluster.Down
		case cluster.SetPowerUp:
			n.Flags = n.Flags&^cluster.PoweredDown | cluster.PoweringUp
		case cluster.SetPowerDown:
			n.Flags &^= cluster.NotResponding
		case cluster.SetPowerDownForce:
			n.Flags = n.Flags&cluster.Cloud | cluster.PoweringDown
			s.Jobs.Value = slices.DeleteFunc(slices.Clone(s.Jobs.Value), func(j cluster.Job) bool {
				return j.Nodes.Has(name)
			})
		}
		s.Nodes.Value[name] = n
	}
	return s
}
