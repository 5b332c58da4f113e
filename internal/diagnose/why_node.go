package diagnose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// explainNode says what a node is doing. Peers are the nodes that are explained
// with it, for which slurmctld's logs are searched in the same pass.
func (q *inquiry) explainNode(name hostlist.Name, n cluster.Node, peers hostlist.Set) Finding {
	switch {
	case n.ClosedBy() == cluster.Person:
		return finding("admin_drain", Fail, "an administrator took it out of service: %s", n.Reason).
			WithNext("run slurm-tfe recover --force {nodes}")
	case n.Is(cluster.InvalidReg):
		return finding("invalid_registration", Fail, "its slurmd registered less than slurm.conf says: %s", n.Reason).
			WithNext("correct the node's line in slurm.conf, then " + runRecover)
	case n.ClosedBy() == cluster.SlurmCheck:
		return slurmDrain(n)
	case n.TimedOut():
		return finding("resume_timeout", Fail, "slurmd did not register within ResumeTimeout, so Slurm set it down").
			With(q.timeoutEvidence(name, peers)...).WithNext(runRecover)
	case !n.On() && q.waitsForClusterHold(name):
		return q.scalingStopped(q.state().Stopped())
	case n.Is(cluster.PoweringUp):
		return q.explainPoweringUp(name)
	case n.ClosedBy() == cluster.Us:
		return q.explainOurDrain(name, peers)
	case n.Is(cluster.Reserved):
		return q.explainReserved(name).With(q.orderFor(orders.Warm, name))
	case n.Is(cluster.Rebooting):
		return finding("rebooting", Warn, "it is rebooting")
	case n.Dead():
		return q.deadNode("not_responding", name, q.networkIsDown)
	case n.Is(cluster.PoweringDown | cluster.PowerDownAsked):
		return finding("powering_down", Warn, "Slurm is powering it down, and can use it again after SuspendTimeout")
	case n.ClosedBy() == cluster.Slurm:
		return finding("not_responding", Fail, "Slurm took it out of service, and has not put it back: %s", n.Reason).
			WithNext(runRecover)
	case n.On() && !n.Registered():
		return finding("not_responding", Fail,
			"its slurmd does not answer, and Slurm will set it down after SlurmdTimeout").
			WithNext("run slurm-tfe probe {nodes} to see how far a connection gets")
	case n.Claimed():
		return finding("resume_rate", Warn,
			"Slurm has not called ResumeProgram yet, because of power_save_interval and ResumeRate").
			WithNext("if this continues, " + runDoctor)
	case n.Off() && n.Is(cluster.NotResponding):
		return unusable().With(q.lastFailure(name, peers)...)
	case n.Off():
		return finding("off", OK, "it is powered down, and Slurm can give it to a job").
			With(q.orderFor(orders.Warm, name)).With(q.lastFailure(name, peers)...)
	default:
		return finding("ready", OK, "it is up, and Slurm shows it as %s", n.State).
			With(q.orderFor(orders.Warm, name))
	}
}

// waitsForClusterHold reports whether the node needs a run to destroy it, which it cannot have yet.
func (v view) waitsForClusterHold(name hostlist.Name) bool {
	return v.state().Stopped() != nil && v.state().Status(name).Goal == pool.Down
}

func (q *inquiry) explainOurDrain(name hostlist.Name, peers hostlist.Set) Finding {
	s, stopped, why := q.state().Status(name), q.state().Stopped(), q.reason(name)
	switch {
	case why.Paused():
		return q.explainPause(why.Cause)
	case why.Ends == reason.WhenFixed:
		return q.scalingStopped(cmp.Or(stopped, &pool.Obstacle{Cause: why.Cause}))
	case why.Ends == reason.WhileKept:
		return q.explainKept(name, why)
	case why.Ends == reason.WhenDecided:
		return Failure(Code(health.UnknownVM), Fail, health.UnknownVMCause)
	case why.Ends == reason.WhenIdle:
		return finding("when_idle", Warn, "it takes no new job, and will be suspended when its jobs have ended").
			With(q.orderFor(orders.WhenIdle, name))
	}
	f := finding("destroying", Warn, "it is drained until its VM is destroyed").WithNext(watchStatus)
	cause := cmp.Or(why.Cause, &fault.Cause{})
	switch {
	case why.Ends == reason.ByHand || why.Until.After(q.now):
		terms := q.holdTerms(name)
		f = finding("held", Fail, "%s", terms.Text).
			With("the cause: " + cause.Text).Because(cause).
			WithNext("to try again now, " + runRecover)
		if cause.Next != "" {
			f = f.With("to fix it: " + cause.Next)
		}
	case why.Cause != nil:
		f = finding("failed", Fail, "it could not be started: %s", cause).Because(cause).WithNext(runRecover)
	}
	e, failed := q.lastEvent(name, event.Failed)
	switch {
	case cause.Kind == fault.Timeout && failed && !PassedResumeTimeout(e):
		f = f.With(q.lastProbe(name))
	case cause.Kind == fault.Timeout:
		f = f.With(q.timeoutEvidence(name, peers)...)
	case cause.Kind == fault.Credentials && s.Hold != nil && s.Hold.Kind != "" && stopped == nil:
		f = f.With("the cloud may refuse only this kind of node; if it denies another kind too, scaling stops")
	}
	sameCause := why.Cause != nil && (e.Cause == cause.Kind || cause.Kind == fault.Unknown)
	if failed && sameCause {
		f = f.With(q.seeRun(e.Run))
	}
	f = f.withSetback(s)
	if o := s.Obstacle; s.Working() && o != nil && o.Cause.Kind != cause.Kind {
		f = f.With("it has to wait: "+o.Cause.Text).Because(o.Cause).WithNext("%s", cmp.Or(o.Cause.Next, f.Next))
	}
	return f
}

func (q *inquiry) explainReserved(name hostlist.Name) Finding {
	for _, r := range q.reservations.Value {
		if r.Active && r.Nodes.Has(name) {
			purpose := ""
			if r.Maintenance {
				purpose = " for maintenance"
			}
			return finding("reservation", Fail, "it is reserved%s until %s, by reservation %s",
				purpose, q.when(r.End), r.Name).
				WithNext("run scontrol show reservation %s", text.ShellWord(r.Name))
		}
	}
	return finding("reservation", Fail, "it is reserved").WithNext("run scontrol show reservation")
}

// lastFailure tells of a recent failure of a node that is back in service.
func (q *inquiry) lastFailure(name hostlist.Name, peers hostlist.Set) []string {
	failed, ok := q.lastEvent(name, event.Failed)
	ready, _ := q.lastEvent(name, event.Ready)
	if !ok || ready.At.After(failed.At) || q.now.Sub(failed.At) > 24*time.Hour {
		return nil
	}
	lines := []string{fmt.Sprintf("%s failed at %s: %s", name, q.when(failed.At), failed.Text)}
	switch {
	case PassedResumeTimeout(failed):
		return append(lines, q.timeoutEvidence(name, peers)...)
	case failed.Cause == fault.Timeout:
		return append(lines, q.lastProbe(name))
	}
	return lines
}

// PassedResumeTimeout reports whether a node failed by Slurm's limit on a boot, and not by boot_timeout.
func PassedResumeTimeout(e event.Event) bool {
	return e.Kind == event.Failed && fault.Same(e.AsCause(), pool.ErrResumeTimeout)
}

func (q *inquiry) timeoutEvidence(name hostlist.Name, peers hostlist.Set) []string {
	if _, found := q.timeouts.Value[name]; !found && !q.searched.Has(name) {
		q.searched = q.searched.Union(peers)
		q.timeouts = snapshot.Learn(q.findTimeouts(q.searched))
	}
	var lines []string
	if line, ok := q.timeouts.Value[name]; ok {
		lines = append(lines, line.File+": "+line.Text)
	}
	return append(lines, q.lastProbe(name))
}

func (v view) lastProbe(name hostlist.Name) string {
	if e, ok := v.lastEvent(name, event.Probed); ok {
		return fmt.Sprintf("a probe of %s at %s found: %s", name, v.when(e.At), e.Text)
	}
	return ""
}
