package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const (
	heldUntilFixed = `drain.*\|slurm-tfe: .*\(held until this is fixed\)`
	replacesHome   = `volumes\["home"\]`
)

func (c *cluster) homeVolume() string {
	return c.ws.ResourceID(c.ws.Shape().Volume(workspace.HomeVolume))
}

func (c *cluster) wantHomeVolume(id string) {
	c.t.Helper()
	if now := c.homeVolume(); now != id || id == "" {
		c.t.Fatalf("the home volume was %q, and is now %q", id, now)
	}
}

func TestAJobWaitsUntilAPersonHasAppliedAChangeThatReplacesAVolume(t *testing.T) {
	c := start(t, lab.Options{Tofu: true})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/slurm_tfe.prom")}))
	home := c.homeVolume()
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	job := c.submit("true")

	refused := c.awaitRun(1, "discarded")
	matches(t, "the run's comment", fmt.Sprint(refused.Comments), replacesHome, "review and apply a normal run")
	for _, name := range []string{"node2", "node3", "node4"} {
		c.awaitNode(name, heldUntilFixed)
	}
	c.awaitNode("node1", `drain.*powered_down.*\|slurm-tfe: bad plan: `)
	c.awaitJob(job, "PENDING")
	c.awaitComment(job, "the plan would change more")
	c.run("scontrol show job", job).exits(0, "Restarts=1")
	c.run("slurm-tfe doctor").exits(1, "^fail +cluster hold +scaling has stopped: .*"+replacesHome,
		"/runs/run-Lab0001$", "next: revert the change")
	for _, command := range []string{"why", "status", "history"} {
		c.run("slurm-tfe", command).exits(0, replacesHome)
	}
	c.run("slurm-tfe reconcile").exits(0)
	matches(t, "the metrics", c.ReadFile("run/slurm_tfe.prom"), `^slurm_tfe_cluster_held{cause="unsafe_plan"} 1$`,
		`^slurm_tfe_unsafe_plans_total 1$`)
	c.wantHomeVolume(home)

	c.ws.Push("Replace the home volume")
	c.awaitJob(job, "COMPLETED")
	c.awaitNode("node4", usable)
	c.run("scontrol show job", job).exits(0, "Restarts=1")
	c.run("slurm-tfe doctor").exits(0).lacks("cluster hold")
	if c.homeVolume() == home {
		t.Error("the change did not replace the volume, so the guard had nothing to stop")
	}
}

func TestASuspendWaitsUntilAChangeThatReplacesAVolumeIsReverted(t *testing.T) {
	c := start(t, lab.Options{
		Tofu: true, Settings: settings{"hold_off": "1s"}, Workspace: workspace.Options{Pool: []string{"node1"}},
	})
	c.awaitNode("node1", up)
	home := c.homeVolume()
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit, s.TextLogs = 1, true })
	c.update("node1", "power_down")
	matches(t, "the run's comment", fmt.Sprint(c.awaitRun(1, "discarded").Comments), replacesHome)
	c.awaitNode("node2", heldUntilFixed)
	c.awaitRun(2, "discarded") // only a plan can tell whether the change is still there
	c.wantHomeVolume(home)

	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit = 0 })
	c.settled()
	c.awaitNode("node1", usable)
	c.awaitNode("node2", usable)
	c.wantHomeVolume(home)
}

func TestTheSettingsSayWhichUnexpectedChangesApply(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.PortCommit++ })
	c.run("slurm-tfe-resume --wait node1").exits(1, `overwrite the current settings of ports\["mgmt1"\]`)
	c.awaitNode("node4", heldUntilFixed)
	status := c.run("slurm-tfe status")
	status.exits(0, `allow_changes: \[.*\]$`)
	_, allowed, _ := strings.Cut(status.stdout, "allow_changes: ")
	allowed, _, _ = strings.Cut(allowed, "\n")
	c.must(c.Configure(settings{"allow_changes": allowed}))
	c.awaitNode("node1", usable)
	c.bringUp("node1")
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +guard +each plan is checked", "^ok +plan log")

	c.must(c.Configure(settings{"plan_guard": "strict", "allow_changes": `['*.volumes["home"]']`}))
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	c.bringUp("node2")
	c.ws.Edit(func(s *workspace.Settings) { s.PortCommit++ })
	c.run("slurm-tfe-resume --wait node3").exits(1, `ports\["mgmt1"\]`)
	c.awaitNode("node4", heldUntilFixed)

	c.must(c.Configure(settings{"plan_guard": "off"}))
	c.awaitNode("node4", usable)
	c.run("slurm-tfe doctor").exits(0, "^warn +guard +plans are not guarded, because plan_guard is off").
		lacks("plan log")
}

func TestADamagedLogNeverGetsADestructivePlanConfirmed(t *testing.T) {
	c := start(t, lab.Options{})
	home := c.homeVolume()
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit, s.PlanLog = 1, workspace.EmptyLog })
	c.update("node1", "power_up")
	for _, damage := range []workspace.Damage{
		workspace.EmptyLog, workspace.CutLog, workspace.UnknownForm, workspace.LineMissing,
	} {
		c.ws.Edit(func(s *workspace.Settings) { s.PlanLog = damage })
		before := len(c.ws.Requests("GET plans/"))
		c.await("the plan is read twice more", func() bool { return len(c.ws.Requests("GET plans/")) >= before+2 })
	}
	c.run("slurm-tfe doctor").exits(1, "^fail +queue +the plan cannot be checked", "^fail +plan log .*does not match",
		"plan_guard: off")
	if actions := c.ws.Requests("/actions/"); len(actions) > 0 {
		t.Fatalf("a plan that could not be read was acted on: %v", actions)
	}

	c.ws.Edit(func(s *workspace.Settings) { s.PlanLog = "" })
	c.awaitRun(1, "discarded")
	c.wantHomeVolume(home)
}

func TestAPlanThatHasWaitedDoesNotDestroyANodeThatHasAJobByNow(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	vm := c.vm("node1")
	c.noWorker(true)
	c.update("node1", "power_down")
	c.awaitRun(2, "plan_queued")
	c.awaitNode("node1", `powered_down.*waiting for its VM`)
	c.killAgents()
	c.noWorker(false)
	c.awaitRun(2, "planned")
	c.VMs.Boot("node1")
	c.awaitNode("node1", `^idle\+cloud\+drain\|`)
	c.update("node1", "undrain")
	job := c.runJob("node1")

	c.run("slurm-tfe reconcile").exits(0)
	c.awaitRun(2, "discarded")
	c.awaitVMs("node1")
	if c.vm("node1") != vm || c.Job(t.Context(), job) != "RUNNING|node1" {
		t.Error("the job lost its VM")
	}
}

func TestAHubsClusterQueuesNothingWhileItsGuardIsOnOrAChangeIsPending(t *testing.T) {
	const why, line = "proxy lets no plan be read", "plan_guard: off$"
	c := start(t, lab.Options{Proxy: true, Settings: settings{"plan_guard": "protect"}})
	home := c.homeVolume()
	c.run("slurm-tfe status").exits(0, why, line)
	c.run("slurm-tfe doctor").exits(1, "^fail .*"+why, line).lacks("each plan is checked")
	c.run("slurm-tfe init").exits(0, why, line)
	job := c.submit("true")
	c.awaitNode("node4", heldUntilFixed)
	c.awaitJob(job, "PENDING")
	c.awaitLog("failed: .*" + why + ".*plan_guard: off")
	c.run("slurm-tfe-resume node2").exits(1, why, line)
	c.wantRuns(0)
	if writes := c.ws.Requests("PATCH"); len(writes) > 0 {
		t.Errorf("the pool was changed: %v", writes)
	}

	c.ws.Edit(func(s *workspace.Settings) { s.AutoApply, s.VolumeCommit = false, 1 })
	mistake := c.ws.Push("Replace the home volume")
	c.awaitRun(1, "planned")
	c.ws.Discard(mistake)
	c.must(c.Configure(settings{"plan_guard": "off"}))
	c.awaitLog("stopped: run-Lab0001 ended as discarded, so its change is pending")
	c.awaitNode("node4", heldUntilFixed)
	c.run("slurm-tfe status").exits(0, "^Scaling has stopped", "^problem +run-Lab0001",
		"next: fix or revert the change in the hub")
	c.wantRuns(1)

	c.ws.Edit(func(s *workspace.Settings) { s.AutoApply, s.VolumeCommit = true, 0 })
	c.ws.Push("Revert it")
	c.awaitJob(job, "COMPLETED")
	c.wantHomeVolume(home)
	if refused := c.ws.Refused(); len(refused) > 0 {
		t.Errorf("the proxy refused %s", strings.Join(refused, ", "))
	}
}

func TestBehindTheProxyPlansApplyUnreadAndNoRequestIsRefused(t *testing.T) {
	c := start(t, lab.Options{Proxy: true})
	home := c.homeVolume()
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	c.bringUp("node1")
	c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: workspace.QuotaMessage})
	c.run("slurm-tfe-resume --wait node2").exits(1)
	c.run("slurm-tfe-suspend --wait node1").exits(0)
	c.awaitVMs()
	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe init --claim").exits(0, "The proxy cannot tell another controller")
	c.run("slurm-tfe doctor").exits(0, "^warn +guard +plans are not guarded, because the proxy").
		lacks(`^\w+ +(claim|plan log)`)
	if refused := c.ws.Refused(); len(refused) > 0 {
		t.Errorf("the proxy refused %s", strings.Join(refused, ", "))
	}
	if c.homeVolume() == home {
		t.Error("the plan was not applied")
	}
}
