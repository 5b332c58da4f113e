package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// State is all that the decision remembers.
type State struct {
	Requests    []Request
	Work        map[hostlist.Name]Work
	Runs        []Run
	Holds       map[hostlist.Name]Hold
	Strikes     map[StrikeKey]Strike
	Orphans     map[hostlist.Name]time.Time // when each was first seen
	Reasons     map[hostlist.Name]string    // of drained nodes, which Slurm can wipe
	Addresses   terraform.Addresses
	Trouble     *Trouble
	ClusterHold *ClusterHold
	Refusals    []Refusal // by the last audit
}

// Working reports whether anything is in flight.
func (s State) Working() bool { return len(s.Requests)+len(s.Work)+len(s.Runs) > 0 }

// Idle reports whether nothing is in flight or held.
func (s State) Idle() bool { return !s.Working() && len(s.Holds) == 0 }

// Busy returns the nodes that have work, or a request.
func (s State) Busy() hostlist.Set {
	nodes := hostlist.Keys(s.Work)
	for _, r := range s.Requests {
		maps.Copy(nodes, r.Nodes)
	}
	return nodes
}

// Clone returns a copy that can change without changing s. The sets inside
// requests and runs are shared: they are replaced, never edited.
func (s State) Clone() State {
	s.Requests, s.Runs = slices.Clone(s.Requests), slices.Clone(s.Runs)
	s.Work, s.Holds, s.Strikes, s.Orphans = cloneMap(s.Work), cloneMap(s.Holds), cloneMap(s.Strikes), cloneMap(s.Orphans)
	return s
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// ForgetWorkspace drops all that was learnt of a workspace that has no work in flight.
func (s *State) ForgetWorkspace() {
	s.Addresses, s.Trouble, s.Orphans = terraform.Addresses{}, nil, nil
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
		if name.Check() != nil || w.Step.Goal() == "" || w.Attempt.Mark != "" && (s.RunOf(w) == nil || !w.Step.NeedsRun()) {
			return fmt.Errorf("the work on %q makes no sense", name)
		}
	}
	for name, h := range s.Holds {
		if h.Cause == nil {
			return fmt.Errorf("the hold on %q has no cause", name)
		}
	}
	if s.Trouble != nil && s.Trouble.Cause == nil {
		return errors.New("the last failure has no cause")
	}
	return nil
}
