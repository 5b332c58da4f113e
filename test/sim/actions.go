package sim

import (
	"context"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Queue implements agent.Workspace.
func (c *Cloud) Queue(context.Context) (terraform.Queue, error) {
	c.w.called(Call{Name: "Queue"})
	if c.Err != nil {
		return terraform.Queue{}, c.Err
	}
	queue := c.queue
	if c.hubRunIsCurrent {
		queue.Untargeted = c.hubRun
	}
	if run := c.Active(); run != nil && run.Status == planned {
		queue.Waiting = run.ID
	}
	return queue, nil
}

// Plan implements agent.Workspace.
func (c *Cloud) Plan(_ context.Context, ours terraform.Run) (plan terraform.Plan, err error) {
	c.w.called(Call{Name: "Plan"})
	c.notBehindProxy()
	for _, change := range c.find(ours).changes {
		if change.Action.Destroys() {
			plan.Counts.Destroy++
		}
		switch change.Action {
		case terraform.Create, terraform.Replace:
			plan.Counts.Add++
		case terraform.Update:
			plan.Counts.Change++
		default:
		}
	}
	plan.Counted = true
	if !c.Unreadable {
		plan.Whole, plan.Changes = true, c.find(ours).changes
	}
	return plan, c.Err
}

// Progress implements agent.Workspace.
func (c *Cloud) Progress(_ context.Context, ours terraform.Run) (terraform.Progress, error) {
	c.w.called(Call{Name: "Progress"})
	c.notBehindProxy()
	if c.Unreadable {
		return terraform.Progress{}, fault.New(fault.Outage, "the log cannot be read")
	}
	run := c.find(ours)
	finished := len(run.report.Created) + len(run.report.Destroyed)
	return terraform.Progress{Finished: finished, Unfinished: run.hung}, c.Err
}

func (c *Cloud) notBehindProxy() {
	if c.w.Policy.Proxy {
		c.w.violate("the proxy refuses a request")
	}
}

// Confirm implements agent.Workspace.
func (c *Cloud) Confirm(_ context.Context, id terraform.RunID, comment string) error {
	c.w.called(Call{Name: "Confirm"})
	return c.act("confirm", id, comment, func(run *Run) {
		if run.Status != planned {
			return
		}
		for _, change := range run.changes {
			allowed := slices.ContainsFunc(c.w.Policy.Guard.Allow, func(p terraform.Pattern) bool {
				return p.Matches(homeVolume)
			})
			if change.Address == homeVolume && change.Action != terraform.Move && !allowed {
				c.w.violate("%s is confirmed, though %s", id, change)
			}
		}
		for name := range run.Destroy.Union(run.deletes) {
			c.checkDestroyBy(run, name)
		}
		run.Status = applying
	})
}

// Discard implements agent.Workspace.
func (c *Cloud) Discard(_ context.Context, id terraform.RunID, comment string) error {
	c.w.called(Call{Name: "Discard"})
	return c.act("discard", id, comment, func(run *Run) {
		if run.Status == planned {
			run.Status = "discarded"
		}
	})
}

// Cancel implements agent.Workspace.
func (c *Cloud) Cancel(_ context.Context, id terraform.RunID, comment string) error {
	c.w.called(Call{Name: "Cancel"})
	return c.act("cancel", id, comment, func(run *Run) {
		if cancelable(run) {
			run.Status = "canceled"
			c.list(c.w.Now)
		}
	})
}

func cancelable(run *Run) bool {
	return run.Status == planning || run.Status == applying || run.Status.AwaitsWorker()
}

func (c *Cloud) act(verb string, id terraform.RunID, comment string, do func(*Run)) error {
	c.w.effect()
	c.notBehindProxy()
	c.w.tracef("  %s %s: %s", verb, id, comment)
	m := c.w.follower.mishap
	if m.LoseRequest {
		return errLost
	}
	if c.Deaf {
		return c.ActionErr
	}
	run := c.Runs[slices.IndexFunc(c.Runs, func(r *Run) bool { return r.ID == id })]
	run.Comment = comment
	do(run)
	if m.LoseReply {
		return errLost
	}
	c.w.effect()
	return nil
}
