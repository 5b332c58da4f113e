package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/room"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// These name the parts of the state that other packages own, so that State can embed them all.
// The journal stores their fields side by side.
type (
	// VMState has the VMs' records.
	VMState = vm.State
	// RunState has our runs.
	RunState = runs.State
	// OrderState has the orders.
	OrderState = orders.State
	// HoldState has the holds and the failures.
	HoldState = holds.State
	// RoomState has the room that is being made.
	RoomState = room.State
	// BootState has the times of boots.
	BootState = boots.State
)

// State is all that the decision remembers.
type State struct {
	Requests []Request                   `json:"requests,omitempty"`
	Work     map[hostlist.Name]step.Work `json:"work,omitempty"`

	VMState
	RunState
	OrderState
	HoldState
	BootState
	RoomState

	Placed  hostlist.Set             `json:"placed,omitempty"`  // held or kept, and Slurm shows it
	Reasons map[hostlist.Name]string `json:"reasons,omitempty"` // of drains, which Slurm can wipe
	// Restored is set once a new journal has taken over what our reasons in Slurm show.
	Restored bool `json:"restored,omitempty"`

	Orphans map[hostlist.Name]time.Time `json:"orphans,omitempty"` // when each was first seen
	Strays  hostlist.Set                `json:"strays,omitempty"`  // VMs in the pool that are not nodes
	Refills backoff.Backoff             `json:"refills,omitzero"`  // of running nodes that had left the pool
	// NoneAnswered is when Slurm last could hear no node.
	NoneAnswered time.Time `json:"deaf,omitzero"`
	// LaunchesChecked is when the slurmctld started for which checkLaunches is done.
	LaunchesChecked time.Time `json:"launches_checked,omitzero" clock:"fixed"`

	Trouble  *snapshot.Trouble `json:"trouble,omitempty"`
	Refusals []Refusal         `json:"refusals,omitempty"` // by the last audit
}

// Working reports whether anything is in flight.
func (s State) Working() bool { return len(s.Requests)+len(s.Work)+len(s.Runs) > 0 }

// WorksWithoutSlurm reports whether some of it was asked for with --no-slurm.
func (s State) WorksWithoutSlurm() bool {
	return slices.ContainsFunc(s.Requests, func(r Request) bool { return r.NoSlurm }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.Work)), func(w step.Work) bool { return w.NoSlurm })
}

// Idle reports whether nothing is in flight or held.
// A hold that only a person ends needs no follower, once it is placed.
func (s State) Idle() bool {
	for name, h := range s.Holds {
		if h.Ends != reason.ByHand || !s.Placed.Has(name) {
			return false
		}
	}
	for name := range s.Kept {
		if !s.Placed.Has(name) {
			return false
		}
	}
	return !s.Working() && s.ClusterHold == nil && len(s.Orders)+len(s.Warmed) == 0
}

// DrainPlaced reports whether Slurm shows the drain of a node that is held or kept.
func (s State) DrainPlaced(name hostlist.Name) bool {
	return s.Placed.Has(name)
}

func (s State) heldOrKept(name hostlist.Name) bool {
	_, held := s.Holds[name]
	_, kept := s.Kept[name]
	return held || kept
}

// Busy returns the nodes that have work, or a request.
func (s State) Busy() hostlist.Set {
	nodes := hostlist.Keys(s.Work)
	for _, r := range s.Requests {
		maps.Copy(nodes, r.Nodes)
	}
	return nodes
}

// Clone returns a copy that can change without changing s. The sets inside requests are replaced, never edited.
func (s State) Clone() State {
	s.Requests, s.Work = slices.Clone(s.Requests), table.Clone(s.Work)
	s.Placed, s.Orphans = table.Clone(s.Placed), table.Clone(s.Orphans)
	s.VMState, s.RunState, s.OrderState = s.VMState.Clone(), s.RunState.Clone(), s.OrderState.Clone()
	s.HoldState, s.BootState, s.RoomState = s.HoldState.Clone(), s.BootState.Clone(), s.RoomState.Clone()
	return s
}

// ForgetWorkspace drops all that was learnt of a workspace. Only one that never answered can have work in flight.
func (s *State) ForgetWorkspace() {
	s.Addresses, s.Trouble, s.ClusterHold, s.Unblamed = terraform.Addresses{}, nil, nil, nil
	s.Unapplied, s.Traces, s.Refills = terraform.UntargetedRun{}, nil, backoff.Backoff{}
	s.Orphans, s.VanishedVMs, s.Strays, s.Records = nil, nil, nil, maps.Clone(s.Records)
	maps.DeleteFunc(s.Records, func(name hostlist.Name, _ vm.Record) bool { return s.Work[name].Step == step.Done })
}

// Check returns an error if the state could not have come from Decide, as when
// the journal is damaged but is still JSON.
func (s State) Check() error {
	for _, r := range s.Requests {
		if err := r.Check(); err != nil {
			return err
		}
	}
	for name, w := range s.Work {
		strayMark := w.Attempt.Mark != "" && (s.RunOf(w) == nil || !w.Step.NeedsRun())
		if name.Check() != nil || w.Goal() == "" || strayMark {
			return fmt.Errorf("the recorded work for %q is invalid", name)
		}
	}
	for name, h := range s.Holds {
		if h.Cause == nil {
			return fmt.Errorf("the hold on %q has no cause", name)
		}
	}
	if s.Trouble != nil && s.Trouble.Cause == nil || s.ClusterHold != nil && s.ClusterHold.Cause == nil ||
		slices.ContainsFunc(s.Runs, func(r runs.Run) bool { return r.Ending != nil && r.Ending.Cause == nil }) {
		return errors.New("a failure has no cause")
	}
	return nil
}
