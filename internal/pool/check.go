package pool

import (
	"errors"
	"fmt"
	"slices"
)

// Check returns an error if the state could not have come from Decide, as when
// the journal is damaged but is still JSON.
func (s State) Check() error {
	for _, r := range s.Requests {
		if err := r.Check(); err != nil {
			return err
		}
	}
	for name, w := range s.Work {
		steps := map[Goal][]Step{Up: {Check, Destroy, Build, Boot, Retain}, Down: {Check, Destroy, Release}}
		if name.Check() != nil || !slices.Contains(steps[w.Goal], w.Step) || w.Mark != "" && s.run(w.Mark) == nil {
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

// Check returns an error if no hook or command could have made the request.
func (r Request) Check() error {
	if !slices.Contains([]Verb{Resume, Suspend, ResumeFail, Recover, Reconcile}, r.Verb) {
		return fmt.Errorf("unknown request %q", r.Verb)
	}
	for name := range r.Nodes {
		if err := name.Check(); err != nil {
			return fmt.Errorf("node %q: %w", name, err)
		}
	}
	return nil
}

// ForgetWorkspace drops all that was learnt of a workspace, because the settings
// now name another. The work goes on in the new one.
func (s *State) ForgetWorkspace() {
	s.Runs, s.Addresses, s.Trouble = nil, Addresses{}, nil
	for name, w := range s.Work {
		if w.Step == Build || w.Step == Destroy {
			w.advance(w.Step)
			w.Rerun = true
			s.Work[name] = w
		}
	}
}
