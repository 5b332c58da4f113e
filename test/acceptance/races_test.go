package acceptance

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestASuspendWhileTheBuildIsInFlight(t *testing.T) {
	eachEngine(t, lab.Options{}, func(c *cluster) {
		c.pause(true)
		c.update("node1", "power_up")
		c.awaitRun(1, "applying")
		c.run("slurm-tfe-suspend node1").exits(0)
		c.awaitNode("node1", `powered_down.*waiting for its VM`)
		c.pause(false)
		c.settled()
		c.awaitNode("node1", usable)
		c.wantRuns(2)
	})
}

func TestAJobWaitsForASuspendedNodesVMToGo(t *testing.T) {
	eachEngine(t, lab.Options{}, func(c *cluster) {
		c.bringUp("node1")
		old := c.vm("node1")
		c.pause(true)
		c.update("node1", "power_down")
		c.awaitNode("node1", `powered_down.*waiting for its VM`)
		job := c.submit("true", "-w", "node1")
		c.awaitText("why", "node1: it is drained until its VM is destroyed", func() string {
			return c.run("slurm-tfe why", job).all
		})
		c.pause(false)
		c.awaitNode("node1", up)
		c.settled("node1")
		if c.vm("node1") == old {
			c.t.Error("node1 has its old VM")
		}
	})
}

func TestAResumeWhileTheBuildAndTheDestroyAreStillToComeTakesThreeRuns(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.pause(true)
		c.update("node1", "power_up")
		c.awaitRun(1, "applying")
		c.update("node1", "power_down_force", "test")
		c.awaitNode("node1", `powered_down.*waiting for its VM`)
		c.VMs.Stick("node1")
		c.update("node1", "power_up")
		c.awaitLog("dropped: Slurm wants it again")
		matches(c.t, "the pool", c.ws.PoolValue(), `^\[\]$`)
		c.pause(false)
		c.awaitRun(3, "applied")
		c.VMs.Boot("node1")
		c.awaitNode("node1", up)
		c.settled("node1")
		c.wantRuns(3)
	})
}

func TestAResumeByHandWaitsForTheDestroyInFlight(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.pause(true)
	c.update("node1", "power_down")
	c.awaitRun(2, "applying")
	term := c.onTerminal("slurm-tfe-resume node1").shows("requested")
	c.pause(false)
	term.wait().exits(0, "ready")
	c.settled("node1")
	c.wantRuns(3)
}

func TestAVMFromBeforeSlurmAskedIsRebuiltOnceItHasLeftThePool(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.buildByHand("node1", `["node1"]`)
		c.ws.SetPool(`[]`)
		old := c.vm("node1")
		job := c.submit("true", "-w", "node1")
		c.awaitRun(3, "applied")
		c.VMs.Boot("node1")
		c.awaitNode("node1", up)
		c.settled("node1")
		if c.vm("node1") == old {
			c.t.Error("node1 has its old VM")
		}
		c.run("scontrol show job", job).exits(0, "Restarts=0")
	})
}

func TestSlurmdRestartsOnANodeThatWaitsToBeDestroyed(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	old := c.vm("node1")
	c.lock("user-1")
	c.update("node1", "power_down")
	c.awaitNode("node1", `powered_down.*waiting for its VM`)
	job := c.submit("true", "-w", "node1")
	c.VMs.Boot("node1")
	c.awaitNode("node1", `^idle\+cloud\+drain\|`)
	matches(t, "the job", c.Job(t.Context(), job), "PENDING")

	c.lock("")
	c.awaitRun(3, "applied")
	c.awaitNode("node1", up)
	c.settled("node1")
	if c.vm("node1") == old {
		t.Error("node1 has its old VM")
	}
}

func TestThePoolIsEditedByHandMeanwhile(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.update("node1", "power_up")
	c.awaitRun(1, "applying")
	c.update("node2", "power_up")
	c.awaitText("the pool", "node2", c.ws.PoolValue)
	c.VMs.Stick("node1")
	c.ws.SetPool(`["builder1"]`)
	c.pause(false)
	c.awaitNode("node2", up)
	matches(t, "the pool", c.ws.PoolValue(), `^\["builder1","node1","node2"\]$`)
}

func TestARebootingNodeIsLeftAlone(t *testing.T) {
	c := start(t, lab.Options{
		Conf: []string{"RebootProgram=/bin/true"}, Workspace: workspace.Options{Pool: []string{"node1"}},
	})
	c.awaitNode("node1", up)
	c.claimed()
	c.run("scontrol reboot node1").exits(0)
	c.awaitNode("node1", "reboot")
	c.run("slurm-tfe-suspend --wait --force node1").exits(1, "it is rebooting")
	c.run("slurm-tfe reconcile --orphan-grace 0s").exits(0)
	c.settled("node1")
	c.untouched()
}
