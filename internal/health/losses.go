package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// This file has the jobs that have ended because of us. It keeps its own record, as Slurm forgets
// a job a few minutes after its end.

const (
	// Recent is how long such a job is worth telling of. A weekly class falls into it, even after a holiday.
	Recent = 15 * day
	// jobsKept is how many jobs of each sort are remembered. So are all that were lost in the last day.
	jobsKept = 200

	// patience is how long a job must have waited for its cancel to count as giving up.
	patience = 2 * time.Minute
	// ManyJobs are too many to be chance. It is a problem if they give up within giveUpSpan.
	ManyJobs   = 3
	giveUpSpan = time.Hour
)

// Loss is a job that has ended because a node of ours failed.
type Loss struct {
	At    time.Time    `json:"at"`
	Nodes hostlist.Set `json:"nodes"`
	User  string       `json:"user,omitempty"`
}

// GiveUp is a job that was cancelled while it waited for our nodes. An array is one job, as one command cancels it.
type GiveUp struct {
	At       time.Time     `json:"at"`
	User     string        `json:"user,omitempty"`
	Kind     hostlist.Kind `json:"kind"`
	Waited   time.Duration `json:"waited"`
	Hindered bool          `json:"hindered,omitempty"` // it was requeued, or kept out by a hold
}

func (l Loss) when() time.Time   { return l.At }
func (g GiveUp) when() time.Time { return g.At }

func newestFirst[Job interface{ when() time.Time }](jobs map[cluster.JobID]Job) []cluster.JobID {
	return slices.SortedFunc(maps.Keys(jobs), func(a, b cluster.JobID) int {
		return cmp.Or(jobs[b].when().Compare(jobs[a].when()), cmp.Compare(b, a))
	})
}

func (c *check) jobsLost() []Problem {
	lost := table.Clone(c.last.Lost)
	for _, job := range c.Jobs.Value {
		failed := job.State == "NODE_FAIL" || job.State == "BOOT_FAIL"
		if nodes := job.Nodes.Filter(c.isPoolNode); failed && len(nodes) > 0 {
			lost[job.ID.Whole()] = Loss{job.End, nodes, job.User}
		}
	}
	p := Problem{Code: JobsLost, Nodes: hostlist.Set{}}
	for i, id := range newestFirst(lost) {
		if l := lost[id]; c.Now.Sub(l.At) < day {
			p.Jobs, p.Since = append(p.Jobs, id), clock.Earlier(p.Since, l.At)
			maps.Copy(p.Nodes, l.Nodes)
		} else if i >= jobsKept {
			delete(lost, id)
		}
	}
	c.next.Lost = lost
	if len(p.Jobs) == 0 {
		return nil
	}
	slices.Sort(p.Jobs)
	p.What, p.Cause = jobsHave(p.Jobs)+" ended in the last day because a node failed", c.causeOfLoss(p)
	return []Problem{p}
}

func (c *check) causeOfLoss(p Problem) *fault.Cause {
	const next = "tell the owners to submit again; slurm-tfe history %s names them, and shows what happened"
	for _, e := range slices.Backward(c.History) {
		if e.Kind == event.Failed && e.Nodes.Any(p.Nodes.Has) && e.At.After(p.Since.Add(-time.Minute)) {
			return e.AsCause().WithNext(next, p.Nodes)
		}
	}
	return unexplained("it went down under the job", fmt.Sprintf(next, p.Nodes))
}

// jobsGaveUp lasts for giveUpSpan after the last of them. Its row sees to it that it is told once a day.
func (c *check) jobsGaveUp(ended []endedWait) []Problem {
	c.recordGiveUps(ended)
	all := c.next.GaveUp
	for ids := newestFirst(all); len(ids) >= ManyJobs && c.Now.Sub(all[ids[0]].At) < giveUpSpan; ids = ids[1:] {
		from := all[ids[0]].At.Add(-giveUpSpan)
		together := slices.DeleteFunc(slices.Clone(ids), func(id cluster.JobID) bool { return all[id].At.Before(from) })
		if len(together) >= ManyJobs {
			return []Problem{c.gaveUp(together)}
		}
	}
	return nil
}

func (c *check) recordGiveUps(ended []endedWait) {
	all := table.Clone(c.last.GaveUp)
	for _, w := range ended {
		job, waited := w.job, w.job.End.Sub(clock.Earlier(w.Since, w.First))
		// Slurm 26.05 says that an srun or salloc has failed if its owner presses Ctrl-C.
		cancelled := job.State == "CANCELLED" || job.State == "FAILED" && job.Interactive
		id := cmp.Or(job.ID.Array(), job.ID.Whole())
		if cancelled && c.neverRan(w) && waited > max(patience, all[id].Waited) {
			wasKeptOut := w.First.IsZero() || w.Since.Before(w.First)
			all[id] = GiveUp{job.End, job.User, w.Kind, waited, wasKeptOut || job.Restarts > 0}
		}
	}
	ids := newestFirst(all)
	for _, id := range ids[min(len(ids), jobsKept):] {
		delete(all, id)
	}
	c.next.GaveUp = all
}

func (c *check) gaveUp(ids []cluster.JobID) Problem {
	p := Problem{Code: JobsGaveUp, Jobs: slices.Sorted(slices.Values(ids))}
	var waits []time.Duration
	kinds, hindered := map[hostlist.Kind]bool{}, 0
	for _, id := range ids {
		g := c.next.GaveUp[id]
		p.Since, waits, kinds[g.Kind] = clock.Earlier(p.Since, g.At), append(waits, g.Waited), true
		if g.Hindered {
			hindered++
		}
	}
	p.What = text.Count(len(ids), "job") + " were cancelled within an hour, before they could start"
	if len(ids) == jobsKept {
		p.What = "at least " + p.What
	}
	lengths := slices.Compact([]string{text.Elapsed(slices.Min(waits)), text.Elapsed(slices.Max(waits))})
	p.Cause = plain("they had waited " + strings.Join(lengths, " to ") + " for their nodes")
	if hindered > 0 {
		p.Cause = p.Cause.WithEvidence(
			"%d of them waited because nodes could not start; slurm-tfe history --failures says why", hindered)
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		p.Cause = p.Cause.WithEvidence("%s", c.timeToStart(kind))
	}
	return p
}

// timeToStart goes by the nodes too, as the jobs that would have waited longest are those that gave up.
func (c *check) timeToStart(kind hostlist.Kind) string {
	usual, _ := c.next.UsualWait(kind)
	if took := max(usual, c.State.TimeToReady[kind]); took > 0 {
		return fmt.Sprintf("the %s* nodes take about %s to start", kind, text.Elapsed(took))
	}
	return fmt.Sprintf("none of the %s* nodes has started yet, so it is not known how long they take", kind)
}
