package acceptance

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// reconfigure restarts slurmctld with an edited slurm.conf.
func (c *cluster) reconfigure(replace ...string) {
	c.t.Helper()
	c.StopSlurmctld()
	c.must(c.WriteFile("etc/slurm.conf", strings.NewReplacer(replace...).Replace(c.ReadFile("etc/slurm.conf"))))
	c.must(c.StartSlurmctld(c.t.Context()))
}

func TestAStaticNodeThatIsExcludedByAFeatureIsSpared(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string]string{
		"SuspendExcNodes": "SuspendExcNodes=feature{static}",
		"a partition":     "SuspendExcParts=own\nPartitionName=own Nodes=feature{static}",
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, lab.Options{Static: "static1"})
			if c.Version == "22.05" {
				return // it has no feature{NAME}
			}
			c.reconfigure("SuspendExcNodes=static1\n", "", "NodeName=static1", "NodeName=static1 Features=static",
				"Default=YES", "Default=YES\n"+lines)
			c.awaitNode("static1", up)
			c.bringUp("node1")
			c.run("slurm-tfe-suspend --wait static1")
			c.awaitLog("it is a static node")
			c.settled("node1")
			matches(t, "static1", c.node("static1"), up)
			c.wantRuns(1)
		})
	}
}

func TestANodeThatIsExcludedForNowOutlivesItsWarmOrder(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-3]"})
	if c.Version == "22.05" {
		return // scontrol cannot set these
	}
	c.run("slurm-tfe warm node[1-3] --for 1h").exits(0)
	for _, name := range []string{"node1", "node2", "node3"} {
		c.awaitNode(name, up)
	}
	c.run("scontrol update SuspendExcNodes=node1").exits(0)
	c.run("scontrol update SuspendExcStates=RESERVED").exits(0)
	c.run("scontrol create reservation starttime=now duration=60 nodes=node2 users=" + c.Opts.User.Username).exits(0)
	c.awaitNode("node2", "reserved")
	c.run("slurm-tfe warm --cancel node[1-3]").exits(0)
	c.awaitVMs("node1", "node2")
	c.settled("node1", "node2")

	c.update("node[1-2]", "power_down")
	c.awaitVMs()
	c.awaitNode("node1", usable)
	c.submit("true", "-w", "node1")
	c.awaitVMs("node1")
}

func TestAJobWithNoRequeueIsToldThatItEndsOnlyIfSlurmDoesNotRequeueIt(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-2]", Conf: []string{
		"SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1,requeue_on_resume_failure",
		"ResumeTimeout=20",
	}})
	c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: noQuota})
	job := c.submit("true", "--no-requeue", "-w", "node2")
	want := `(?s)The cloud is full.*JobState=PENDING`
	if c.Version == "22.05" { // it ignores the parameter
		want = `(?s)so it ends.*JobState=NODE_FAIL`
	}
	c.awaitText("the job", want, func() string {
		shown := c.run("scontrol show job " + job).all
		return shown + shown // its state and its comment come in either order
	})
}

func TestANodeThatHasLeftItsLastPartitionIsShownAndDestroyed(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.run("scontrol update partitionname=all nodes=node[2-4]").exits(0)
	c.run("sinfo").exits(0).lacks(`node\[?1`)
	c.run("slurm-tfe status").exits(0, "node1").lacks("stray")
	c.update("node1", "power_down")
	c.awaitVMs()
	c.settled()
	c.wantRuns(2)
}

func TestAFailedRebootIsNotTakenForAnAdministratorsDrain(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"RebootProgram=/bin/true", "ResumeTimeout=15", "SlurmdTimeout=6"}})
	c.bringUp("node1")
	c.run("scontrol reboot node1").exits(0)
	c.awaitNode("node1", "reboot_issued")
	c.VMs.Crash("node1")
	c.awaitNode("node1", "reboot timed out")
	c.awaitText("why", "slurm_drain", func() string { return c.run("slurm-tfe why --json node1").all })
	c.run("slurm-tfe why node1").lacks("administrator")
}

func TestANodeThatIsExcludedForNowIsNoIdleVM(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-2]", Conf: []string{"SuspendTime=1"}})
	if c.Version == "22.05" {
		return // scontrol cannot set these
	}
	c.run("scontrol update SuspendExcNodes=node1").exits(0)
	c.run("scontrol update SuspendExcStates=RESERVED").exits(0)
	c.run("scontrol create reservation starttime=now duration=60 nodes=node2 users=" + c.Opts.User.Username).exits(0)
	c.awaitNode("node2", "reserved")
	c.bringUp("node[1-2]")
	c.must(c.Configure(settings{"give_up_after": "1s"}))
	c.run("slurm-tfe reconcile").exits(0)
	overdue := time.Now().Add(3 * time.Second)
	c.await("SuspendTime and give_up_after pass", func() bool { return time.Now().After(overdue) })
	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe status --json").exits(0).lacks("idle_vm")
	c.settled("node1", "node2")
}

func TestAJobThatIsHeldAfterARequeueHasNotStarted(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	job := c.runJob("node1")
	c.run("scontrol requeuehold State=SpecialExit " + job).exits(0)
	c.awaitJob(job, "SPECIAL_EXIT")
	matches(t, "why", c.run("slurm-tfe why --json "+job).all, "job_held")
}
