package acceptance

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestAnIdleVMMakesRoomForAnInteractiveJobThatIsToldAtItsTerminal(t *testing.T) {
	c := start(t, lab.Options{Nodes: "cpu[1-2],gpu1"})
	c.bringUp("cpu[1-2]")
	c.ws.Edit(func(s *workspace.Settings) { s.Quota = 2 })
	c.run("salloc -w gpu1 srun true").exits(0, "slurm-tfe: The cloud is full; making room for your node")
	c.settled("cpu2", "gpu1")
	c.wantRuns(1 + 3)
	c.run("slurm-tfe history").exits(0, `room +cpu1 .*suspended now to make room for gpu1`)
}

func TestAWaitingJobHasItsLineForOnlyAsLongAsThatIsTrue(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe pause --for 2h").exits(0)
	job, tasks := c.submit("sleep 600", "-w", "node1"), c.submit("sleep 600", "--array=1-50", "-w", "node2")
	held := c.submit("true", "--hold")
	c.awaitComment(job, `^slurm-tfe: Paused for maintenance until \d\d:\d\d;;$`)
	c.awaitComment(tasks, `^slurm-tfe: Paused for maintenance`)
	c.awaitComment(held, `^\(null\)$`)

	c.pause(true)
	c.run("slurm-tfe unpause").exits(0)
	c.awaitComment(job, "Starting a node for you; this takes a few minutes")
	c.pause(false)
	const none = `\A((\(null\))?\n)+\z`
	c.awaitComment(job, none)
	c.awaitComment(tasks, none)
	c.run("scancel", job, tasks, held).exits(0)
}
