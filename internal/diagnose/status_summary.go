package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Scaling says whether nodes can be built and destroyed.
type Scaling string

// The states of scaling.
const (
	Working   Scaling = "working"
	Delayed   Scaling = "delayed"
	Stopped   Scaling = "stopped"
	Paused    Scaling = "paused"
	Unchecked Scaling = "unknown"
)

var scalingTexts = map[Scaling]string{
	Working:   "Scaling is working.",
	Delayed:   "Scaling is delayed.",
	Stopped:   "Scaling has stopped.",
	Paused:    "Scaling is paused.",
	Unchecked: "Scaling could not be checked.",
}

// Summary is the first line of status.
type Summary struct {
	Scaling Scaling `json:"scaling"`
	VMs     *VMs    `json:"vms,omitempty"` // nil without the resource list or the pool
	Text    string  `json:"text"`          // the verdict, then the details
	Details string  `json:"details"`
}

// Verdict is the sentence that says so.
func (s Scaling) Verdict() string { return scalingTexts[s] }

// VMs counts the VMs that are billed.
type VMs struct {
	Pool   int `json:"pool"`
	Static int `json:"static"` // the rest of the workspace's instances
}

func (s survey) summary(status Status, problems []health.Problem) Summary {
	sum := Summary{Scaling: Working}
	switch {
	case slices.ContainsFunc(problems, health.Problem.Stops):
		sum.Scaling = Stopped
	case s.pause() != nil:
		sum.Scaling = Paused
	case slices.ContainsFunc(problems, health.Problem.Delays):
		sum.Scaling = Delayed
	case len(status.Unknown) > 0:
		sum.Scaling = Unchecked
	}
	billed := "The number of VMs is not known."
	if s.pool.Known() && s.listing.Known() {
		sum.VMs = s.countVMs()
		billed = fmt.Sprintf("%s billed (%d pool, %d static).",
			counted(sum.VMs.Pool+sum.VMs.Static, "VM"), sum.VMs.Pool, sum.VMs.Static)
	}
	sum.Details = strings.TrimSpace(billed + " " + whatIsWrong(status))
	sum.Text = sum.Scaling.Verdict() + " " + sum.Details
	return sum
}

func (v view) countVMs() *VMs {
	vms := v.vms()
	ours := vms.Filter(func(name hostlist.Name) bool {
		_, isNode := v.nodes.Value[name]
		poolNode := (isNode || v.policy.Declared.Has(name)) && !v.policy.Excluded.Has(name)
		return poolNode || v.pool.Value.Has(name)
	})
	return &VMs{Pool: len(ours), Static: len(vms) - len(ours)}
}

func whatIsWrong(status Status) string {
	closed := hostlist.Set{}
	for _, h := range status.Holds {
		maps.Copy(closed, h.Nodes)
	}
	for _, g := range status.Groups {
		if g.Phase == pool.PhaseDown {
			maps.Copy(closed, g.Nodes)
		}
	}
	var parts []string
	if len(closed) > 0 {
		parts = append(parts, counted(len(closed), "node")+" out of service.")
	}
	if n := len(slices.DeleteFunc(slices.Clone(status.Problems), Problem.Repeats)); n > 0 {
		parts = append(parts, "Found "+text.Count(n, "problem")+".")
	}
	if len(parts)+len(status.Unknown) == 0 {
		return "Found no problem."
	}
	return strings.Join(parts, " ")
}
