package holds

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// ClusterHold keeps jobs off every powered-down node, as each would fail alike. Jobs
// wait in the queue until its cause is gone.
type ClusterHold struct {
	Cause  *fault.Cause    `json:"cause"`
	Awaits Awaited         `json:"awaits,omitempty"`
	Since  time.Time       `json:"since"`
	Run    terraform.RunID `json:"run,omitempty"` // the run that showed the cause, if any

	NotBefore time.Time       `json:"not_before,omitzero"` // of the next plan, or the end of a destroy run's lag
	Watching  bool            `json:"watching,omitempty"`  // Applied has been read
	Applied   terraform.RunID `json:"applied,omitempty"`   // the last run of someone else's before the hold began
	Looked    time.Time       `json:"-"`
}

// Awaited is what shows that the cause of a hold on the cluster is gone.
type Awaited string

// What such a hold can wait for.
const (
	GoodPlan        Awaited = "plan"
	WorkingToken    Awaited = "token"
	EndOfDestroyRun Awaited = "destroy_run"
	GuardOff        Awaited = "guard_off"
	AppliedChange   Awaited = "applied_change"
)

// needsPlan reports whether only a plan can tell that the cause is gone.
func (h *ClusterHold) needsPlan() bool {
	return h != nil && h.Awaits != WorkingToken && !h.BarsRuns()
}

func (h *ClusterHold) awaits(what Awaited) bool { return h != nil && h.Awaits == what }

// BarsRuns reports whether no run may be queued during the hold, even for a node that has a job.
func (h *ClusterHold) BarsRuns() bool {
	return h.awaits(EndOfDestroyRun) || h.awaits(GuardOff) || h.awaits(AppliedChange)
}

// AwaitsDestroyRun reports whether the hold ends with a destroy run.
func (h *ClusterHold) AwaitsDestroyRun() bool { return h.awaits(EndOfDestroyRun) }

// HoldCluster holds every node that is off, until what is awaited shows that the cause is gone.
func (k *Keeper) HoldCluster(awaits Awaited, cause *fault.Cause, run terraform.RunID) {
	oneFault := awaits == AppliedChange // whether its run waits, fails, or is tried again
	if h := k.state.ClusterHold; h.awaits(awaits) && (oneFault || h.Cause.Kind == cause.Kind) {
		h.Cause, h.Run = cause, run
		return
	}
	h := &ClusterHold{Cause: cause, Awaits: awaits, Since: k.read.Now, Run: run}
	k.state.ClusterHold = h
	if h.needsPlan() {
		k.putOffNextPlan()
	} else {
		h.Looked, h.NotBefore = k.read.Now, k.read.Now.Add(snapshot.ListLag*k.read.PollInterval)
	}
	k.log.Add(nil, event.For(event.Stopped, cause, run))
	k.read.WakeIn(0)
}

func (k *Keeper) putOffNextPlan() {
	plans := &k.state.Failures.Plans
	*plans = plans.Recent(k.read.Now).Fail(k.read.Now)
	k.state.ClusterHold.NotBefore = plans.Next(k.firstRest(), MaxHold)
}

// firstRest is the wait after a first failure, where even hold_off: 0s must not make us try at once.
func (k *Keeper) firstRest() time.Duration {
	return max(k.given.HoldOff, snapshot.Slowest*k.read.PollInterval)
}

// EndClusterHold ends it, if there is one.
func (k *Keeper) EndClusterHold(why string) {
	if k.state.ClusterHold == nil || k.given.GuardObstacle != nil { // only the settings end that
		return
	}
	k.state.ClusterHold, k.wants.RetryAll = nil, true
	k.log.Add(nil, event.Event{Kind: event.Restarted, Text: why})
	k.read.WakeIn(0)
}

// TryAgain makes the next turn try a plan, as after a change of the settings.
func (s *State) TryAgain() {
	if s.ClusterHold.needsPlan() {
		s.ClusterHold.NotBefore = time.Time{}
	}
}

// Begin comes before any node fails for a cause that concerns them all, which would earn it a hold of its own.
func (k *Keeper) Begin() {
	k.holdForProxy()
	err := k.read.JustFailed()
	rejected := err != nil && fault.Is(err, fault.Token, fault.Claim) // both last until the pool can be read
	if rejected && k.state.ClusterHold == nil && k.read.Seen.Nodes.Known() {
		k.HoldCluster(WorkingToken, err, "")
	}
}

// ClusterHeld reports whether the whole cluster is held.
func (k *Keeper) ClusterHeld() bool { return k.state.ClusterHold != nil }

// DestroyRunAhead returns the cause of the cluster's hold, if that is a destroy run.
func (k *Keeper) DestroyRunAhead() *fault.Cause {
	if h := k.state.ClusterHold; h.AwaitsDestroyRun() {
		return h.Cause
	}
	return nil
}

// MayTryPlan reports whether a run that only destroys may be queued now. In a held cluster, those are spaced out.
func (k *Keeper) MayTryPlan() bool {
	h := k.state.ClusterHold
	return !h.needsPlan() || k.read.Due(h.NotBefore)
}

// WantsTrial reports whether it is time for a plan that shows whether the cause of the cluster's hold is gone.
func (k *Keeper) WantsTrial() bool {
	return k.state.ClusterHold.needsPlan() && k.given.Pause == nil && k.MayTryPlan()
}

// NoteRunQueued puts off the next plan for a held cluster.
func (k *Keeper) NoteRunQueued() {
	if k.state.ClusterHold.needsPlan() {
		k.putOffNextPlan()
	}
}

// NoteRunSucceeded ends a hold that waits for a good plan.
func (k *Keeper) NoteRunSucceeded(run terraform.RunID) {
	if k.state.ClusterHold.needsPlan() {
		k.EndClusterHold(string(run) + " has succeeded")
	}
}

// WatchCause looks whether the cause of the cluster's hold is gone.
func (k *Keeper) WatchCause() {
	h := k.state.ClusterHold
	if h == nil || h.Awaits == GuardOff {
		return
	}
	if h.Awaits == WorkingToken {
		if _, ok := k.read.Pool(); ok {
			why := "the token works again"
			if h.Cause.Kind == fault.Claim {
				why = "the workspace now belongs to this controller"
			}
			k.EndClusterHold(why)
		}
		return
	}
	if !k.read.Seen.Queue.Asked && !k.read.Due(h.Looked.Add(k.read.LookAfter(h.Since, h.Looked))) {
		return
	}
	queue, ok := k.read.Queue()
	h.Looked = k.read.Now
	switch {
	case !ok, h.Awaits == AppliedChange: // holdForProxy goes by the queue
	case h.AwaitsDestroyRun():
		k.awaitDestroyRun(queue)
	case !h.Watching:
		h.Watching, h.Applied = true, queue.Applied
	case queue.Applied != "" && queue.Applied != h.Applied:
		k.wants.LookAddresses = true
		k.EndClusterHold(string(queue.Applied) + " has succeeded")
	}
}

// awaitDestroyRun ends the hold once the resource list, which lags, shows that there is still a cluster.
func (k *Keeper) awaitDestroyRun(queue terraform.Queue) {
	h := k.state.ClusterHold
	if queue.Destroying != "" {
		h.NotBefore = k.read.Now.Add(snapshot.ListLag * k.read.PollInterval)
	}
	if !k.read.Due(h.NotBefore) {
		return
	}
	if _, ok := k.read.Inventory(); ok {
		k.state.DestroyRun = queue.Destroyed
		k.EndClusterHold("the destroy run has ended, and the workspace has its instances")
	}
}

// AllowsRun reports whether the workspace's other runs let one of ours be queued, and holds the cluster
// for a destroy run.
func (k *Keeper) AllowsRun() bool {
	queue, known := k.read.Queue()
	if !known {
		return false
	}
	if queue.Destroyed == k.state.DestroyRun {
		queue.Destroyed = ""
	}
	if id := cmp.Or(queue.Destroying, queue.Destroyed); id != "" {
		k.HoldCluster(EndOfDestroyRun, terraform.Blocker{Kind: terraform.DestroyRun, By: string(id)}.Cause(), id)
		return false
	}
	return k.state.Unapplied.ID == ""
}
