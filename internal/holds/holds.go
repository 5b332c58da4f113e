// Package holds keeps jobs off the nodes that would fail again: one node, its kind, or the whole cluster.
// It says which nodes are held, and why; package pool drains them.
package holds

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// MaxHold is the longest that a hold for a node or a kind lasts.
const MaxHold = time.Hour

// State is what is remembered of the holds, and of the failures that lead to them.
type State struct {
	Holds       map[hostlist.Name]Hold      `json:"holds,omitempty"`
	Failures    Failures                    `json:"failures,omitzero"`
	Shortfalls  map[cluster.JobID]Shortfall `json:"shortfalls,omitempty"`
	ClusterHold *ClusterHold                `json:"cluster_hold,omitempty"`
	DestroyRun  terraform.RunID             `json:"destroy_run,omitempty"` // the last, which the cluster outlived
	Unapplied   terraform.UntargetedRun     `json:"unapplied,omitzero"`    // the last seen behind the proxy
}

// Clone returns a copy that can change without changing s.
func (s State) Clone() State {
	s.Holds, s.Failures, s.Shortfalls = table.Clone(s.Holds), s.Failures.clone(), table.Clone(s.Shortfalls)
	if s.ClusterHold != nil {
		s.ClusterHold = new(*s.ClusterHold)
	}
	return s
}

// Hold keeps jobs off a powered-down node for a while. A node has one at a time: its own, its
// kind's if that lasts longer, and else the cluster's or a pause.
type Hold struct {
	reason.Reason
	Kind hostlist.Kind `json:"kind,omitempty"` // set if its whole kind is held
	Job  cluster.JobID `json:"job,omitempty"`  // set if it lasts only while this job waits: see Shortfall
}

// Given is what a Keeper goes by.
type Given struct {
	HoldOff            time.Duration
	HoldOffOf          func(hostlist.Name) time.Duration // a command can give its nodes their own
	Kinds              cluster.Kinds
	Declared, Excluded hostlist.Set

	Pause         *reason.Reason // nil if scaling is not paused
	Waiting       hostlist.Set   // the nodes that have work, or a request
	Proxy         bool
	GuardObstacle *fault.Cause // why the guard lets no run be queued
}

// Wants is what the holds ask of the rest of the decision.
type Wants struct {
	RetryAll      bool // the cluster's hold has ended, so what failed for its cause need not wait
	LookAddresses bool // someone else's run may have changed them
}

// A Keeper keeps the state through one decision.
type Keeper struct {
	given Given
	state *State
	read  *snapshot.Reader
	log   *event.Log

	wants     Wants
	heldKinds map[hostlist.Kind]Hold // kinds to hold in this turn
	justHeld  hostlist.Set
}

// NewKeeper returns a keeper that changes the state.
func NewKeeper(state *State, read *snapshot.Reader, log *event.Log, given Given) *Keeper {
	return &Keeper{
		given: given, state: state, read: read, log: log,
		heldKinds: map[hostlist.Kind]Hold{}, justHeld: hostlist.Set{},
	}
}

// Wants returns what has been asked for since the last call.
func (k *Keeper) Wants() (wants Wants) {
	wants, k.wants = k.wants, Wants{}
	return wants
}

func (k *Keeper) newHold(name hostlist.Name, failures int, cause *fault.Cause) Hold {
	length := backoff.Backoff{Count: failures}.Wait(k.given.HoldOffOf(name), MaxHold)
	return Hold{Reason: reason.Reason{Cause: cause, Until: k.read.Now.Add(length)}}
}

func (k *Keeper) hold(name hostlist.Name, h Hold) {
	k.state.Holds[name] = h
	k.justHeld.Add(name)
	length := "for " + text.Duration(h.Until.Sub(k.read.Now))
	if h.Ends != "" {
		length = "until " + h.Ends.Words()
	}
	k.log.Add(hostlist.Of(name), event.For(event.Held, h.Cause.Wrap("%s", length).WithNext(""), ""))
}

// Held reports whether the node has a hold. One that is over stays until Slurm shows its drain lifted.
func (k *Keeper) Held(name hostlist.Name) bool {
	_, held := k.state.Holds[name]
	return held
}

// Current returns the node's hold, unless that has come to its end.
func (k *Keeper) Current(name hostlist.Name) (_ reason.Reason, held bool) {
	h, held := k.state.Holds[name]
	_, jobWaits := k.state.Shortfalls[h.Job]
	switch {
	case !held, h.Job != "" && !jobWaits:
		return h.Reason, false
	case h.Ends == reason.WhenFixed:
		return h.Reason, k.Stop() != nil
	}
	return h.Reason, h.Ends != "" || !k.read.Due(h.Until)
}

// Stop returns why every node that is off is held, or nil if they are not.
func (k *Keeper) Stop() *reason.Reason {
	if k.given.Pause != nil || k.state.ClusterHold == nil {
		return k.given.Pause
	}
	return &reason.Reason{Cause: k.state.ClusterHold.Cause, Ends: reason.WhenFixed}
}

// JoinStop holds the node if all are held, unless it has a hold of its own.
func (k *Keeper) JoinStop(name hostlist.Name) {
	h, held := k.Current(name)
	hasOwn := held && h.Ends != reason.WhenFixed
	if stop := k.Stop(); stop != nil && !hasOwn && !k.given.Excluded.Has(name) {
		k.state.Holds[name] = Hold{Reason: *stop}
	}
}

// Restore takes over a hold that Slurm shows, and the journal has lost.
func (k *Keeper) Restore(name hostlist.Name, r reason.Reason) { k.state.Holds[name] = Hold{Reason: r} }

// Drop forgets the node's hold, as a person has powered it up.
func (k *Keeper) Drop(name hostlist.Name) { delete(k.state.Holds, name) }

// Recover ends every hold on the node, and forgets its failures.
func (k *Keeper) Recover(name hostlist.Name) {
	k.Drop(name)
	k.forgive(name)
	k.NoteWorking(name)
	k.EndClusterHold("recovered by hand")
}

// NoteRoom ends the holds for quota, as the VMs of those nodes have been destroyed.
func (k *Keeper) NoteRoom(destroyed hostlist.Set) {
	if len(destroyed) == 0 {
		return
	}
	for name, h := range k.state.Holds {
		itsOwn := k.state.Shortfalls[h.Job].Nodes
		isNewRoom := func(gone hostlist.Name) bool { return !itsOwn.Has(gone) }
		if h.Cause.Quota && h.Until.After(k.read.Now) && destroyed.Any(isNewRoom) {
			h.Until = k.read.Now
			k.state.Holds[name] = h
			k.log.Note(name, event.MadeRoom, "VMs have been destroyed, so its hold for the quota ends")
		}
	}
}

// Outlook returns the hold that a node's failure has led to, and whether its job may do better on another node.
func (k *Keeper) Outlook(name hostlist.Name, cause *fault.Cause) (_ reason.Reason, nextMayDo bool) {
	if all := k.state.ClusterHold; all != nil {
		return reason.Reason{Cause: all.Cause, Ends: reason.WhenFixed}, true
	}
	own := k.state.Holds[name]
	return own.Reason, own.Kind != "" || !cause.Kind.StopsAll() && k.given.HoldOffOf(name) > 0
}

// Node is what the holds need to know of one node.
type Node struct {
	Name     hostlist.Name
	Slurm    cluster.Node
	Shown    bool
	ClosedBy cluster.Author
	HasWork  bool
	KeepsVM  bool // it is drained for its VM, which is kept or unknown
	Placed   bool // Slurm has shown the drain of its hold
}

// MayHold reports whether the node is idle, off and ours to drain.
func (k *Keeper) MayHold(n Node) bool {
	open := n.ClosedBy == cluster.Nobody || n.ClosedBy == cluster.Us
	return !n.HasWork && n.Slurm.Unwanted() && open && !k.given.Excluded.Has(n.Name) && !n.KeepsVM
}

// ToReview returns the nodes whose holds may begin or end now.
func (k *Keeper) ToReview() hostlist.Set {
	if len(k.state.Holds)+len(k.heldKinds) == 0 && k.Stop() == nil {
		return nil
	}
	nodes, known := k.read.Nodes()
	if !known {
		return nil
	}
	return hostlist.Keys(nodes).Union(hostlist.Keys(k.state.Holds))
}

// Review begins or ends the hold of a node that has no work. If the node should return to service, it says why.
func (k *Keeper) Review(n Node) (inService string) {
	if k.MayHold(n) {
		k.joinKind(n.Name)
		k.JoinStop(n.Name)
	}
	switch {
	case !k.Held(n.Name) || n.HasWork:
	case n.KeepsVM:
		k.Drop(n.Name)
	default:
		return k.endIfOver(n)
	}
	return ""
}

// joinKind sends the next job to another kind, so that it does not fail on each node of this one in turn.
func (k *Keeper) joinKind(name hostlist.Name) {
	own := k.state.Holds[name]
	h, failing := k.heldKinds[k.given.Kinds.Of(name)]
	if failing && own.Ends != reason.ByHand && h.Until.After(own.Until) {
		k.hold(name, h)
	}
}

// endIfOver forgets a hold only once Slurm shows our drain lifted.
func (k *Keeper) endIfOver(n Node) (inService string) {
	h, goesOn := k.Current(n.Name)
	drained := n.ClosedBy == cluster.Us
	liftedByPerson := !drained && n.Placed && !k.justHeld.Has(n.Name)
	switch {
	case !n.Shown || n.ClosedBy == cluster.Person:
	case !n.Slurm.Unwanted(): // someone powered it up, or a VM that we do not know of has joined
		if drained {
			inService = "it is not powered down"
		}
	case !goesOn:
		inService = "its hold is over"
		if !drained {
			k.log.Note(n.Name, event.Lifted, inService)
		}
	case liftedByPerson && !h.Paused():
		k.log.Note(n.Name, event.Lifted, "someone has returned it to service")
		if h.Ends == reason.WhenFixed {
			k.EndClusterHold("a person has returned " + string(n.Name) + " to service")
		}
	default:
		return ""
	}
	if !drained {
		k.Drop(n.Name)
	}
	return inService
}
