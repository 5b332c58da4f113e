package doctor

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func (e *exam) checkQueue(ctx context.Context, ws tfe.Workspace) {
	unlock, confirm := "unlock it in the workspace's settings", "confirm or discard that run"
	if e.behindProxy() {
		unlock, confirm = "ask the hub's operators to unlock it", "confirm or cancel the change in the hub"
	}
	occupant, err := e.Cloud.Occupant(ctx, ws, "")
	var queue terraform.Queue
	if err == nil && occupant.Blocks() { // the service allows few listings of runs
		queue, err = e.Cloud.Queue(ctx)
	}
	link, ours := e.link(occupant.Run.ID), e.journal.Value.State.CurrentRun()
	isStuck := ours != nil && ours.ID == occupant.Run.ID && ours.Code == pool.ForStuckRun && occupant.Blocks()
	switch {
	case ws.Locker != "":
		e.add(failure("queue", "the workspace is locked by %s", ws.Locker).Because(occupant.Cause()).
			WithNext("%s", unlock))
	case err != nil:
		e.add(cannotCheck("queue", "the current run", err))
	case queue.Destroying != "":
		destroy := terraform.Blocker{Kind: terraform.DestroyRun, By: string(queue.Destroying)}
		e.add(failureFrom("queue", destroy.Cause()).With(e.link(queue.Destroying),
			"slurm-tfe queues no run behind it"))
	case isStuck && ours.Obstacle.Cause.Kind == fault.Stuck:
		e.add(failure("queue", "%s is stuck, and new runs wait behind it", ours.ID).With(link).
			Because(ours.Obstacle.Cause).WithNext("%s", ours.Obstacle.Cause.Next))
	case occupant.Kind == terraform.OtherWaits && e.awaitsOurConfirmation(ctx, occupant.Run, queue):
		e.add(e.unconfirmedRun(occupant.Run.ID).With(link))
	case occupant.Kind == terraform.PolicyStop:
		e.add(failureFrom("queue", occupant.Cause()).With(link))
	case occupant.NeedsPerson():
		e.add(failure("queue", "%s", occupant.Blocker).Because(occupant.Cause()).With(link).WithNext("%s", confirm))
	case occupant.Kind == terraform.NoWorker:
		e.add(e.runWithoutWorker(occupant).With(link))
	case occupant.Kind == terraform.OtherRun:
		e.add(inProgress(occupant.Run.ID))
	case ws.Locked && e.staysLocked(ctx, ws):
		e.add(failure("queue",
			"the workspace is locked, but no run is in progress and no user or team is named as the holder").
			WithNext("run doctor again in a minute; if the workspace is still locked, %s", unlock))
	default:
		e.add(passed("queue", "nothing blocks new runs"))
	}
}

func inProgress(id terraform.RunID) diagnose.Finding {
	return passed("queue", "%s is in progress, and new runs will start after it", id)
}

// awaitsOurConfirmation reports whether the run is ours to confirm. The follower
// may have confirmed it since it was read, so any other change counts.
func (e *exam) awaitsOurConfirmation(ctx context.Context, run tfe.Run, queue terraform.Queue) bool {
	if !run.Ours() || queue.Waiting == run.ID {
		return run.Ours()
	}
	now, err := e.Cloud.Run(ctx, run.ID)
	return err == nil && !now.NeedsPerson
}

func (e *exam) unconfirmedRun(id terraform.RunID) diagnose.Finding {
	switch run := e.journal.Value.State.CurrentRun(); {
	case !e.Store.Followed():
		return failure("queue", "%s waits for slurm-tfe to check its plan, but no follower is running", id).
			WithNext("run slurm-tfe reconcile; if you confirm the run yourself, its plan is not checked")
	case run != nil && run.ID == id && run.Blocked != nil:
		return failureFrom("queue", run.Blocked.Cause).
			With(string(id) + " blocks the workspace until its plan is checked")
	}
	return passed("queue", "%s waits for slurm-tfe to check its plan", id)
}

// runWithoutWorker checks only our own run, because the journal has the waiting time of no other.
func (e *exam) runWithoutWorker(occupant tfe.Occupant) diagnose.Finding {
	f := warningFrom("queue", occupant.Cause())
	run := e.journal.Value.State.CurrentRun()
	sameRun := run != nil && run.ID == occupant.Run.ID && run.Status == occupant.Run.Status
	if !sameRun || run.Moved.IsZero() {
		return f.WithNext("every run does so for a moment; if this continues, %s", f.Next)
	}
	waited := time.Since(run.Moved)
	if waited < e.Policy.GiveUpAfter/10 {
		return inProgress(run.ID)
	}
	f.Level, f.Text = diagnose.Fail, string(run.ID)+" has waited "+text.Elapsed(waited)+" for a worker"
	return f
}

// staysLocked looks again, as the lock may be that of a run that has just ended.
func (e *exam) staysLocked(ctx context.Context, before tfe.Workspace) bool {
	now, err := e.Cloud.Workspace(ctx)
	return err != nil || now.Locked && now.CurrentRun == before.CurrentRun
}
