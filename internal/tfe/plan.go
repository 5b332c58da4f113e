package tfe

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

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
	log := planLog{clean: c.clean}
	plan := log.plan(c.scanPhaseLog(ctx, p.Link, log.add))
	if p.Status == "finished" && p.Additions != nil && p.Changes != nil && p.Destructions != nil && !log.failed {
		plan.Counted, plan.Counts = true, terraform.Counts{Add: *p.Additions, Change: *p.Changes, Destroy: *p.Destructions}
	}
	return plan, nil
}

// ErrNoRun means that no recent run has a plan whose log could be tried.
var ErrNoRun = fault.New(fault.Workspace, "the workspace has no recent run whose plan has finished")

// CheckLog returns nil if this host can read the plan of a recent run, and make sense
// of it. Behind the proxy it returns ErrHidden.
func (c *Client) CheckLog(ctx context.Context) error {
	if c.opts.Strict {
		return ErrHidden
	}
	runs, err := c.RecentRuns(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(runs, func(r Run) bool { return r.Status.Succeeded() || r.confirmable })
	if i < 0 {
		return ErrNoRun
	}
	plan, err := c.planOf(ctx, runs[i])
	switch {
	case err != nil:
		return err
	case plan.Problem != nil:
		return plan.Problem
	case !plan.AddsUp():
		return fault.New(fault.Outage, "the log of %s does not match its plan's counts", runs[i].ID).WithNext(unreadableHint)
	}
	return nil
}

const unreadableHint = "compare it with the run's page; as a last resort, plan_guard: off applies plans without a check"

// scanPhaseLog visits each line of a log, and reports whether the log has ended.
func (c *Client) scanPhaseLog(ctx context.Context, link string, visit func(line string)) (ended bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil || req.URL.Host == "" || !c.opts.AllowHTTP && !Private(req.URL) {
		return false, c.outage("%s gave no https address for the log", c.service())
	}
	// The host is no secret, and is what a firewall must let through.
	unreachable := func(why string) error {
		return fault.New(fault.Outage, "cannot read the log from %s: %s", c.clean(req.URL.Host), why).
			WithNext("check that this host may reach %s, which is not the API's host", c.clean(req.URL.Host))
	}
	resp, err := c.plain.Do(req)
	if err != nil {
		return false, unreachable(c.explain(err).Error())
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return false, unreachable((&statusError{code: resp.StatusCode}).Error())
	}
	return scanFramed(resp.Body, visit), nil
}

// scanFramed visits the complete lines between STX and ETX, and reports whether it
// came to the ETX. Half a line could say something that the whole does not.
func scanFramed(r io.Reader, visit func(line string)) (ended bool) {
	scanner := bufio.NewScanner(io.LimitReader(r, maxLog))
	scanner.Buffer(nil, maxLogLine)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i], nil
		}
		if atEOF && bytes.HasSuffix(data, []byte("\x03")) {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for scanner.Scan() {
		var line string
		line, ended = strings.CutSuffix(strings.TrimSuffix(scanner.Text(), "\r"), "\x03")
		visit(strings.TrimPrefix(line, "\x02"))
	}
	return ended && scanner.Err() == nil
}
