// Package orders follows what an administrator has asked for, for some time: warm nodes, kept VMs, a pause,
// and suspending when idle. It says what each node needs; package pool carries that out.
package orders

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
)

// State is what is remembered of the orders.
type State struct {
	Orders []Order                  `json:"orders,omitempty"`
	Kept   map[hostlist.Name]KeptVM `json:"kept,omitempty"`
	Skips  Skips                    `json:"skips,omitempty"` // it is replaced, never edited
	// Warmed says when the idle clock of each warm node last started.
	Warmed map[hostlist.Name]time.Time `json:"warmed,omitempty" clock:"forget"`
}

// Clone returns a copy that can change without changing s.
func (s State) Clone() State {
	s.Orders, s.Kept, s.Warmed = slices.Clone(s.Orders), table.Clone(s.Kept), table.Clone(s.Warmed)
	return s
}

// Given is what a Keeper goes by.
type Given struct {
	Standing Entries
	Kinds    cluster.Kinds
	Excluded hostlist.Set
	// ExcludedStates are those in which Slurm leaves a node up.
	ExcludedStates cluster.Flags

	KeepSetting func(hostlist.Name) bool
	KeepFailed  func(hostlist.Name) time.Duration
	SuspendTime func(hostlist.Name) (_ time.Duration, suspends bool)
	// Lead returns how long before an order's start the node is powered up, if that many are together.
	Lead func(_ hostlist.Name, together int) time.Duration

	Nodes Nodes
}

// Nodes is what the orders can learn of the nodes.
type Nodes interface {
	Work(hostlist.Name) step.Work
	ClosedBy(hostlist.Name) cluster.Author
	Static(hostlist.Name) (static, known bool)
	HasVM(hostlist.Name) (hasVM, known bool)
	// Reversible reports whether no run has destroyed the VM, and none can without our word.
	Reversible(hostlist.Name) bool
}

// A Want is something that an order needs done to a node.
type Want struct {
	Node hostlist.Name
	Need Need
}

// Need is what an order needs.
type Need int

// The needs.
const (
	PowerUp          Need = iota
	RestartIdleClock      // so that Slurm does not suspend it
	Suspend               // the order has ended, which gives its VM up
	EndKeep               // the same, for a kept VM whose node is off
	FollowSuspend         // Slurm has suspended it, and its hook may be lost
	LeaveRunning          // it is no longer to be suspended
	InService             // its VM is no longer kept
)

// A Keeper keeps the state through one decision.
type Keeper struct {
	given Given
	state *State
	read  *snapshot.Reader
	log   *event.Log
	wants []Want

	together map[int64]int // how many nodes the warm orders want from each second on
}

// NewKeeper returns a keeper that changes the state.
func NewKeeper(state *State, read *snapshot.Reader, log *event.Log, given Given) *Keeper {
	return &Keeper{given: given, state: state, read: read, log: log}
}

// ConcernNodes reports whether there is anything to follow.
func (k *Keeper) ConcernNodes() bool {
	return len(k.state.Orders)+len(k.state.Kept)+len(k.state.Warmed) > 0
}

func (k *Keeper) want(name hostlist.Name, need Need) { k.wants = append(k.wants, Want{name, need}) }

func (k *Keeper) takeWants() (wants []Want) {
	wants, k.wants = k.wants, nil
	return wants
}

// A node is one node, as Slurm and its work show it.
type node struct {
	cluster.Node
	name     hostlist.Name
	shown    bool
	step     step.Step
	closedBy cluster.Author
}

func (k *Keeper) node(name hostlist.Name) node {
	n, shown := k.read.Seen.Nodes.Value[name]
	return node{n, name, shown, k.given.Nodes.Work(name).Step, k.given.Nodes.ClosedBy(name)}
}

func (n node) jobless() bool { return !n.Is(cluster.Allocated | cluster.Completing) }

func (n node) goingDown() bool { return n.step.Goal() == step.Down }

// refuse tells that the orders of that kind end for the nodes.
func (k *Keeper) refuse(kind Kind, nodes hostlist.Set, cause *fault.Cause) {
	refusal := event.For(event.Refused, cause, "")
	for _, o := range k.state.Orders {
		if o.Kind == kind && o.Request != "" && nodes.Any(o.Nodes.Has) {
			refusal = refusal.Ending(o.Request, nodes.Filter(o.Nodes.Has))
		}
	}
	k.log.Add(nodes, refusal)
}
