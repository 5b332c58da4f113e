package tfe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"path"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	// datesLast is how long the dates are believed, so that they add little to the cost of an idle cluster.
	datesLast = 24 * time.Hour
	// doubtfulDatesLast takes its place after a failure, and while a person has a date to move.
	doubtfulDatesLast = 15 * time.Minute
)

// Dates is what the service last said of when the token expires, and the workspace is destroyed.
type Dates struct {
	terraform.Expiry
	TokenMark string    `json:"token_mark,omitempty"` // shows which token that was
	Asked     time.Time `json:"asked,omitzero"`
	Failed    bool      `json:"failed,omitempty"`
}

// markOf is too short to tell anything of the token but that it has been replaced.
func markOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:4])
}

// Expiry returns the known dates, without that of a token that has been replaced.
func (m Memory) Expiry(opts Options) terraform.Expiry {
	expiry := m.Dates.Expiry
	if m.Dates.TokenMark != markOf(opts.Token) {
		expiry.Token = time.Time{}
	}
	return expiry
}

func (d Dates) areFresh(token string, now time.Time) bool {
	lasts := datesLast
	if isNear := d.Near(now) != (terraform.Expiry{}); isNear || d.Failed {
		lasts = doubtfulDatesLast
	}
	return d.TokenMark == markOf(token) && now.Sub(d.Asked).Abs() < lasts
}

// RefreshDates asks for the dates in Memory, unless they are fresh. One that it cannot learn stays as it was.
func (c *Client) RefreshDates(ctx context.Context, now time.Time) error {
	dates := &c.Memory.Dates
	if dates.areFresh(c.opts.Token, now) {
		return nil
	}
	*dates = Dates{Expiry: c.Memory.Expiry(c.opts), TokenMark: markOf(c.opts.Token), Asked: now}
	expires, err := c.TokenExpiry(ctx)
	if err == nil || errors.Is(err, ErrExpiryHidden) {
		dates.Token = expires
		_, err = c.Workspace(ctx) // it notes the other date
	}
	dates.Failed = err != nil
	return err
}

// ErrExpiryHidden means that the service does not say when this token expires.
var ErrExpiryHidden = fault.New(fault.Forbidden, "the service shows that only for a user's token, with no proxy")

// TokenExpiry returns when a token that works expires, or zero if it never does.
func (c *Client) TokenExpiry(ctx context.Context) (time.Time, error) {
	type account struct {
		Links struct {
			Token string `json:"auth-token"`
		} `json:"links"`
	}
	type attributes struct {
		Expires time.Time `json:"expired-at"`
	}
	if c.opts.Strict {
		return time.Time{}, ErrExpiryHidden
	}
	owner, err := get[account](ctx, c, "account/details")
	if err != nil {
		return time.Time{}, hiddenIfRefused(err)
	}
	if owner.Data.Links.Token == "" {
		return time.Time{}, ErrExpiryHidden
	}
	id := path.Base(owner.Data.Links.Token) // the link itself is not followed, as it could name another host
	token, err := get[resource[attributes]](ctx, c, "authentication-tokens/"+url.PathEscape(id))
	if err != nil {
		return time.Time{}, hiddenIfRefused(err)
	}
	return token.Data.Attributes.Expires, nil
}

func hiddenIfRefused(err error) error {
	if fault.Is(err, fault.Forbidden, fault.Token) {
		return ErrExpiryHidden
	}
	return err
}
