package request

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// Patience is how long a command waits for the follower. It keeps a hook under 5 s, with room to start and to exit.
const Patience = 4500 * time.Millisecond

// The reasons why a command cannot say what came of its request.
var (
	ErrOnlyRecorded = fault.New(fault.Unknown, "the request is only recorded: the follower has not taken it yet").
			WithNext("slurm-tfe status shows when it has; if it does not, run slurm-tfe doctor")
	ErrUnsaved = fault.New(fault.Unknown, "cannot see what came of the request without the journal").
			WithNext("run sinfo to see its nodes")
)

// A Ticket follows one request in the journal.
type Ticket struct {
	Request pool.Request
	Unsaved *fault.Cause    // why the disk did not take it, if only the follower's memory has it
	Journal journal.Journal // as last read; empty until the follower has taken the request

	store *journal.Store
	wake  func() error
	taken bool
}

// Await returns when the follower has taken the request and done accepts the journal, or when ctx ends. It calls
// done whenever the journal changes, and once a second. It returns an error only if the request was not seen taken.
func (t *Ticket) Await(ctx context.Context, done func(journal.Journal) bool) error {
	if t.Unsaved != nil {
		return ErrUnsaved
	}
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for news := true; ; {
		changed := t.read()
		if t.taken && (news || changed) && done(t.Journal) {
			return nil
		}
		select {
		case <-ctx.Done():
			if !t.taken {
				return ErrOnlyRecorded
			}
			return nil
		case <-second.C:
			news = true
			t.reviveFollower()
		case <-time.After(20 * time.Millisecond):
			news = false
		}
	}
}

// AwaitTaken waits until the follower has taken the request, and decided once with it.
func (t *Ticket) AwaitTaken(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return t.Await(ctx, func(journal.Journal) bool { return true })
}

// read reports whether it has read a new journal. The follower removes a request's
// file only after it has saved a journal that has the request.
func (t *Ticket) read() bool {
	if !t.taken && t.store.Waiting(t.Request.ID) {
		return false
	}
	changed := t.store.Changed()
	if t.taken && !changed {
		return false
	}
	j, err := t.store.Load()
	if err != nil || j.Workspace.ID == "" {
		return false
	}
	t.Journal, t.taken = j, true
	return true
}

func (t *Ticket) reviveFollower() {
	if !t.store.Followed() || t.store.Frozen() != 0 {
		_ = t.wake() // we try again in a second
	}
}
