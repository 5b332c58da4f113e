// Package snapshot holds what one turn has seen of Slurm and the workspace. The decision reads it through a
// Reader, which notes the facts that it lacks and when to look again.
package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Fact is the answer to one question. Its zero value is a question that has
// not been asked; silence is an Err, never an empty Value.
type Fact[T any] struct {
	Asked bool
	Value T
	Err   *fault.Cause
}

// Learn returns the fact that a call yielded.
func Learn[T any](value T, err error) Fact[T] {
	return Fact[T]{Asked: true, Value: value, Err: fault.Of(err)}
}

// Known reports whether the question was asked and answered.
func (f Fact[T]) Known() bool { return f.Asked && f.Err == nil }

// Snapshot is what has been seen of the world in one turn.
type Snapshot struct {
	Nodes        Fact[cluster.Nodes]
	NodesAskedAt time.Time
	SlurmStarted Fact[time.Time] // slurmctld's BOOT_TIME, asked after the nodes
	Jobs         Fact[[]cluster.Job]
	Silent       Fact[hostlist.Set] // those of the nodes in Needs.Silent on which neither slurmd nor SSH answers now
	Reservations Fact[[]cluster.Reservation]
	Demand       Fact[Demand]
	Pool         Fact[hostlist.Set]
	Inventory    Fact[terraform.Inventory]
	Queue        Fact[terraform.Queue]
	Plans        map[terraform.Mark]Fact[terraform.Plan]
	Progress     map[terraform.Mark]Fact[terraform.Progress]
	Runs         map[terraform.Mark]Fact[terraform.RunState]
	Reports      map[terraform.Mark]Fact[terraform.Report]

	// NextMark is the mark for a run that this turn queues.
	NextMark terraform.Mark
	// Closing is set after SIGTERM, when the follower has little time left.
	Closing bool
	// Rehearsal is set if the plan is only shown, and not carried out.
	Rehearsal bool
}

// Demand is what the jobs ask for, and what the nodes offer. It takes several queries.
type Demand struct {
	Jobs   []cluster.JobRecord
	Offers cluster.Offers
}

// QueuesAtOnce reports whether waiting work is queued behind the run in flight. A follower that is closing
// cannot wait for that run, and a rehearsal shows the run that would follow it.
func (s Snapshot) QueuesAtOnce() bool { return s.Closing || s.Rehearsal }

// WorkspaceCalls reports whether the workspace was asked anything, and its first
// error. A log that cannot be read is none: the resource list stands in for it.
func (s Snapshot) WorkspaceCalls() (asked bool, err *fault.Cause) {
	err = cmp.Or(s.Pool.Err, s.Inventory.Err, s.Queue.Err)
	for _, mark := range slices.Sorted(maps.Keys(s.Runs)) {
		err = cmp.Or(err, s.Runs[mark].Err, s.Plans[mark].Err)
	}
	return s.Pool.Asked || s.Inventory.Asked || s.Queue.Asked || len(s.Runs) > 0, err
}

// Needs lists the facts that a decision lacked. The caller fetches them and
// decides again, so a turn asks only what it has a use for.
type Needs struct {
	Nodes, SlurmStarted, Jobs, Reservations, Demand, Pool, Inventory, Queue bool
	Runs, Plans, Progress, Reports                                          []terraform.Run
	Silent                                                                  hostlist.Set
}
