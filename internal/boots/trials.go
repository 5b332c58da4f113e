package boots

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// To register, a VM only has to reach the controller. So a new VM is on trial until a job has run on it, or the
// controller has been able to reach it for SlurmdTimeout.

// launchTime is the longest that Slurm takes to start a job on a new node, and to notice if that fails.
const launchTime = 90 * time.Second

// OnTrial reports whether the node has a new VM that has yet to show that it works.
func (s State) OnTrial(name hostlist.Name) bool {
	_, onTrial := s.Trials[name]
	return onTrial
}

// EndTrials returns the new VMs that have now shown that they work, and those that cannot be reached.
func (k *Keeper) EndTrials(nodes cluster.Nodes) (working, unreachable hostlist.Set) {
	working, unreachable = hostlist.Set{}, hostlist.Set{}
	for name, registered := range k.state.Trials {
		n, shown := nodes[name]
		age := k.given.Now.Sub(registered)
		over, silent := age >= k.given.SlurmdTimeout, n.Is(cluster.NotResponding)
		hasRunJob := n.Is(cluster.Allocated) && age >= launchTime
		switch {
		case !shown, !n.On(), n.Is(cluster.Rebooting): // that shows nothing
		case n.Dead(), silent && over:
			unreachable.Add(name)
		case !silent && (over || hasRunJob):
			working.Add(name)
		default:
			continue
		}
		delete(k.state.Trials, name)
	}
	return working, unreachable
}
