package slurm

import (
	"context"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// StartingNodes returns the nodes on which Slurm would not start a job yet, as they are powered down or powering up.
func (c *Client) StartingNodes(ctx context.Context) (hostlist.Set, error) {
	out, err := c.run(ctx, "sinfo", "--noheader", "--all", "--local", "--Format=StateComplete:|,NodeList:")
	var lists []string
	for line := range strings.Lines(out) {
		state, list, _ := strings.Cut(strings.TrimSpace(line), "|")
		if cluster.ParseFlags(state)&(cluster.PoweredDown|cluster.PoweringUp) != 0 {
			lists = append(lists, list)
		}
	}
	return names(strings.Join(lists, ",")), err
}

// ConfiguringJobs returns the numbers of the jobs that have their nodes, and have not started.
func (c *Client) ConfiguringJobs(ctx context.Context) ([]cluster.JobID, error) {
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--states=configuring", "--format=%A")
	var numbers []cluster.JobID
	for number := range strings.FieldsSeq(out) {
		numbers = append(numbers, cluster.JobID(number))
	}
	return numbers, err
}
