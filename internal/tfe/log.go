package tfe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A runPhase is a run's plan or apply.
type runPhase struct {
	Status       string `json:"status"`
	Link         string `json:"log-read-url"` // a secret
	Additions    *int   `json:"resource-additions"`
	Changes      *int   `json:"resource-changes"`
	Destructions *int   `json:"resource-destructions"`

	isPlan bool
}

func (c *Client) readPhase(ctx context.Context, collection, id string) (runPhase, error) {
	if id == "" {
		return runPhase{}, c.outage("the run names no plan or apply")
	}
	doc, err := get[resource[runPhase]](ctx, c, collection+"/"+url.PathEscape(id))
	if isStatus(err, http.StatusNotFound) {
		return runPhase{}, c.outage("%s does not show %s (404)", c.service(), id)
	} else if err != nil {
		return runPhase{}, err
	}
	return doc.Data.Attributes, nil
}

// openLog starts to fetch the log of a plan or an apply.
func (c *Client) openLog(ctx context.Context, phase runPhase) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, phase.Link, nil)
	hasHost := err == nil && req.URL.Host != ""
	if !hasHost || !c.opts.mayReach(req.URL) {
		return nil, c.outage("%s gave no https address for the log", c.service())
	}
	// The host is no secret, and is what a firewall must let through.
	unreachable := func(why error) error {
		return fault.New(fault.Outage, "cannot read the log from %s: %v", c.clean(req.URL.Host), why).
			WithNext("check that this host may reach %s, which is not the API's host", c.clean(req.URL.Host))
	}
	resp, err := c.plain.Do(req)
	if err != nil {
		return nil, unreachable(c.explain(err))
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, unreachable(&statusError{code: resp.StatusCode})
	}
	return resp.Body, nil
}

// Progress returns how far the plan or the apply under way has come. Right after
// FindRun it takes two requests. A log that cannot be had is an error, never a lack
// of progress. Behind the proxy it returns ErrHidden.
func (c *Client) Progress(ctx context.Context, ours terraform.Run) (terraform.Progress, error) {
	if c.opts.Strict {
		return terraform.Progress{}, ErrHidden
	}
	run, err := c.recall(ctx, ours.ID)
	if err != nil {
		return terraform.Progress{}, err
	}
	collection, id := "plans", run.plan
	if run.Status.Applying() {
		collection, id = "applies", run.apply
	}
	phase, err := c.readPhase(ctx, collection, id)
	if err != nil {
		return terraform.Progress{}, err
	}
	if slices.Contains([]string{"pending", "managed_queued", "agent_queued", "queued", "unreachable"}, phase.Status) {
		return terraform.Progress{}, nil
	}
	log, err := c.openLog(ctx, phase)
	if err != nil {
		return terraform.Progress{}, err
	}
	defer log.Close()
	return terraform.ReadProgress(log, ours.Addresses.Instance), nil
}

var (
	errNoLog = fault.New(fault.Outage, "the run's log is missing, cut short or too large")

	errNeverPlanned = fault.New(fault.Workspace, "runs fail before Terraform starts").
			WithNext("the run's page says why; most often the service cannot fetch the code from git, " +
			"or a mandatory run task fails")
	errAfterPlan = fault.New(fault.Workspace, "runs fail outside Terraform, after a plan that has no error").
			WithNext("the run's page says why; most often a mandatory run task fails")
)

// Report reads the log of a finished run. Behind the proxy it returns ErrHidden.
func (c *Client) Report(ctx context.Context, ours terraform.Run) (terraform.Report, error) {
	return optional(c, RunLogs, func() (terraform.Report, error) {
		phase, err := c.lastPhase(ctx, ours.ID)
		if errors.Is(err, errNeverPlanned) && ours.Status == terraform.Errored {
			return terraform.Report{Other: errNeverPlanned, Outside: true}, nil
		}
		if err != nil {
			return terraform.Report{}, err
		}
		log, err := c.openLog(ctx, phase)
		if err != nil {
			return terraform.Report{}, err
		}
		defer log.Close()
		report := terraform.ReadReport(log, ours, c.clean)
		if ours.Status == terraform.Errored && phase.Status == "finished" && !report.HasErrors() {
			report.Other = c.forbiddenByPolicy(ctx, ours.ID)
			if report.Other == nil && phase.isPlan && !report.Partial {
				report.Other, report.Outside = errAfterPlan, true
			}
		}
		// A log that is cut short is of use only for its errors.
		needsErrors := report.Partial || ours.Status == terraform.Errored
		if needsErrors && !report.HasErrors() {
			return terraform.Report{}, errNoLog
		}
		return report, nil
	})
}

// lastPhase returns a finished run's apply, or its plan if it got no further.
func (c *Client) lastPhase(ctx context.Context, id terraform.RunID) (runPhase, error) {
	run, err := c.Run(ctx, id)
	if err != nil {
		return runPhase{}, err
	}
	for _, p := range []struct{ collection, id string }{{"applies", run.apply}, {"plans", run.plan}} {
		if p.id == "" {
			continue
		}
		doc, err := get[resource[runPhase]](ctx, c, p.collection+"/"+url.PathEscape(p.id))
		if err != nil {
			return runPhase{}, err
		}
		phase := doc.Data.Attributes
		phase.isPlan = p.id == run.plan
		if phase.isPlan && phase.Status == "unreachable" {
			return runPhase{}, errNeverPlanned
		}
		if phase.Link != "" && slices.Contains([]string{"finished", "errored", "canceled"}, phase.Status) {
			return phase, nil
		}
	}
	return runPhase{}, errNoLog
}
