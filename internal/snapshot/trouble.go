package snapshot

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// Trouble is the failure of the last call to the workspace.
type Trouble struct {
	Cause *fault.Cause `json:"cause,omitempty"`
	Since time.Time    `json:"since"`
	Tried time.Time    `json:"tried,omitzero"`
}

// After returns the trouble that a call leaves, if any, and whether it is of a new kind. It works on nil.
func (t *Trouble) After(err *fault.Cause, now time.Time) (next *Trouble, isNews bool) {
	switch {
	case err == nil:
		return nil, false
	case t == nil:
		return &Trouble{Cause: err, Since: now, Tried: now}, true
	}
	return &Trouble{Cause: err, Since: t.Since, Tried: now}, t.Cause.Kind != err.Kind
}

// LookAfter is the wait between looks at something that has been wrong since
// the given time: the longer it lasts, the less often we ask.
func (r *Reader) LookAfter(since, lastLook time.Time) time.Duration {
	return min(max(lastLook.Sub(since)/4, r.PollInterval), r.PollInterval*Slowest)
}

// MayCall reports whether the workspace may be asked anything now.
func (r *Reader) MayCall() bool {
	t := r.trouble
	return t == nil || t.Tried.IsZero() || r.Due(t.Tried.Add(r.LookAfter(t.Since, t.Tried)))
}

// Obstacle returns why the workspace cannot be used, if a call has failed in
// this turn or the next try is not due.
func (r *Reader) Obstacle() *fault.Cause {
	if r.MayCall() {
		return nil
	}
	return r.trouble.Cause
}

// JustFailed returns the error of a call to the workspace in this turn, if any.
func (r *Reader) JustFailed() *fault.Cause {
	_, err := r.Seen.WorkspaceCalls()
	return err
}
