package acceptance

import (
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/probe"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestAJobMovesOnFromAVMThatMissesBootTimeout(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-2]", Stuck: "node1", Settings: settings{"boot_timeout": "8s"}})
	job := c.submit("sleep 600")
	c.awaitJob(job, `\|node1`)
	c.awaitJob(job, `\|node2`)
	c.awaitNode("node2", "allocated")
	c.awaitVMs("node2")
	c.run("slurm-tfe history --json node1").exits(0, `within 8s \(boot_timeout\)`, `"probe"`)
}

func TestAJobThatCannotBeRequeuedKeepsItsSlowVMAfterBootTimeout(t *testing.T) {
	c := start(t, lab.Options{Stuck: "node1", Settings: settings{"boot_timeout": "2s"}})
	job := c.submit("sleep 600", "--no-requeue", "-w", "node1")
	c.awaitLog("tell_job: .*did not register in time")
	c.VMs.Boot("node1")
	c.awaitJob(job, `RUNNING\|node1`)
	c.wantRuns(1)
}

func TestAHeterogeneousJobThatLacksAComponentReleasesTheOthers(t *testing.T) {
	c := start(t, lab.Options{Nodes: "cpu[1-2],gpu1", Settings: settings{"hold_off": "10m"}})
	c.ws.Fail(workspace.Create("gpu1"), workspace.Failure{Message: noQuota})
	job := c.submit("true", "-N2", "-w", "cpu[1-2]", ":", "-N1", "-w", "gpu1")
	c.awaitNode("gpu1", "held until")
	c.awaitLog("job " + job + " cannot start")
	c.awaitVMs()
	c.awaitJob(job, "PENDING")
	c.awaitComment(job+"+1", "The cloud is full")
}

func TestARealSlurmdAnswersUntilItDies(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	address := net.JoinHostPort(c.Addr, strconv.Itoa(c.SlurmdPort("node1")))
	if !probe.SlurmdAnswers(t.Context(), address, time.Minute) {
		t.Error("a live slurmd does not answer")
	}
	c.VMs.Crash("node1")
	c.await("it is silent", func() bool { return !probe.SlurmdAnswers(t.Context(), address, time.Second) })
}
