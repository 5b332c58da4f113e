package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// Phase is one word for where a node stands.
type Phase string

// The phases, which appear in --json output and metrics.
const (
	PhaseRequested  Phase = "requested"  // Slurm has yet to confirm the request
	PhaseQueued     Phase = "queued"     // it waits for a run to build it
	PhasePlanning   Phase = "planning"   // its run is planning
	PhaseApplying   Phase = "applying"   // its run is applying
	PhaseBooting    Phase = "booting"    // it waits for slurmd
	PhaseReady      Phase = "ready"      // slurmd has registered
	PhaseDestroying Phase = "destroying" // its VM has yet to go
	PhaseReleasing  Phase = "releasing"  // it has no VM, and is going back to Slurm
	PhaseHeld       Phase = "held"       // we keep jobs off it
	PhaseOff        Phase = "off"        // powered down
	PhaseDown       Phase = "down"       // down, drained or not responding
	PhaseUnknown    Phase = "unknown"
)

// Phases lists all phases, in the order of a node's life.
var Phases = []Phase{
	PhaseRequested, PhaseQueued, PhasePlanning, PhaseApplying, PhaseBooting, PhaseReady,
	PhaseDestroying, PhaseReleasing, PhaseHeld, PhaseOff, PhaseDown, PhaseUnknown,
}

// PhaseOfWork returns the phase of a node that has work.
func (s State) PhaseOfWork(w step.Work) Phase {
	run := s.RunOf(w)
	switch {
	case w.Step == step.Release || w.Step == step.Keep:
		return PhaseReleasing
	case w.Step == step.Retain:
		return PhaseReady
	case w.Step.Destroys() || w.Step == step.CheckDown:
		return PhaseDestroying
	case w.Step == step.Boot || !w.Built.Ended.IsZero():
		return PhaseBooting
	case run == nil || run.Status.Queued():
		return PhaseQueued
	case run.Status.Applying() || run.Status.Final():
		return PhaseApplying
	}
	return PhasePlanning
}

// Phases returns the phase of every node that Slurm or the state knows.
func (s State) Phases(nodes cluster.Nodes) map[hostlist.Name]Phase {
	phases := make(map[hostlist.Name]Phase, len(nodes))
	for name, n := range nodes {
		phases[name] = phaseInSlurm(n)
	}
	for name := range s.Holds {
		phases[name] = PhaseHeld
	}
	for _, r := range s.Requests {
		for name := range r.Nodes {
			phases[name] = PhaseRequested
		}
	}
	for name, w := range s.Work {
		phases[name] = s.PhaseOfWork(w)
	}
	return phases
}

func phaseInSlurm(n cluster.Node) Phase {
	why, _ := reason.Parse(n.Reason)
	switch {
	case n.ClosedBy() == cluster.Us && why.Held():
		return PhaseHeld
	case n.Is(cluster.PoweringUp):
		return PhaseBooting
	case n.ClosedBy() != cluster.Nobody || n.On() && !n.Registered():
		return PhaseDown
	case n.Off():
		return PhaseOff
	}
	return PhaseReady
}
