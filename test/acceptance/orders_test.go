package acceptance

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

const kept = `drain.*\|slurm-tfe: .*keep`

// idleSince returns when Slurm last started the node's idle clock.
func (c *cluster) idleSince(node string) time.Time {
	shown, _ := c.Slurm(c.t.Context(), "scontrol", "show", "node", node)
	at, _ := time.Parse("LastBusyTime=2006-01-02T15:04:05", regexp.MustCompile(`LastBusyTime=\S+`).FindString(shown))
	return at
}

// awaitJobWaiting waits until Slurm has looked at the job, and found it no node.
func (c *cluster) awaitJobWaiting(id string) {
	c.t.Helper()
	c.awaitText("job "+id, `^PENDING .*(ReqNodeNotAvail|DRAINED)`, func() string {
		return c.run("squeue -h -o", "%T %r", "-j", id).stdout
	})
}

func (c *cluster) neverRequeued(id string) {
	c.t.Helper()
	c.run("scontrol show job", id).exits(0, "Restarts=0")
}

func TestAWarmNodeOutlastsSuspendTimeOnlyWhileWeRun(t *testing.T) {
	const suspendTime = 20 * time.Second // the follower may be late by half of it
	c := start(t, lab.Options{Conf: []string{fmt.Sprint("SuspendTime=", suspendTime.Seconds())}})
	c.run("slurm-tfe warm node1 --for 1h --reason class").exits(0, "node1 will be up from")
	c.awaitNode("node1", up)
	vm, joined := c.vm("node1"), c.idleSince("node1")
	c.await("its idle clock restarts after SuspendTime", func() bool {
		return c.idleSince("node1").Sub(joined) > suspendTime+2*time.Second
	})
	c.run("grep -c", "node1 now responding", c.Path("log/slurmctld.log")).exits(0, "^1$") // it was never NOT_RESPONDING
	c.run("srun --immediate=20 -w node1 true").exits(0)
	c.wantRuns(1)

	c.killAgents()
	c.await("Slurm has suspended it", func() bool { return c.vm("node1") != vm })
	c.awaitNode("node1", up) // Slurm's hook has started a follower, which finds the order
	c.run("slurm-tfe warm --cancel node1").exits(0, "has ended")
	c.settled()
	c.awaitNode("node1", usable)
}

func TestReconcileStartsAStandingOrderWhoseSpareIsReplaced(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"warm": "[{nodes: 'node[1-4]', spare: 1}]"}})
	c.update("node1", "drain", "bad DIMM")
	c.run("slurm-tfe reconcile").exits(0, `1 spare of node\[1-4\]`)
	c.awaitNode("node2", up)
	job := c.submit("sleep 600")
	c.awaitJob(job, `RUNNING\|node2`)
	c.awaitNode("node3", up)
	c.awaitVMs("node2", "node3")

	c.must(c.Configure(settings{"warm": "[]"}))
	c.settled("node2")
	c.awaitJob(job, `RUNNING\|node2`)
	c.awaitNode("node1", `drain.*\|bad DIMM`)
}

func TestAKeptVMTakesNoJobAndGoesWhenItsKeepEnds(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"keep": "node2"}})
	c.must(c.Configure(settings{"metrics_file": c.Path("log/metrics.prom")}))
	c.bringUp("node[1-2]")
	vm := c.vm("node1")
	c.run("slurm-tfe keep node1 --reason", "GPU errors").exits(0, "The VM of node1 is kept until")
	matches(t, "node1", c.node("node1"), kept+".*GPU errors")
	c.update("node[1-2]", "power_down")
	c.awaitNode("node1", "drain.*powered_down")
	c.awaitNode("node2", "drain.*powered_down")
	c.awaitJobWaiting(c.submit("true", "-w", "node2"))
	job := c.submit("true", "-w", "node1")
	c.awaitJobWaiting(job)
	c.run("slurm-tfe reconcile").exits(0)
	matches(t, "the metrics", c.ReadFile("log/metrics.prom"), "^slurm_tfe_kept_vms 2$")
	c.wantRuns(1)

	c.run("slurm-tfe keep --cancel node1").exits(0, "has ended")
	c.awaitNode("node1", up)
	c.neverRequeued(job)
	if c.vm("node1") == vm {
		t.Error("node1 has its old VM")
	}
}

func TestKeepFailedKeepsAVMThatReachedResumeTimeout(t *testing.T) {
	c := start(t, lab.Options{
		Stuck: "node1", Conf: []string{"ResumeTimeout=12"}, Settings: settings{"keep_failed": "1h"},
	})
	c.run("slurm-tfe-resume --wait node1").exits(1, "ResumeTimeout")
	c.awaitNode("node1", kept+"_failed")
	c.awaitVMs("node1")
	c.wantRuns(1)

	c.run("slurm-tfe keep node1 --for 1s").exits(0) // this replaces the order, and then ends by itself
	c.awaitVMs()
	c.awaitNode("node1", usable)
}

func TestAJobThatComesDuringAPauseWaitsAndIsNotRequeued(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.pause(true)
	c.run("slurm-tfe-resume node2").exits(0)
	c.await("its run is queued", func() bool { return len(c.ws.Runs()) == 2 })

	c.spyOnSlurm("$(sleep 0.3)") // so the job would beat the drain, if pause did not wait for it
	c.run("slurm-tfe pause --reason upgrade").exits(0, "paused until you run slurm-tfe unpause", "still in progress")
	job := c.submit("true", "-w", "node3")
	c.awaitJobWaiting(job)
	c.pause(false)
	c.awaitNode("node2", up)
	c.update("node1", "power_down")
	c.awaitNode("node1", "drain.*powered_down")
	c.awaitVMs("node1", "node2")
	c.wantRuns(2)

	c.run("slurm-tfe unpause").exits(0, "The pause has ended")
	c.awaitNode("node3", up)
	c.neverRequeued(job)
	c.settled("node2", "node3")
	c.awaitNode("node1", usable)
	c.awaitNode("node4", usable)
}

func TestSuspendWhenIdleLetsAJobFinish(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node[1-2]")
	job := c.submit("until [ -e finish ]; do sleep 0.2; done", "-w", "node1")
	c.awaitJob(job, "RUNNING")
	c.run("slurm-tfe-suspend --when-idle node[1-3]").exits(0, "will be suspended when idle")
	c.awaitVMs("node1")
	c.awaitNode("node1", `^allocated.*drain.*takes no new job`)

	c.must(c.WriteFile("jobs/finish", ""))
	c.awaitJob(job, "COMPLETED")
	c.settled()
	c.neverRequeued(job)
	c.awaitNode("node1", usable)
}

func TestAnOrderThatIsADryRunOrAMistakeChangesNothing(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	look := func() string {
		return c.ReadFile("state/slurm-tfe/journal.json") +
			c.run("sinfo -h -N -O NodeList,StateComplete:80,Reason").stdout +
			fmt.Sprint(c.ws.Requests("^(POST|PATCH)"))
	}
	before := look()
	for line, want := range map[string]string{
		"slurm-tfe warm node[2-3] --for 1h":   `power_up node\[2-3\]`,
		"slurm-tfe keep node1":                `^slurm +drain node1`,
		"slurm-tfe pause --for 2h":            `^slurm +drain node\[2-4\]`,
		"slurm-tfe unpause":                   "not paused",
		"slurm-tfe-suspend --when-idle node1": `^target .*node1`,
	} {
		c.run(line, "--dry-run").exits(0, want, "nothing was changed")
	}
	for line, want := range map[string]string{
		"warm node2":                    "needs an end",
		"warm node9 --for 1h":           "Slurm does not know node9",
		"warm node2 --for 1h --spare 2": "--spare is 2",
		"warm node2 --for 1h --at noon": "is not a time",
		"warm --cancel node2":           "no command has given a warm order",
		"keep node1 --for 2":            "is not a length of time",
	} {
		c.run("slurm-tfe "+line).exits(2, want, "next: ")
	}
	if after := look(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}
