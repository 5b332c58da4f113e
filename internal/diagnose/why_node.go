package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

const recoverNodes = "slurm-tfe recover {nodes}"

// explainNode says what a node is doing. Peers are the nodes that are explained
// with it, for which slurmctld's logs are searched in the same pass.
func (q *inquiry) explainNode(name hostlist.Name, peers hostlist.Set) Finding {
	n := q.nodes.Value[name]
	w, working := q.state().Work[name]
	switch {
	case n.ClosedBy() == cluster.Person:
		return finding("admin_drain", Fail, "an administrator took it out of service: %s", n.Reason).
			next("slurm-tfe recover --force {nodes}")
	case n.Is(cluster.InvalidReg):
		return finding("invalid_registration", Fail, "its slurmd registered less than slurm.conf says: %s", n.Reason).
			next("correct the node's line in slurm.conf, then " + recoverNodes)
	case n.TimedOut():
		return finding("resume_timeout", Fail, "slurmd did not register within ResumeTimeout, and Slurm set it down").
			with(q.timeoutEvidence(name, peers)...).next(recoverNodes)
	case n.Is(cluster.PoweringUp) && working && w.Step.Goal() == pool.Up:
		return q.explainResume(w)
	case n.Is(cluster.PoweringUp):
		return q.explainUnserved(name)
	case n.ClosedBy() == cluster.Us:
		return q.explainOurs(name, peers)
	case n.Is(cluster.Reserved):
		return q.explainReserved(name)
	case n.Is(cluster.PoweringDown | cluster.PowerDownAsked):
		return finding("powering_down", Warn, "Slurm is powering it down, and can use it again after SuspendTimeout")
	case n.Is(cluster.Rebooting):
		return finding("rebooting", Warn, "it is rebooting")
	case n.Is(cluster.Down) || n.On() && !n.Registered():
		return finding("not_responding", Fail, "Slurm has it as up, but its slurmd does not answer").
			next("slurm-tfe probe {nodes} shows how far it gets; " + recoverNodes + " clears it")
	case n.Claimed():
		return finding("resume_rate", Warn, "Slurm has yet to call ResumeProgram; it waits for power_save_interval and ResumeRate").
			next("if this lasts, slurm-tfe doctor")
	case n.Off():
		return finding("off", OK, "it is powered down, and a job can have it").with(q.lastFailure(name, peers)...)
	}
	return finding("ready", OK, "it is up: Slurm has it as %s", n.State)
}

func (q *inquiry) explainResume(w pool.Work) Finding {
	state := q.state()
	asked := "requested at " + Clock(w.Since)
	run := state.RunOf(w)
	if run == nil {
		run = state.InFlight()
	}
	var f Finding
	switch phase := state.PhaseOfWork(w); {
	case phase == pool.PhaseBooting:
		f = finding("booting", Warn, "its VM is built, and slurmd has yet to register").with(asked).next("slurm-tfe probe {nodes}")
		if w.LastError != nil {
			f = f.with(w.LastError.Text)
		}
		return f
	case state.Trouble != nil:
		f = finding("api_trouble", Fail, "its request cannot go on: %s", state.Trouble.Cause.Text).
			with(asked).next("%s", nextStep(state.Trouble.Cause, "slurm-tfe doctor"))
	case run == nil || run.ID == "":
		f = finding("run_queued", Warn, "it waits for a run to be queued").with(asked).next("slurm-tfe status --watch")
	case run.Blocker.Blocks():
		f = finding("run_queued", Fail, "%s is still queued: %s", run.ID, run.Blocker).with(asked, q.link(q.book.Value, run.ID)).
			next("%s", run.Blocker.Cause().Next)
	case phase == pool.PhaseDestroying:
		f = finding("rebuilding", Warn, "its old VM must go first, as Slurm would reject it").with(asked).next("slurm-tfe status --watch")
	case phase == pool.PhaseQueued:
		f = finding("run_queued", Warn, "its run is still queued; %s is %s", run.ID, run.Status).
			with(asked, q.link(q.book.Value, run.ID)).next("slurm-tfe status --watch")
	default:
		f = finding("run_running", Warn, "%s is building it (%s)", run.ID, run.Status).
			with(asked, q.link(q.book.Value, run.ID)).next("slurm-tfe status --watch")
	}
	if q.unattended() {
		f = f.with("no follower is running").next("slurm-tfe reconcile")
	}
	return f
}

// explainUnserved is for a node that is powering up with no work in the journal.
func (q *inquiry) explainUnserved(name hostlist.Name) Finding {
	switch {
	case q.listing.Value.VMs.Has(name):
		return finding("booting", Warn, "it has a VM, and slurmd has yet to register").next("slurm-tfe probe {nodes}")
	case q.pool.Value.Has(name):
		return finding("never_reached", Fail, "it is in the pool, but no run of ours is building it").next("slurm-tfe reconcile")
	case !q.pool.Known() && !q.book.Known():
		return finding("powering_up", Unknown, "Slurm is waiting for its VM, which takes minutes").
			next("if this lasts, ask an administrator to run slurm-tfe why {nodes}")
	}
	f := finding("never_reached", Fail, "Slurm asked for it, but the request never reached the workspace")
	if q.cfg.Slurm != nil {
		f = f.with("ResumeProgram is " + q.cfg.Slurm.ResumeProgram)
	}
	return f.next("slurm-tfe doctor finds why; slurm-tfe reconcile builds it")
}

func (q *inquiry) explainOurs(name hostlist.Name, peers hostlist.Set) Finding {
	reason := q.reason(name)
	w, working := q.state().Work[name]
	cause := cmp.Or(reason.Cause, &fault.Cause{})
	var f Finding
	switch {
	case reason.Cause == nil:
		f = finding("destroying", Warn, "it is drained until its VM is destroyed").next("slurm-tfe status --watch")
	case reason.Until.After(q.now):
		f = finding("held", Fail, "slurm-tfe holds it until %s: %s", Clock(reason.Until), cause).next(recoverNodes)
		if cause.Next != "" {
			f = f.with("to cure it: " + cause.Next)
		}
	default:
		f = finding("failed", Fail, "it could not be started: %s", cause).next(recoverNodes)
	}
	if cause.Kind == fault.Timeout {
		f = f.with(q.timeoutEvidence(name, peers)...)
	}
	if working && w.LastError != nil {
		f = f.with("its VM is still there: " + w.LastError.Text)
	}
	if trouble := q.state().Trouble; working && trouble != nil && trouble.Cause.Kind != cause.Kind {
		f = f.with(trouble.Cause.Text).next("%s", nextStep(trouble.Cause, f.Next))
	}
	if e, ok := q.lastEvent(name, pool.Failed); ok && e.Run != "" && reason.Cause != nil && (e.Cause == cause.Kind || cause.Kind == fault.Unknown) {
		f = f.with(strings.TrimSpace(fmt.Sprintf("in %s %s", e.Run, q.link(q.book.Value, e.Run))))
	}
	return f
}

func (q *inquiry) explainReserved(name hostlist.Name) Finding {
	for _, r := range q.reservations {
		if r.Active && r.Nodes.Has(name) {
			purpose := ""
			if r.Maintenance {
				purpose = ", for maintenance,"
			}
			return finding("reservation", Fail, "reservation %s%s has it until %s", r.Name, purpose, Clock(r.End)).
				next("scontrol show reservation %s", r.Name)
		}
	}
	return finding("reservation", Fail, "it is reserved").next("scontrol show reservation")
}

// lastFailure tells of a recent failure of a node that is back in service.
func (q *inquiry) lastFailure(name hostlist.Name, peers hostlist.Set) []string {
	failed, ok := q.lastEvent(name, pool.Failed)
	ready, _ := q.lastEvent(name, pool.Ready)
	if !ok || ready.At.After(failed.At) || q.now.Sub(failed.At) > 24*time.Hour {
		return nil
	}
	lines := []string{fmt.Sprintf("%s failed at %s: %s", name, Clock(failed.At), failed.Text)}
	if failed.Cause == fault.Timeout {
		lines = append(lines, q.timeoutEvidence(name, peers)...)
	}
	return lines
}

func (q *inquiry) timeoutEvidence(name hostlist.Name, peers hostlist.Set) []string {
	if _, found := q.timeouts.Value[name]; !found && !q.searched.Has(name) {
		q.searched = q.searched.Union(peers)
		q.timeouts = pool.Learn(slurm.FindTimeouts(q.cfg.Slurm.LogFile, q.searched))
	}
	var lines []string
	if line, ok := q.timeouts.Value[name]; ok {
		lines = append(lines, line.File+": "+line.Text)
	}
	if e, ok := q.lastEvent(name, pool.Probed); ok {
		lines = append(lines, fmt.Sprintf("probe of %s at %s: %s", name, Clock(e.At), e.Text))
	}
	return lines
}

func (q *inquiry) lastEvent(name hostlist.Name, kind pool.EventKind) (pool.Event, bool) {
	for _, e := range slices.Backward(q.book.Value.History) {
		if e.Kind == kind && e.Nodes.Has(name) {
			return e, true
		}
	}
	return pool.Event{}, false
}
