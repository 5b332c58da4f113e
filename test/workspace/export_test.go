package workspace

import "context"

// RunToEnd queues a run that applies by itself, and waits for its end.
func (s *Server) RunToEnd(ctx context.Context, targets, pool []string) Run {
	s.SetPool(listOf(pool))
	s.mu.Lock()
	r := s.queue(&Run{Targets: targets, AutoApply: true}, nil)
	s.mu.Unlock()
	s.await(ctx, func() bool { return r.Final() })
	return *r
}

// FirstError returns the address and the words of the first error in the run's logs.
func (r Run) FirstError() (address, words string) {
	for _, line := range append(r.plan.lines("diagnostic"), r.apply.lines("diagnostic")...) {
		if d := line.Diagnostic; d.Severity == "error" {
			return d.Address, d.Summary + d.Detail
		}
	}
	return "", ""
}

// Errored returns the addresses in the apply_errored lines.
func (r Run) Errored() (addresses []string) {
	for _, line := range r.apply.lines("apply_errored") {
		addresses = append(addresses, line.Hook.Resource.Address)
	}
	return addresses
}
