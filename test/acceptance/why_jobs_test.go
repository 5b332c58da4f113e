package acceptance

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// awaitWhy waits until why says what the pattern matches.
func (c *cluster) awaitWhy(pattern string, subjects ...string) {
	c.t.Helper()
	c.awaitText("why", pattern, func() string { return c.run("slurm-tfe why", subjects...).all })
}

func TestWhyTellsTheWaitAndTheCauseOfARequeuedJob(t *testing.T) {
	c := start(t, lab.Options{Stuck: "node1", Conf: []string{"ResumeTimeout=4"}})
	job := c.submit("true", "-w", "node1")
	c.awaitWhy(`^job ` + job + ` is PENDING: ` +
		`it was requeued, and Slurm makes it wait until \d\d:\d\d.*\(in \d minutes?\)\n` +
		` +the cause: node1 could not start: .*ResumeTimeout(.*\n)+ +expected start: after \d\d:\d\d .*no history`)
}

func TestWhyPassesOnAWaitThatIsSlurmsOwn(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"PartitionName=shut Nodes=ALL State=DOWN"}})
	down, held := c.submit("true", "-p", "shut"), c.submit("true", "--hold")
	after := c.submit("true", "--dependency=afterok:"+held)
	c.awaitPending(down, "PartitionDown")
	c.awaitPending(after, "Dependency")
	c.run("slurm-tfe why").exits(0, "its partition, shut, is down", "PartitionName=shut State=UP", "it is held",
		"scontrol release "+held+"$", "waits for another job", "nothing to do with scaling")

	c.run("scontrol update jobid="+down, "admincomment=slurm-tfe: a | b").exits(0)
	c.run("scancel", down).exits(0)
	c.awaitJob(down, "CANCELLED")
	c.run("slurm-tfe why", down).exits(0, "is CANCELLED", `it was cancelled\n +it ended at \d\d:\d\d \(.* ago\)`,
		`slurm-tfe was: a \| b$`)
	c.run("slurm-tfe why").exits(0).lacks("CANCELLED")
}

func TestWhySeesADeadVMUnderAJobBeforeSlurmDoes(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	job := c.runJob("node1")
	c.run("slurm-tfe why", job).exits(0, "node1: it has started")
	c.VMs.Crash("node1")
	c.awaitWhy("node1: the job is on this node, but its slurmd .*may have crashed", job)
	c.run("scancel", job).exits(0)
}

func TestWhyGroupsAnArrayAndReadsNothingOfTheWorkspace(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node4")
	c.runJob("node4")
	before := len(c.ws.Requests(""))
	c.run("slurm-tfe why node1 node4").exits(0, "node1: it is powered down", "node4: it is up")
	if requests := c.ws.Requests("")[before:]; len(requests) > 0 {
		t.Errorf("why made requests: %v", requests)
	}

	c.VMs.Stick("node[1-3]")
	array := c.submit("true", "--array=1-3")
	c.awaitWhy(`^jobs ` + array + `_\[1-3\] are CONFIGURING on node\[1-3\]: its VM is built` +
		`(.*\n)+ +expected start: .*usually takes`)
}

func TestAnOrdinaryUserIsToldNothingOfTheToken(t *testing.T) {
	c := startUnprivileged(t)
	c.pause(true)
	job := c.submit("true", "-w", "node1")
	c.awaitRun(1, "applying")
	c.runAs("nobody", "slurm-tfe why "+job).exits(0, "is CONFIGURING on node1", "^unknown +journal: only an").
		lacks("(?i)token|run-Lab|denied")
	c.runAs("nobody", "slurm-tfe status").exits(0, "^Scaling could not be checked",
		"only an administrator can read it").lacks("(?i)token")
}

func TestWhyAnswersFromTheJobWhenSlurmHidesItsNodes(t *testing.T) {
	need.Root(t)
	c := start(t, lab.Options{User: lookup(t, "daemon"), Conf: []string{"PrivateData=cloud,nodes"}})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota})
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", "held until")
	c.awaitComment(job, "The cloud is full")
	c.runAs("nobody", "slurm-tfe why "+job).exits(0, `\Ajob `+job+" is PENDING", "The cloud is full", "^unknown +slurm")
	c.runAs("nobody", "slurm-tfe why node1").exits(1, "name your job instead")
}

func TestWhyKnowsTheCapOnNodesThatAreUp(t *testing.T) {
	c := start(t, lab.Options{
		Conf: []string{"SlurmctldParameters=idle_on_node_suspend,power_save_interval=1,max_powered_nodes=1"},
	})
	if c.Version == "22.05" {
		return // it has no such cap
	}
	c.bringUp("node1")
	job := c.submit("true", "-w", "node2")
	c.awaitWhy(`as many are powered up as the cluster allows(.*\n)+.*max_powered_nodes`, job)
}

func TestARefusedPlanIsExplainedByEveryReport(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node4", "held until this is fixed")
	c.awaitNode("node1", "^idle.*power(ing|ed)_down")
	c.awaitJob(job, "PENDING")
	for _, command := range []string{"why " + job, "status", "history --failures", "history --failures node4"} {
		c.run("slurm-tfe "+command).exits(0, "volume.* would be replaced", "http.*/runs/run-Lab0001$",
			"next: revert the change")
	}
}

func TestStatusSeesALockBeforeAnyRunDoes(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe status").exits(0,
		`^Scaling is working\. \d+ VMs are billed \(0 pool, \d+ static\)\. Found no problem\.$`)
	c.lock("user-1")
	c.run("slurm-tfe status").exits(0, "^Scaling is delayed", "no new run can start: the workspace is locked by user-1")
}
