package diagnose

import (
	"cmp"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

const (
	watchStatus = "run slurm-tfe status --watch to follow it"
	probeIfLate = "if this continues, run slurm-tfe probe {nodes}"
)

// requested reports whether a request for the node waits for the follower.
func (v view) requested(name hostlist.Name) bool {
	return slices.ContainsFunc(v.state().Requests, func(r pool.Request) bool {
		return r.Verb != pool.Suspend && r.Nodes.Has(name)
	})
}

// explainPoweringUp is for a node that Slurm waits for.
func (q *inquiry) explainPoweringUp(name hostlist.Name) Finding {
	switch s := q.state().Status(name); {
	case s.Goal == pool.Up:
		return q.explainResume(name, s).With("it was requested at "+q.when(s.Since), q.orderFor(orders.Warm, name))
	case s.Working() || q.requested(name):
		return finding("requested", Warn, "its request has arrived, and slurm-tfe has not started on it yet").
			WithNext(watchStatus)
	}
	return q.explainUnserved(name)
}

func (v view) explainResume(name hostlist.Name, s pool.Status) Finding {
	switch s.Code {
	case pool.ForSlurmd:
		return v.explainBoot(name, s)
	case pool.ForPause:
		return v.explainPause(s.Obstacle.Cause)
	case pool.ForClusterHold:
		return v.scalingStopped(s.Obstacle)
	case pool.ForWorkspace:
		cause := s.Obstacle.Cause
		return finding("api_trouble", Fail, "its request cannot go on: %s", cause).Because(cause).
			WithNext("%s", cmp.Or(cause.Next, runDoctor))
	default:
	}
	if o := s.Obstacle; o != nil {
		return explainRunObstacle(s).Because(o.Cause).withSetback(s).With(v.link(o.Link)).
			WithNext("%s", cmp.Or(o.Cause.Next, watchStatus))
	}
	f := explainRun(s).withSetback(s).WithNext(watchStatus)
	if s.Run != nil {
		f = f.With(v.link(s.Run.ID))
	}
	return f
}

func (v view) explainBoot(name hostlist.Name, s pool.Status) Finding {
	f := finding("booting", Warn, "its VM is built, and its slurmd has not registered yet").withSetback(s).
		WithNext(probeIfLate)
	limit := v.state().BootLimit(v.policy.Kinds.Of(name), v.policy.BootTimeout, v.policy.ResumeTimeout)
	if end := s.BootStart.Add(limit); limit > 0 && end.After(v.now) {
		f = f.With("it has until " + v.when(end) + " to register (boot_timeout)")
	}
	return f
}

// explainRunObstacle is for a node whose run, or the run ahead, cannot go on.
func explainRunObstacle(s pool.Status) Finding {
	switch cause := s.Obstacle.Cause; s.Code {
	case pool.ForEndingRun:
		return finding("run_stopping", Warn, "%s", cause)
	case pool.ForBlockedRun:
		return finding("run_queued", Fail, "%s cannot go on: %s", cmp.Or(s.Run.ID, "its run"), cause)
	case pool.ForPlan:
		return finding("plan_unreadable", Fail, "%s is not confirmed, because %s", s.Run.ID, cause)
	default:
		return finding("run_queued", Fail, "%s", cause)
	}
}

// explainRun is for a node that nothing hinders.
func explainRun(s pool.Status) Finding {
	switch run := s.Run; {
	case run == nil || run.ID == "":
		return finding("run_queued", Warn, "it waits for its run to be queued")
	case s.Destroys:
		return finding("rebuilding", Warn, "its old VM is destroyed first, because Slurm would reject it")
	case s.Code == pool.ForRunAhead:
		return finding("run_queued", Warn, "its run will be queued when %s has ended (%s)", run.ID, run.Status)
	case s.Phase == pool.PhaseQueued:
		return finding("run_queued", Warn, "%s will build it, and has not started yet (%s)", run.ID, run.Status)
	case run.AwaitsCheck:
		return finding("run_running", Warn, "%s will build it once slurm-tfe has checked the plan", run.ID)
	default:
		return finding("run_running", Warn, "%s is building it (%s)", run.ID, run.Status)
	}
}

// explainUnserved is for a node that is powering up, of which the journal says nothing.
func (q *inquiry) explainUnserved(name hostlist.Name) Finding {
	if q.ordinaryUser && !q.journal.Known() {
		return finding("powering_up", Unknown, "Slurm is waiting for its VM, which usually takes some minutes").
			WithNext("if this continues, ask an administrator to run slurm-tfe why {nodes}")
	}
	q.unserved.Add(name)
	switch {
	case q.vms().Has(name):
		return finding("booting", Warn, "it has a VM, and its slurmd has not registered yet").WithNext(probeIfLate)
	case q.pool.Value.Has(name):
		return finding("never_reached", Fail, "it is in the pool, but no run of slurm-tfe is building it").
			WithNext(runReconcile)
	case !q.pool.Known() && !q.journal.Known():
		return finding("powering_up", Unknown,
			"Slurm is waiting for its VM, and neither the journal nor the workspace can be read").
			WithNext(runDoctor)
	}
	f := finding("never_reached", Fail, "Slurm asked for it, but the request never reached the workspace")
	if !q.pool.Known() {
		f.Text = "Slurm asked for it, but slurm-tfe has no request for it"
	}
	return f.With("ResumeProgram is " + q.resumeProgram).
		WithNext("run slurm-tfe reconcile to build it, and slurm-tfe doctor to find the cause")
}
