package acceptance

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
)

func startWithBackup(t *testing.T, state lab.BackupState) *cluster {
	need.Root(t)
	c := start(t, lab.Options{Backup: state, Conf: []string{"MessageTimeout=3"}})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics")}))
	c.must(c.StartBackup(t.Context()))
	return c
}

func (c *cluster) runOnBackup(line string) result {
	c.t.Helper()
	words := strings.Fields(line)
	return c.runCommand(c.OnBackup(c.t.Context(), words[0], words[1:]...))
}

func (c *cluster) backupLog() string { return c.ReadFile("backup/log/slurm_resume.log") }

// staysQuiet checks that the timer of a controller that stands by does nothing.
func (c *cluster) staysQuiet(run func(string) result) {
	c.t.Helper()
	before := len(c.ws.Requests(""))
	run("slurm-tfe reconcile").exits(0).lacks(".")
	if requests := c.ws.Requests("")[before:]; len(requests) > 0 {
		c.t.Errorf("it has asked the workspace: %v", requests)
	}
}

func (c *cluster) awaitTakeover() {
	c.t.Helper()
	c.StopSlurmctld()
	c.awaitText("the backup's log", "Running as primary", func() string {
		return c.ReadFile("backup/log/slurmctld.log")
	})
}

// returnDuringARun brings the primary back while the backup waits for the plan of a new node.
func (c *cluster) returnDuringARun(node string) {
	c.t.Helper()
	runs := len(c.ws.Runs())
	c.noWorker(true)
	c.update(node, "power_up")
	c.await("the backup has queued a run", func() bool { return len(c.ws.Runs()) > runs })
	mark := len(c.backupLog())
	if c.Version != "22.05" { // asked to give way, it takes 30 s, and the primary may read a state that is half saved
		c.StopBackup()
	}
	c.must(c.StartSlurmctld(c.t.Context()))
	c.noWorker(false)
	c.await("the backup's follower has left", func() bool { return len(c.Agents("")) == 0 })
	if log := c.backupLog()[mark:]; strings.Contains(log, "confirm:") || strings.Contains(log, "write_pool:") {
		c.t.Errorf("the backup has acted beside the primary:\n%s", log)
	}
}

func TestABackupThatSharesTheStateTakesOverAndHandsBack(t *testing.T) {
	c := startWithBackup(t, lab.SharedState)
	c.bringUp("node1")
	c.staysQuiet(c.runOnBackup)

	c.awaitTakeover()
	c.runOnBackup("slurm-tfe-resume --wait node2").exits(0, "ready")
	c.settled("node1", "node2")
	c.staysQuiet(func(line string) result { return c.run(line) })
	c.run("slurm-tfe pause").exits(1, "run this on backup")

	c.returnDuringARun("node3")
	c.run("slurm-tfe reconcile").exits(0)
	c.settled("node1", "node2", "node3")
	c.wantRuns(3)
	c.staysQuiet(c.runOnBackup)
}

func TestABackupWithItsOwnStateChangesNothingAndDoesNotSlowThePrimary(t *testing.T) {
	c := startWithBackup(t, lab.OwnState)
	messages := c.webhook(func(*http.Request) {})
	c.spyOnSlurm("$(hostname)")
	c.staysQuiet(c.runOnBackup)
	c.runOnBackup("slurm-tfe-resume node1").exits(1, "is the controller in charge")
	c.runOnBackup("slurm-tfe-resume --no-slurm node1").exits(1, "is the controller in charge")

	c.must(os.Remove(c.Path("spy/calls")))
	c.run("slurm-tfe warm node1 --for 1h").exits(0)
	c.awaitNode("node1", up)
	c.run("slurm-tfe reconcile").exits(0)
	c.run("slurm-tfe warm --cancel node1").exits(0)
	c.settled()
	if calls := c.ReadFile("spy/calls"); strings.Contains(calls, "scontrol ping") {
		t.Errorf("the primary has waited for the backup:\n%s", calls)
	}
	if _, err := os.Stat(c.Path("backup/run/metrics")); err == nil {
		t.Error("the backup has written metrics")
	}

	c.bringUp("node2")
	c.received(messages)
	check := c.changesNothing()
	c.runOnBackup("slurm-tfe init --claim").exits(1, "is the controller in charge")
	c.runOnBackup("slurm-tfe status").exits(0).lacks("init --claim")
	if c.Version == "22.05" { // it takes over, and knows of no node that is up
		c.awaitTakeover()
		c.runOnBackup("slurm-tfe reconcile").exits(1, otherState)
		c.runOnBackup("slurm-tfe-resume --wait --no-slurm node3").exits(1, otherState)
		c.must(c.StartSlurmctld(t.Context()))
		c.await("the backup's follower has left", func() bool { return len(c.Agents("")) == 0 })
	} else { // it never takes over
		c.StopSlurmctld()
		c.staysQuiet(c.runOnBackup)
		c.run("slurm-tfe reconcile").exits(1, "slurmctld does not answer")
		c.must(c.StartSlurmctld(t.Context()))
	}
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitNode("node2", up)
	check()
}
