package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// editSlurmConf changes slurm.conf, and restarts slurmctld.
func (c *cluster) editSlurmConf(pattern, replacement string) {
	c.t.Helper()
	c.StopSlurmctld()
	edited := regexp.MustCompile("(?m)"+pattern).ReplaceAllString(c.ReadFile("etc/slurm.conf"), replacement)
	c.must(c.WriteFile("etc/slurm.conf", edited))
	c.must(c.StartSlurmctld(c.t.Context()))
}

func TestASecondPowerUpGetsAVMThatSlurmAccepts(t *testing.T) {
	t.Parallel()
	for name, wrapper := range map[string]string{
		"directly":          "",
		"through a wrapper": `%s "$@" >/dev/null; true`,
	} {
		t.Run(name, func(t *testing.T) {
			opts := lab.Options{Stuck: "node1"}
			if wrapper != "" {
				path := filepath.Join(t.TempDir(), "resume")
				script := "#!/bin/sh\n" + fmt.Sprintf(wrapper, filepath.Join(binDir, "slurm-tfe-resume")) + "\n"
				if err := os.WriteFile(path, []byte(script), 0o755); err != nil {
					t.Fatal(err)
				}
				opts.Conf = []string{"ResumeProgram=" + path}
			}
			c := start(t, opts)
			c.update("node1", "power_up")
			c.awaitLog("built: ")
			first := c.vm("node1")
			c.run("slurm-tfe-resume node1").exits(0)
			c.awaitLog(`(?s)built: .*requested: `)

			c.VMs.Age("node1")
			c.update("node1", "power_up")
			c.VMs.Boot("node1")
			c.awaitNode("node1", up)
			c.settled("node1")
			c.wantRuns(3)
			if c.vm("node1") == first {
				t.Error("Slurm accepted the old VM")
			}
		})
	}
}

func TestNoNodeStaysPoweredDownAndNotResponding(t *testing.T) {
	const healthy = `^idle\+cloud\+powered_down\|`
	c := start(t, lab.Options{Nodes: "node[1-2]", Conf: []string{"SuspendTimeout=8"}})
	c.bringUp("node[1-2]")
	c.run("slurm-tfe-suspend --wait node[1-2]").exits(0)
	c.settled()
	c.update("node2", "drain", "mine")
	c.update("node2", "resume")
	c.awaitNode("node1", "powered_down")
	matches(t, "node1", c.node("node1"), healthy)
	if c.Version == "22.05" { // 26.05 leaves no mark
		c.awaitNode("node2", `powered_down\+not_responding`)
	}

	c.run("slurm-tfe reconcile").exits(0)
	c.awaitNode("node2", healthy)
	c.run("scontrol reconfigure").exits(0)
	c.submit("true", "-N2")
	c.awaitVMs("node1", "node2")
	c.wantRuns(3)
}

func TestADeadVMIsDestroyedAndItsNodeReturnsToService(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"SlurmdTimeout=6"}, Settings: settings{"replace_dead_after": "1s"}})
	c.bringUp("node1")
	c.VMs.Crash("node1")
	c.awaitNode("node1", `^down.*\|Not responding`)
	c.run("slurm-tfe reconcile --replace-dead-after 1h").exits(0).lacks("destroyed")
	c.awaitText("reconcile", "node1.*not responding for over", func() string {
		return c.run("slurm-tfe reconcile").all
	})
	c.settled()
	c.awaitNode("node1", `^idle\+cloud\+powered_down\|none`)
	c.wantRuns(2)
}

func TestForceTakesADeadNodeWhoseJobIsStuckCompleting(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"SlurmdTimeout=45"}})
	c.bringUp("node[1-3]")
	jobs := []string{c.runJob("node1"), c.runJob("node2"), c.runJob("node3")}
	for _, name := range []string{"node1", "node2", "node3"} {
		c.VMs.Crash(name)
	}
	c.run("scancel", jobs[:2]...).exits(0)
	c.run("scontrol update requeue=0 jobid=" + jobs[2]).exits(0) // or it would ask for node3 again
	c.awaitJob(jobs[0], "COMPLETING")
	c.run("slurm-tfe-suspend --wait node1").exits(1, "it has a job")
	c.run("slurm-tfe-suspend --wait --force node1,node3").exits(0) // node3's job still seems to run
	c.awaitNode("node2", "not_responding")                         // until then, recover takes it to be healthy
	c.run("slurm-tfe recover --yes --force node2").exits(0)
	c.settled()
	c.awaitNode("node1", usable)
	c.awaitNode("node2", usable)
}

func TestAJobThatCannotFitIsTriedOnceAndSmallerOnesRun(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-8]", Settings: settings{"hold_off": "1s"}})
	c.ws.Edit(func(s *workspace.Settings) { s.Quota = 5 })
	big := c.submit("true", "-N8")
	c.awaitNode("node8", "held until")
	c.awaitVMs()
	c.awaitNode("node5", usable)
	c.run("scontrol update starttime=now jobid=" + big).exits(0)

	c.submit("true", "-N2")
	c.awaitNode("node2", up)
	c.awaitVMs("node1", "node2")
	c.run("scontrol show job", big).exits(0, "JobState=PENDING", "Restarts=1 ")
	if all, errored := c.countRuns(); all > 4 || errored != 1 {
		t.Errorf("%d runs, of which %d failed; want at most 4, and 1", all, errored)
	}
	c.run("scancel", big).exits(0)
	c.awaitNode("node8", usable)
}

func TestAJobThatCannotBeRequeuedIsWaitedForAndToldWhyItEnds(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"give_up_after": "1s"}})
	c.lock("alice")
	job := c.submit("true", "--no-requeue", "-w", "node1")
	c.awaitComment(job, "Your node is delayed: .*locked")
	c.lock("")
	c.awaitNode("node1", up)
	matches(t, "the job", c.Job(t.Context(), job), `^(CONFIGURING|RUNNING|COMPLETING|COMPLETED)\|node1`)

	c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: "No valid host was found"})
	c.run("srun -w node2 true").exits(1, "node2 could not start: the cloud has no room.*cannot be requeued")
}

func TestOnIncusNoJobStartsOnAVMThatIsGoing(t *testing.T) {
	c := start(t, lab.Options{
		Conf:      []string{"SuspendProgram=/bin/true"}, // the suspend is lost, so the VM stays
		Workspace: workspace.Options{Shape: workspace.Shape{Module: "incus", InstanceType: "incus_instance"}},
	})
	c.bringUp("node1")
	old := c.vm("node1")
	c.VMs.Crash("node1")
	c.update("node1", "power_down")
	c.awaitNode("node1", usable)

	c.pause(true)
	job := c.submit("true", "-w", "node1")
	c.awaitRun(2, "applying")
	c.VMs.Boot("node1")
	c.awaitNode("node1", `^idle\+cloud\+drain(\+powering_down)?\||^allocated\+cloud\|`)
	matches(t, "the job", c.Job(t.Context(), job), "^PENDING")
	c.pause(false)
	c.awaitNode("node1", up)
	c.awaitJob(job, `\|node1`)
	c.settled("node1")
	if c.vm("node1") == old {
		t.Error("the old VM is still there")
	}
	c.wantRuns(3)
}

func TestSlurmsOwnDrainIsNotTakenForAnAdministrators(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"Prolog=/bin/false"}})
	c.bringUp("node[1-2]")
	c.update("node2", "drain", "Prolog error seen, do not touch")
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", `^idle\+cloud\+drain\|Prolog`)
	c.run("scancel", job).exits(0)
	c.run("slurm-tfe recover --yes node[1-2]").exits(1, "node2.*an administrator took it out of service").
		lacks("node1.*a person")
	c.awaitNode("node1", `^idle\+cloud(\+powered_down)?\|none`)
}

func TestScalingWorksWithSlurmConfAsSitesWriteIt(t *testing.T) {
	c := start(t, lab.Options{Static: "static[1-2]"})
	c.awaitNode("static1", up)
	c.awaitNode("static2", up)
	c.must(c.WriteFile("etc/lab.conf", "PartitionName=login Nodes=static1\nSuspendExcParts=login\n"+
		"PartitionName=debug Nodes=static2 SuspendTime=INFINITE\n"))
	c.editSlurmConf(`^ClusterName=lab\n((?s:.*))^SuspendExcNodes=.*\n((?s:.*))`,
		"ClusterName=Lab\n${1}${2}Include %c.conf\n")
	c.run("slurm-tfe doctor").exits(0)
	c.run("slurm-tfe-suspend --wait static[1-2]").exits(1, `static\[1-2\]: it is a static node`)
	c.submit("true", "-w", "node1")
	c.awaitNode("node1", up)
}

func TestAVMThatIsNoLongerANodeIsReportedAndGoesOnlyWhenAsked(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"orphan_grace": "1ms"}})
	c.must(c.Configure(settings{"metrics_file": c.Path("log/metrics.prom")}))
	metrics := func() string {
		c.run("slurm-tfe reconcile").exits(0)
		return c.ReadFile("log/metrics.prom")
	}
	c.bringUp("node[1-2]")
	c.editSlurmConf(`^NodeName=node2 .*\n`, "")
	c.awaitText("the metrics", "^slurm_tfe_stray_vms 1$", metrics)
	c.run("slurm-tfe doctor").exits(0, `^warn +strays +node2: .*\n.*--no-slurm --force node2`)
	c.settled("node1", "node2")

	c.run("slurm-tfe-suspend --no-slurm --force --wait node2").exits(0)
	c.settled("node1")
	c.awaitText("the metrics", "^slurm_tfe_stray_vms 0$", metrics)
	c.run("slurm-tfe doctor").exits(0).lacks("strays")
	c.wantRuns(2)
}
