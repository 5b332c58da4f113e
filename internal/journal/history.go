package journal

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The history's bounds. A hook reads the journal, so they also bound its cost.
const (
	maxEvents = 2000
	maxNames  = 30_000
)

// ReadyBuckets are the upper bounds, in seconds, of Totals.Ready.
var ReadyBuckets = []int{60, 120, 180, 300, 450, 600, 900, 1800, 3600}

// Totals counts what has happened since the journal began.
type Totals struct {
	Runs        map[terraform.Status]int `json:"runs,omitempty"`
	Failures    map[fault.Kind]int       `json:"failures,omitempty"`
	Refusals    int                      `json:"refusals,omitempty"` // by the audit
	UnsafePlans int                      `json:"unsafe_plans,omitempty"`
	// Ready counts, for each bucket, the nodes that were ready within it.
	Ready        map[int]uint64 `json:"ready,omitempty"`
	ReadyCount   uint64         `json:"ready_count,omitempty"`
	ReadySeconds float64        `json:"ready_seconds,omitempty"`
}

// Record adds events to the history and the totals.
func (j *Journal) Record(events ...event.Event) {
	if len(events) == 0 {
		return
	}
	for _, e := range events {
		j.Totals.count(e)
	}
	j.History = append(j.History, events...)

	// The newest events stay whatever their size: a hook is waiting to read them.
	names, keep := 0, 0
	for _, e := range slices.Backward(j.History) {
		names += len(e.Nodes)
		if keep >= len(events) && (keep >= maxEvents || names > maxNames) {
			break
		}
		keep++
	}
	j.History = j.History[len(j.History)-keep:]
}

func (t *Totals) count(e event.Event) {
	switch {
	case e.Kind == event.RunEnded:
		add(&t.Runs, e.Status, 1)
	case e.Kind == event.Failed:
		add(&t.Failures, e.Cause, len(e.Nodes))
	case e.Kind == event.RunStopped && e.Cause == fault.UnsafePlan:
		t.UnsafePlans++
	case e.Kind == event.Unsafe:
		t.Refusals++
	case e.Kind == event.Ready && e.Timing != event.Timing{}:
		t.ReadyCount += uint64(len(e.Nodes))
		t.ReadySeconds += e.Timing.Total() * float64(len(e.Nodes))
		for _, bound := range ReadyBuckets {
			if e.Timing.Total() <= float64(bound) {
				add(&t.Ready, bound, uint64(len(e.Nodes)))
			}
		}
	}
}

func add[K comparable, N int | uint64](counts *map[K]N, key K, n N) {
	if *counts == nil {
		*counts = map[K]N{}
	}
	(*counts)[key] += n
}
