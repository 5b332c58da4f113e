package diagnose

import (
	"cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// explainWithoutNodes is for a job that waits, whose owner may not see the nodes (PrivateData=nodes).
// It goes by the job itself, and by the journal if that can be read.
func (q *inquiry) explainWithoutNodes(job cluster.JobRecord) ([]Finding, Start) {
	const askAdministrator = "if this continues, ask an administrator to run slurm-tfe why {jobs}"
	if job.State == cluster.Configuring {
		var found []Finding
		for name := range job.Nodes {
			if q.state().Status(name).Goal == pool.Up {
				found = append(found, q.forReader(q.explainPoweringUp(name)).on(name))
			}
		}
		if len(found) > 0 {
			return merge(found), Start{}
		}
		f := finding("powering_up", Unknown, "Slurm is waiting for its VMs, which usually takes some minutes")
		f.Nodes = job.Nodes
		return []Finding{f.With(ourMessage(job)).WithNext(askAdministrator)}, Start{}
	}
	if f, ok := notOurWait(job); ok {
		return []Finding{f}, Start{}
	}
	found := q.beginTime(job)
	switch hold := q.state().Stopped(); {
	case job.Reason == "BeginTime" && !q.requeued(job):
	case q.pause() != nil:
		found = append(found, q.forReader(q.explainPause(q.pause())))
	case hold != nil:
		found = append(found, q.forReader(q.scalingStopped(hold)))
	case len(found) > 0:
	case waitsForNodes(job):
		found = append(found, finding("nodes_hidden", Unknown, "nodes that it needs are out of service, or reserved").
			With(cmp.Or(q.holdAmong(job.Required), ourMessage(job))).WithNext(askAdministrator))
	default:
		found = append(found, finding("scheduling", OK, "%s", schedulerTexts[job.Reason]).With(ourMessage(job)))
	}
	if !job.Start.After(q.now) {
		return found, Start{}
	}
	return found, q.slurmsEstimate(job)
}

// holdAmong tells of the first of the nodes that the journal shows as held, if any.
func (q *inquiry) holdAmong(nodes hostlist.Set) string {
	for _, name := range nodes.Sorted() {
		if r := q.reason(name); r.Held() {
			return string(name) + " is held: " + r.Cause.Text + "; " + q.holdEnd(r, "")
		}
	}
	return ""
}
