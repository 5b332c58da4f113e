package slurm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// maxOwnCommands is how many different comments get a command of their own, as scontrol's input cannot take them.
const maxOwnCommands = 10

// A comment is a job's AdminComment, in its two parts.
type comment struct{ ours, theirs string }

// TellJobs sets our part of each job's AdminComment, and leaves what others wrote there. An empty one takes it
// away. An interactive job also gets it on its terminal. A job that has it already is left alone.
func (c *Client) TellJobs(ctx context.Context, ours map[cluster.JobID]string) error {
	changes, err := c.commentsToChange(ctx, ours)
	if err != nil {
		return err
	}
	inOrder := slices.SortedFunc(maps.Keys(changes), func(a, b comment) int {
		return cmp.Or(cmp.Compare(a.theirs, b.theirs), cmp.Compare(a.ours, b.ours))
	})
	var script []string
	ownCommands := 0
	for _, to := range inOrder {
		last := "admincomment=" + oursLast(to.ours, to.theirs)
		first := "admincomment=" + oursFirst(cmp.Or(to.ours, cluster.ReasonPrefix), to.theirs)
		switch jobs := changes[to]; {
		case isOneWord(last):
			script = append(script, updateLines(jobs, last)...)
		case ownCommands < maxOwnCommands:
			ownCommands++
			err = cmp.Or(c.updateJobs(ctx, jobs, last), err)
		case isOneWord(first) && to.ours != "":
			script = append(script, updateLines(jobs, first)...)
		case isOneWord(first): // our words go now, and the rest of our part next time
			script, err = append(script, updateLines(jobs, first)...), errOddComments
		default:
			err = errOddComments
		}
		if errors.Is(err, ErrSilent) {
			return err
		}
		for _, job := range changes[to] {
			if job.Interactive && to.ours != "" {
				script = append(script, "notify "+string(job.Number)+" "+to.ours+"\n")
			}
		}
	}
	return cmp.Or(c.runScript(ctx, script), err)
}

var errOddComments = fault.New(fault.Slurm,
	"too many jobs have a comment that scontrol cannot take in a batch, so some must wait for the next one")

// commentsToChange groups the jobs by the comment that they should have, and do not.
func (c *Client) commentsToChange(ctx context.Context,
	ours map[cluster.JobID]string) (map[comment][]cluster.Job, error) {
	end := "|" + rand.Text() // a comment can hold anything else
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--array", "--states=all",
		"--Format=JobArrayID:|,JobID:|,State:|,BatchFlag:|,admin_comment:"+end)
	if err != nil {
		return nil, err
	}
	wanted, changes, tasks := withPendingTasks(ours), map[comment][]cluster.Job{}, map[cluster.JobID]int{}
	for record := range strings.SplitSeq(out, end+"\n") {
		f := split(record, 5)
		job := cluster.Job{
			ID: cluster.JobID(f[0]), Number: cluster.JobID(f[1]), State: cluster.JobState(f[2]),
			Interactive: f[3] == "0",
		}
		tasks[job.ID.Array()]++
		message, told := wanted.of(job)
		message = strings.ReplaceAll(text.Line(message), `"`, "'") // a quote ends our part
		if old, theirs := splitComment(f[4]); told && old != message && !job.Ended() {
			changes[comment{message, theirs}] = append(changes[comment{message, theirs}], job)
		}
	}
	for to, jobs := range changes {
		changes[to] = withWholeArrays(jobs, tasks)
	}
	return changes, nil
}

// withWholeArrays names an array in place of its tasks, if they are all there. Slurm would make a job
// of each pending task for a list that lacks any, and squeue 22.05 leaves out the last one of 1-9:2.
func withWholeArrays(jobs []cluster.Job, allTasks map[cluster.JobID]int) []cluster.Job {
	tasks := map[cluster.JobID]int{}
	for _, job := range jobs {
		tasks[job.ID.Array()]++
	}
	for i, job := range jobs {
		if array := job.ID.Array(); array != "" && tasks[array] == allTasks[array] {
			jobs[i].ID = array
		}
	}
	return jobs
}

// messages has what to tell each job, and the pending tasks of each array.
type messages struct{ jobs, pendingTasks map[cluster.JobID]string }

// withPendingTasks spares us reading a list of tasks, such as 7_[1-99:2%5], which squeue also cuts short.
func withPendingTasks(ours map[cluster.JobID]string) messages {
	pending := map[cluster.JobID]string{}
	for id, message := range ours {
		if strings.Contains(string(id), "[") {
			pending[id.Array()] = max(pending[id.Array()], message)
		}
	}
	return messages{ours, pending}
}

func (m messages) of(job cluster.Job) (message string, told bool) {
	for _, id := range []cluster.JobID{job.ID, job.ID.Whole()} { // each component has its own comment
		if message, told := m.jobs[id]; told {
			return message, true
		}
	}
	message, told = m.pendingTasks[job.ID.Array()]
	return message, told && job.State == cluster.Pending
}
