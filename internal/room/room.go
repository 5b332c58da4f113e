// Package room makes room for a node that the cloud has refused for its quota. On a research cloud one quota
// covers all kinds, so idle VMs can keep a job waiting until SuspendTime has passed.
//
// The node keeps its job meanwhile, and is tried again once those VMs are gone. Package pool suspends them.
package room

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
)

// futileFor is how long no VM is suspended for a kind, after that has not helped.
const futileFor = 24 * time.Hour

// State is what is remembered of making room.
type State struct {
	Room Attempt `json:"room,omitzero"`
	// Futile says when it last did not help a kind, as with a quota on GPUs alone.
	Futile map[hostlist.Kind]time.Time `json:"futile_room,omitempty"`
}

// Attempt is the room that is being made. Its sets are replaced, never edited.
type Attempt struct {
	For       hostlist.Set `json:"for"`                 // the refused nodes, until their next run has ended
	From      hostlist.Set `json:"from,omitempty"`      // the nodes whose VMs they wait to see destroyed
	Suspended hostlist.Set `json:"suspended,omitempty"` // those of them that were idle
	Since     time.Time    `json:"since"`
}

// Clone returns a copy that can change without changing s.
func (s State) Clone() State { return State{s.Room, table.Clone(s.Futile)} }

// Given is what a Keeper goes by.
type Given struct {
	Kinds    cluster.Kinds
	Patience time.Duration // for the VMs to go
	Nodes    Nodes
}

// Nodes is what a Keeper can learn of the nodes.
type Nodes interface {
	// Building reports whether the node waits for a VM, and MayRetry whether it may go in one more run.
	Building(hostlist.Name) bool
	MayRetry(hostlist.Name) bool
	// Leaving returns the nodes whose VMs are about to be destroyed.
	Leaving() hostlist.Set
	// Expendable returns the idle nodes that Slurm would suspend anyway.
	Expendable() hostlist.Set
	InUse(hostlist.Name) bool
}

// Results is what the runs that have just ended did to the quota.
type Results struct {
	Refused, Built, Destroyed hostlist.Set
}

// A Keeper keeps the state through one decision.
type Keeper struct {
	given Given
	state *State
	read  *snapshot.Reader
	log   *event.Log

	leaving hostlist.Set // set at the first call of Awaits
}

// NewKeeper returns a keeper that changes the state.
func NewKeeper(state *State, read *snapshot.Reader, log *event.Log, given Given) *Keeper {
	maps.DeleteFunc(state.Futile, func(_ hostlist.Kind, at time.Time) bool { return read.Now.Sub(at) >= futileFor })
	return &Keeper{given: given, state: state, read: read, log: log}
}

// Weigh decides which of the refused nodes are tried again, and returns the nodes to suspend for them.
func (k *Keeper) Weigh(results Results) (suspend hostlist.Set) {
	if len(results.Built) > 0 { // whoever got it, there was room
		k.state.Room.Suspended = nil
	}
	if len(results.Refused) == 0 {
		return nil
	}
	k.noteFutile(results.Refused)
	waiting, refused := k.state.Room.For.Without(results.Refused), results.Refused.Filter(k.given.Nodes.MayRetry)
	leaving := k.given.Nodes.Leaving().Without(results.Destroyed)
	// A run creates and destroys side by side, so what it has destroyed is room for the next.
	coming := leaving.Union(results.Destroyed)
	suspend, forJobs := k.choose(refused, waiting, coming)
	if len(coming) == 0 {
		refused = forJobs
	}
	k.state.Room = Attempt{
		For: waiting.Union(refused), From: leaving.Union(suspend), Since: k.read.Now,
		Suspended: k.state.Room.Suspended.Filter(coming.Has).Union(suspend),
	}
	if len(suspend) > 0 {
		k.log.Add(suspend, event.Event{Kind: event.MadeRoom, Text: fmt.Sprintf(
			"it is idle, and the cloud's quota is used up, so it is suspended now to make room for %s", forJobs)})
	}
	return suspend
}

// noteFutile finds the kinds that are refused again, though the VMs that were suspended for them are gone.
func (k *Keeper) noteFutile(refused hostlist.Set) {
	attempt := k.state.Room
	gone := attempt.Suspended.Without(k.given.Nodes.Leaving())
	if len(gone) == 0 || len(gone) < len(attempt.Suspended) || gone.Any(k.given.Nodes.InUse) {
		return
	}
	for _, name := range refused.Filter(attempt.For.Has).Sorted() {
		k.state.Futile[k.given.Kinds.Of(name)] = k.read.Now
		k.log.Note(name, event.MadeRoom, fmt.Sprintf(
			"suspending %s did not make room for it, so for a day no VM is suspended for its kind", gone))
	}
}

// choose returns the idle nodes to suspend, beside the room that is coming, and the refused nodes that they are for.
func (k *Keeper) choose(refused, waiting, coming hostlist.Set) (suspend, forJobs hostlist.Set) {
	refused = refused.Filter(func(name hostlist.Name) bool { return k.state.Futile[k.given.Kinds.Of(name)].IsZero() })
	if len(refused) == 0 {
		return nil, nil
	}
	idle := k.given.Nodes.Expendable()
	if len(idle) == 0 {
		return nil, nil
	}
	demand, _ := k.read.Demand()
	forJobs = hostlist.Set{}
	for _, job := range demand.Jobs {
		lacking := job.Nodes.Filter(refused.Has)
		if job.State != cluster.Configuring || len(lacking) == 0 {
			continue
		}
		// A node that has fallen idle since is quicker, if the job may be requeued and has not tried that.
		usable := idle.Filter(demand.Offers.UsableBy(job).Has).Sorted()
		if !job.NoRequeue && job.Restarts == 0 && len(usable) >= len(lacking) {
			idle = idle.Without(hostlist.Of(usable[:len(lacking)]...))
			continue
		}
		maps.Copy(forJobs, lacking)
	}
	if len(forJobs) == 0 || len(idle) == 0 {
		return nil, nil
	}
	sizes := demand.Offers.Sizes()
	return fewest(idle, sizes, sizes.Of(forJobs.Union(waiting)).Less(sizes.Of(coming))), forJobs
}

// fewest returns as few of the idle nodes as add up to the size, or all of them: the quota may have some room left.
func fewest(idle hostlist.Set, sizes cluster.Sizes, lacking cluster.Size) hostlist.Set {
	left, chosen := idle.Sorted(), hostlist.Set{}
	slices.SortStableFunc(left, func(a, b hostlist.Name) int { return sizes[a].Compare(sizes[b]) })
	for len(left) > 0 && lacking != (cluster.Size{}) {
		isEnough := func(name hostlist.Name) bool { return lacking.Less(sizes[name]) == cluster.Size{} }
		i := slices.IndexFunc(left, isEnough)
		if i < 0 {
			i = len(left) - 1
		}
		chosen.Add(left[i])
		lacking, left = lacking.Less(sizes[left[i]]), slices.Delete(left, i, i+1)
	}
	return chosen
}

// IsFor reports whether the node is to be tried again, once there is room.
func (k *Keeper) IsFor(name hostlist.Name) bool { return k.state.Room.For.Has(name) }

// Awaits reports whether the node's next run must wait for VMs to be destroyed.
func (k *Keeper) Awaits(name hostlist.Name) bool {
	if !k.IsFor(name) {
		return false
	}
	if k.leaving == nil {
		k.leaving = k.state.Room.From.Filter(k.given.Nodes.Leaving().Has)
	}
	return len(k.leaving) > 0 && !k.read.Due(k.state.Room.Since.Add(k.given.Patience))
}

// Finish forgets the nodes that no longer wait for a VM.
func (k *Keeper) Finish() {
	k.state.Room.For = k.state.Room.For.Filter(k.given.Nodes.Building)
	if len(k.state.Room.For) == 0 {
		k.state.Room = Attempt{}
	}
}
