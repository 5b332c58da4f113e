package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// During a pause no run is queued, and no name leaves or joins the pool but to protect a VM.
// Every node that is off is held, so that jobs wait in the queue.

// CurrentPause returns the order to pause, if there is one.
func (s State) CurrentPause() *Order {
	return s.findOrder(func(o Order) bool { return o.Kind == PauseOrder })
}

// Pause returns the pause as a cause, or nil if there is none.
func (s State) Pause() *fault.Cause {
	o := s.CurrentPause()
	if o == nil {
		return nil
	}
	cause := fault.New(fault.Paused, "%s has paused scaling", o.Who).WithNext("slurm-tfe unpause")
	if o.Why != "" {
		cause.Text += ": " + o.Why
	}
	return cause
}

// Forgotten reports whether the order is a pause with no end that has lasted longer than an upgrade does.
func (o Order) Forgotten(now time.Time) bool {
	return o.Kind == PauseOrder && o.Until.IsZero() && now.Sub(o.From) >= 2*time.Hour
}

// stopCause returns why every node that is off is held, if it is.
func (d *decider) stopCause() *fault.Cause {
	if pause := d.state.Pause(); pause != nil || d.state.ClusterHold == nil {
		return pause
	}
	return d.state.ClusterHold.Cause
}
