package runs

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Ending is why a run of ours must not go on. No run may block the workspace because
// of us, so such a run is discarded or cancelled as soon as the service allows.
type Ending struct {
	Why   EndReason    `json:"why"`
	Cause *fault.Cause `json:"cause"`
}

// EndReason says what becomes of the nodes of a run that we end.
type EndReason string

// The reasons to end a run.
const (
	Unwanted EndReason = "unwanted" // those that are still wanted go in the next run
	Refusing EndReason = "refusing" // all fail with the cause
	Hanging  EndReason = "hanging"  // those that hang fail, and the others go in the next run
)

// Steer confirms or ends the runs that were looked at in this turn.
func (k *Keeper) Steer() Wants {
	for i := range k.state.Runs {
		run := &k.state.Runs[i]
		seen := k.read.Seen.Runs[run.Mark].Value
		if seen.ID == "" || !run.Ended.IsZero() {
			continue
		}
		if run.Blocker.Blocks() || run.Doubt != nil { // its nodes give up now too, which would end it as unwanted
			k.enforceDeadline(run, seen)
		}
		if !k.given.Proxy {
			k.steer(run, seen)
		}
		k.enforceDeadline(run, seen)
	}
	k.discardLeftover()
	return k.takeWants()
}

func (k *Keeper) steer(run *Run, seen terraform.RunState) {
	if run.Ending == nil {
		k.endIfUseless(run, seen)
	}
	mayFinish := run.Ending == nil || run.Ending.Why == Unwanted
	if mayFinish && !run.waits(seen) && k.given.RunTimeout > 0 {
		k.endIfHanging(run)
	}
	if !k.mayAsk(run) {
		return
	}
	if run.Ending == nil && run.Guarded && seen.Confirmable {
		k.confirm(run)
	}
	switch {
	case run.Ending == nil:
	case seen.Discardable:
		k.act(run, Discard, runComment(run.Ending.Cause))
	case seen.Cancelable && run.mayCancel():
		k.act(run, Cancel, runComment(run.Ending.Cause))
	}
}

// mayCancel lets an apply that moves finish: cutting it short can leave VMs that Terraform does not know.
func (r *Run) mayCancel() bool {
	stands := r.Blocker.Blocks() || r.Stuck != nil && !r.Status.AtWork()
	return !r.Status.Applying() || r.Ending.Why == Hanging || stands
}

// Leftover counts the requests to discard a run of ours that the journal lacks.
type Leftover struct {
	backoff.Backoff
	Run terraform.RunID `json:"run"`
}

// discardLeftover discards a run that waits for a follower whose journal is lost. It would
// block the workspace for ever.
func (k *Keeper) discardLeftover() {
	if k.given.Proxy {
		return
	}
	run := k.state.InFlight()
	if run != nil && run.Blocker.Kind == terraform.OtherWaits && k.read.Seen.Runs[run.Mark].Known() {
		k.read.Queue()
	}
	id := k.read.Seen.Queue.Value.Waiting
	mayBeIt := func(r Run) bool { return r.ID == id || r.ID == "" && r.Blocker.By != string(id) }
	if id == "" || slices.ContainsFunc(k.state.Runs, mayBeIt) {
		return
	}
	const why = "slurm-tfe queued this run, but has no record of it any more"
	tries := &k.state.Leftover
	if tries.Run != id {
		*tries = Leftover{Run: id}
		k.log.Add(nil, event.Event{Kind: event.RunStopped, Text: why, Run: id})
	} else if !k.read.Due(tries.Next(actionLag*k.read.PollInterval, maxActionWait)) {
		return
	}
	tries.Backoff = tries.Fail(k.read.Now)
	k.wants.Actions = append(k.wants.Actions, Action{Kind: Discard, Run: terraform.Run{ID: id}, Comment: why})
}

func (k *Keeper) end(run *Run, why EndReason, cause *fault.Cause) {
	run.Ending, run.Asking = &Ending{why, cause}, Asking{}
	k.log.Add(run.Nodes(), event.For(event.RunStopped, cause, run.ID))
}

func (k *Keeper) endIfUseless(run *Run, seen terraform.RunState) {
	mayStop := run.waits(seen) || !run.Status.Applying()
	switch {
	case run.Blocker.Kind == terraform.DestroyRun: // it would build a node in a cluster that is gone
		k.end(run, Refusing, run.Blocker.Cause())
		k.wants.Stops = append(k.wants.Stops, Stop{Cause: run.Blocker.Cause(), DestroyRun: true})
	case mayStop && k.buildsOnlyUnwanted(run):
		k.end(run, Unwanted, fault.New(fault.Abandoned, "no job needs %s any more", run.Build))
	case !run.mayHaveApplied() && k.onlyDelaysResumes(run):
		k.end(run, Unwanted, errResumesWait)
	}
}

var errResumesWait = fault.New(fault.Abandoned,
	"the run only suspends, and nodes wait to be built; the next run does both")

// onlyDelaysResumes reports whether nobody waits for the run, and its nodes can share the next with some
// that Slurm waits for. That one builds, so a suspend is put off only once.
func (k *Keeper) onlyDelaysResumes(run *Run) bool {
	needsOwnRun := func(name hostlist.Name) bool {
		w := k.work(name)
		return w.Goal() == step.Up || w.Suspect != ""
	}
	if !k.given.MayMerge || len(run.Build) > 0 || run.Destroy.Any(needsOwnRun) {
		return false
	}
	for _, w := range k.given.Nodes.Working() {
		if w.Goal() == step.Up && w.Suspect == "" && k.isReadyForRun(w) {
			return true
		}
	}
	return false
}

func (k *Keeper) isReadyForRun(w step.Work) bool {
	return w.Step.NeedsRun() && w.Attempt.Mark == "" && !k.read.Now.Before(w.Attempt.NotBefore)
}

// buildsOnlyUnwanted reports whether the run builds VMs that we would then destroy, and none
// that Slurm waits for.
func (k *Keeper) buildsOnlyUnwanted(run *Run) bool {
	for name := range run.Build {
		w := k.work(name)
		if w.Attempt.Mark == run.Mark || w.Step == step.Retain {
			return false
		}
		if w.Step == step.Done {
			nodes, known := k.read.Nodes()
			if n, shown := nodes[name]; !known || shown && n.On() {
				return false
			}
		}
	}
	return len(run.Build) > 0
}

// endIfHanging reads the run's progress five times in each run_timeout. A log that
// cannot be read is not a run that hangs.
func (k *Keeper) endIfHanging(run *Run) {
	timeout, progress := k.given.RunTimeout, k.read.Seen.Progress[run.Mark]
	if !progress.Asked {
		if k.read.Now.Sub(run.Moved) >= timeout/5 && k.read.Now.Sub(run.Checked) >= timeout/5 {
			k.read.Progress(run.Run)
		}
		return
	}
	run.Checked = k.read.Now
	if progress.Err != nil {
		return
	}
	if progress.Value.Finished != run.Finished {
		run.Finished = progress.Value.Finished
		run.moved(k.read.Now)
	}
	if k.read.Now.Sub(run.Moved) < timeout {
		return
	}
	cause := fault.New(fault.Transient, "run %s made no progress for %s, so it was cancelled",
		run.ID, text.Duration(timeout)).WithNext("read the run's log in the workspace")
	run.Hung = progress.Value.Unfinished
	if len(run.Hung) > 0 {
		cause = fault.New(fault.Capacity, "the cloud did not finish its VM in %s, so run %s was cancelled",
			text.Duration(timeout), run.ID).
			WithNext("the cloud may have no room for this kind of VM; if it is only slow, raise run_timeout")
	} else {
		k.stop(cause, run.ID)
	}
	k.end(run, Hanging, cause)
}

// runComment tells those who can read the workspace why we end a run.
func runComment(cause *fault.Cause) string {
	comment := text.Clip(cause.Text, 500)
	if cause.Next != "" {
		comment += " ; next: " + cause.Next
	}
	return text.Line(comment)
}
