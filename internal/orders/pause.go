package orders

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// During a pause no run is queued, and no name leaves or joins the pool but to protect a VM.
// Every node that is off is held, so that jobs wait in the queue. But a job that already has its
// nodes would end at ResumeTimeout, so those are still built.

// Paused reports whether scaling is paused.
func (k *Keeper) Paused() bool { return k.state.CurrentPause() != nil }

// PauseReason returns the reason for the drains of the pause, or nil if there is none.
func (k *Keeper) PauseReason() *reason.Reason {
	if !k.Paused() {
		return nil
	}
	return &reason.Reason{Cause: k.state.Pause(), Ends: reason.WhenFixed, OrderEnds: k.state.CurrentPause().Until}
}

// NoteServed records the nodes that still get their runs in a pause.
func (k *Keeper) NoteServed(served hostlist.Set) {
	const why = "a job already has it, so it is built in spite of the pause"
	pause := k.state.CurrentPause()
	if news := served.Without(pause.Served); len(news) > 0 {
		k.log.Add(news, event.Event{Kind: event.Spared, Text: why})
	}
	pause.Served = served
}

// CurrentPause returns the order to pause, if there is one.
func (s State) CurrentPause() *Order {
	return s.findOrder(func(o Order) bool { return o.Kind == Pause })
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

// PauseFor returns the pause as a cause, unless the node is built all the same.
func (s State) PauseFor(name hostlist.Name) *fault.Cause {
	if o := s.CurrentPause(); o == nil || o.Served.Has(name) {
		return nil
	}
	return s.Pause()
}

// Forgotten reports whether the order is a pause with no end that has lasted longer than an upgrade does.
func (o Order) Forgotten(now time.Time) bool {
	return o.Kind == Pause && o.Until.IsZero() && now.Sub(o.From) >= 2*time.Hour
}
