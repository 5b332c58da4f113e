package vm

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The usage takes each change in the same turn. The earlier ones are kept for a time in which it cannot be written.
const (
	maxChanges      = 100
	maxChangedNames = 10_000
)

// A Change is what a run is known to have done to VMs. One that it has replaced is in both sets.
type Change struct {
	Run   terraform.RunID `json:"run"`
	At    time.Time       `json:"at"`                  // when the run ended
	Noted time.Time       `json:"noted" clock:"fixed"` // when we learnt of it
	Built hostlist.Set    `json:"built,omitempty"`
	Gone  hostlist.Set    `json:"gone,omitempty"`
	// Tried has the VMs that a failed run was to build, where nothing was read that tells whether it did.
	Tried hostlist.Set `json:"tried,omitempty"`
}

func (c Change) nodes() hostlist.Set { return c.Built.Union(c.Gone).Union(c.Tried) }

// NoteExisted is for VMs that a run has destroyed. If the last word on one is a try, that run did build it.
func (k *Keeper) NoteExisted(nodes hostlist.Set) {
	if !slices.ContainsFunc(k.state.Changes, func(c Change) bool { return len(c.Tried) > 0 }) {
		return
	}
	for _, c := range slices.Backward(k.state.Changes) {
		k.NoteChange(Change{Run: c.Run, At: c.At, Built: nodes.Filter(c.Tried.Has)})
		nodes = nodes.Without(c.nodes())
	}
}

// NoteChange records as much of a change as is news.
func (k *Keeper) NoteChange(c Change) {
	for _, known := range k.state.Changes {
		if known.Run == c.Run {
			c.Built, c.Gone = c.Built.Without(known.Built), c.Gone.Without(known.Gone)
			c.Tried = c.Tried.Without(known.Tried)
		}
	}
	if len(c.nodes()) == 0 {
		return
	}
	c.Noted = k.read.Now
	all := append(slices.Clip(k.state.Changes), c)
	names := 0
	for i, old := range slices.Backward(all) {
		names += len(old.Built) + len(old.Gone) + len(old.Tried)
		if !old.Noted.Equal(c.Noted) && (names > maxChangedNames || len(all)-i > maxChanges) {
			all = all[i+1:]
			break
		}
	}
	k.state.Changes = all
}

// ChangedSince returns the nodes of the changes that were noted after that time.
func (s State) ChangedSince(t time.Time) hostlist.Set {
	nodes := hostlist.Set{}
	for _, c := range s.Changes {
		if c.Noted.After(t) {
			nodes = nodes.Union(c.nodes())
		}
	}
	return nodes
}

// HasTrace reports whether the node's VM is known to have been built, and not to be gone.
func (s State) HasTrace(name hostlist.Name) bool {
	_, built := s.Traces[name]
	return built
}
