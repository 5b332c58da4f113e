package acceptance

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestRecoverAsksThenClearsTheVMAndReturnsTheNode(t *testing.T) {
	eachRoute(t, lab.Options{NoHooks: true, Conf: []string{"ResumeTimeout=2"}}, func(c *cluster) {
		c.run("slurm-tfe recover").exits(0, "No node needs to be recovered")
		c.buildByHand("node1", `["node1"]`)
		c.timeOut("node1")
		c.timeOut("node2")
		c.update("node3", "drain", "mine")

		c.run("slurm-tfe recover").exits(1, `pool +remove node1`, `idle node2`, "nothing was changed", "--yes").
			lacks("node3")
		c.run("slurm-tfe recover --dry-run").exits(0, `run +suspend node1`)
		c.onTerminal("slurm-tfe recover").shows(`Go ahead\?`).types("\n").wait().exits(1, "nothing was changed")
		c.untouched()
		matches(c.t, "node2", c.node("node2"), "^down")

		c.onTerminal("slurm-tfe recover").shows(`Go ahead\?`).types("y\n").wait().exits(0)
		c.settled()
		matches(c.t, "node1", c.node("node1"), usable)
		matches(c.t, "node2", c.node("node2"), usable)
		matches(c.t, "node3", c.node("node3"), `\|mine`)
	})
}

func TestRecoverNeedsTheNameAndForceForAPersonsReason(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	vm := c.vm("node1")
	c.update("node[1-2]", "drain", "bad DIMM")
	c.run("slurm-tfe recover --yes --force").exits(2, "need the names")
	c.run("slurm-tfe recover --yes node[1-2]").exits(1, "an administrator took it out of service: bad DIMM", "--force")
	c.run("slurm-tfe recover --yes --force node[1-2]").exits(0)
	c.awaitNode("node1", up)
	c.awaitNode("node2", usable)
	c.settled("node1")
	if c.vm("node1") != vm {
		t.Error("a healthy VM was replaced")
	}
}

func TestRecoverLiftsHolds(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota, Times: 1})
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", "held until")
	c.run("slurm-tfe why", job).exits(0, "back in service at", "the cause: Quota exceeded",
		"to fix it: .*raise the quota", "next: to try again now, run slurm-tfe recover \\S+$", "runs/run-Lab0001")
	c.run("slurm-tfe recover --yes")
	c.awaitNode("node1", up)
	c.awaitNode("node4", usable)
	c.settled("node1")
}

func TestRecoverBuildsANodeWhoseRequestWasLost(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", poweringUp)
	c.run("slurm-tfe recover --yes").exits(0, "node1 +ready")
	c.run("scontrol show job", job).exits(0, "Restarts=0")
}

func TestRecoverRebuildGivesAFreshVM(t *testing.T) {
	c := start(t, lab.Options{Static: "static1"})
	c.bringUp("node[1-2]")
	c.runJob("node2")
	old, busy := c.vm("node1"), c.vm("node2")
	c.run("slurm-tfe recover --yes --rebuild node[1-2],static1").exits(1, "node2: it has a job",
		"static1: it is static", "node1 +ready")
	c.settled("node1", "node2")
	if c.vm("node1") == old || c.vm("node2") != busy {
		t.Errorf("node1 went from %s to %s, and the busy node2 from %s to %s", old, c.vm("node1"), busy, c.vm("node2"))
	}
}

func TestInitCreatesThePoolAndNeverOverwrites(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.Variables = s.Variables[1:] })
	c.run("slurm-tfe init --dry-run").exits(0, "would create")
	c.untouched()
	c.run("slurm-tfe init --proxy-url", c.ws.ProxyURL()).exits(1, "add it in the workspace")
	c.run("slurm-tfe init").exits(0,
		"Created the variable pool", "^ResumeFailProgram="+binDir+"/slurm-tfe-resume-fail$",
		"tfe_workspace: "+workspace.ID, `^pool += var.pool$`)
	c.bringUp("node1")
	c.run("slurm-tfe init").exits(0, "left as it is")
	c.settled("node1")
}
