package slurm

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

const (
	// listPerCall keeps a list of jobs under the kernel's limit on one argument, and its command within commandTimeout.
	listPerCall = 30_000
	// listPerLine keeps a line of scontrol's input under its limit.
	listPerLine = 1500
)

func updateLines(jobs []cluster.Job, change string) (lines []string) {
	for _, list := range lists(jobs, listPerLine) {
		lines = append(lines, "update jobid="+list+" "+change+"\n")
	}
	return lines
}

// lists goes by length, so that a range of an array's tasks stays in one.
func lists(jobs []cluster.Job, longest int) []string {
	if list := cluster.JobList(jobs); len(list) <= longest {
		return []string{list}
	}
	return append(lists(jobs[:len(jobs)/2], longest), lists(jobs[len(jobs)/2:], longest)...)
}

// runScript gives the lines to one scontrol, which goes on past those that Slurm refuses.
func (c *Client) runScript(ctx context.Context, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return c.execute(ctx, strings.NewReader(strings.Join(lines, "")), &strings.Builder{}, "scontrol")
}

// ReleaseJobs ends the wait that Slurm puts on requeued jobs.
func (c *Client) ReleaseJobs(ctx context.Context, jobs []cluster.Job) error {
	if c.conf != nil && len(c.conf.Prologs) > 0 {
		// The update makes Slurm schedule once, and it would pass over a job whose prolog has yet to see the requeue.
		const prologEnds = 2 * time.Second
		select {
		case <-time.After(prologEnds):
		case <-ctx.Done():
		}
	}
	return c.updateJobs(ctx, jobs, "starttime=now")
}

// updateJobs goes on past a job that Slurm refuses, such as one that has ended, as scontrol does within a list.
func (c *Client) updateJobs(ctx context.Context, jobs []cluster.Job, change string) (refusal error) {
	for _, list := range lists(jobs, listPerCall) {
		_, err := c.run(ctx, "scontrol", "update", "jobid="+list, change)
		if errors.Is(err, ErrSilent) {
			return err
		}
		refusal = cmp.Or(refusal, err)
	}
	return refusal
}
