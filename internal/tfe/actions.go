package tfe

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Confirm asks for a run's plan to be applied. Like Discard and Cancel, it sends the
// request once, and that takes effect later or, if the run has moved on, never: only
// FindRun tells. Behind the proxy all three return ErrHidden.
func (c *Client) Confirm(ctx context.Context, id terraform.RunID, comment string) error {
	return c.runAction(ctx, id, "apply", comment)
}

// Discard asks for the end of a run that waits.
func (c *Client) Discard(ctx context.Context, id terraform.RunID, comment string) error {
	return c.runAction(ctx, id, "discard", comment)
}

// Cancel asks for the end of a run that plans or applies. What it has built stays.
func (c *Client) Cancel(ctx context.Context, id terraform.RunID, comment string) error {
	return c.runAction(ctx, id, "cancel", comment)
}

func (c *Client) runAction(ctx context.Context, id terraform.RunID, action, comment string) error {
	if c.opts.Strict {
		return ErrHidden
	}
	if err := c.checkMayActOn(ctx, id); err != nil {
		return err
	}
	body := struct {
		Comment string `json:"comment,omitempty"`
	}{text.Hide(comment, c.opts.Token)}
	req, err := c.api.NewRequest(http.MethodPost, "runs/"+url.PathEscape(string(id))+"/actions/"+action, &body)
	if err == nil {
		err = req.Do(ctx, nil)
	}
	switch {
	case err == nil || isStatus(err, http.StatusConflict):
		c.Contact = time.Now()
		return nil
	case isStatus(err, http.StatusNotFound):
		return fault.New(fault.Forbidden, "the token may not %s %s, or that run is gone (404)", action, id).
			WithNext(PermissionsHint)
	}
	return c.explain(err)
}
