package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func (q *inquiry) explainJob(job cluster.JobRecord) Explanation {
	e := Explanation{State: job.State, Reason: job.Reason}
	switch {
	case job.Ended():
		e.Findings = []Finding{q.explainEnded(job)}
	case job.Started():
		e.Findings = q.explainStarted(job)
	case q.nodesHidden:
		e.Findings, e.Start = q.explainWithoutNodes(job)
	case job.State == cluster.Configuring:
		e.Findings, e.Start = q.obstaclesOn(job.Nodes), q.startOnceBuilt(job)
		if len(e.Findings) == 0 {
			e.Findings = []Finding{q.explainStarting(job)}
		} else if !q.journal.Known() { // as on a login node, where its comment is all that we know
			e.Findings[0] = e.Findings[0].With(ourMessage(job))
		}
	default:
		e.Findings, e.Start = q.explainPending(job)
	}
	return e
}

// explainStarting is for a job that is CONFIGURING, though its nodes are ready.
func (q *inquiry) explainStarting(job cluster.JobRecord) Finding {
	const usualWait = 2 * time.Minute // Slurm looks at such jobs every 30 seconds
	ready := job.Start
	for name := range job.Nodes {
		// Without a record, all that is sure is that it did not take longer than ResumeTimeout.
		record := q.state().Records[name]
		ready = clock.Later(ready, cmp.Or(record.Since, job.Start.Add(q.policy.ResumeTimeout)))
	}
	if job.Start.IsZero() || q.now.Sub(ready) < usualWait {
		return finding("starting", OK, "its nodes are ready, and Slurm usually starts such a job within 30 seconds")
	}
	cause := health.NotStartedCause
	return finding("not_started", Fail, "%s", cause).Because(cause).
		With("they have been ready since "+q.when(ready)).WithNext("%s", cause.Next)
}

var endTexts = map[cluster.JobState]string{
	"COMPLETED":     "it has finished with no error",
	"CANCELLED":     "it was cancelled",
	"FAILED":        "it has ended with an error",
	"TIMEOUT":       "it was stopped at its time limit",
	"NODE_FAIL":     "it has ended because a node failed",
	"BOOT_FAIL":     "it has ended because a node did not start",
	"PREEMPTED":     "it was stopped to make room for another job",
	"DEADLINE":      "it could not finish before its deadline",
	"OUT_OF_MEMORY": "it ran out of memory",
}

func (q *inquiry) explainEnded(job cluster.JobRecord) Finding {
	f := finding("ended", OK, "%s", endTexts[job.State]).With("it ended at " + q.when(job.End))
	if job.State == "NODE_FAIL" || job.State == "BOOT_FAIL" {
		f.Level = Fail
		return q.withCause(f, job, job.End).WithNext("submit it again")
	}
	if job.State == "COMPLETED" {
		return f
	}
	return f.With(ourMessage(job))
}

func (v view) notResponding(name hostlist.Name) bool {
	n := v.nodes.Value[name]
	return n.On() && n.Is(cluster.NotResponding|cluster.Down)
}

func (q *inquiry) explainStarted(job cluster.JobRecord) []Finding {
	const probeThem = "run slurm-tfe probe {nodes}; " +
		"if the VM is dead, slurm-tfe-suspend --force {nodes} destroys it, and ends or requeues the job"
	f := finding("running", OK, "it has started")
	f.Nodes = job.Nodes
	if dead := job.Nodes.Filter(q.notResponding); len(dead) > 0 {
		f = finding("dead_node", Fail,
			"the job is on this node, but its slurmd does not answer Slurm; its VM may have crashed").
			WithNext(probeThem)
		f.Nodes = dead
	} else if silent := job.Nodes.Filter(q.silent.Has); len(silent) > 0 {
		f = finding("dead_node", Fail,
			"the job is on this node, but its slurmd cannot be reached from here; its VM may have crashed").
			With("Slurm has not noticed a fault, which can take it several minutes (SlurmdTimeout)").
			WithNext(probeThem)
		f.Nodes = silent
	} else if job.State == cluster.Ending {
		f.Text = "it has stopped, and Slurm is cleaning up after it"
	}
	return []Finding{q.forReader(f)}
}

func waitsForNodes(job cluster.JobRecord) bool {
	reasons := []string{"ReqNodeNotAvail", "Nodes required for job", "NodeDown"}
	return job.State == cluster.Pending && slices.ContainsFunc(reasons,
		func(reason string) bool { return strings.HasPrefix(job.Reason, reason) })
}

func (v view) requeued(job cluster.JobRecord) bool {
	return job.Restarts > 0 && (job.Eligible.After(v.now) || job.Reason == "BeginTime")
}

// explainPending goes by the states of the nodes that the job could use, unless it waits
// for something else. Slurm's own reason can name the wrong node, or outlive its cause.
func (q *inquiry) explainPending(job cluster.JobRecord) ([]Finding, Start) {
	if f, ok := notOurWait(job); ok {
		return []Finding{f}, Start{}
	}
	c, found := q.candidatesFor(job), q.beginTime(job)
	if job.Reason == "BeginTime" && !q.requeued(job) {
		return found, q.startOfPending(job, c)
	}
	if waitsForNodes(job) && !strings.Contains(job.Reason, "UnavailableNodes") {
		found = append(found, c.reservations...)
	}
	found = append(found, c.findings...)
	if short := q.state().TooFewNodes(job.ID.Whole()); short != nil {
		found = append(found, q.tooFewNodes(short))
	}
	switch words, forScheduler := schedulerTexts[job.Reason]; {
	case forScheduler && !q.requeued(job) && len(c.closed) < len(c.nodes):
		found = slices.Insert(found, 0, finding("scheduling", OK, "%s", words))
	case len(found) == 0:
		found = append(found, finding("stale_reason", OK,
			"no node that it can use is out of service, so Slurm's reason is old, or the nodes are busy").
			WithNext("wait for the scheduler to look at the job again"))
	}
	return found, q.startOfPending(job, c)
}

// beginTime tells of a time before which Slurm does not start the job, if there is one.
func (q *inquiry) beginTime(job cluster.JobRecord) []Finding {
	switch {
	case q.requeued(job):
		wait := finding("begin_time", Warn, "it was requeued, and Slurm makes it wait until %s", q.when(job.Eligible))
		return []Finding{q.withCause(wait, job, job.Submitted)}
	case job.Reason == "BeginTime":
		return []Finding{
			finding("begin_time", OK, "it was submitted to start no earlier than %s", q.when(job.Eligible)),
		}
	}
	return nil
}

// withCause adds the failure that took the job's nodes at the given time.
func (q *inquiry) withCause(f Finding, job cluster.JobRecord, at time.Time) Finding {
	const near = 30 * time.Second
	nodes, timedOut := job.Nodes, job.Nodes.Filter(q.timedOut)
	if len(nodes) == 0 {
		c := q.candidatesFor(job)
		nodes, timedOut = c.nodes, c.timedOut
	}
	var failed event.Event
	for _, e := range q.journal.Value.History {
		gap := e.At.Sub(at).Abs()
		nearest := gap < near && gap <= failed.At.Sub(at).Abs()
		if e.Kind == event.Failed && nearest && e.Nodes.Any(nodes.Has) {
			failed = e
		}
	}
	timedOut = timedOut.Filter(func(name hostlist.Name) bool { return q.nodes.Value[name].Since.Sub(at).Abs() < near })
	switch {
	case failed.Kind != "":
		return f.With(fmt.Sprintf("the cause: %s could not start: %s", failed.Nodes.Filter(nodes.Has), failed.Text),
			q.seeRun(failed.Run)).Because(failed.AsCause())
	case len(timedOut) > 0:
		return f.With(fmt.Sprintf("the cause: %s could not start: slurmd did not register within ResumeTimeout",
			timedOut))
	}
	return f.With(cmp.Or(ourMessage(job), "slurm-tfe has no record of the cause; slurmctld's log has it"))
}

func (v view) timedOut(name hostlist.Name) bool { return v.nodes.Value[name].TimedOut() }

func ourMessage(job cluster.JobRecord) string {
	if message, ours := strings.CutPrefix(job.Comment, cluster.ReasonPrefix); ours {
		return "the last message from slurm-tfe was: " + message
	}
	return ""
}

func (q *inquiry) comingReservations(candidates hostlist.Set) []Finding {
	var found []Finding
	for _, r := range q.reservations.Value {
		if nodes := candidates.Filter(r.Nodes.Has); !r.Active && len(nodes) > 0 {
			f := finding("reservation", Warn, "reservation %s starts at %s, before the job's time limit would end",
				r.Name, q.when(r.Start)).
				WithNext("give the job a shorter --time, or wait until %s", q.when(r.End))
			f.Nodes = nodes
			found = append(found, f)
		}
	}
	return found
}
