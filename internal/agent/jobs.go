package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/tell"
	"github.com/slurm-tfe/slurm-tfe/internal/waiting"
)

// pollsBetweenComments is how often we look for new jobs to tell, while nothing else happens.
const pollsBetweenComments = 3

// meanwhile lets the next turns go on while it does something slow. Those may have to drain nodes again,
// because Slurm clears a drain as it powers a node down, and gives the node to a job after SuspendTimeout.
func (a *Agent) meanwhile(do func()) {
	if a.Background == nil {
		do()
		return
	}
	a.Background.Add(do)
}

// tellOfEnd tells the jobs that are about to end why.
func (a *Agent) tellOfEnd(ctx context.Context, m tell.Message) {
	a.Background.Wait() // or an older line could follow this one
	comments := map[cluster.JobID]string{}
	for _, job := range m.Jobs {
		comments[job.ID] = m.Text()
	}
	a.logChange("tell_job", m.Nodes, m.Jobs, m.Text(), a.Slurm.TellJobs(ctx, comments))
}

// releaseJobs leaves out a job that could get one of its nodes again.
func (a *Agent) releaseJobs(ctx context.Context, jobs []cluster.Job, open hostlist.Set) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job cluster.Job) bool { return job.Nodes.Any(open.Has) })
	if len(jobs) > 0 {
		a.logChange("release_job", nil, jobs, "none of its nodes was up, so it need not wait",
			a.Slurm.ReleaseJobs(ctx, jobs))
	}
}

// keepJobsTold brings the comments of the jobs up to date, for as long as any may wait for us, or has a line.
func (a *Agent) keepJobsTold(ctx context.Context, j *journal.Journal, nodes cluster.Nodes) {
	isOurs := func(name hostlist.Name) bool { return nodes[name].ClosedBy() == cluster.Us }
	mayWait := j.State.Working() || len(j.State.Held()) > 0 || hostlist.Keys(nodes).Any(isOurs)
	if len(a.recorded) > 0 {
		a.Memory.told = time.Time{}
	}
	isDue := a.Now().Sub(a.Memory.told).Abs() >= pollsBetweenComments*a.Policy.PollInterval
	switch {
	case mayWait && isDue && a.Background.Idle():
		j.Commented, a.Memory.told = true, a.Now()
		facts := a.forComments(j, nodes)
		a.meanwhile(func() { a.tellWaiting(ctx, facts) })
	case !mayWait && j.Commented:
		a.Background.Wait()
		j.Commented = a.tellWaiting(ctx, a.forComments(j, nodes))
	}
}

// forComments returns facts that share nothing with the journal, as the next turn changes that.
func (a *Agent) forComments(j *journal.Journal, nodes cluster.Nodes) waiting.Facts {
	toReady, kinds := maps.Clone(j.State.TimeToReady), a.Policy.Kinds
	wholeWaits := sync.OnceValue(a.UsualWaits) // it reads a file, and often no job waits
	return waiting.Facts{
		Now: a.Now(), Nodes: nodes, Status: j.State.Statuses(),
		Usual: func(name hostlist.Name) time.Duration {
			return cmp.Or(wholeWaits()[kinds.Of(name)], toReady[kinds.Of(name)])
		},
	}
}

// tellWaiting reports whether some job may still have a line of ours.
func (a *Agent) tellWaiting(ctx context.Context, facts waiting.Facts) bool {
	var err error
	facts.Jobs, err = a.Slurm.JobRecords(ctx)
	if err == nil && facts.NeedsOffers() {
		facts.Offers, err = a.Slurm.Offers(ctx)
	}
	if err != nil {
		a.Log.Debug().Err(err).Msg("cannot see which jobs wait")
		return true
	}
	comments, changed := facts.Comments()
	someWait := slices.ContainsFunc(facts.Jobs, func(job cluster.JobRecord) bool { return comments[job.ID] != "" })
	if !changed {
		return someWait
	}
	err = a.Slurm.TellJobs(ctx, comments)
	news := map[string][]cluster.Job{}
	for _, job := range facts.Jobs {
		if line := comments[job.ID]; line != "" && line != job.Comment {
			news[line] = append(news[line], job.Job)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(news)) {
		a.logChange("tell_job", nil, news[line], line, err)
	}
	return someWait || err != nil
}
