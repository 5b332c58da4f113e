package tfe

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Run is a run of the workspace, ours or not.
type Run struct {
	ID          terraform.RunID
	Status      terraform.Status
	Message     string
	FromGit     bool
	Targeted    bool
	Speculative bool
	NeedsPerson bool // to confirm it, or to get it past a policy
	Destroy     bool

	confirmable, discardable, cancelable bool
	refreshOnly                          bool
	plan, apply                          string
	ended                                time.Time
}

func (r Run) has(mark terraform.Mark) bool {
	found, ok := terraform.MarkIn(r.Message)
	return ok && found == mark
}

// Ours reports whether slurm-tfe queued the run.
func (r Run) Ours() bool {
	_, marked := terraform.MarkIn(r.Message)
	return marked
}

// destroys reports whether the run is one that can destroy the cluster.
func (r Run) destroys() bool {
	return r.Destroy && !r.Speculative && r.Status != "planned_and_saved"
}

type runAttributes struct {
	Status      terraform.Status `json:"status"`
	Message     string           `json:"message"`
	Source      string           `json:"source"`
	AutoApply   bool             `json:"auto-apply"`
	PlanOnly    bool             `json:"plan-only"`
	IsDestroy   bool             `json:"is-destroy"`
	RefreshOnly bool             `json:"refresh-only"`
	Targets     []string         `json:"target-addrs"`
	Actions     struct {
		IsConfirmable bool `json:"is-confirmable"`
		IsDiscardable bool `json:"is-discardable"`
		IsCancelable  bool `json:"is-cancelable"`
	} `json:"actions"`
	Timestamps struct {
		Applied  string `json:"applied-at"`
		Errored  string `json:"errored-at"`
		Canceled string `json:"canceled-at"`
	} `json:"status-timestamps"`
}

func (c *Client) toRun(r resource[runAttributes]) Run {
	a := r.Attributes
	stopped := a.Status.AwaitsOverride() || a.Status == "planned_and_saved"
	confirmable := a.Actions.IsConfirmable && !a.AutoApply && !stopped
	ended, _ := time.Parse(time.RFC3339, cmp.Or(a.Timestamps.Applied, a.Timestamps.Errored, a.Timestamps.Canceled))
	return Run{
		ID: terraform.RunID(c.clean(r.ID)), Status: terraform.Status(c.clean(string(a.Status))),
		Message: c.clean(a.Message), FromGit: a.Source == "tfe-configuration-version",
		Targeted: len(a.Targets) > 0, Speculative: a.PlanOnly, Destroy: a.IsDestroy,
		NeedsPerson: stopped || confirmable, refreshOnly: a.RefreshOnly,
		confirmable: confirmable, discardable: a.Actions.IsDiscardable, cancelable: a.Actions.IsCancelable,
		plan: r.Relationships["plan"].Data.ID, apply: r.Relationships["apply"].Data.ID, ended: ended,
	}
}

// CreateRun queues a run with the targets and its own copy of the pool. It sends
// the request once. After an error of kind Outage the run may exist: FindRun finds
// it by its mark. Behind the proxy it refuses a guarded run, which nothing could confirm.
func (c *Client) CreateRun(
	ctx context.Context, run terraform.Run, targets []terraform.Address, pool hostlist.Set,
) (terraform.RunID, error) {
	type runVariable struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	type attributes struct {
		Message   string              `json:"message"`
		Targets   []terraform.Address `json:"target-addrs"`
		AutoApply bool                `json:"auto-apply"`
		Variables []runVariable       `json:"variables"`
	}
	if nodes := len(run.Nodes()); nodes == 0 || len(targets) < nodes {
		return "", fault.New(fault.Workspace,
			"refusing a run that targets no node: it would apply changes to the whole cluster")
	}
	if run.Guarded && c.opts.Strict {
		return "", terraform.ErrPlansHidden
	}
	value, err := c.format(pool)
	if err != nil {
		return "", err
	}
	doc, err := send[resource[runAttributes]](ctx, c, http.MethodPost, "runs", resource[attributes]{
		Type: "runs",
		Attributes: attributes{
			Message: run.Title(c.opts.Cluster),
			Targets: targets, AutoApply: !run.Guarded,
			// The run carries its pool, so an edit just before it cannot change what it does.
			Variables: []runVariable{{Key: c.opts.PoolVariable, Value: value}},
		},
		Relationships: map[string]relation{"workspace": {reference{Type: "workspaces", ID: c.opts.Workspace}}},
	})
	if err != nil {
		return "", err
	}
	if doc.Data.ID == "" {
		return "", c.outage("the new run has no id")
	}
	c.queued = c.toRun(*doc.Data).ID
	return c.queued, nil
}

// Run reads one run.
func (c *Client) Run(ctx context.Context, id terraform.RunID) (Run, error) {
	doc, err := get[resource[runAttributes]](ctx, c, "runs/"+url.PathEscape(string(id)))
	if err != nil {
		return Run{}, err
	}
	if doc.Data.ID == "" {
		return Run{}, c.outage("the reply about %s is empty", id)
	}
	return c.toRun(*doc.Data), nil
}

// RecentRuns returns the newest runs, newest first. Behind the proxy it returns ErrHidden.
func (c *Client) RecentRuns(ctx context.Context) ([]Run, error) {
	return optional(c, RunList, func() ([]Run, error) {
		doc, err := get[[]resource[runAttributes]](ctx, c, c.workspacePath("/runs?page%5Bsize%5D=100"))
		if err != nil {
			return nil, err
		}
		var runs []Run
		for _, r := range *doc.Data {
			runs = append(runs, c.toRun(r))
		}
		return runs, nil
	})
}

// FindRun returns where a run of ours stands. One with no id is looked for by its
// mark.
func (c *Client) FindRun(ctx context.Context, ours terraform.Run) (terraform.RunState, error) {
	run, err := c.find(ctx, ours)
	if err != nil {
		return terraform.RunState{}, err
	}
	seen := c.note(ctx, run, ours)
	if run.ID != "" && run.Status != terraform.Pending {
		return seen, nil
	}
	ws, err := c.Workspace(ctx)
	if err != nil {
		return seen, err
	}
	occupant, err := c.Occupant(ctx, ws, run.ID)
	switch {
	case run.ID == "" && occupant.Run.has(ours.Mark):
		return c.note(ctx, occupant.Run, ours), nil
	case run.ID == "" && !occupant.Blocks() && ws.Locked:
		occupant.Kind = terraform.Locked
	}
	seen.Blocker = occupant.Blocker
	return seen, err
}

// note returns the state of a run of ours, and keeps the run for Plan and Progress.
func (c *Client) note(ctx context.Context, run Run, ours terraform.Run) terraform.RunState {
	c.found = run
	state := terraform.RunState{
		ID: run.ID, Status: run.Status, PlanOnly: run.Speculative, Ended: run.ended,
		Confirmable: run.confirmable, Discardable: run.discardable, Cancelable: run.cancelable,
	}
	switch {
	case run.confirmable && ours.Guarded: // it waits for us
	case run.Status.AwaitsOverride():
		state.Blocker = c.policyStop(ctx, run.ID)
	case run.NeedsPerson:
		state.Blocker = terraform.Blocker{Kind: terraform.OursWaits, By: string(run.ID)}
	case run.Status.AwaitsWorker():
		state.Blocker = terraform.Blocker{Kind: terraform.NoWorker, By: string(run.ID)}
	}
	return state
}

// recall returns the run as the last FindRun saw it, or reads it if that saw another.
func (c *Client) recall(ctx context.Context, id terraform.RunID) (Run, error) {
	if id != "" && c.found.ID == id {
		return c.found, nil
	}
	return c.Run(ctx, id)
}

// find returns the run, or an empty one if it cannot be seen.
func (c *Client) find(ctx context.Context, ours terraform.Run) (Run, error) {
	if ours.ID != "" {
		run, err := c.Run(ctx, ours.ID)
		if isStatus(err, http.StatusNotFound) { // if the whole workspace is gone, the next call says so
			return Run{}, nil
		}
		return run, err
	}
	// The run list has a low rate limit of its own, and current-run can stand in.
	if time.Since(c.listed) < listInterval {
		return Run{}, nil
	}
	c.listed = time.Now()
	runs, err := c.RecentRuns(ctx)
	if i := slices.IndexFunc(runs, func(r Run) bool { return r.has(ours.Mark) }); i >= 0 {
		return runs[i], nil
	}
	if mayNotList(err) {
		err = nil
	}
	return Run{}, err
}

// mayNotList reports whether only the run list is refused, so that the workspace's current run must stand in.
func mayNotList(err error) bool {
	return errors.Is(err, ErrHidden) || isStatus(err, http.StatusTooManyRequests)
}

// listInterval keeps to half of the 30 listings a minute that the service allows.
const listInterval = 4 * time.Second
