package vm

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// Terraform's state is not the cloud. A VM that was built is gone only once a run has destroyed it, or the
// cloud has shown it vanished. If it leaves the state in any other way, it is untracked until a person has looked.

// ErrUntracked says why a VM may still run.
var ErrUntracked = fault.New(fault.UntrackedVM,
	"its VM was built, but is not in Terraform's state, and no run has destroyed it").
	WithNext("slurm-tfe status shows what to do")

// Trace is what the resource list has shown of a VM that was built.
type Trace struct {
	Doubtful bool      `json:"doubtful,omitempty"` // its run failed, and may not have saved the state
	Missing  time.Time `json:"missing,omitzero"`   // since when the list has lacked it
	Lasting  bool      `json:"lasting,omitempty"`  // that has lasted longer than the list can lag
}

func (t Trace) mayBeLost() bool { return t.Doubtful || t.Lasting }

// NoteBuilt records that the node has a new VM.
func (k *Keeper) NoteBuilt(name hostlist.Name, doubtful bool) {
	k.state.Traces[name] = Trace{Doubtful: doubtful}
}

// NoteDestroyed records that a run has destroyed the node's VM, or has found it vanished.
func (k *Keeper) NoteDestroyed(name hostlist.Name) { delete(k.state.Traces, name) }

// NoteAbsent is for a VM that our run was to destroy, and did not find. It reports whether the VM is untracked.
// One that was in the state until it left the pool has been destroyed by someone else's run.
func (k *Keeper) NoteAbsent(name hostlist.Name) (untracked bool) {
	if k.state.Traces[name].mayBeLost() {
		k.noteUntracked(name)
	}
	delete(k.state.Traces, name)
	return k.Untracked(name)
}

// Whereabouts is where a comparison finds a node that has no work.
type Whereabouts struct{ IsNode, Registered, InPool, HasVM bool }

// Track follows a VM in the resource list, while no run of ours can be changing that. A VM that a person takes
// out of the code leaves the list first, so its node gets that patience to leave Slurm too.
func (k *Keeper) Track(name hostlist.Name, at Whereabouts, patience time.Duration) {
	trace, built := k.state.Traces[name]
	missing := k.read.Now.Sub(trace.Missing)
	takenAway := !trace.Doubtful && !at.IsNode || !trace.mayBeLost() && !at.InPool
	switch {
	case at.HasVM && (built || at.Registered && at.InPool): // the list alone may show a VM that is already gone
		k.state.Traces[name] = Trace{}
	case !built:
	case takenAway, k.Vanished(name):
		delete(k.state.Traces, name)
	case trace.Missing.IsZero():
		trace.Missing = k.read.Now
		k.state.Traces[name] = trace
	case missing < snapshot.ListLag*k.read.PollInterval:
	case trace.Doubtful, missing >= patience:
		k.noteUntracked(name)
	default:
		trace.Lasting = true
		k.state.Traces[name] = trace
	}
}

func (k *Keeper) noteUntracked(name hostlist.Name) {
	delete(k.state.Traces, name)
	k.state.Untracked[name] = k.read.Now
	k.log.Add(hostlist.Of(name), event.For(event.UntrackedVM, ErrUntracked, ""))
}

// Untracked reports whether a VM of the node may run, though Terraform does not know it.
func (k *Keeper) Untracked(name hostlist.Name) bool { return k.state.IsUntracked(name) }

// IsUntracked is the same, for a reader of the journal.
func (s State) IsUntracked(name hostlist.Name) bool {
	_, untracked := s.Untracked[name]
	return untracked
}

// NoteLookedFor records a person's word that they have dealt with the node's untracked VM.
func (k *Keeper) NoteLookedFor(name hostlist.Name) { delete(k.state.Untracked, name) }
