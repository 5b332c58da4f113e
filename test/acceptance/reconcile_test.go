package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// buildByHand gives VMs to nodes that Slurm has not asked for, and whose slurmd
// does not start.
func (c *cluster) buildByHand(nodes, pool string) {
	c.t.Helper()
	c.VMs.Stick(nodes)
	c.ws.SetPool(pool)
	c.ws.Push("By hand")
	c.await("the run ends", c.ws.Idle)
}

// writeTimes returns when each file in the state folder, and each of the others, was last written.
func (c *cluster) writeTimes(others ...string) map[string]time.Time {
	c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
	files, _ := filepath.Glob(c.Path("state/slurm-tfe/*"))
	times := map[string]time.Time{}
	for _, file := range append(files, others...) {
		if info, err := os.Stat(file); err == nil && info.Mode().Type() != os.ModeNamedPipe {
			times[filepath.Base(file)] = info.ModTime()
		}
	}
	return times
}

func TestReconcileWithNothingToRepairRecordsEachVMOnceAndThenOnlyTheUsage(t *testing.T) {
	opts := lab.Options{Static: "static1", Workspace: workspace.Options{Pool: []string{"node1"}}}
	eachRoute(t, opts, func(c *cluster) {
		c.awaitNode("node1", up)
		c.awaitNode("static1", up)
		c.claimed()
		c.update("node2", "drain", "mine")
		c.must(c.Configure(settings{"log_level": "info"}))
		c.awaitText("the journal", `"vms":{"node1":{"standing":"in_use"[^}]*"up_under"[^}]*}}`, func() string {
			c.run("slurm-tfe reconcile").exits(0).lacks(".")
			return c.ReadFile("state/slurm-tfe/journal.json")
		})
		before := c.writeTimes()
		c.run("slurm-tfe reconcile").exits(0).lacks(".")
		c.untouched()
		if after := c.writeTimes(); after["journal.json"] != before["journal.json"] || c.Log() != "" {
			c.t.Errorf("it wrote the journal or the log: %s", c.Log())
		}
		matches(c.t, "the usage", c.ReadFile("state/slurm-tfe/usage.json"), `"lives":\[{"node":"node1"`)
	})
}

func TestReconcileWithWrongSettingsOfItsOwnLeavesTheClusterAsItIs(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.run("slurm-tfe keep node1").exits(0) // so that the follower stays
	c.run("slurm-tfe reconcile").exits(0)
	c.must(c.WriteFile("run/token", "expired"))
	c.run("slurm-tfe reconcile --token-file", c.Path("run/token")).exits(1, "rejected the token")
	c.run("slurm-tfe reconcile --workspace ws-Mistyped").exits(1, "404")
	c.run("slurm-tfe reconcile").exits(0).lacks(".")
	j := c.ReadFile("state/slurm-tfe/journal.json")
	if strings.Contains(j, "rejected") || strings.Contains(j, "Mistyped") {
		t.Errorf("the journal is %s", j)
	}
	matches(t, "node2", c.node("node2"), usable)
}

func TestReconcileDestroysOrphansAfterTheirGrace(t *testing.T) {
	opts := lab.Options{Static: "static1", Conf: noSuspendHook, Settings: settings{"keep": "node3"}}
	eachEngine(t, opts, func(c *cluster) {
		c.bringUp("node[1-3]")
		c.loseSuspend("node1", "node2", "node3")
		c.ws.SetPool(`["node1","node3","builder1"]`)
		c.run("slurm-tfe reconcile").exits(0, `orphan +node\[1-2\]`)
		c.run("slurm-tfe status").exits(0, `^problem +node\[1-2\]: Slurm does not want it`,
			`^unknown +builder1 +yes +no +not a node`)
		c.run("slurm-tfe reconcile --dry-run").exits(0, `^VMs that will be destroyed at .*: node\[1-2\]$`)
		c.run("slurm-tfe reconcile --dry-run --orphan-grace 1ms").exits(0, `^run +suspend node\[1-2\]`)
		c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
		c.wantRuns(1)

		c.run("slurm-tfe reconcile --orphan-grace 1ms").exits(0, "orphan_grace has passed")
		c.awaitLog(`off: .*node\[1-2\]`)
		matches(c.t, "the pool and the VMs", c.ws.PoolValue()+strings.Join(c.ws.PoolVMs(), " "),
			`^\["builder1","node3"\]node3$`)
	})
}

func TestReconcileBuildsWhatSlurmIsWaitingFor(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", poweringUp)
	c.run("slurm-tfe why", job).exits(0, "node1: Slurm asked for it, but the request never reached the workspace",
		"ResumeProgram is /bin/true")
	c.run("slurm-tfe reconcile").exits(0, "adopted +node1")
	c.awaitNode("node1", up)
	c.settled("node1")
}

func TestReconcilePutsARunningNodeBackInThePool(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.ws.SetPool("[]")
	c.run("slurm-tfe reconcile").exits(0, "adopted +node1: it is up, but is not in the pool")
	c.settled("node1")
	c.wantRuns(1)
}

func TestReconcileLiftsHoldsThatAreOver(t *testing.T) {
	c := start(t, lab.Options{})
	c.update("node1", "drain", "slurm-tfe: no quota (held until 2001-01-01T00:00:00Z)")
	c.update("node2", "drain", "slurm-tfe: no quota (held until 2999-01-01T00:00:00Z)")
	c.run("slurm-tfe reconcile").exits(0, "lifted +node1")
	c.awaitNode("node1", usable)
	matches(t, "node2", c.node("node2"), "held until 2999")
}

func TestReconcileTakesSilenceForUnknown(t *testing.T) {
	c := start(t, lab.Options{
		Settings: settings{"orphan_grace": "0s"}, Workspace: workspace.Options{Pool: []string{"node1"}},
	})
	c.awaitNode("node1", up)
	c.claimed()
	for _, fault := range []workspace.Fault{{Status: 404}, {Status: 200, Body: `{"data":[]}`}} {
		fault.Match, fault.Times = "resources", 1
		c.ws.Inject(fault)
		c.run("slurm-tfe reconcile").exits(1, "lists no resources|resource list is not available")
	}
	c.StopSlurmctld()
	c.run("slurm-tfe reconcile").exits(1, "slurmctld does not answer")
	c.untouched()
}

func TestOnlyTheControllerInChargeActs(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	c.update("node1", "power_up")
	c.awaitNode("node1", poweringUp)
	host, err := os.Hostname()
	c.must(err)
	conf := c.ReadFile("etc/slurm.conf")
	c.must(c.WriteFile("etc/slurm.conf", strings.Replace(conf, "SlurmctldHost=localhost",
		"SlurmctldHost=other-controller("+c.Addr+")\nSlurmctldHost="+host, 1)))
	c.run("slurm-tfe reconcile").exits(0).lacks(".")
	c.run("slurm-tfe reconcile --dry-run").exits(0, "other-controller is the controller in charge")
	c.run("slurm-tfe-resume node2").exits(1, "run this on other-controller")
	c.untouched()
}

func TestATakeoverFromTheOldProgramNeedsNoJournal(t *testing.T) {
	c := start(t, lab.Options{
		NoHooks: true, Settings: settings{"orphan_grace": "0s"}, Workspace: workspace.Options{Pool: []string{"node1"}},
	})
	// As slurm-autoscale-tfe leaves things: node1 runs a job, node2 boots, and
	// node3 is out of the pool but was never destroyed.
	c.awaitNode("node1", up)
	job := c.runJob("node1")
	c.update("node2", "power_up")
	c.awaitNode("node2", poweringUp)
	c.buildByHand("node[2-3]", `["node1","node2","node3"]`)
	c.ws.SetPool(`["node1", "node2"]`)
	running, booting := c.vm("node1"), c.vm("node2")

	// Magic Castle's wrappers source env.secrets, which only they can find here.
	c.must(os.Rename(c.Path("etc/env.secrets"), c.Path("run/env.secrets")))
	for key, hook := range map[string]string{
		"ResumeProgram": "resume", "SuspendProgram": "suspend", "ResumeFailProgram": "resume-fail",
	} {
		script := "#!/bin/bash\nsource " + c.Path("run/env.secrets") + "\nexport AUTOSCALE_TFE_LOG_LEVEL=INFO\n" +
			binDir + "/slurm-tfe-" + hook + " $@ &>> " + c.Path("log/slurm_autoscale.log") + "\n"
		c.must(c.WriteFile("run/"+hook, script))
		c.must(os.Chmod(c.Path("run/"+hook), 0o755))
		c.appendConf(key + "=" + c.Path("run/"+hook))
	}
	c.StopSlurmctld()
	c.must(c.StartSlurmctld(t.Context()))

	c.update("node4", "power_up")
	c.awaitNode("node4", up)
	c.must(os.Rename(c.Path("run/env.secrets"), c.Path("etc/env.secrets")))
	c.run("slurm-tfe doctor").exits(0).lacks("^warn +programs")
	c.run("slurm-tfe reconcile").exits(0, "adopted +node2", "orphan +node3")
	c.awaitVMs("node1", "node2", "node4")
	c.VMs.Boot("node2")
	c.settled("node1", "node2", "node4")
	if c.vm("node1") != running || c.vm("node2") != booting || c.Job(t.Context(), job) != "RUNNING|node1" {
		t.Error("a running or booting node was disturbed")
	}
}

func TestMetricsShowAnExpiredTokenBeforeAnyJobNeedsANode(t *testing.T) {
	need.Programs(t, "promtool")
	c := start(t, lab.Options{Nodes: "node[1-2],gpu[1-2]"})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/slurm_tfe.prom")}))
	metrics := func() string { return c.ReadFile("run/slurm_tfe.prom") }
	c.bringUp("node1")
	c.buildByHand("node2", `["node1","node2"]`)
	c.ws.SetPool(`["node1"]`)
	c.ws.Fail(workspace.Create("gpu1"), workspace.Failure{Message: noQuota})
	c.run("slurm-tfe-resume --wait gpu1").exits(1)
	c.awaitNode("gpu1", "held until")
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitText("the metrics", "^slurm_tfe_orphans 1$", metrics)
	matches(t, "the metrics", metrics(),
		`^slurm_tfe_nodes{phase="ready"} 1$`, `^slurm_tfe_nodes{phase="held"} 2$`, `^slurm_tfe_holds 2$`,
		`^slurm_tfe_runs_total{outcome="errored"} 1$`, `^slurm_tfe_failures_total{cause="capacity"} 1$`,
		`^slurm_tfe_time_to_ready_seconds_count 1$`, `^slurm_tfe_workspace_usable 1$`,
		`^slurm_tfe_oldest_pending_request_age_seconds{goal="down"} 0$`)
	check := c.Command(t.Context(), "promtool", "check", "metrics")
	check.Stdin = strings.NewReader(metrics())
	c.runCommand(check).exits(0)

	c.run("slurm-tfe recover --yes").exits(0)
	c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
	c.ws.Edit(func(s *workspace.Settings) { s.Token = "another" })
	c.run("slurm-tfe reconcile").exits(1, "rejected the token")
	matches(t, "the metrics", metrics(), `^slurm_tfe_workspace_usable 0$`,
		`^slurm_tfe_last_api_success_timestamp_seconds 1\.\d+e\+09$`)
}
