package slurm

import (
	"context"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// namesPerCall keeps a hostlist under the kernel's limit on one argument.
const namesPerCall = 500

// SetState sets the state of the nodes. The reason goes only with the states
// that keep one.
func (c *Client) SetState(ctx context.Context, nodes hostlist.Set, state cluster.Update, reason string) error {
	for chunk := range slices.Chunk(nodes.Sorted(), namesPerCall) {
		for _, name := range chunk {
			if err := name.Check(); err != nil {
				return fault.New(fault.Usage, "node %q: %v", name, err)
			}
		}
		args := []string{"update", "nodename=" + hostlist.Of(chunk...).String(), "state=" + string(state)}
		if state.Closes() {
			// scontrol strips one quote from each end, so these protect any in the text.
			args = append(args, `reason="`+text.Line(reason)+`"`)
		}
		if _, err := c.run(ctx, "scontrol", args...); err != nil {
			return err
		}
	}
	return nil
}

// TellJob puts a message in the job's AdminComment, which leaves the owner's own
// comment alone, and on the terminal of an interactive job.
func (c *Client) TellJob(ctx context.Context, job cluster.JobID, message string) error {
	message = text.Line(message)
	if _, err := c.run(ctx, "scontrol", "update", "jobid="+string(job), "admincomment="+message); err != nil {
		return err
	}
	if number, ok := c.jobNumber(ctx, job); ok {
		_, _ = c.run(ctx, "scontrol", "notify", number, message) // only some jobs have a terminal
	}
	return nil
}

// jobNumber returns the id that scontrol notify needs, which reads 12_3 as 12.
// An update must not use it: an array's last task has the number of the array,
// which there stands for all of its tasks.
func (c *Client) jobNumber(ctx context.Context, job cluster.JobID) (string, bool) {
	if !strings.ContainsAny(string(job), "_+") {
		return string(job), true
	}
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--jobs="+string(job), "--format=%A")
	numbers := strings.Fields(out)
	if err != nil || len(numbers) != 1 {
		return "", false
	}
	return numbers[0], true
}

// ReleaseJob ends the wait that Slurm puts on a requeued job.
func (c *Client) ReleaseJob(ctx context.Context, job cluster.JobID) error {
	_, err := c.run(ctx, "scontrol", "update", "jobid="+string(job), "starttime=now")
	return err
}
