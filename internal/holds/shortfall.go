package holds

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Shortfall is a job that needs more nodes of a kind than the cloud gave.
type Shortfall struct {
	Needed int `json:"needed"`
	Got    int `json:"got"`
	// Nodes are those that it got. When their VMs are destroyed, the next try has no more room than this one.
	Nodes hostlist.Set `json:"nodes,omitempty"`
	backoff.Backoff
}

// maxShortfallHold is the longest wait between two tries at such a job.
const maxShortfallHold = 24 * time.Hour

// OfHeldKinds returns those of the nodes whose whole kind is held.
func (k *Keeper) OfHeldKinds(nodes hostlist.Set) hostlist.Set {
	return nodes.Filter(func(name hostlist.Name) bool { return k.state.Holds[name].Kind != "" })
}

// HoldForShortfall holds the rest of a kind for long, for a job that has lost nodes of that held kind. Slurm
// then has only as many nodes as the cloud gave, so the job waits, and smaller ones run.
func (k *Keeper) HoldForShortfall(job cluster.Job, lost hostlist.Set) {
	tries := k.state.Shortfalls[job.ID].Fail(k.read.Now)
	got := job.Nodes.Without(lost)
	k.state.Shortfalls[job.ID] = Shortfall{Needed: len(job.Nodes), Got: len(got), Nodes: got, Backoff: tries}
	h := k.state.Holds[k.OfHeldKinds(lost).Sorted()[0]]
	h.Job, h.Until = job.ID, tries.Next(MaxHold, maxShortfallHold)
	k.heldKinds[h.Kind] = h
	for _, name := range lost.Sorted() {
		if k.given.Kinds.Of(name) == h.Kind {
			k.hold(name, h)
		}
	}
}

// ForgetShortfalls forgets the jobs that no longer wait for as many nodes, once the kind has had its usual hold.
func (k *Keeper) ForgetShortfalls() {
	maps.DeleteFunc(k.state.Shortfalls, func(id cluster.JobID, s Shortfall) bool {
		if !k.read.Due(s.At.Add(k.given.HoldOff)) {
			return false
		}
		jobs, known := k.read.Jobs()
		return known && !slices.ContainsFunc(jobs, func(job cluster.Job) bool {
			return job.ID == id.Whole() && s.stillOf(job)
		})
	})
}

// stillOf is false for a job that has started, or has shrunk.
func (s Shortfall) stillOf(job cluster.Job) bool { return !job.Started() && job.NodeCount >= s.Needed }
