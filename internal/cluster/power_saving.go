package cluster

import (
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// PowerSaving is what slurmctld goes by when it powers nodes up and down. That is not what slurm.conf
// says if an edit has not been loaded, or if something was set with scontrol.
type PowerSaving struct {
	// Excluded holds the nodes that Slurm never suspends: those of SuspendExcNodes (but for those
	// with a count) and SuspendExcParts, and those with no SuspendTime where others have one.
	Excluded hostlist.Set
	// KeptUp holds the nodes of SuspendExcNodes that have a count. Slurm may leave any of them up.
	KeptUp hostlist.Set
	// ExcludedStates is SuspendExcStates. Slurm does not suspend a node while it has one of them.
	ExcludedStates Flags
	// SuspendTime returns how long a node may be idle, and whether Slurm ever suspends it.
	SuspendTime func(hostlist.Name) (_ time.Duration, suspends bool)

	ResumeTimeout, SlurmdTimeout time.Duration
	ResumeRate                   int // nodes a minute; 0 for any number
	// RequeueOnResumeFailure is set if Slurm requeues even a --no-requeue batch job whose node does not come up.
	RequeueOnResumeFailure bool

	HasProlog bool // a PrologSlurmctld, ours or the site's
	// LaunchTimeout is how long Slurm allows a running batch job to be missing from its node.
	LaunchTimeout time.Duration
}

// excludableStates are those that SuspendExcStates takes.
var excludableStates = map[string]Flags{
	"cloud": Cloud, "down": Down, "drain": Drain, "dynamic_future": DynamicFuture, "dynamic_norm": Dynamic,
	"fail": Failing, "invalid_reg": InvalidReg, "maintenance": Maintenance, "not_responding": NotResponding,
	"planned": Planned, "reserved": Reserved,
}

// ParseExcludedStates reads SuspendExcStates, in which a state can be cut short, as in MAINT.
func ParseExcludedStates(list string) (flags Flags) {
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		for state, flag := range excludableStates {
			if word != "" && strings.HasPrefix(state, word) {
				flags |= flag
			}
		}
	}
	return flags
}
