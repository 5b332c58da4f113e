package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Policy is what the settings and slurm.conf say.
type Policy struct {
	PollInterval time.Duration
	GiveUpAfter  time.Duration
	HoldOff      time.Duration
	OrphanGrace  time.Duration
	Keep         hostlist.Set // never destroyed
	Excluded     hostlist.Set // in SuspendExcNodes with no count
	ExtraTargets []Address    // templates
	// NodesDeclared is set if a slurm.conf lists the nodes. Without it or Slurm, a
	// node with a VM cannot be told from mgmt1.
	NodesDeclared bool
}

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

// Snapshot is what has been seen of the world in one step.
type Snapshot struct {
	Nodes     Fact[cluster.Nodes]
	Jobs      Fact[[]cluster.Job]
	Pool      Fact[hostlist.Set]
	Inventory Fact[Inventory]
	Runs      map[Mark]Fact[Sighting]
	Reports   map[Mark]Fact[Report]

	// NextMark is the mark for a run that this step queues.
	NextMark Mark
	// Closing is set in the follower's last steps, after SIGTERM: what waits
	// is queued without waiting for the run in flight.
	Closing bool
}

// Needs lists the facts that a decision lacked. The caller fetches them and
// decides again, so a step asks only what it has a use for.
type Needs struct {
	Nodes, Jobs, Pool, Inventory bool
	Runs, Reports                []Run
}

// None reports whether the decision had all that it wanted.
func (n Needs) None() bool {
	return !n.Nodes && !n.Jobs && !n.Pool && !n.Inventory && len(n.Runs)+len(n.Reports) == 0
}
