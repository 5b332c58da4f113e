package acceptance

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

const unknownVM = `drain.*\|slurm-tfe: unknown: +it has a VM that Slurm does not know of`

// restartWithState restarts slurmctld with the state in that folder, and leaves the one that it had in another.
func (c *cluster) restartWithState(from, to string) {
	c.t.Helper()
	c.StopSlurmctld()
	move := func(from, to string) {
		c.must(os.MkdirAll(c.Path(to), 0o755))
		paths, _ := filepath.Glob(c.Path(from + "/*"))
		for _, path := range paths {
			if filepath.Base(path) != "slurm-tfe" {
				c.must(os.Rename(path, filepath.Join(c.Path(to), filepath.Base(path))))
			}
		}
	}
	move("state", to)
	move(from, "state")
	c.must(c.StartSlurmctld(c.t.Context()))
}

func TestJobsComeBackAfterSlurmctldHasRunWithoutItsState(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"orphan_grace": "0s"}})
	c.bringUp("node[1-3]")
	jobs := []string{c.runJob("node1"), c.runJob("node2"), c.runJob("node3")}
	first := c.vm("node1")
	c.restartWithState("run/none", "run/good")

	landed := c.submit("sleep 600")
	c.awaitJob(landed, `RUNNING\|node4`)
	c.run("slurm-tfe reconcile").exits(0)
	for _, name := range []string{"node1", "node2", "node3"} {
		c.awaitNode(name, unknownVM)
	}
	c.run("slurm-tfe status").exits(0, `^problem +node\[1-3\]: it has a VM, or is in the pool, without`,
		`slurm-tfe-suspend node\[1-3\]`)
	c.run("slurm-tfe recover node1").exits(1, "nobody has given that VM up")
	c.run("slurm-tfe-suspend --force --wait node4").exits(0)
	c.run("scancel", landed).exits(0)
	c.settled("node1", "node2", "node3")

	c.restartWithState("run/good", "run/bad")
	for _, job := range jobs {
		c.awaitJob(job, "RUNNING")
	}
	c.awaitText("status", "Found no problem", func() string {
		c.run("slurm-tfe reconcile")
		return c.run("slurm-tfe status").all
	})
	if c.vm("node1") != first {
		t.Error("the VM of node1 was replaced")
	}
}

func TestAVMThatAPersonBuiltStaysUntilTheyHaveItDestroyed(t *testing.T) {
	eachRoute(t, lab.Options{Settings: settings{"orphan_grace": "0s"}}, func(c *cluster) {
		c.buildByHand("node1", `["node1"]`)
		c.run("slurm-tfe reconcile").exits(0, "unknown_vm +node1")
		c.awaitNode("node1", unknownVM)
		c.run("slurm-tfe reconcile").exits(0).lacks(".")
		c.run("slurm-tfe why node1").exits(0, "nobody has given that VM up", "slurm-tfe keep node1")
		c.settled("node1")

		c.run("slurm-tfe-suspend --wait node1").exits(0)
		c.settled()
		c.awaitNode("node1", usable)
	})
}

var noSuspendHook = []string{"SuspendProgram=/bin/true"}

// loseSuspend has Slurm power down nodes that are up, in a lab with noSuspendHook.
func (c *cluster) loseSuspend(nodes ...string) {
	c.t.Helper()
	c.await("the journal knows under which slurmctld they are up", func() bool {
		c.run("slurm-tfe reconcile").exits(0)
		return strings.Count(c.ReadFile("state/slurm-tfe/journal.json"), `"up_under"`) >= len(nodes)
	})
	c.update(strings.Join(nodes, ","), "power_down")
	for _, node := range nodes {
		c.awaitNode(node, usable)
	}
}

func TestAVMWhoseSuspendHookIsLostIsDestroyedAllTheSame(t *testing.T) {
	c := start(t, lab.Options{Conf: noSuspendHook, Settings: settings{"orphan_grace": "0s"}})
	c.bringUp("node1")
	c.loseSuspend("node1")
	c.run("slurm-tfe reconcile").exits(0, "orphan +node1")
	c.settled()
}

func TestAHaltedNodeIsLeftToSuspendTimeAndThenReturnsToService(t *testing.T) {
	// Without idle_on_node_suspend, Slurm leaves it down.
	c := start(t, lab.Options{Conf: []string{"SlurmdTimeout=6", "SlurmctldParameters=power_save_interval=1"}})
	c.bringUp("node1")
	c.VMs.Crash("node1")
	c.awaitNode("node1", `^down.*\|Not responding`)
	c.run("slurm-tfe reconcile").exits(0).lacks("destroyed")
	c.run("slurm-tfe status").exits(0, "^problem +node1: Slurm has set it down", "after SuspendTime")
	c.settled("node1")

	c.appendConf("SuspendTime=1")
	c.StopSlurmctld()
	c.must(c.StartSlurmctld(t.Context()))
	c.settled()
	c.awaitNode("node1", usable)
}

func TestReplaceDeadAfterSparesAVMThatAnswersOnItsSSHPort(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"SlurmdTimeout=6"}, Settings: settings{"replace_dead_after": "1ms"}})
	c.bringUp("node1")
	sshd, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(c.Addr, strconv.Itoa(c.SSHPort())))
	c.must(err)
	defer sshd.Close()
	c.VMs.Crash("node1")
	c.awaitNode("node1", `^down.*\|Not responding`)
	c.run("slurm-tfe reconcile").exits(0).lacks("destroyed")
	c.settled("node1")

	c.must(sshd.Close())
	c.run("slurm-tfe reconcile").exits(0, "node1.*not responding for over")
	c.settled()
}

func TestAKeepAndAPauseOutliveADamagedJournal(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"orphan_grace": "0s"}})
	c.bringUp("node1")
	c.run("slurm-tfe keep node1 --for 3h").exits(0)
	c.update("node1", "power_down")
	c.awaitNode("node1", `powered_down.*\|slurm-tfe: kept`)
	c.run("slurm-tfe pause --for 2h").exits(0)
	c.killAgents()
	c.must(c.WriteFile("state/slurm-tfe/journal.json", "{"))

	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe status").exits(0, "Scaling is paused", "pause scaling until", "keep the VM of node1 until")
	c.run("slurm-tfe unpause").exits(0)
	c.awaitNode("node2", usable)
	c.awaitVMs("node1")
}

func TestAPauseFirstServesAJobThatHasItsNode(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.run("slurm-tfe-resume node1").exits(0)
	job := c.submit("sleep 600", "--no-requeue", "-w", "node2")
	c.awaitLog("write_pool: add node2")
	c.run("slurm-tfe pause").exits(0, "Jobs already wait for node2, so those VMs are built first")
	c.pause(false)
	c.awaitJob(job, `RUNNING\|node2`)
}
