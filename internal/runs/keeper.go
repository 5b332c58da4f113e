// Package runs follows our runs in the workspace: it confirms or ends each, gives every wait an end, and
// finds out what a finished run did for each of its nodes.
package runs

import (
	"iter"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// State is what is remembered of the runs, and of the addresses that they target.
type State struct {
	Runs           []Run               `json:"-"` // the journal stores them in a form of its own
	Unblamed       *Unblamed           `json:"unblamed,omitempty"`
	Leftover       Leftover            `json:"leftover,omitzero"`
	Addresses      terraform.Addresses `json:"addresses,omitzero"`
	StaleAddresses bool                `json:"stale_addresses,omitempty"` // look them up before the next run
}

// Clone returns a copy that can change without changing s. The sets inside a run are replaced, never edited.
func (s State) Clone() State {
	s.Runs = slices.Clone(s.Runs)
	return s
}

// Given is what a Keeper goes by.
type Given struct {
	GiveUpAfter, RunTimeout, ResumeTimeout time.Duration

	Excluded hostlist.Set
	Proxy    bool // no run can be confirmed or ended
	Guarded  bool // a plan must be read before it is confirmed
	// MayMerge is set if nothing keeps the nodes of a run that we end from the next one, with all that wait.
	MayMerge bool
	// Review has the guard judge the run's plan, in which the leaving nodes may lose their resources too.
	Review func(run terraform.Run, leaving, replaceable hostlist.Set) terraform.Review

	Nodes Nodes
	VMs   VMs
}

// Nodes is what the runs can learn of the nodes.
type Nodes interface {
	Work(hostlist.Name) step.Work
	// Working yields the nodes that have work, in no order.
	Working() iter.Seq2[hostlist.Name, step.Work]
	Kept(hostlist.Name) bool
	SafeToDestroy(hostlist.Name) bool
}

// VMs is what they can learn of the VMs.
type VMs interface {
	Of(hostlist.Name) vm.Record
	Vanished(hostlist.Name) bool
}

// Wants is what the runs ask of the rest of the decision, in the order in which to do it.
type Wants struct {
	Moving    bool              // our run moves, so no node's wait counts towards give_up_after
	Succeeded []terraform.RunID // these show that plans work
	Logs      []Log
	Stops     []Stop
	Outcomes  []Outcome
	Changes   []vm.Change
	Stuck     bool // the nodes that wait for a run should give up
	Actions   []Action
}

// Log is what a finished run reports of the nodes that it carried.
type Log struct {
	Run     terraform.RunID
	Carried hostlist.Set
	Report  terraform.Report
}

// Stop is a cause for which the whole cluster should be held.
type Stop struct {
	Cause      *fault.Cause
	Run        terraform.RunID
	DestroyRun bool // it lasts until a destroy run has ended, and not until a plan is good
}

// Outcome is what a run means for one node.
type Outcome struct {
	Node hostlist.Name
	step.Outcome
}

// Action is a request to the service about a run of ours.
type Action struct {
	Kind    ActionKind
	Run     terraform.Run
	Comment string
}

// ActionKind is what is asked for a run.
type ActionKind string

// The kinds of action.
const (
	Confirm ActionKind = "confirm"
	Discard ActionKind = "discard"
	Cancel  ActionKind = "cancel"
)

// A Keeper keeps the state through one decision.
type Keeper struct {
	given Given
	state *State
	read  *snapshot.Reader
	log   *event.Log

	wants   Wants
	settled hostlist.Set // the nodes whose outcome is among the wants
}

// NewKeeper returns a keeper that changes the state.
func NewKeeper(state *State, read *snapshot.Reader, log *event.Log, given Given) *Keeper {
	k := &Keeper{given: given, state: state, read: read, log: log, settled: hostlist.Set{}}
	k.learnAddresses()
	return k
}

func (k *Keeper) takeWants() (wants Wants) {
	wants, k.wants, k.settled = k.wants, Wants{}, hostlist.Set{}
	return wants
}

func (k *Keeper) stop(cause *fault.Cause, run terraform.RunID) {
	k.wants.Stops = append(k.wants.Stops, Stop{Cause: cause, Run: run})
}

func (k *Keeper) give(name hostlist.Name, run *Run, o step.Outcome) {
	o.Run, o.Hung = run.ID, run.Hung.Has(name)
	o.Times = run.times()
	k.wants.Outcomes = append(k.wants.Outcomes, Outcome{name, o})
	if o.Result != step.Undecided {
		k.settled.Add(name)
	}
}

func (k *Keeper) work(name hostlist.Name) step.Work { return k.given.Nodes.Work(name) }

// KnowsAddresses reports whether a run could be queued without reading the resource list.
func (k *Keeper) KnowsAddresses() bool {
	return k.state.Addresses.Instance != "" && !k.state.StaleAddresses
}

// DoubtAddresses has them looked up again before the next run, unless this turn has done so.
func (k *Keeper) DoubtAddresses() {
	k.state.StaleAddresses = true
	k.learnAddresses()
}

func (k *Keeper) learnAddresses() {
	if list := k.read.Seen.Inventory; list.Known() {
		k.state.Addresses, k.state.StaleAddresses = list.Value.Addresses.Merge(k.state.Addresses), false
	}
}

// RestartLooksLikeBoot reports whether Slurm accepts an old VM whose slurmd restarts.
func (k *Keeper) RestartLooksLikeBoot() bool { return k.state.Addresses.RestartLooksLikeBoot() }

// Free reports whether no run of ours is in flight.
func (k *Keeper) Free() bool { return k.state.InFlight() == nil }

// Builds reports whether any run of ours builds the node.
func (k *Keeper) Builds(name hostlist.Name) bool {
	return k.state.findRun(func(r Run) bool { return r.Build.Has(name) }) != nil
}

// Reversible reports whether no run has destroyed the node's VM, and none can without our word.
func (k *Keeper) Reversible(w step.Work) bool { return k.state.Reversible(w) }

// TimesOf returns the run that carries the work, if any, and when it started and ended.
func (k *Keeper) TimesOf(w step.Work) (_ terraform.RunID, _ boots.BuildTimes, carried bool) {
	run := k.state.RunOf(w)
	if run == nil {
		return "", boots.BuildTimes{}, false
	}
	return run.ID, run.times(), true
}

// LookAt has the run that carries the work looked at in the next turn.
func (k *Keeper) LookAt(w step.Work) {
	if run := k.state.RunOf(w); run != nil {
		run.Looked = time.Time{}
	}
}

// MayHaveBuilt reports whether the new VM of a node that is coming up may exist by now.
func (k *Keeper) MayHaveBuilt(w step.Work) bool {
	run := k.state.RunOf(w)
	switch {
	case w.Step != step.Build:
		return w.Step == step.Boot
	case run == nil:
		return w.VM().MayExist
	case run.mayHaveApplied():
		return true
	}
	seen := k.read.Run(run.Run)
	return w.VM().MayExist || !run.Guarded && !seen.Known()
}
