package request

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// SubmitRecover submits a recover and, for a rebuild, the resume that the follower holds
// back until the old VMs are gone. The ticket follows both.
func (c *Client) SubmitRecover(r pool.Request) (*Ticket, error) {
	t, err := c.Submit(r)
	if err != nil || !r.Rebuild {
		return t, err
	}
	resume := journal.NewRequest(pool.Resume, time.Now())
	resume.Nodes, resume.Ask, resume.Rebuild = r.Nodes, r.Nodes, true
	resume.At, resume.After = r.At, r.ID
	return c.Submit(resume)
}
