package vm

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// ErrUnknown says why a VM stays.
var ErrUnknown = fault.New(fault.UnknownVM,
	"it has a VM, or is in the pool, without Slurm's knowledge, and nobody has given that VM up").
	WithNext("slurm-tfe status shows how to keep the VM, and how to destroy it")

// State is what is remembered of the VMs.
type State struct {
	Records Records `json:"vms,omitempty"`
	// VanishedVMs are in the resource list, though the cloud no longer has them.
	VanishedVMs hostlist.Set `json:"ghosts,omitempty"`

	Traces    map[hostlist.Name]Trace     `json:"traces,omitempty"`    // of the VMs that are known to have been built
	Untracked map[hostlist.Name]time.Time `json:"untracked,omitempty"` // since when

	Changes []Change `json:"vm_changes,omitempty"` // the latest, oldest first; the list is replaced, never edited
}

// Clone returns a copy that can change without changing s.
func (s State) Clone() State {
	s.Records, s.VanishedVMs = table.Clone(s.Records), table.Clone(s.VanishedVMs)
	s.Traces, s.Untracked = table.Clone(s.Traces), table.Clone(s.Untracked)
	return s
}

// VMs returns the nodes in the resource list that really have a VM.
func (s State) VMs(list terraform.Inventory) hostlist.Set { return list.VMs.Without(s.VanishedVMs) }

// A Keeper keeps the records up to date, through one decision, with what Slurm and the pool show.
type Keeper struct {
	state *State
	read  *snapshot.Reader
	log   *event.Log
	kept  func(hostlist.Name) bool
}

// NewKeeper returns a keeper that changes the state. Kept reports whether a person has said that a VM must stay.
func NewKeeper(state *State, read *snapshot.Reader, log *event.Log, kept func(hostlist.Name) bool) *Keeper {
	if list := read.Seen.Inventory; list.Known() {
		state.VanishedVMs = state.VanishedVMs.Filter(list.Value.VMs.Has)
	}
	return &Keeper{state: state, read: read, log: log, kept: kept}
}

// Of returns a VM's record.
func (k *Keeper) Of(name hostlist.Name) Record { return k.state.Records[name] }

// GiveUp lets the VM be destroyed, if the grounds apply to it.
func (k *Keeper) GiveUp(name hostlist.Name, grounds Grounds) {
	k.state.Records.GiveUp(name, grounds, k.read.Now)
}

// GivenUp reports whether the VM may be destroyed. That is not known while it is still on record as in use,
// though Slurm has let go of it.
func (k *Keeper) GivenUp(name hostlist.Name) (givenUp, known bool) {
	record := k.Of(name)
	givenUp = record.MayBeDestroyed() || k.leftPool(name)
	return givenUp, givenUp || record.Standing != InUse || !k.SlurmLetGo(name)
}

// Unknown reports whether the VM was found to be one that nobody has given up.
func (k *Keeper) Unknown(name hostlist.Name) bool { return k.Of(name).Standing == Unknown }

// Vanished reports whether the resource list shows a VM that the cloud no longer has.
func (k *Keeper) Vanished(name hostlist.Name) bool { return k.state.VanishedVMs.Has(name) }

// SlurmLetGo reports whether Slurm shows the node, and no longer takes it to have the VM that it had.
func (k *Keeper) SlurmLetGo(name hostlist.Name) bool {
	n, shown := k.read.Seen.Nodes.Value[name]
	return shown && SlurmLetGo(n)
}

// leftPool reports whether the pool is at hand, and lacks the node.
func (k *Keeper) leftPool(name hostlist.Name) bool {
	return k.read.Seen.Pool.Known() && !k.read.Seen.Pool.Value.Has(name)
}

// Weigh finds out who, if anyone, has given up the VM of a node that Slurm has let go of. Booting says that
// we wait for its VM, which counts even if we did not build it.
func (k *Keeper) Weigh(name hostlist.Name, booting bool) {
	record, n := k.Of(name), k.read.Seen.Nodes.Value[name]
	adopted := record.Standing == NoRecord && booting
	switch {
	case !k.SlurmLetGo(name), record.MayBeDestroyed(), record.Standing == NoRecord && !adopted:
	case k.leftPool(name) && !k.kept(name):
		k.GiveUp(name, LeftPool)
	case n.Is(cluster.PoweringDown), adopted && n.TimedOut():
		k.GiveUp(name, PoweringDown)
	case record.Standing == InUse:
		started, known := k.read.SlurmStarted()
		if known && started.Equal(record.UpUnder) {
			k.GiveUp(name, WentDown)
		} else if known {
			k.NoteUnknown(name)
		}
	}
}

// NoteUp is for a node that is up, and stays so. It reports whether that ends an unknown VM.
func (k *Keeper) NoteUp(name hostlist.Name) (knownAgain bool) {
	if k.read.Seen.Nodes.Value[name].Registered() {
		knownAgain = k.Unknown(name)
		k.state.Records.Set(name, InUse, k.read.Now)
	}
	if knownAgain {
		k.log.Note(name, event.Adopted, "Slurm knows its VM again")
	}
	record := k.Of(name)
	worthAsking := record.Since.Equal(k.read.Now) || k.read.Seen.SlurmStarted.Asked // after that, Compare asks
	if record.Standing != InUse || !worthAsking {
		return knownAgain
	}
	// Slurm gives whole seconds. One that started later may not be the one that showed the node.
	started, known := k.read.SlurmStarted()
	if known && started.Add(time.Second).Before(k.read.Seen.NodesAskedAt) {
		record.UpUnder = started
		k.state.Records[name] = record
	}
	return knownAgain
}

// Compare gives a pool node that has a VM or is in the pool, and has no work, the record that Slurm calls for.
func (k *Keeper) Compare(name hostlist.Name) {
	switch n, shown := k.read.Seen.Nodes.Value[name]; {
	case shown && n.StaysOn():
		if k.Of(name).Standing == NoRecord {
			k.state.Records.Set(name, InUse, k.read.Now)
		}
		k.read.SlurmStarted() // it may have restarted
	case n.Is(cluster.PoweringDown):
		k.GiveUp(name, PoweringDown)
	}
}

// Restore gives a new journal the unknown VMs that our reasons still show.
func (k *Keeper) Restore(nodes cluster.Nodes) {
	for name, n := range nodes {
		if r, _ := reason.Parse(n.Reason); r.Cause != nil && r.Cause.Kind == fault.UnknownVM && !n.StaysOn() {
			k.state.Records.Set(name, Unknown, k.read.Now)
		}
	}
}

// NoteUnknown records a VM that nobody has given up, on a node that is not up.
func (k *Keeper) NoteUnknown(name hostlist.Name) {
	old, kept := k.Of(name), k.kept(name)
	if old.Standing == Unknown {
		return
	}
	k.state.Records[name] = Record{Standing: Unknown, Since: k.read.Now, LostWhileKept: kept && old.Standing == InUse}
	if !kept {
		k.log.Add(hostlist.Of(name), event.For(event.UnknownVM, ErrUnknown, ""))
	}
}

// NoteBuilding records that the node's next VM is ours.
func (k *Keeper) NoteBuilding(name hostlist.Name) {
	if standing := k.Of(name).Standing; standing != InUse && standing != Unknown {
		k.state.Records.Set(name, Ours, k.read.Now)
	}
}

// NoteRemoval is for a VM that is to be destroyed. It records the grounds, if those are that it has left the pool.
func (k *Keeper) NoteRemoval(name hostlist.Name) {
	if k.Of(name).Standing != Ours && k.leftPool(name) {
		k.GiveUp(name, LeftPool)
	}
}

// NoteNone records that the node has no VM of the pool's.
func (k *Keeper) NoteNone(name hostlist.Name) { delete(k.state.Records, name) }

// NoteVanished records whether the resource list shows a VM that the cloud no longer has.
func (k *Keeper) NoteVanished(name hostlist.Name, vanished bool) {
	if vanished {
		k.state.VanishedVMs.Add(name)
	} else {
		delete(k.state.VanishedVMs, name)
	}
}

// DoubtPowerDown keeps a power-down that is our own doing from counting as Slurm's word.
func (k *Keeper) DoubtPowerDown(name hostlist.Name) {
	if record := k.Of(name); !record.MayBeDestroyed() && !record.StrangeToSlurm() {
		k.state.Records.Set(name, Unchecked, k.read.Now)
	}
}
