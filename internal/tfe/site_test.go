package tfe

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A site is a workspace in which node1 has a VM, and the client of the cluster phoenix.
type site struct {
	*Client
	t  *testing.T
	ws *workspace.Server
}

func newSite(t *testing.T, opts workspace.Options) site {
	t.Parallel()
	opts.Shape.Static, opts.Shape.Pool = []string{"mgmt1"}, []string{"node1", "node2", "node3"}
	opts.Pool = []string{"node1"}
	ws := must(workspace.Start(opts))
	t.Cleanup(func() {
		ws.Close()
		if len(ws.Violations()) > 0 {
			t.Errorf("violations: %q", ws.Violations())
		}
	})
	return site{connect(t, Options{BaseURL: ws.APIURL(), Cluster: "phoenix", State: &folder{}}), t, ws}
}

func onEachEngine(t *testing.T, opts workspace.Options, test func(site)) {
	t.Parallel()
	t.Run("quick", func(t *testing.T) { test(newSite(t, opts)) })
	t.Run("tofu", func(t *testing.T) {
		need.Programs(t, "tofu")
		withTofu := opts
		withTofu.Engine = &workspace.Tofu{Dir: t.TempDir()}
		test(newSite(t, withTofu))
	})
}

func nodeSet(list string) hostlist.Set {
	if list == "" {
		return hostlist.Set{}
	}
	return must(hostlist.Expand(list))
}

// start queues a guarded run.
func (s site) start(build, destroy, pool string, extra ...terraform.Address) terraform.Run {
	shape := s.ws.Shape()
	run := terraform.Run{Mark: "abcdefg234", Build: nodeSet(build), Destroy: nodeSet(destroy)}
	run.Guarded = !s.opts.Strict
	run.Addresses = terraform.Addresses{
		Instance:     terraform.Address(shape.Instance(terraform.NodePlaceholder)),
		Provisioners: []terraform.Address{terraform.Address(shape.Provisioner())},
	}
	targets := slices.Concat(extra, run.Addresses.Provisioners)
	for name := range run.Nodes() {
		targets = append(targets, run.Addresses.Instance.For(name))
	}
	run.ID = must(s.CreateRun(s.t.Context(), run, targets, nodeSet(pool)))
	return run
}

func (s site) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s site) stored(id terraform.RunID) workspace.Run {
	for _, r := range s.ws.Runs() {
		if r.ID == string(id) {
			return r
		}
	}
	return workspace.Run{}
}

// reach waits for a status, and returns what FindRun then says.
func (s site) reach(run terraform.Run, status string) terraform.RunState {
	s.t.Helper()
	s.until(status, func() bool { r := s.stored(run.ID); return r.Status == status || r.Final() })
	if got := s.stored(run.ID).Status; got != status {
		s.t.Fatalf("%s is %s, want %s", run.ID, got, status)
	}
	return must(s.FindRun(s.t.Context(), run))
}

func (s site) review(run terraform.Run) terraform.Review {
	s.t.Helper()
	s.reach(run, "planned")
	return terraform.Guard{}.Review(must(s.Plan(s.t.Context(), run)), run, nil)
}

// finish confirms a run, and waits for its last status.
func (s site) finish(run terraform.Run, status string) {
	s.t.Helper()
	s.reach(run, "planned")
	s.ok(s.Confirm(s.t.Context(), run.ID, ""))
	s.reach(run, status)
}

func (s site) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// cost returns how many requests a call makes, to the API and to the logs' host.
func (s site) cost(call func()) int {
	before := len(s.ws.Requests("")) + s.ws.LogReads()
	call()
	return len(s.ws.Requests("")) + s.ws.LogReads() - before
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
