package acceptance

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestStrayRejectionsAndALimitedRunListCostNoJobAndNoMessage(t *testing.T) {
	c := start(t, lab.Options{})
	chat := c.webhook(atOnce)
	for range 5 {
		c.ws.Inject(workspace.Fault{Status: http.StatusUnauthorized, Times: 1})
		c.run("slurm-tfe reconcile").exits(0)
	}
	for _, request := range []string{"GET .*/vars", "PATCH", "POST runs$", "GET runs/"} {
		c.ws.Inject(workspace.Fault{Match: request, Status: http.StatusUnauthorized, Times: 1})
	}
	c.ws.Inject(workspace.Fault{
		Match: "GET .*/runs", Status: http.StatusTooManyRequests, Header: http.Header{"X-Ratelimit-Reset": {"59"}},
	})
	c.runJob("node1")
	c.wantRuns(1)
	c.run("slurm-tfe reconcile").exits(0)
	c.received(chat)
	c.run("slurm-tfe history").exits(0).lacks("401|429")
	c.run("slurm-tfe doctor --verbose").exits(0, "^unknown +plan log .*429", "^unknown +runs .*429")
}

func TestARepeatedRowMakesNoNodeSeemToLackItsVM(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-96]"})
	c.bringUp("node[1-2]")
	c.ws.Edit(func(s *workspace.Settings) { s.RepeatsRow = 100 })
	before := len(c.ws.Requests("resources"))
	c.run("slurm-tfe status").exits(0, `\(2 pool, .*Found no problem`)
	if pages := len(c.ws.Requests("resources")) - before; pages != 4 {
		t.Errorf("%d pages were read, want two pages twice", pages)
	}
}

func TestAnExpiringTokenIsToldAndEndsWhenItIsReplaced(t *testing.T) {
	c := start(t, lab.Options{})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics")}))
	chat := c.webhook(atOnce)
	c.ws.Edit(func(s *workspace.Settings) { s.TokenExpires = time.Now().AddDate(0, 0, 10) })
	for range 3 {
		c.run("slurm-tfe reconcile").exits(0)
	}
	c.received(chat, "Problem on lab: the token is about to expire.*make a new token")
	if asked := c.ws.Requests("account|authentication"); len(asked) != 2 {
		t.Errorf("it asked %v", asked)
	}
	c.run("slurm-tfe status").exits(0, "Scaling is working.*Found 1 problem", "the token expires on")
	matches(t, "the metrics", c.ReadFile("run/metrics"), `problems{code="expiring"} 1`)
	if r := c.run("slurm-tfe doctor").exits(0, "^warn +expiring"); strings.Count(r.all, "token expires") != 1 {
		t.Errorf("doctor says it twice:\n%s", r.all)
	}

	c.ws.Edit(func(s *workspace.Settings) { s.Token, s.TokenExpires = "the-new-token", time.Now().AddDate(2, 0, 0) })
	renewed := strings.Replace(c.ReadFile("etc/env.secrets"), workspace.Token, "the-new-token", 1)
	c.must(c.WriteFile("etc/env.secrets", renewed))
	c.run("slurm-tfe status").exits(0, "Found no problem")
	c.run("slurm-tfe reconcile").exits(0)
	c.received(chat, "Problem on lab", "Ended on lab")
}

func TestAutoDestroyIsToldThoughTheTokensDateIsHidden(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		chat := c.webhook(atOnce)
		c.ws.Edit(func(s *workspace.Settings) { s.TeamToken, s.AutoDestroy = true, time.Now().AddDate(0, 0, 3) })
		c.run("slurm-tfe reconcile").exits(0)
		c.received(chat, "Problem on lab: the cluster is about to be destroyed")
		c.run("slurm-tfe doctor --verbose").exits(0,
			"^unknown +expiring +cannot check when the token expires", "^warn +expiring +auto-destroy")
		c.ws.Edit(func(s *workspace.Settings) { s.AutoDestroy = time.Time{} })
		c.run("slurm-tfe doctor").exits(0).lacks("auto-destroy")
	})
}

func TestDoctorFailsForLocalExecutionAndWarnsNearTheFreeTier(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-240]"})
	c.ws.Edit(func(s *workspace.Settings) { s.Local, s.PlainErrors = true, true })
	c.run("slurm-tfe doctor").exits(1, "^fail +execution .*is local", "^warn +free tier .*allows 500")
	c.run("slurm-tfe-resume --wait node1").exits(1, "Runs cannot be created")
}
