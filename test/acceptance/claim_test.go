package acceptance

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func (c *cluster) wantDescription(want string) {
	c.t.Helper()
	var got string
	c.ws.Edit(func(s *workspace.Settings) { got = s.Pool().Description })
	if got != want {
		c.t.Errorf("the pool's description is %q, want %q", got, want)
	}
}

// ownClaim returns the claim with the name, and the id in this lab's state folder.
func (c *cluster) ownClaim(name string) string {
	return "slurm-tfe cluster: " + name + " (id " + strings.TrimSpace(c.ReadFile("state/slurm-tfe/id")) + ")"
}

// otherState is the one message for a controller whose state folder did not make the claim.
const otherState = `(?s)the\s+workspace\s+belongs\s+to\s+a\s+controller\s+with\s+another\s+state\s+folder` +
	`.*slurm-tfe\s+init\s+--claim`

// startCopy starts a cluster with the same name and workspace, and an empty state folder.
func (c *cluster) startCopy() *cluster {
	return startAnother(c.t, lab.Options{Settings: settings{"api_url": c.ws.APIURL(), "orphan_grace": "0s"}})
}

// changesNothing returns a check that nothing has been written to the workspace since this call.
func (c *cluster) changesNothing() (check func()) {
	before := len(c.ws.Requests("^(POST|PATCH)"))
	return func() {
		c.t.Helper()
		if writes := c.ws.Requests("^(POST|PATCH)")[before:]; len(writes) > 0 {
			c.t.Errorf("the workspace was written to: %v", writes)
		}
	}
}

func TestReconcileClaimsTheWorkspaceOnceAndKeepsTheDescription(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = "Do not edit." })
	c.run("slurm-tfe doctor").exits(0, "^warn +claim +no state folder has claimed the workspace")
	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +claim +the workspace belongs to this cluster, lab$")
	c.wantDescription("Do not edit.\n" + c.ownClaim("lab"))
	if writes := c.ws.Requests("^(POST|PATCH)"); len(writes) != 1 {
		t.Errorf("the writes are %v, want one", writes)
	}
}

func TestARenamedCopyOfTheClusterChangesNothingUntilItTakesTheWorkspaceOver(t *testing.T) {
	production := start(t, lab.Options{})
	production.bringUp("node1")
	job, vm := production.runJob("node1"), production.vm("node1")
	matches(t, "the run's message", production.ws.Runs()[0].Message, "^Slurm resume node1 on lab ")
	check := production.changesNothing()

	const notOurs = "the workspace belongs to the cluster lab, and this cluster is staging"
	staging := startAnother(t, lab.Options{
		Conf:     []string{"ClusterName=staging"},
		Settings: settings{"api_url": production.ws.APIURL(), "orphan_grace": "0s"},
	})
	staging.submit("true", "-w", "node1")
	staging.awaitNode("node2", `powered_down.*\|slurm-tfe: not ours`)
	staging.run("slurm-tfe doctor").exits(1, "^fail +pool +"+notOurs, "init --claim")
	staging.run("slurm-tfe reconcile").exits(1, notOurs)
	staging.run("slurm-tfe init").exits(1, notOurs)
	staging.run("slurm-tfe init --claim --dry-run").exits(0, "would")
	production.run("slurm-tfe doctor --verbose").exits(0, "^ok +claim")
	check()
	if production.vm("node1") != vm || production.Job(t.Context(), job) != "RUNNING|node1" {
		t.Error("production's job lost its VM")
	}

	staging.run("slurm-tfe init --claim").exits(0, "now belongs to the cluster staging")
	production.wantDescription(staging.ownClaim("staging"))
	staging.awaitLog("now belongs to this controller")
	staging.awaitNode("node2", usable)
	staging.awaitNode("node1", unknownVM) // though Slurm may have called the suspend hook for it
	staging.run("slurm-tfe doctor --verbose").exits(1, "^ok +claim")
	production.run("slurm-tfe-resume --wait node2").exits(1, "belongs to the cluster staging, and this cluster is lab")
}

func TestACopyWithTheSameNameLeavesTheOriginalsVMsAndRunAlone(t *testing.T) {
	original := start(t, lab.Options{})
	original.bringUp("node1")
	job := original.runJob("node1")
	original.noWorker(true)
	original.update("node2", "power_up")
	original.await("a run is queued", func() bool { return len(original.ws.Runs()) == 2 })
	original.killAgents()
	original.noWorker(false)
	original.awaitRun(2, "planned")
	check := original.changesNothing()

	twin := original.startCopy()
	twin.run("slurm-tfe reconcile").exits(1, otherState)
	twin.awaitNode("node3", `drain.*\|slurm-tfe: not ours`)
	twin.run("slurm-tfe-resume --wait --no-slurm node3").exits(1, otherState)
	twin.run("slurm-tfe-suspend --wait --no-slurm --force node1").exits(1, otherState)
	twin.run("slurm-tfe reconcile").exits(1, otherState)
	check()

	original.run("slurm-tfe reconcile").exits(0)
	original.settled("node1", "node2")
	original.wantRuns(2)
	original.awaitJob(job, "RUNNING")
}

func TestARebuiltControllerSaysToClaimAndThenScales(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		messages := c.webhook(func(*http.Request) {})
		c.bringUp("node1")
		vm, check := c.vm("node1"), c.changesNothing()
		c.must(os.RemoveAll(c.Path("state/slurm-tfe")))

		c.run("slurm-tfe init --claim --dry-run").exits(0, "would")
		if _, err := os.Stat(c.Path("state/slurm-tfe")); err == nil {
			c.t.Error("a dry run has made the state folder")
		}
		c.run("slurm-tfe status").exits(0, otherState)
		c.run("slurm-tfe doctor").exits(1, otherState)
		c.run("slurm-tfe-resume --wait node2").exits(1, otherState)
		c.run("slurm-tfe reconcile").exits(1, otherState)
		c.await("the administrator is told", func() bool { return len(messages.all()) > 0 })
		c.received(messages, otherState)
		job := c.submit("true", "-w", "node3")
		check()

		c.run("slurm-tfe init --claim").exits(0, "now belongs to the cluster lab")
		c.awaitJob(job, "COMPLETED")
		c.awaitNode("node2", usable)
		c.run("slurm-tfe status").exits(0).lacks("init --claim")
		if c.vm("node1") != vm {
			c.t.Error("node1 has lost its VM")
		}
	})
}

// forgetID leaves what an earlier release stored: a claim with the name alone, and a state folder with no id.
func (c *cluster) forgetID() {
	c.t.Helper()
	c.must(os.Remove(c.Path("state/slurm-tfe/id")))
	c.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = "slurm-tfe cluster: lab" })
}

func TestAnUpgradeGivesTheClaimItsIDAndACopyCannotTakeItFirst(t *testing.T) {
	t.Parallel()
	t.Run("a cluster that has never had work", func(t *testing.T) {
		c := start(t, lab.Options{})
		c.run("slurm-tfe reconcile").exits(0)
		c.forgetID()

		twin := c.startCopy()
		twin.run("slurm-tfe reconcile").exits(1, otherState)
		twin.awaitNode("node1", "not ours")
		twin.run("slurm-tfe reconcile").exits(1, otherState) // though its state folder has files by now
		c.wantDescription("slurm-tfe cluster: lab")

		c.run("slurm-tfe reconcile").exits(0)
		c.wantDescription(c.ownClaim("lab"))
	})
	t.Run("work in flight", func(t *testing.T) {
		c := start(t, lab.Options{})
		c.pause(true)
		c.update("node1", "power_up")
		c.awaitRun(1, "applying")
		c.killAgents()
		c.forgetID()

		c.update("node2", "power_up")
		c.pause(false)
		c.settled("node1", "node2")
		c.wantRuns(2)
		c.run("slurm-tfe reconcile").exits(0)
		c.wantDescription(c.ownClaim("lab"))
	})
}
