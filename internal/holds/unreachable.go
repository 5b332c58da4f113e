package holds

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// ErrUnreachable is the failure of a new VM that has registered.
var ErrUnreachable = fault.New(fault.Unreachable, "slurmd registered, but slurmctld cannot reach it").
	WithNext("check that the firewalls and security groups let the controller reach slurmd's port on new nodes, " +
		"and that their names resolve to the right addresses")

// Streak counts a kind's new VMs that could not be reached. Unlike other failures, it outlasts a registration.
type Streak struct {
	backoff.Backoff
	Since time.Time    `json:"since"`
	Nodes hostlist.Set `json:"nodes"` // it is replaced, never edited
}

// TooLong reports whether the streak cannot be bad luck.
func (s Streak) TooLong(now time.Time) bool { return s.Recent(now).Count >= tooManyInARow }

// CountUnreachable counts a new VM that cannot be reached, and holds its kind if there have been too many.
func (k *Keeper) CountUnreachable(name hostlist.Name) {
	kind, now := k.given.Kinds.Of(name), k.read.Now
	last := k.state.Failures.Unreachable[kind]
	if last.Recent(now).Count == 0 {
		last = Streak{}
	}
	k.state.Failures.Unreachable[kind] = Streak{
		Backoff: last.Fail(now), Since: cmp.Or(last.Since, now), Nodes: last.Nodes.Union(hostlist.Of(name)),
	}
	if h, held := k.streakHold(name); held {
		k.heldKinds[kind] = h
	}
}

// streakHold returns the hold that the streak of the node's kind calls for now, if any.
func (k *Keeper) streakHold(name hostlist.Name) (_ Hold, held bool) {
	kind := k.given.Kinds.Of(name)
	streak := k.state.Failures.Unreachable[kind]
	until := backoff.Backoff{Count: streak.Count - 1, At: streak.At}.Next(k.given.HoldOffOf(name), MaxHold)
	h := Hold{Reason: reason.Reason{Cause: ErrUnreachable, Until: until}, Kind: kind}
	return h, streak.TooLong(k.read.Now) && until.After(k.read.Now)
}

// JoinStreak is for a node that returns to service. It was up when its kind was held, so it has no hold yet.
func (k *Keeper) JoinStreak(name hostlist.Name) {
	if h, held := k.streakHold(name); held && !k.Held(name) && !k.given.Excluded.Has(name) {
		k.hold(name, h)
	}
}

// NoteWorking ends the streak that a new VM has disproved.
func (k *Keeper) NoteWorking(name hostlist.Name) {
	delete(k.state.Failures.Unreachable, k.given.Kinds.Of(name))
}
