package acceptance

import (
	"os"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func (c *cluster) noWorker(none bool) { c.ws.Edit(func(s *workspace.Settings) { s.NoWorker = none }) }

// abandonInMidPlan kills the follower, and lets the nth run, which resumes the node, finish its plan.
func (c *cluster) abandonInMidPlan(n int, node string) {
	c.t.Helper()
	c.noWorker(true)
	c.update(node, "power_up")
	c.awaitRun(n, "plan_queued")
	c.killAgents()
	c.noWorker(false)
	c.awaitRun(n, "planned")
}

func TestARunThatTheFollowerLeftIsConfirmedOrWithoutAJournalDiscarded(t *testing.T) {
	c := start(t, lab.Options{})
	c.abandonInMidPlan(1, "node1")
	c.run("slurm-tfe doctor").
		exits(1, "^fail +queue +run-Lab0001 waits for slurm-tfe to check its plan, but no follower is running").
		lacks("waits for a person")
	c.ws.Edit(func(s *workspace.Settings) { s.ActionLag = patience })
	c.run("slurm-tfe reconcile").exits(0)
	c.await("the run is confirmed", func() bool { return len(c.ws.Requests("run-Lab0001/actions/apply")) > 0 })
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +queue +run-Lab0001 waits for slurm-tfe to check its plan$")
	c.ws.Edit(func(s *workspace.Settings) { s.ActionLag = 0 })
	c.settled("node1")
	c.wantRuns(1)

	c.abandonInMidPlan(2, "node2")
	c.must(os.Remove(c.Path("state/slurm-tfe/journal.json")))
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitRun(2, "discarded")
	c.awaitNode("node2", up)
}

func TestARunThatAPolicyStopsWaitsForAPerson(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) {
		s.PolicyStops, s.Policy = true, workspace.Policy{Name: "no-gpus", Status: workspace.TerraformPolicy}
		s.NoEndMark = true
	})
	c.update("node1", "power_up")
	run := c.awaitRun(1, workspace.TerraformPolicy)
	c.run("slurm-tfe doctor").exits(1, "^fail +queue +a policy has stopped run-Lab0001: no-gpus")
	c.awaitText("why", "a policy has stopped run-Lab0001: no-gpus\n.*/runs/run-Lab0001\n(.*\n)?.*overridden",
		func() string { return c.run("slurm-tfe why node1").lacks("confirm").all })
	c.ws.Confirm(run.ID)
	c.awaitNode("node1", up)
	c.wantRuns(1)
}

func TestARunThatHangsIsCancelledAndKeepsWhatItBuilt(t *testing.T) {
	c := start(t, lab.Options{Nodes: "gpu[1-2],node[1-2]", Settings: settings{"run_timeout": "3s"}})
	c.ws.Fail(workspace.Create("gpu1"), workspace.Failure{Hangs: true})
	c.update("gpu1,node1", "power_up")
	c.awaitRun(1, "canceled")
	built := c.vm("node1")
	c.awaitFailure("gpu2", "held until", "the cloud did not finish its VM in 3s")
	c.awaitNode("node1", up)
	c.awaitVMs("node1")
	matches(t, "node2", c.node("node2"), usable)
	if c.vm("node1") != built {
		t.Error("the VM that the cancelled run built was not kept")
	}
}

func TestARunThatGetsNoWorkerIsGivenUpAndBuildsNothingLater(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"give_up_after": "1m"}})
	c.noWorker(true)
	c.update("node1", "power_up")
	c.awaitLog("waiting: run-Lab0001 waits for a worker")
	c.run("slurm-tfe doctor --give-up-after 1s").exits(1, `^fail +queue +run-Lab0001 has waited \w+ for a worker`,
		"agents are online")

	c.must(c.Configure(settings{"give_up_after": "1s", "hold_off": "1s"}))
	c.awaitLog("failed: .*waits for a worker")
	c.awaitRun(1, "canceled")
	c.noWorker(false)
	c.awaitNode("node1", usable)
	c.awaitVMs()
	if applies := c.ws.Requests("/actions/apply"); len(applies) > 0 {
		t.Errorf("a run was confirmed: %v", applies)
	}
}

func TestNothingIsQueuedBehindADestroyRun(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		destroy := c.ws.PushDestroy()
		c.awaitRun(1, "planned")
		c.run("slurm-tfe doctor").exits(1, "^fail +queue +the workspace has a destroy run, run-Lab0001")
		c.update("node1", "power_up")
		c.awaitNode("node2", heldUntilFixed)
		c.untouched()

		c.ws.Discard(destroy)
		c.awaitNode("node1", up)
		c.awaitNode("node2", usable)
		c.wantRuns(2)
	})
}

func TestRunsThatTheServiceForgetsAreNotQueuedAgainAndAgain(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.ForgetRuns = true })
	c.bringUp("node1")
	c.update("node1", "power_down")
	c.settled()
	c.awaitNode("node1", usable)
	c.wantRuns(2)
	c.run("slurm-tfe history --json").exits(0, `"status": ?"lost"`)
}

func TestJobsWaitInTheQueueUntilTheTokenWorksAgain(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.Token = "another" })
	c.run("slurm-tfe reconcile").exits(1, "rejected the token")
	c.awaitNode("node1", heldUntilFixed)
	job := c.submit("true", "-w", "node1")
	c.run("slurm-tfe doctor").exits(1, "^fail +cluster hold .*rejected the token")
	matches(t, "the job", c.Job(t.Context(), job), "PENDING")

	c.ws.Edit(func(s *workspace.Settings) { s.Token = workspace.Token })
	c.awaitNode("node1", up)
	c.awaitNode("node2", usable)
	c.run("scontrol show job", job).exits(0, "Restarts=0")
}
