package workspace_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

type fixture struct {
	*workspace.Server
	t         *testing.T
	announced *atomic.Value // the names that OnVMs got last
}

// onEachEngine starts a workspace in which node1 has a VM.
func onEachEngine(t *testing.T, test func(fixture)) {
	t.Parallel()
	for name, engine := range map[string]workspace.Engine{
		"quick": &workspace.Quick{}, "tofu": &workspace.Tofu{Dir: t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "tofu" {
				need.Programs(t, "tofu")
			}
			var announced atomic.Value
			s, err := workspace.Start(workspace.Options{
				Shape: workspace.Shape{Static: []string{"mgmt1"}, Pool: []string{"node1", "node2", "node3"}},
				Pool:  []string{"node1"}, Engine: engine,
				OnVMs: func(vms map[string]string) {
					announced.Store(strings.Join(slices.Sorted(maps.Keys(vms)), " "))
				},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			test(fixture{s, t, &announced})
		})
	}
}

// run targets the nodes, and checks the run's last status and the VMs after it.
func (s fixture) run(nodes, pool, status, vms string) workspace.Run {
	s.t.Helper()
	targets := []string{s.Shape().Provisioner()}
	for name := range strings.FieldsSeq(nodes) {
		targets = append(targets, s.Shape().Instance(name))
	}
	r := s.RunToEnd(s.t.Context(), targets, strings.Fields(pool))
	got := strings.Join(s.PoolVMs(), " ")
	if r.Status != status || got != vms || s.announced.Load() != strings.TrimSpace("mgmt1 "+vms) {
		s.t.Fatalf("the run is %s with the VMs %q (announced: %q), want %s with %q",
			r.Status, got, s.announced.Load(), status, vms)
	}
	return r
}

func TestAVMDeletedInTheConsoleStaysInTheStateUntilItIsBuiltAgain(t *testing.T) {
	onEachEngine(t, func(s fixture) {
		old := s.Instances()["node1"]
		s.DeleteVM("node1")
		s.run("node1", "", "planned_and_finished", "")
		s.run("node2", "node2", "applied", "node2")
		if s.Instances()["node1"] != old {
			s.t.Error("node1 has left the state")
		}
		s.run("node1", "node1 node2", "applied", "node1 node2")
	})
}

func TestAQuotaRefusesTheVMsBeyondIt(t *testing.T) {
	onEachEngine(t, func(s fixture) {
		s.Edit(func(s *workspace.Settings) { s.Quota = 2 })
		address, words := s.run("node2 node3", "node1 node2 node3", "errored", "node1 node2").FirstError()
		if address != s.Shape().Instance("node3") || !strings.Contains(words, "Quota exceeded") {
			s.t.Errorf("got %s: %s", address, words)
		}
	})
}

func TestADestroyMakesRoomOnlyForALaterRun(t *testing.T) {
	onEachEngine(t, func(s fixture) {
		s.Edit(func(s *workspace.Settings) { s.Quota = 1 })
		s.run("node1 node2", "node2", "errored", "")
		s.run("node2", "node2", "applied", "node2")
	})
}

func TestARunThatIsCancelledWhileItPlansMakesWayForTheNext(t *testing.T) {
	s, err := workspace.Start(workspace.Options{Shape: workspace.Shape{Static: []string{"mgmt1"}}, RunTime: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	awaitPlan := func(i int) {
		if !lab.Await(t.Context(), 20*time.Second, func() bool { return s.Runs()[i].Status == "planning" }) {
			t.Fatalf("run %d is %s, want planning", i+1, s.Runs()[i].Status)
		}
	}
	first := s.Push("first")
	s.Push("second")
	awaitPlan(0)
	post(s, s.APIURL()+"runs/"+first+"/actions/cancel")
	awaitPlan(1)
	if status := s.Runs()[0].Status; status != "canceled" {
		t.Errorf("the first run is %s", status)
	}
}

func post(s *workspace.Server, url string) {
	request := httptest.NewRequest(http.MethodPost, url, nil)
	request.Header.Set("Authorization", "Bearer "+workspace.Token)
	s.Handler().ServeHTTP(httptest.NewRecorder(), request)
}

func TestFailuresThatNameNoNode(t *testing.T) {
	onEachEngine(t, func(s fixture) {
		s.Fail(workspace.PlanFor("node3"), workspace.Failure{Message: "no such flavor"})
		s.Fail(workspace.Destroy("node1"), workspace.Failure{Message: "locked", NoAddress: true, Times: 1})
		planned := s.run("node2 node3", "node1 node2 node3", "errored", "node1")
		applied := s.run("node1", "", "errored", "node1")
		for _, r := range []workspace.Run{planned, applied} {
			if address, words := r.FirstError(); words == "" || address != "" {
				s.t.Errorf("got %s: %s", address, words)
			}
		}
		if errored := applied.Errored(); len(errored) != 1 || errored[0] != s.Shape().Instance("node1") {
			s.t.Errorf("got %+v", errored)
		}
		s.Edit(func(s *workspace.Settings) { s.Standing = []string{"node1"} })
		s.run("node1", "", "applied", "node1")
	})
}

func TestAForceCancelAndAnActionThroughTheProxyAreViolations(t *testing.T) {
	s, err := workspace.Start(workspace.Options{Shape: workspace.Shape{Static: []string{"mgmt1"}}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	id := s.PushDestroy()
	for i, path := range []string{
		s.APIURL() + "runs/%s/actions/force-cancel", s.ProxyURL() + "runs/%s/actions/discard",
	} {
		post(s, fmt.Sprintf(path, id))
		if len(s.Violations()) != i+1 {
			t.Errorf("after %s, the violations are %q", path, s.Violations())
		}
	}
}
