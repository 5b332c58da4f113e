package terraform

import "github.com/slurm-tfe/slurm-tfe/internal/fault"

// Queue is what the workspace's runs mean for our next one. An empty id means that
// no such run was seen.
type Queue struct {
	Destroying RunID // a destroy run that has yet to end
	Waiting    RunID // a run of ours that waits to be confirmed
	Applied    RunID // the newest run that applied, or had nothing to apply, and is not ours
	Destroyed  RunID // a destroy run that has ended, if no run has applied since

	Untargeted UntargetedRun // the newest among the runs that were just read
}

// UntargetedRun is someone else's run of the whole configuration. Every later run
// takes that configuration, even if this one is discarded or fails.
type UntargetedRun struct {
	ID     RunID  `json:"id"`
	Status Status `json:"status"`
	Waits  bool   `json:"waits,omitempty"` // for a person
}

// Pending reports whether its change stays unapplied until a person acts.
func (r UntargetedRun) Pending() bool { return r.Waits || r.Status.Final() && !r.Status.Succeeded() }

// Cause returns why a run that applies unread must not follow this one, or nil if it may.
func (r UntargetedRun) Cause() *fault.Cause {
	const pending = ", so its change is pending, and our next run would apply it without a check"
	switch {
	case r.ID == "" || r.Status.Succeeded():
		return nil
	case r.Waits:
		return fault.New(fault.Blocked, "%s waits for a person"+pending, r.ID).
			WithNext("review the change in the hub, and apply it; if it is not wanted, revert it, and apply that")
	case r.Status.Final():
		return fault.New(fault.UnsafePlan, "%s ended as %s"+pending, r.ID, r.Status).
			WithNext("fix or revert the change in the hub, then review the new plan and apply it")
	}
	return Blocker{Kind: OtherRun, By: string(r.ID)}.Cause()
}
