package tfe

import (
	"context"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Plan returns what a run of ours would do. Right after FindRun it takes two
// requests. A log that cannot be read is no error, but the plan's Problem. Behind the
// proxy it returns ErrHidden.
func (c *Client) Plan(ctx context.Context, ours terraform.Run) (terraform.Plan, error) {
	if c.opts.Strict {
		return terraform.Plan{}, ErrHidden
	}
	run, err := c.recall(ctx, ours.ID)
	if err != nil {
		return terraform.Plan{}, err
	}
	return c.planOf(ctx, run)
}

func (c *Client) planOf(ctx context.Context, run Run) (terraform.Plan, error) {
	p, err := c.readPhase(ctx, "plans", run.plan)
	if err != nil {
		return terraform.Plan{}, err
	}
	var plan terraform.Plan
	if log, err := c.openLog(ctx, p); err != nil {
		plan.Problem = fault.Of(err)
	} else {
		defer log.Close()
		plan = terraform.ReadPlan(log, c.clean)
	}
	hasCounts := p.Additions != nil && p.Changes != nil && p.Destructions != nil
	if p.Status == "finished" && hasCounts {
		plan.Counted = true
		plan.Counts = terraform.Counts{Add: *p.Additions, Change: *p.Changes, Destroy: *p.Destructions}
	}
	return plan, nil
}

// errNoRun means that no recent run has a plan whose log could be tried.
var errNoRun = fault.New(fault.Workspace, "the workspace has no recent run whose plan has finished")

// NewestPlan returns the plan of the first of these runs that has finished planning.
// A log that cannot be read, or that makes no sense, is no error, but the plan's Problem.
func (c *Client) NewestPlan(ctx context.Context, runs []Run) (terraform.Plan, error) {
	i := slices.IndexFunc(runs, func(r Run) bool { return r.Status.Succeeded() || r.confirmable })
	if i < 0 {
		return terraform.Plan{}, errNoRun
	}
	plan, err := c.planOf(ctx, runs[i])
	if err == nil && plan.Problem == nil && !plan.AddsUp() {
		plan.Problem = fault.New(fault.Outage, "the log of %s does not match its plan's counts", runs[i].ID).
			WithNext(terraform.UnreadableHint)
	}
	return plan, err
}
