package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// This file checks the limits that the service sets on time and size.

// checkExpiry asks anew, as the journal's dates can be a day old.
func (e *exam) checkExpiry(ctx context.Context, ws tfe.Workspace) {
	const code = diagnose.Code(health.Expiring)
	expires, err := e.Cloud.TokenExpiry(ctx)
	token, autoDestroy := health.ExpiryCauses(terraform.Expiry{Token: expires, AutoDestroy: ws.AutoDestroy}, time.Now())
	switch {
	case errors.Is(err, tfe.ErrExpiryHidden):
		e.add(cannotCheck(code, "when the token expires", err).
			WithNext("find the date where the token was made, and note it, as no message will warn you"))
	case err != nil:
		e.add(cannotCheck(code, "when the token expires", err))
	case token != nil:
		e.add(warningFrom(code, token))
	case expires.IsZero():
		e.add(passed(code, "the token has no expiry date"))
	default:
		e.add(passed(code, "the token expires on %s", health.ExpiryDate(expires)))
	}
	if autoDestroy != nil {
		e.add(warningFrom(code, autoDestroy))
	} else if !ws.AutoDestroy.IsZero() {
		e.add(passed(code, "auto-destroy is set for %s", health.ExpiryDate(ws.AutoDestroy)))
	}
}

// freeTier is how many resources an organization may have without paying.
const freeTier = 500

// freeTierFindings counts one resource for each node that has no VM yet. A workspace that is
// already past the limit cannot be on the free tier.
func freeTierFindings(resources, unbuilt int) []diagnose.Finding {
	if resources > freeTier || resources+unbuilt < freeTier*9/10 {
		return nil
	}
	return []diagnose.Finding{
		warning("free_tier", "the workspace has %s, or %d with every node up, and the free tier allows %d",
			text.Count(resources, "resource"), resources+unbuilt, freeTier).
			With("the limit is for all the workspaces of an organization together").
			WithNext("if the organization is on the free tier, declare fewer nodes, or move to a paid plan"),
	}
}
