package holds

import (
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Behind the strict proxy a run applies unread, and cannot be stopped. So none is queued while the
// guard is on, or while it would apply a change of someone else's that nobody has applied.

// holdForProxy needs only the settings for the guard's hold, so that begins before any job asks for a node.
func (k *Keeper) holdForProxy() {
	if cause := k.given.GuardObstacle; cause != nil {
		k.HoldCluster(GuardOff, cause, "")
		return
	}
	if k.state.ClusterHold.awaits(GuardOff) {
		k.EndClusterHold("the settings now let runs be queued")
	}
	switch {
	case !k.given.Proxy:
		k.forgetUnapplied("the proxy is no longer used")
	case k.read.Seen.Queue.Known():
		k.followUntargetedRun(k.read.Seen.Queue.Value)
	}
}

// Obstacle returns why no new run may be queued, if that is known in this turn.
func (k *Keeper) Obstacle() *fault.Cause {
	switch h := k.state.ClusterHold; {
	case h.awaits(GuardOff), h.awaits(AppliedChange):
		return h.Cause
	case k.read.Seen.Queue.Known():
		return k.state.Unapplied.Cause()
	}
	return nil
}

// followUntargetedRun remembers the newest one until it has succeeded, and holds the cluster if that
// needs a person. One that is at work is waited for, as it may yet fail or be discarded.
func (k *Keeper) followUntargetedRun(queue terraform.Queue) {
	run, known := k.newestUntargeted(queue)
	switch {
	case !known:
		return
	case run.Status.Succeeded():
		k.forgetUnapplied(string(run.ID) + " has succeeded")
		return
	case run.Pending() || k.state.ClusterHold.awaits(AppliedChange):
		k.HoldCluster(AppliedChange, run.Cause(), run.ID)
	case run.ID != k.state.Unapplied.ID:
		k.log.Add(k.given.Waiting, event.For(event.Waiting, run.Cause(), run.ID))
	}
	k.state.Unapplied = run
}

// newestUntargeted goes by the journal once a targeted run has become the workspace's current run.
func (k *Keeper) newestUntargeted(queue terraform.Queue) (_ terraform.UntargetedRun, known bool) {
	last := k.state.Unapplied
	switch {
	case queue.Untargeted.ID != "":
		return queue.Untargeted, true
	case last.ID == "":
		return last, false
	case last.Status.Final():
		return last, true
	}
	seen := k.read.Run(terraform.Run{ID: last.ID}) // only our own runs have a mark
	if seen.Value.ID == "" {
		seen.Value.Status = terraform.Lost
	}
	return terraform.UntargetedRun{ID: last.ID, Status: seen.Value.Status}, seen.Known()
}

func (k *Keeper) forgetUnapplied(why string) {
	if k.state.Unapplied.ID != "" {
		k.state.Unapplied, k.wants.LookAddresses = terraform.UntargetedRun{}, true
	}
	if k.state.ClusterHold.awaits(AppliedChange) {
		k.EndClusterHold(why)
	}
}
