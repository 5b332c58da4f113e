package tfe

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, nodes ...string) *workspace.Server {
	shape := workspace.Shape{Static: []string{"mgmt1"}, Pool: nodes}
	ws := must(workspace.Start(workspace.Options{Shape: shape, Pool: nodes}))
	t.Cleanup(ws.Close)
	return ws
}

func connect(t *testing.T, opts Options) *Client {
	opts.Token, opts.Workspace, opts.PoolVariable = workspace.Token, workspace.ID, "pool"
	c := must(New(opts, zerolog.Nop()))
	t.Cleanup(c.Close)
	return c
}

func wantError(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if !fault.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a cause of kind %s with %q", err, kind, words)
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	ws := serve(t)
	ws.Inject(workspace.Fault{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {elsewhere.URL}}})
	_, err := connect(t, Options{BaseURL: ws.APIURL()}).ReadPool(t.Context())
	wantError(t, err, fault.Forbidden, "redirects elsewhere")
	if reached.Load() {
		t.Error("the other host got a request")
	}
}

func TestTLSIsVerifiedAndTakesAPrivateCAAndAnHTTPSProxy(t *testing.T) {
	server := httptest.NewUnstartedServer(serve(t, "node1").Handler())
	server.StartTLS()
	defer server.Close()
	_, err := connect(t, Options{BaseURL: server.URL + "/api/v2/"}).ReadPool(t.Context())
	wantError(t, err, fault.Forbidden, "cannot trust")

	// The proxy leads to the test's own server, whatever it is asked for.
	var asked atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Method + " " + r.Host + r.Header.Get("Authorization"))
		upstream := must(net.Dial("tcp", server.Listener.Addr().String()))
		defer upstream.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, upstream) }()
		_, _ = io.Copy(upstream, conn)
	}))
	defer proxy.Close()
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	ca := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(ca, certificate, 0o644); err != nil {
		t.Fatal(err)
	}
	names, err := connect(t, Options{BaseURL: "https://example.com/api/v2/", CAFile: ca, HTTPSProxy: proxy.URL}).
		ReadPool(t.Context())
	if err != nil || names.String() != "node1" || asked.Load() != "CONNECT example.com:443" {
		t.Errorf("got %v, %v, through %v", names, err, asked.Load())
	}
}

func TestAPostIsSentOnce(t *testing.T) {
	for _, f := range []workspace.Fault{{Status: 502}, {}, {Hang: true}, {Status: 201, Body: "<html>"}} {
		ws := serve(t)
		ws.Inject(f)
		c := connect(t, Options{BaseURL: ws.APIURL(), Timeout: time.Second})
		_, err := c.CreateRun(t.Context(), terraform.Run{Build: hostlist.Of("n1")}, []terraform.Address{"a.b"}, nil)
		if sent := len(ws.Requests("POST")); !fault.Is(err, fault.Outage) || sent > 1 {
			t.Errorf("%+v: %d requests, and %v", f, sent, err)
		}
	}
}

func TestWhatWouldHarmTheWorkspaceIsNotSent(t *testing.T) {
	ws := serve(t)
	c := connect(t, Options{BaseURL: ws.ProxyURL(), Strict: true})
	wantError(t, c.WritePool(t.Context(), hostlist.Of("n1")), fault.Workspace, "has not been read")
	must(c.ReadPool(t.Context()))
	wantError(t, c.WritePool(t.Context(), must(hostlist.Expand("node[1-30000]"))), fault.Workspace, "limit of 256 KB")
	wantError(t, c.WritePool(t.Context(), hostlist.Of("my node")), fault.Workspace,
		`the proxy refuses the name "my node"`)
	_, err := c.CreateRun(t.Context(), terraform.Run{}, []terraform.Address{"provisioner"}, nil)
	wantError(t, err, fault.Workspace, "targets no node")
	if writes := ws.Requests("PATCH|POST"); len(writes) > 0 {
		t.Errorf("sent %v", writes)
	}
}

func TestAReplyThatIsTooLargeIsRefused(t *testing.T) {
	ws := serve(t)
	ws.Inject(workspace.Fault{Status: 200, Body: strings.Repeat(" ", maxReply) + `{"data":[]}`})
	_, err := connect(t, Options{BaseURL: ws.APIURL()}).ReadPool(t.Context())
	wantError(t, err, fault.Outage, "larger than 16 MB")
}

func TestTheResourceListIsPagedByNumber(t *testing.T) {
	var nodes []string
	for name := range must(hostlist.Expand("node[1-120]")) {
		nodes = append(nodes, string(name))
	}
	ws := serve(t, nodes...)
	inventory := must(connect(t, Options{BaseURL: ws.ProxyURL(), Strict: true}).Inventory(t.Context()))
	if pages := len(ws.Requests("resources")); inventory.VMs.String() != "mgmt1,node[1-120]" || pages != 3 {
		t.Errorf("got %s in %d pages", inventory.VMs, pages)
	}
}

func TestAnErrorKeepsItsWordsInEitherForm(t *testing.T) {
	for _, plain := range []bool{false, true} {
		ws := serve(t)
		ws.Edit(func(s *workspace.Settings) { s.Local, s.PlainErrors = true, plain })
		c := connect(t, Options{BaseURL: ws.APIURL()})
		_, err := c.CreateRun(t.Context(), terraform.Run{Build: hostlist.Of("n1")}, []terraform.Address{"a.b"}, nil)
		wantError(t, err, fault.Workspace, "(422): Runs cannot be created")
	}
}

func TestAStrayRejectionCostsNothingAndMakesNoSecondRun(t *testing.T) {
	s := newSite(t, workspace.Options{})
	for range 2 {
		s.ws.Inject(workspace.Fault{Status: http.StatusUnauthorized, Times: 1})
		must(s.ReadPool(t.Context()))
	}
	s.ws.Inject(workspace.Fault{Status: http.StatusBadGateway, Times: 2}) // they use up the ordinary tries
	s.ws.Inject(workspace.Fault{Status: http.StatusUnauthorized, Times: 1})
	must(s.ReadPool(t.Context()))
	s.ws.Inject(workspace.Fault{Match: "POST", Status: http.StatusUnauthorized, Times: 1})
	s.start("node2", "", "node[1-2]")
	wantEqual(t, len(s.ws.Runs()), 1)
}

func TestARejectionIsAskedAboutTwiceOnlyUntilItIsKnown(t *testing.T) {
	s := newSite(t, workspace.Options{})
	rejected := func() {
		_, err := s.Workspace(t.Context())
		wantError(t, err, fault.Token, "rejected the token")
	}
	for range 2 {
		s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires = time.Now().Add(-time.Hour) })
		wantEqual(t, s.cost(rejected), 2)
		wantEqual(t, s.cost(rejected), 1)
		s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires = time.Time{} })
		must(s.Workspace(t.Context()))
	}
}
