package tfe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	gotfe "github.com/hashicorp/go-tfe"
	"github.com/rs/zerolog"
	"golang.org/x/net/http/httpproxy"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

const (
	defaultTimeout = 20 * time.Second
	maxReply       = 16 << 20
	// requestsPerSecond is half of the service's limit, which others share.
	// go-tfe keeps to two thirds of what the ping's reply names.
	requestsPerSecond = 15
	// secondOpinionAfter is how long to wait before asking again after a 401.
	secondOpinionAfter = 500 * time.Millisecond
	// longestReset is the longest rate limit that a request waits out. The limit on all
	// requests ends within a second, but the one on the run list can last a minute.
	longestReset = 2 * time.Second
)

// Private reports whether what is sent to u is hidden from the network.
func Private(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	isLoopback := err == nil && addr.IsLoopback()
	return u.Scheme == "https" || u.Hostname() == "localhost" || isLoopback
}

// mayReach reports whether a secret may be sent to u.
func (o Options) mayReach(u *url.URL) bool { return o.AllowHTTP || Private(u) }

func newHTTPClient(opts Options) (*http.Client, error) {
	noProxy := cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
	proxy := (&httpproxy.Config{HTTPSProxy: opts.HTTPSProxy, NoProxy: noProxy}).ProxyFunc()
	transport := &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		IdleConnTimeout: time.Minute,
	}
	if opts.CAFile != "" {
		roots, err := trust(opts.CAFile)
		if err != nil {
			return nil, fault.New(fault.Settings, "ca_file: %v", err).
				WithNext("name a PEM file that the Slurm user can read")
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	return &http.Client{
		Transport: transport,
		Timeout:   cmp.Or(opts.Timeout, defaultTimeout),
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.Header.Del("Referer") // it would carry a log's secret URL
			hasToken := via[0].Header.Get("Authorization") != ""
			if hasToken || len(via) > 5 || !opts.mayReach(next.URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}, nil
}

func trust(caFile string) (*x509.CertPool, error) {
	certificates, err := safefile.ReadText(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM([]byte(certificates)) {
		return nil, errors.New(caFile + " contains no certificate")
	}
	return roots, nil
}

// A guard stands between go-tfe and the network. go-tfe sees only whole,
// successful replies, so its own handling of errors never comes into play: that
// resends a POST, tries a 429 thirty times, and exits on a bad reset header.
type guard struct {
	retrying *retryablehttp.Client
	ping     string
	log      zerolog.Logger
	rejected bool // the last reply was a 401 that counted
}

// methodKey is the key of a request's method in its context.
type methodKey struct{}

func newGuard(client *http.Client, base *url.URL, log zerolog.Logger) *guard {
	return &guard{ping: base.JoinPath(gotfe.PingEndpoint).Path, log: log, retrying: &retryablehttp.Client{
		HTTPClient: client, RetryMax: 2, RetryWaitMin: 200 * time.Millisecond, RetryWaitMax: 5 * time.Second,
		CheckRetry: shouldRetry, Backoff: retryWait, ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// shouldRetry rides out a blip. A longer outage is for the follower to wait out,
// and only a 429 proves that a POST was not carried out.
func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case err == nil && resp.StatusCode == http.StatusTooManyRequests:
		return resetOf(resp) <= longestReset, nil
	case ctx.Value(methodKey{}) == http.MethodPost || os.IsTimeout(err):
		return false, nil
	}
	retry, _ := retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	return retry, nil
}

func retryWait(least, most time.Duration, attempt int, resp *http.Response) time.Duration {
	return min(max(retryablehttp.DefaultBackoff(least, most, attempt, resp), resetOf(resp)), most)
}

// resetOf returns how long a reply says that the rate limit lasts, or 0 if it does not say.
func resetOf(resp *http.Response) time.Duration {
	if resp == nil {
		return 0
	}
	reset, _ := time.ParseDuration(resp.Header.Get("X-RateLimit-Reset") + "s")
	return reset
}

// do believes a 401 only when it is repeated, as the service sometimes sends one for a good token.
// A 401 proves that the request was not carried out, so even a POST can be sent again.
func (g *guard) do(req *retryablehttp.Request) (*http.Response, error) {
	resp, err := g.retrying.Do(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && !g.rejected {
		_ = resp.Body.Close()
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		case <-time.After(secondOpinionAfter):
		}
		resp, err = g.retrying.Do(req)
	}
	if err == nil {
		g.rejected = resp.StatusCode == http.StatusUnauthorized
	}
	return resp, err
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == g.ping {
		// The ping has no deadline, and the proxy refuses it. All that go-tfe takes
		// from it is the rate limit.
		limit := http.Header{"X-Ratelimit-Limit": {strconv.Itoa(requestsPerSecond * 3 / 2)}}
		return &http.Response{StatusCode: http.StatusNoContent, Header: limit, Body: http.NoBody, Request: req}, nil
	}
	retryable, err := retryablehttp.FromRequest(req.Clone(context.WithValue(req.Context(), methodKey{}, req.Method)))
	if err != nil {
		return nil, err
	}
	start := time.Now()
	resp, err := g.do(retryable)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	g.log.Debug().Int("status", resp.StatusCode).Dur("ms", time.Since(start)).Msgf("%s %s", req.Method, req.URL.Path)
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxReply:
		return nil, errors.New("the reply is larger than 16 MB")
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, &statusError{code: resp.StatusCode, method: req.Method, body: body}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
