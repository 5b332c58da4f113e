package acceptance

import (
	"fmt"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestThreeNewVMsThatSlurmctldCannotReachHoldTheirKind(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"SlurmdTimeout=6"}, Settings: settings{"hold_off": "5m"}})
	c.bringUp("node[1-3]")
	nodes := []string{"node1", "node2", "node3"}
	for _, node := range nodes {
		c.VMs.Crash(node) // to slurmctld, that is the same as a firewall
	}
	for _, node := range nodes {
		c.awaitNode(node, `^down.*\|Not responding`)
	}
	c.run("slurm-tfe reconcile").exits(0, "slurmctld cannot reach it")
	c.awaitNode("node4", "slurm-tfe: no answer")
	c.run("slurm-tfe status").exits(0, "3 new VMs in a row did not work", "the probe of node.* found: .*refused")
	c.run("slurm-tfe recover --yes node4").exits(0)
	c.run("slurm-tfe status").exits(0).lacks("in a row")
}

func TestAVMWhoseApplyCouldNotSaveTheStateIsUntrackedUntilAPersonHasLooked(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.LosesState = true })
	c.update("node1", "power_up")
	c.awaitLog("built: it has its VM")
	c.ws.Edit(func(s *workspace.Settings) { s.LosesState = false })
	c.run("slurm-tfe-suspend --force --wait node1").exits(1, "is not in Terraform's state").lacks("its VM is gone")
	c.run("slurm-tfe status").exits(0, "^problem +node1: its VM was built, but", "slurm-tfe recover node1")
	c.run("slurm-tfe recover --yes").exits(0, "No node needs to be recovered")
	c.run("slurm-tfe recover --yes node1").exits(0, "a person has dealt with its untracked VM")
	c.run("slurm-tfe status").exits(0, "Found no problem")
}

func TestARunThatCannotFetchItsCodeHoldsTheCluster(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"hold_off": "5m"}})
	c.ws.Edit(func(s *workspace.Settings) { s.CannotFetch = true })
	job := c.submit("true", "-N2")
	c.awaitNode("node4", "slurm-tfe: workspace")
	c.run("slurm-tfe status").exits(0, "Scaling has stopped", "runs fail before Terraform starts", "from git")
	c.run("slurm-tfe why", job).exits(0, "runs fail before Terraform starts")
}

func TestStatusDoesNotPromiseAWarmOrderForNodesThatAreGone(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"warm": "[{nodes: 'old[1-2]', when: 'Mon 03:00-03:01'}]"}})
	c.run("slurm-tfe status").exits(0, `Slurm does not know old\[1-2\]`, "correct or remove the entry at")
}

func TestHistoryHasAJobsWholeWaitAndNamesTheOwnerOfALostJob(t *testing.T) {
	c := start(t, lab.Options{Stuck: "node[1-3]"})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics")}))
	runs, cancelled := c.submit("date +%s; false", "-w", "node1"), c.submit("true", "-w", "node2")
	lost := c.submit("true", "-w", "node3", "--no-requeue")
	c.awaitVMs("node1", "node2", "node3")
	allocated := c.run("env SLURM_TIME_FORMAT=%s squeue -h -o %S -j", runs).exits(0).stdout
	c.run("slurm-tfe reconcile").exits(0)

	c.VMs.Boot("node1")
	c.update("node3", "power_down_force", "a test")
	c.awaitJob(runs, "FAILED")
	c.run("scancel", cancelled).exits(0)
	c.run("slurm-tfe reconcile").exits(0)

	var from, to float64
	_, err := fmt.Sscan(allocated+c.ReadFile("jobs/"+runs+".out"), &from, &to)
	c.must(err)
	const launch = 5 // seconds, on a busy machine
	waits := decode[diagnose.History](c.run("slurm-tfe history --json")).Waits
	if len(waits) != 1 || waits[0].Count != 1 || waits[0].Median > to-from || waits[0].Median < to-from-launch {
		t.Errorf("the job waited %v seconds, and history has %+v", to-from, waits)
	}
	matches(t, "the metrics", c.ReadFile("run/metrics"), "^slurm_tfe_job_wait_seconds_count 1$")
	c.run("slurm-tfe history").exits(0, " "+lost+" +"+c.Opts.User.Username+" +lost", "WHOLE WAIT").
		lacks("gave up after")
}
