package runs

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A run that passes its deadline is stuck: the jobs that wait
// are handed back, and the cluster is held, as the next run would wait behind it or fail alike.

const (
	// actionLag is how many polls the service gets to act, before it is asked again.
	actionLag = 3
	// maxActionWait is the longest wait between two requests to confirm or end a run.
	maxActionWait = 5 * time.Minute
)

// Asking is a request to confirm or end a run, for as long as that has had no effect.
type Asking struct {
	backoff.Backoff
	Kind  ActionKind   `json:"kind"`
	Since time.Time    `json:"since"`
	Err   *fault.Cause `json:"error,omitempty"` // the service's last answer, if that was an error
}

// patience is give_up_after, but long enough for a few looks.
func (k *Keeper) patience() time.Duration {
	return max(k.given.GiveUpAfter, snapshot.Slowest*k.read.PollInterval)
}

// deadline returns when the run is stuck, unless it moves before then.
func (k *Keeper) deadline(run *Run, seen terraform.RunState) time.Time {
	switch {
	case run.Asking.Count > 0:
		return clock.Later(run.Asking.Since.Add(k.patience()), run.Asking.At.Add(actionLag*k.read.PollInterval))
	case run.Ending != nil && run.Ending.Why == Hanging: // and the service offers no way to end it
		return run.Moved.Add(k.given.RunTimeout + k.patience())
	case run.waits(seen):
		return run.Moved.Add(k.patience())
	case run.Status.AtWork(): // endIfHanging is quicker, if it can read the log
		return run.Moved.Add(max(k.given.ResumeTimeout, 2*k.given.RunTimeout, k.patience()))
	}
	return run.Moved.Add(max(k.given.RunTimeout, k.patience()))
}

// waits reports whether the run is known to do nothing now.
func (r *Run) waits(seen terraform.RunState) bool {
	return r.Status.Queued() || r.Status.AwaitsWorker() || r.Status == terraform.Confirmed ||
		r.Blocker.Blocks() || seen.Confirmable
}

// behindOthers reports whether someone else has the workspace. That is their right, so only the nodes
// give up, each after give_up_after.
func (r *Run) behindOthers() bool { return r.Blocker.Blocks() && r.Blocker.By != string(r.ID) }

// moved restarts the run's deadline.
func (r *Run) moved(now time.Time) { r.Moved, r.Asking, r.Stuck = now, Asking{}, nil }

func (k *Keeper) enforceDeadline(run *Run, seen terraform.RunState) {
	if run.Stuck != nil || run.behindOthers() || !k.read.Due(k.deadline(run, seen)) {
		return
	}
	run.Stuck = k.whyStuck(run)
	k.stop(run.Stuck, run.ID)
	// A run that may be at work is left alone, and one that waits for a known reason keeps its place.
	if run.Ending == nil && !k.given.Proxy && !run.Status.AtWork() && !run.Blocker.Blocks() {
		k.end(run, Unwanted, run.Stuck)
	}
	k.wants.Stuck = true
}

func (k *Keeper) whyStuck(run *Run) *fault.Cause {
	const forceCancel = "if the run's page shows no progress, force-cancel it there; " +
		"then look in the cloud's console for VMs that it has left"
	switch asking := run.Asking; {
	case asking.Err != nil:
		return fault.New(fault.Stuck, "the service refuses to %s %s: %s", asking.Kind, run.ID, asking.Err.Text).
			WithNext("check that the token may apply runs, and discard the run in the workspace")
	case asking.Kind == Cancel:
		return fault.New(fault.Stuck, "%s goes on, though it was cancelled", run.ID).WithNext(forceCancel)
	case asking.Count > 0:
		return fault.New(fault.Stuck, "requests to %s %s have no effect", asking.Kind, run.ID).
			WithNext("discard the run in the workspace; if it is still there then, force-cancel it")
	case run.Blocker.Blocks():
		return run.Blocker.Cause()
	case run.Doubt != nil:
		return run.Doubt
	case k.read.Seen.Plans[run.Mark].Err != nil:
		return k.read.Seen.Plans[run.Mark].Err
	}
	return fault.New(fault.Stuck, "%s stays %s, and shows no progress", run.ID, run.Status).WithNext(forceCancel)
}

// Blocker returns what keeps the run in flight from going on, if anything, and since when it counts.
func (k *Keeper) Blocker() (*fault.Cause, time.Time) {
	switch run := k.state.InFlight(); {
	case run == nil:
		return nil, k.read.Now
	case run.Stuck != nil:
		return run.Stuck, run.Moved
	case run.ID == "" && !run.Blocker.Blocks():
		return fault.New(fault.Outage, "the service has not accepted our run"), k.read.Now
	default:
		return cmp.Or(run.Blocker.Cause(), run.Doubt), k.read.Now
	}
}

// mayAsk reports whether the service has had its time to act on our last request about the run.
func (k *Keeper) mayAsk(run *Run) bool {
	return run.Asking.Count == 0 || k.read.Due(run.Asking.Next(actionLag*k.read.PollInterval, maxActionWait))
}

func (k *Keeper) act(run *Run, kind ActionKind, comment string) {
	if run.Asking.Kind != kind {
		run.Asking = Asking{Kind: kind, Since: k.read.Now}
	}
	run.Asking.Backoff = run.Asking.Fail(k.read.Now) // until the run is seen to move
	k.wants.Actions = append(k.wants.Actions, Action{Kind: kind, Run: run.Run, Comment: comment})
}
