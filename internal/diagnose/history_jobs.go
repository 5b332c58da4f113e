package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// This file has the part of the history that comes from the health record: how jobs have fared.

// KindWait is how long jobs lately waited for new nodes of one kind, from first allocation to first instruction.
type KindWait struct {
	Kind  hostlist.Kind `json:"kind"`
	Count int           `json:"count"`
	Spread
}

// Fate is why a job has ended early.
type Fate string

// The fates.
const (
	Lost   Fate = "lost"
	GaveUp Fate = "gave_up"
)

// EndedJob is a job that was lost with its nodes, or that gave up waiting for a kind.
type EndedJob struct {
	ID     cluster.JobID `json:"id"`
	User   string        `json:"user,omitempty"`
	At     time.Time     `json:"at"`
	Fate   Fate          `json:"outcome"`
	Nodes  hostlist.Set  `json:"nodes,omitempty"`
	Kind   hostlist.Kind `json:"kind,omitempty"`
	Waited float64       `json:"waited_seconds,omitempty"`
}

func (v view) waitsByKind(wanted Selection) []KindWait {
	waits, latest := []KindWait{}, v.record.Waits.Latest
	for _, kind := range slices.Sorted(maps.Keys(latest)) {
		if samples := latest[kind]; len(samples) > 0 && v.concerns(wanted, kind) {
			took := SpreadOf(samples, func(s health.Sample) float64 { return s.Took.Seconds() })
			waits = append(waits, KindWait{kind, len(samples), took})
		}
	}
	return waits
}

// endedJobs returns the recent ones, oldest first.
func (v view) endedJobs(wanted Selection) []EndedJob {
	jobs := []EndedJob{}
	for id, l := range v.record.Lost {
		if len(wanted.Nodes) == 0 || l.Nodes.Any(wanted.Nodes.Has) {
			jobs = append(jobs, EndedJob{ID: id, User: l.User, At: l.At, Fate: Lost, Nodes: l.Nodes})
		}
	}
	for id, g := range v.record.GaveUp {
		if v.concerns(wanted, g.Kind) {
			waited := g.Waited.Round(time.Second).Seconds()
			jobs = append(jobs, EndedJob{ID: id, User: g.User, At: g.At, Fate: GaveUp, Kind: g.Kind, Waited: waited})
		}
	}
	slices.SortFunc(jobs, func(a, b EndedJob) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return slices.DeleteFunc(jobs, func(job EndedJob) bool { return v.now.Sub(job.At) > health.Recent })
}
