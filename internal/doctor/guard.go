package doctor

import (
	"context"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func (e *exam) guarded() bool { return e.Policy.Guard.Mode != terraform.Off }

// unaskedChanges says what becomes of a plan that does more than its run is for.
func (e *exam) unaskedChanges() string {
	switch {
	case !e.guarded():
		return "a resume or a suspend applies all that its plan holds, even the replacement of a volume"
	case e.Policy.Guard.Mode == terraform.Strict:
		return "a plan that changes anything unexpected is refused, and scaling stops"
	}
	return "a plan that would change or lose anything unexpected is refused, and scaling stops; what is new is created"
}

// adviceOnCommit gives the guard's advice if it has refused a plan, as only it knows what applying would destroy.
func adviceOnCommit(hold *pool.Obstacle) string {
	if hold != nil && hold.Cause.Kind == fault.UnsafePlan {
		return hold.Cause.Next
	}
	return "revert the commit, or apply it if its plan destroys nothing that you need"
}

func (e *exam) checkGuard(ctx context.Context, runs snapshot.Fact[[]tfe.Run]) {
	switch {
	case e.Policy.GuardObstacle() != nil: // it is among the problems, as the hold on the cluster
	case e.behindProxy():
		e.add(warning("guard",
			"plans are not guarded, because the proxy allows neither reading nor confirming them").
			With(e.unaskedChanges()).
			WithNext("apply or revert each change to the cluster before a job needs a node"))
		e.checkUnapplied(ctx)
	case !e.guarded():
		e.add(warning("guard", "plans are not guarded, because plan_guard is off").
			With(e.unaskedChanges()).WithNext("remove plan_guard from the settings"))
	default:
		e.add(passed("guard", "each plan is checked before it applies").With(e.unaskedChanges()))
		e.add(e.planLogFinding(ctx, runs))
	}
}

// checkUnapplied tells of a pending change before it holds the cluster. checkQueue tells of a run that waits.
func (e *exam) checkUnapplied(ctx context.Context) {
	if e.journal.Value.State.Stopped() != nil {
		return
	}
	queue, err := e.Cloud.Queue(ctx)
	if run := queue.Untargeted; err != nil {
		e.add(cannotCheck("unapplied", "whether a change is pending", err))
	} else if run.Pending() && !run.Waits {
		e.add(failureFrom("unapplied", run.Cause()).With("until it is applied, slurm-tfe queues no run"))
	}
}

// planLogFinding downloads a plan's log, as logs come from another host than the API's.
func (e *exam) planLogFinding(ctx context.Context, runs snapshot.Fact[[]tfe.Run]) diagnose.Finding {
	const question = "that a plan's log can be read"
	if runs.Err != nil {
		return cannotCheck("plan_log", question, runs.Err)
	}
	switch plan, err := e.Cloud.NewestPlan(ctx, runs.Value); {
	case err != nil:
		return cannotCheck("plan_log", question, err)
	case plan.Problem != nil:
		return failureFrom("plan_log", plan.Problem).
			With("until logs can be read, no plan that deletes or replaces anything is confirmed, so scaling stops")
	}
	return passed("plan_log", "this host can read the log of a recent plan")
}

// checkClaim must run after the pool was read, which fails if another cluster has the claim.
func (e *exam) checkClaim() {
	switch cluster := e.Config.Service().Cluster; {
	case e.behindProxy(): // no claim can be written there
	case cluster == "":
		e.add(unchecked("claim",
			"cannot check which cluster the workspace belongs to, because slurm.conf gives no ClusterName"))
	case e.Cloud.Claimed():
		e.add(passed("claim", "the workspace belongs to this cluster, %s", cluster))
	default:
		e.add(warning("claim",
			"no state folder has claimed the workspace, "+
				"so another cluster with these settings could destroy this one's VMs").
			WithNext("run slurm-tfe init --claim; the first resume or reconcile also claims it"))
	}
}
