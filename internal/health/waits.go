package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
)

// samplesKept is how many waits of each kind are remembered.
const samplesKept = 40

// WaitBuckets are the upper bounds, in seconds, of Waits.Within.
var WaitBuckets = []int{60, 120, 180, 240, 300, 450, 600, 900, 1800, 3600}

// Waits is how long jobs have waited for new nodes, from their first allocation to their first instruction.
// A boot counts once, with the job that waited longest for it.
type Waits struct {
	Since  time.Time                  `json:"since"` // when the first was measured
	Latest map[hostlist.Kind][]Sample `json:"latest"`

	// The totals, for the metrics. Within counts, for each of WaitBuckets, the waits that were no longer.
	Within  map[int]uint64 `json:"within,omitempty"`
	Count   uint64         `json:"count"`
	Seconds float64        `json:"seconds"`
}

// Sample is the wait of one job.
type Sample struct {
	Node     hostlist.Name `json:"node"` // its first
	Started  time.Time     `json:"started"`
	Took     time.Duration `json:"took"`
	Requeued bool          `json:"requeued,omitempty"`
}

// Undisturbed returns the kind's latest waits in which no node failed, shortest first.
func (w Waits) Undisturbed(kind hostlist.Kind) (took []time.Duration) {
	for _, s := range w.Latest[kind] {
		if !s.Requeued {
			took = append(took, s.Took)
		}
	}
	slices.Sort(took)
	return took
}

// UsualWait returns how long a job waits for a new node of the kind if nothing fails.
// It reports false if no such wait has been measured.
func (r Record) UsualWait(kind hostlist.Kind) (time.Duration, bool) {
	took := r.Waits.Undisturbed(kind)
	n := len(took)
	if n == 0 {
		return 0, false
	}
	return (took[(n-1)/2] + took[n/2]) / 2, true
}

// An endedWait is a job that waited for us at the last check, and no longer does.
type endedWait struct {
	Wait
	job cluster.JobRecord
}

// endedWaits must follow jobsWaiting. Of a heterogeneous job, it returns the component that started last.
func (c *check) endedWaits() []endedWait {
	ended := map[cluster.JobID]endedWait{}
	for _, job := range c.Jobs.Value {
		id := job.ID.Whole()
		wait, waited := c.last.Waiting[id]
		_, waits := c.next.Waiting[id]
		if waited && !waits && !job.Start.Before(ended[id].job.Start) {
			ended[id] = endedWait{wait, job}
		}
	}
	return slices.SortedFunc(maps.Values(ended), func(a, b endedWait) int {
		return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.job.ID, b.job.ID))
	})
}

// sameAllocation reports whether the job has not been requeued since Allocated.
func (w endedWait) sameAllocation() bool {
	return !w.Allocated.IsZero() && !w.job.Submitted.After(w.Allocated)
}

// hasRun reports whether the job's start is surely that of its first instruction.
func (c *check) hasRun(w endedWait) bool {
	if w.job.State == cluster.Running || w.job.State == "COMPLETED" {
		return true
	}
	startHasMoved := w.sameAllocation() && w.job.Start.After(w.Allocated)
	return w.job.Ended() && startHasMoved && !w.job.Nodes.Any(c.isNotUp)
}

// neverRan reports whether a job has surely ended before its first instruction.
func (c *check) neverRan(w endedWait) bool {
	boots := func(name hostlist.Name) bool { return c.Nodes.Value[name].Is(cluster.PoweringUp) }
	return len(w.job.Nodes) == 0 || w.job.Nodes.Any(boots) || w.sameAllocation() && w.job.Start.Equal(w.Allocated)
}

// measure records the waits whose beginning and end are both known. Those that began first must come first.
func (c *check) measure(ended []endedWait) {
	counted := map[hostlist.Name]time.Time{} // the end of the last wait for each node
	for _, samples := range c.last.Waits.Latest {
		for _, s := range samples {
			counted[s.Node] = clock.Later(counted[s.Node], s.Started)
		}
	}
	found := map[hostlist.Kind][]Sample{}
	for _, w := range ended {
		job := w.job
		timed := !w.First.IsZero() && job.Start.After(w.First) && job.ID == job.ID.Whole()
		if !timed || len(job.Nodes) == 0 || !c.hasRun(w) {
			continue
		}
		if node := job.Nodes.Sorted()[0]; w.First.After(counted[node]) {
			counted[node] = job.Start
			found[w.Kind] = append(found[w.Kind], Sample{node, job.Start, job.Start.Sub(w.First), job.Restarts > 0})
		}
	}
	for kind, samples := range found {
		c.next.Waits = c.next.Waits.with(kind, samples, c.Now)
	}
}

func (w Waits) with(kind hostlist.Kind, samples []Sample, now time.Time) Waits {
	w.Since, w.Latest, w.Within = cmp.Or(w.Since, now), table.Clone(w.Latest), table.Clone(w.Within)
	for _, s := range samples {
		w.Count++
		w.Seconds += s.Took.Seconds()
		for _, bound := range WaitBuckets {
			if s.Took.Seconds() <= float64(bound) {
				w.Within[bound]++
			}
		}
	}
	all := slices.Concat(w.Latest[kind], samples)
	slices.SortFunc(all, func(a, b Sample) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Node, b.Node))
	})
	w.Latest[kind] = all[max(len(all)-samplesKept, 0):]
	return w
}
