package tfe

import (
	"net/http"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestBehindTheProxyAnUntargetedRunIsSeenOnlyWhileItIsCurrent(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.Client = connect(t, Options{BaseURL: s.ws.ProxyURL(), Strict: true})
	seen := func() (run terraform.UntargetedRun) {
		wantEqual(t, s.cost(func() { run = must(s.Queue(t.Context())).Untargeted }), 2)
		return run
	}
	s.ws.Edit(func(s *workspace.Settings) { s.AutoApply = false })
	theirs := terraform.Run{ID: terraform.RunID(s.ws.Push("Grow the volume"))}
	s.reach(theirs, "planned")
	wantEqual(t, seen(), terraform.UntargetedRun{ID: theirs.ID, Status: "planned", Waits: true})
	s.ws.Discard(string(theirs.ID))
	s.reach(theirs, "discarded")
	wantEqual(t, seen(), terraform.UntargetedRun{ID: theirs.ID, Status: "discarded"})
	s.reach(s.start("node2", "", "node[1-2]"), "applied")
	wantEqual(t, seen(), terraform.UntargetedRun{})
}

func TestBehindTheProxyAGuardedRunIsNotQueued(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.Client = connect(t, Options{BaseURL: s.ws.ProxyURL(), Strict: true})
	run := terraform.Run{Mark: "abcdefg234", Guarded: true, Build: nodeSet("node2")}
	_, err := s.CreateRun(t.Context(), run, []terraform.Address{"a.b"}, run.Build)
	wantError(t, err, fault.Settings, "lets no plan be read")
	wantEqual(t, len(s.ws.Runs()), 0)
}

func TestARunThatCannotApplyTheConfigurationSaysNothingOfAPendingChange(t *testing.T) {
	s := newSite(t, workspace.Options{})
	failed := Run{ID: "run-1", Status: terraform.Errored}
	for _, attributes := range []runAttributes{
		{Targets: []string{"a.b"}}, {PlanOnly: true}, {IsDestroy: true}, {RefreshOnly: true},
	} {
		attributes.Status = terraform.Applied
		later := s.toRun(resource[runAttributes]{ID: "run-2", Attributes: attributes})
		wantEqual(t, withRuns(terraform.Queue{}, later, failed).Untargeted.ID, failed.ID)
	}
}

func TestALimitOnTheRunListIsNotWaitedOutAndHidesNoCurrentRun(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Inject(workspace.Fault{Match: listing, Status: http.StatusTooManyRequests, Header: resetIn("59.5")})
	wantEqual(t, must(s.Queue(t.Context())), terraform.Queue{})
	wantEqual(t, len(s.ws.Requests(listing)), 1)

	ours := s.start("node2", "", "node[1-2]")
	s.reach(ours, "planned")
	wantEqual(t, must(s.FindRun(t.Context(), terraform.Run{Mark: ours.Mark})).ID, ours.ID)
	s.finish(ours, "applied")

	s.ws.Edit(func(s *workspace.Settings) { s.AutoApply = false })
	destroy := terraform.Run{ID: terraform.RunID(s.ws.PushDestroy())}
	s.reach(destroy, "planned")
	wantEqual(t, must(s.Queue(t.Context())).Destroying, destroy.ID)
}

func TestTheRunListWaitsOutTheLimitOnAllRequests(t *testing.T) {
	s := newSite(t, workspace.Options{})
	ours := s.start("node2", "", "node[1-2]")
	s.ws.Inject(workspace.Fault{Match: listing, Status: http.StatusTooManyRequests, Header: resetIn("0.5"), Times: 1})
	wantEqual(t, must(s.RecentRuns(t.Context()))[0].ID, ours.ID)
	if asked := s.ws.Requests(listing); asked[1].At.Sub(asked[0].At) < time.Second/2 {
		t.Errorf("it asked again before the limit had ended: %v", asked)
	}
}

func resetIn(seconds string) http.Header { return http.Header{"X-Ratelimit-Reset": {seconds}} }

const listing = "GET workspaces/.*/runs"
