package sim

import (
	"context"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// This file has the ways in which Slurm comes not to know of a VM. Such a VM is precious until someone gives it up.

// Started implements agent.Slurm.
func (s *Slurm) Started(context.Context) (time.Time, error) {
	s.w.called(Call{Name: "Started"})
	if s.Silent {
		return time.Time{}, slurm.ErrSilent
	}
	return s.started, nil
}

// Restart restarts slurmctld, with its state.
func (s *Slurm) Restart() {
	s.w.Wait(time.Second)
	s.started, s.w.needsPerson = s.w.clock(), true // a hook that is lost now leaves no evidence
	s.w.Wait(2 * time.Second)
}

// LoseState restarts slurmctld without its state. Calling restore restarts it with that state again.
func (s *Slurm) LoseState() (restore func()) {
	nodes, queue := s.nodes, s.Queue
	s.Restart()
	s.nodes, s.Queue, s.w.needsTimer = newSlurm(s.w).nodes, nil, true
	for name, old := range nodes {
		s.w.lose(name)
		n := s.nodes[name]
		n.withoutSlurm, n.forced, n.overridden = old.withoutSlurm, old.forced, old.overridden
		onRecord := s.w.Journal.State.Records[name].Standing == vm.InUse && !s.w.Journal.State.Busy().Has(name)
		if own := s.w.Cloud.VMs[name]; own != nil && old.StaysOn() && onRecord && len(s.w.follower.inbox) == 0 {
			listed := s.w.Now.Sub(own.booted) > s.w.Cloud.ListLag && s.w.Cloud.listed().VMs.Has(name)
			keepWillEnd := s.w.Journal.State.Kept[name].Ordered
			own.precious = s.w.Cloud.Pool.Has(name) && listed && !keepWillEnd
		}
		s.w.Cloud.loseDrain(name)
	}
	return func() {
		s.Restart()
		s.nodes, s.Queue = nodes, queue
	}
}

// buildByHand is a person who puts a node that is off in the pool and applies that, to bake an image.
func (w *World) buildByHand(name hostlist.Name) {
	n, state := w.Slurm.Node(name), w.Journal.State
	_, onRecord := state.Records[name]
	_, kept := state.Kept[name] // the end of that order gives the VM up
	why, _ := reason.Parse(n.Reason)
	kept = kept || why.Ends == reason.WhileKept // a new journal reads the order back
	quiet := len(state.Orders) == 0 && !state.Working() && len(w.follower.inbox) == 0 && w.Cloud.Active() == nil
	if quiet && !kept && !onRecord && n.Is(cluster.PoweredDown) && n.Unwanted() && w.Cloud.VMs[name] == nil {
		w.Cloud.Give(name)
		w.Cloud.VMs[name].Stuck, w.Cloud.VMs[name].precious = true, true
		w.needsTimer, w.needsPerson = true, true
	}
}

// giveUp notes that Slurm, a person or an order may now have the nodes' VMs destroyed.
func (w *World) giveUp(names ...hostlist.Name) {
	for _, name := range names {
		if own := w.Cloud.VMs[name]; own != nil {
			own.precious = false
		}
	}
}

// forgetWhoPoweredDown is for a journal that is lost just as we power a node down. That then looks like Slurm's word.
func (w *World) forgetWhoPoweredDown(name hostlist.Name) {
	if w.Slurm.Node(name).Is(cluster.PowerDownAsked | cluster.PoweringDown) {
		w.giveUp(name)
	}
}

// decideOnUnknownVMs is the person who is told of them, and has them destroyed.
func (w *World) decideOnUnknownVMs() {
	for _, name := range w.Journal.State.Records.With(vm.Unknown).Sorted() {
		if !w.needsPerson {
			w.violate("%s has an unknown VM, though neither Slurm nor the journal has lost anything", name)
		}
		asked := slices.ContainsFunc(w.Journal.State.Requests, func(r pool.Request) bool { return r.Nodes.Has(name) })
		if !asked {
			w.ByHand(name, pool.Request{Verb: pool.Suspend})
		}
	}
}
