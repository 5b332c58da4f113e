package tfe

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// A statusError is a reply that is not a success.
type statusError struct {
	code   int
	method string
	body   []byte
	cause  *fault.Cause
}

func (e *statusError) Error() string {
	if e.cause != nil {
		return e.cause.Text
	}
	return fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
}

func (e *statusError) Unwrap() error {
	if e.cause == nil {
		return nil
	}
	return e.cause
}

// detail returns what the reply's first error says, after a colon. That is a JSON:API error, or only text.
func (e *statusError) detail() string {
	var reply struct{ Errors []json.RawMessage }
	if json.Unmarshal(e.body, &reply) != nil || len(reply.Errors) == 0 {
		return ""
	}
	var first struct{ Title, Detail string }
	if json.Unmarshal(reply.Errors[0], &first) != nil && json.Unmarshal(reply.Errors[0], &first.Detail) != nil {
		return ""
	}
	return ": " + strings.TrimSpace(first.Title+" "+first.Detail)
}

func isStatus(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code
}

func (c *Client) service() string {
	if c.opts.Strict {
		return "the proxy"
	}
	return "Terraform Cloud"
}

func (c *Client) outage(format string, args ...any) *fault.Cause {
	return fault.New(fault.Outage, "%s", c.clean(fmt.Sprintf(format, args...))).
		WithNext("if this continues, check the service's status, the network and api_url")
}

// explain turns the error of a request into a cause.
func (c *Client) explain(err error) error {
	if status, ok := errors.AsType[*statusError](err); ok {
		status.cause = c.explainStatus(status)
		return status
	}
	timedOut := os.IsTimeout(err)
	for { // a url.Error quotes the URL, which for a log is a secret
		wrapper, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = wrapper.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New(fault.Forbidden, "cannot trust %s: %s", c.base.Host, c.clean(err.Error())).
			WithNext("if it uses a private certificate authority, name that in ca_file")
	}
	if timedOut {
		return c.outage("%s does not answer", c.service())
	}
	return c.outage("cannot reach %s: %v", c.service(), err)
}

func (c *Client) explainStatus(e *statusError) *fault.Cause {
	switch {
	case e.code == http.StatusUnauthorized && c.opts.Strict:
		return fault.New(fault.Token, "the proxy rejected the token (401)").
			WithEvidence("token from: %s", c.opts.TokenOrigin).
			WithNext("ask the hub's operators to renew the token; the hub issues it, so you cannot replace it yourself")
	case e.code == http.StatusUnauthorized:
		return fault.New(fault.Token, "%s rejected the token (401)", c.service()).
			WithEvidence("token from: %s", c.opts.TokenOrigin).
			WithNext("it may have expired; replace it, then run slurm-tfe doctor")
	case e.code == http.StatusNotFound && e.method == http.MethodGet:
		return fault.New(fault.Forbidden,
			"workspace %s does not exist, or the token may not read it (404)", c.opts.Workspace).
			WithNext("compare the id with the workspace's page, and check the token's team")
	case e.code == http.StatusNotFound:
		action := map[string]string{http.MethodPost: "queue runs", http.MethodPatch: "change variables"}[e.method]
		return fault.New(fault.Forbidden, "the token may not %s (404)", action).WithNext(PermissionsHint)
	case e.code == http.StatusForbidden:
		return fault.New(fault.Forbidden, "%s refused the request (403)%s", c.service(), c.clean(e.detail())).
			WithNext("slurm-tfe doctor")
	case e.code < http.StatusBadRequest:
		return fault.New(fault.Forbidden,
			"%s redirects elsewhere (%d), and slurm-tfe does not send the token to another address",
			c.base.Host, e.code).
			WithNext("set api_url or proxy_url to the final address")
	case e.code == http.StatusTooManyRequests:
		return c.outage("%s says that we send too many requests (429)", c.service())
	case e.code >= http.StatusInternalServerError || e.code == http.StatusRequestTimeout:
		return c.outage("%s answered %v", c.service(), e)
	case e.code == http.StatusConflict:
		return fault.New(fault.Blocked, "the workspace is busy or locked (409)%s", c.clean(e.detail()))
	}
	return fault.New(fault.Workspace, "%s refused the request (%d)%s", c.service(), e.code, c.clean(e.detail())).
		WithNext("slurm-tfe doctor")
}

// PermissionsHint is the next step for a token that may not do enough.
const PermissionsHint = "use a user or team token with Runs: Apply, and Variables: Read and write"
