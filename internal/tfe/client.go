// Package tfe talks to one workspace of Terraform Cloud, directly or through
// the strict proxy. Every error that it returns is a *fault.Cause.
package tfe

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	gotfe "github.com/hashicorp/go-tfe"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Options says which workspace to reach, and how.
type Options struct {
	BaseURL         string
	Strict          bool // BaseURL is the strict proxy
	Token           string
	TokenOrigin     string
	Workspace       string
	PoolVariable    string
	Cluster         string            // its name, for run messages and the claim; empty for neither
	State           StateFolder       // needed with Cluster
	InstanceAddress terraform.Address // empty to discover it
	CAFile          string
	HTTPSProxy      string
	AllowHTTP       bool
	Timeout         time.Duration // of one request; 0 means defaultTimeout
}

// Feature is a call that scaling can do without.
type Feature string

// The calls that the strict proxy refuses.
const (
	RunList      Feature = "run_list"
	RunLogs      Feature = "run_logs"
	AllVariables Feature = "all_variables"
)

// Memory is what a client has learnt that is worth keeping for the next.
type Memory struct {
	Refused      map[Feature]time.Time `json:"refused,omitempty"`
	Organization string                `json:"organization,omitempty"`
	Name         string                `json:"name,omitempty"`
	// OthersRun has shown, behind the proxy, that another controller scales the workspace.
	OthersRun terraform.RunID `json:"others_run,omitempty"`
	Dates     Dates           `json:"dates,omitzero"`
}

// refusalLasts is how long a refusal is believed. Permissions can change.
const refusalLasts = 24 * time.Hour

// ErrHidden means that the proxy, or the token's permissions, hide the answer.
var ErrHidden = fault.New(fault.Forbidden, "hidden by the proxy or the token's permissions")

// Client is a connection to one workspace. It is not for concurrent use.
type Client struct {
	Memory Memory
	// Contact is when the service last answered a request well.
	Contact time.Time
	// Listed is the resource list, once all of it has been read.
	Listed ResourceList

	opts     Options
	base     *url.URL
	api      *gotfe.Client
	plain    *http.Client // for logs, which take no token
	variable string       // the pool variable's id
	listed   time.Time    // when runs were last listed

	description   description       // the pool variable's, at the last ReadPool
	standing      standing          // by the last look at the claim
	queued        terraform.RunID   // by the last CreateRun
	found         Run               // by the last FindRun
	stop          terraform.Blocker // the last run that a policy stopped
	queue         terraform.Queue   // as last seen
	queueListings *rate.Limiter
}

// New returns a client. It sends nothing.
func New(opts Options, log zerolog.Logger) (*Client, error) {
	base, err := url.Parse(opts.BaseURL)
	if err != nil || base.Host == "" || opts.Token == "" {
		// go-tfe would fall back on the environment and the public service.
		return nil, fault.New(fault.Settings, "the API's URL or the token is missing")
	}
	plain, err := newHTTPClient(opts)
	if err != nil {
		return nil, err
	}
	api, err := gotfe.NewClient(&gotfe.Config{
		Address: base.Scheme + "://" + base.Host, BasePath: base.Path, Token: opts.Token,
		Headers:    http.Header{"User-Agent": {"slurm-tfe"}},
		HTTPClient: &http.Client{Transport: newGuard(plain, base, log)},
	})
	if err != nil {
		return nil, fault.Of(err)
	}
	return &Client{opts: opts, base: base, api: api, plain: plain, queueListings: newQueueLimiter()}, nil
}

// Close frees the client's connections.
func (c *Client) Close() { c.plain.CloseIdleConnections() }

// A document is a JSON:API reply or request. Data is a pointer so that a reply
// without it, such as {}, is not mistaken for an empty list.
type document[T any] struct {
	Data *T `json:"data"`
	Meta struct {
		Pagination struct {
			NextPage   int `json:"next-page"`
			TotalCount int `json:"total-count"`
		} `json:"pagination"`
	} `json:"meta,omitzero"`
}

type resource[A any] struct {
	Type          string              `json:"type"`
	ID            string              `json:"id,omitempty"`
	Attributes    A                   `json:"attributes"`
	Relationships map[string]relation `json:"relationships,omitempty"`
}

type relation struct {
	Data reference `json:"data"`
}

type reference struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// UnmarshalJSON reads a relation to one resource, and passes over one to many.
func (r *reference) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return nil
	}
	type plain reference
	return json.Unmarshal(data, (*plain)(r))
}

func get[T any](ctx context.Context, c *Client, path string) (document[T], error) {
	req, err := c.api.NewRequest(http.MethodGet, path, nil)
	return receive[T](ctx, c, req, err)
}

// send writes a body of our own, as the strict proxy refuses go-tfe's.
func send[Reply, A any](
	ctx context.Context, c *Client, method, path string, body resource[A],
) (document[Reply], error) {
	req, err := c.api.NewRequest(method, path, &document[resource[A]]{Data: &body})
	return receive[Reply](ctx, c, req, err)
}

func receive[T any](ctx context.Context, c *Client, req *gotfe.ClientRequest, err error) (document[T], error) {
	var body bytes.Buffer
	var doc document[T]
	if err == nil {
		err = req.Do(ctx, &body)
	}
	if err != nil {
		return doc, c.explain(err)
	}
	if json.Unmarshal(body.Bytes(), &doc) != nil || doc.Data == nil {
		return doc, c.outage("%s did not answer with the API's JSON", c.base.Host)
	}
	c.Contact = time.Now()
	return doc, nil
}

func (c *Client) workspacePath(rest string) string {
	return "workspaces/" + url.PathEscape(c.opts.Workspace) + rest
}

// optional makes a call that may be refused, unless it was refused before. The proxy refuses them all.
func optional[T any](c *Client, feature Feature, call func() (T, error)) (T, error) {
	var none T
	if c.opts.Strict || time.Since(c.Memory.Refused[feature]) < refusalLasts {
		return none, ErrHidden
	}
	value, err := call()
	if isStatus(err, http.StatusForbidden) {
		if c.Memory.Refused == nil {
			c.Memory.Refused = map[Feature]time.Time{}
		}
		c.Memory.Refused[feature] = time.Now()
	}
	if fault.Is(err, fault.Forbidden) {
		return none, ErrHidden
	}
	return value, err
}

// clean makes the service's words safe to show and to store.
func (c *Client) clean(s string) string {
	return text.Clip(text.Redact(text.Line(s), c.opts.Token), 500)
}

// RunLink returns the address of a run's page, or nothing if it is unknown, as
// behind the proxy.
func (m Memory) RunLink(opts Options, id terraform.RunID) string {
	page := m.RunPage(opts)
	if page == "" || id == "" {
		return ""
	}
	return page + url.PathEscape(string(id))
}

// RunPage returns what comes before the run's id in RunLink, or nothing if it is unknown.
func (m Memory) RunPage(opts Options) string {
	base, err := url.Parse(opts.BaseURL)
	if err != nil || opts.Strict || m.Organization == "" {
		return ""
	}
	site := url.URL{Scheme: base.Scheme, Host: base.Host}
	return site.JoinPath("app", m.Organization, "workspaces", m.Name, "runs").String() + "/"
}
