package boots

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

const (
	// These stand in until a node of the kind has been timed.
	unknownLead, unknownWave = 15 * time.Minute, 2 * time.Minute
	// parallelism is how many VMs Terraform builds at a time.
	parallelism = 10
)

// Lead returns how long before an order's start a node of the kind is powered up, if that many are together.
// The last of them waits for its turn in Slurm, and then in Terraform.
func (s State) Lead(kind hostlist.Kind, together, resumeRate int, pollInterval time.Duration) time.Duration {
	lead, wave := unknownLead, cmp.Or(s.Boots[kind].Wave, unknownWave)
	if took, timed := s.TimeToReady[kind]; timed {
		lead = took*5/4 + 2*snapshot.Slowest*pollInterval // Slurm, too, takes a moment to call us
	}
	if resumeRate > 0 && together > 1 { // the last one also finds a run in progress
		lead += time.Duration(together)*time.Minute/time.Duration(resumeRate) + wave
	}
	return lead + time.Duration(waves(together)-1)*wave
}

// waves returns in how many groups Terraform builds that many VMs.
func waves(vms int) int { return max(vms-1, 0)/parallelism + 1 }

// noteTimeToReady rises at once with a slow node, and falls slowly with quick ones.
func (k *Keeper) noteTimeToReady(kind hostlist.Kind, took time.Duration) {
	old := cmp.Or(k.state.TimeToReady[kind], took)
	k.state.TimeToReady[kind] = max(took, (3*old+took)/4).Round(time.Millisecond)
}
