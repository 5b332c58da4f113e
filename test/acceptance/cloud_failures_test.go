package acceptance

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// The errors are worded as OpenStack's provider and Terraform word them.
const (
	refused = "Error creating OpenStack server: Expected HTTP response code [200 202] when accessing " +
		"[POST https://compute.example.com:8774/v2.1/servers], but got "
	noQuota = refused + `403 instead: {"forbidden": {"code": 403, "message": "Quota exceeded for cores: ` +
		`Requested 8, but already used 96 of 100 cores"}}`
	sshDropped = `error executing "/tmp/terraform_1234567890.sh": wait: ` +
		`remote command exited without exit status or exit signal`
	sshDenied = "timeout - last error: SSH authentication failed (tf@192.0.2.5:22): ssh: handshake failed: " +
		"ssh: unable to authenticate, attempted methods [none publickey], no supported methods remain"
)

// cause returns the pattern for a failure's cause, which the proxy hides.
func (c *cluster) cause(message string) string {
	if c.Opts.Proxy {
		return `run run-Lab\d+ errored`
	}
	return regexp.QuoteMeta(message)
}

// awaitFailure waits until Slurm shows the node so, and the log has the cause, of which Slurm gets only the gist.
func (c *cluster) awaitFailure(name, inSlurm, cause string) {
	c.t.Helper()
	c.awaitNode(name, inSlurm)
	c.awaitLog(cause)
}

func TestAFailedNodeGoesBackWithItsCauseAndTheOthersCarryOn(t *testing.T) {
	t.Parallel()
	for name, tainted := range map[string]bool{"nothing made": false, "tainted": true} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, lab.Options{}, func(c *cluster) {
				const message = "Error creating OpenStack server: " +
					"Invalid request due to incorrect syntax or missing required parameters."
				c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: message, Tainted: tainted})
				c.update("node[1-2]", "power_up")
				c.awaitRun(1, "errored")
				first := c.vm("node1")
				c.awaitFailure("node2", `drain.*powered_down.*\|slurm-tfe: .* \(held until`, c.cause(message))
				c.awaitNode("node1", up)
				c.awaitVMs("node1")
				if c.vm("node1") != first {
					c.t.Error("node1 was rebuilt")
				}
				matches(c.t, "node3", c.node("node3"), usable)
				// The failed run destroyed the provisioner, to replace it, and got no further.
				if runs := c.ws.Runs(); !slices.Contains(runs[len(runs)-1].Targets, c.ws.Shape().Provisioner()) {
					c.t.Error("the last run left the provisioner out")
				}
			})
		})
	}
}

func TestQuotaHoldsTheKindAndTheJobMovesToAnother(t *testing.T) {
	c := start(t, lab.Options{Nodes: "big[1-3],small1"})
	c.ws.Edit(func(s *workspace.Settings) { s.TextLogs = true })
	c.ws.Fail(workspace.Create("big3"), workspace.Failure{Message: noQuota})
	c.ws.Fail(workspace.Create("big2"), workspace.Failure{Message: noQuota})
	c.update("big1", "drain", "mine")
	job := c.submit("true")
	c.awaitJob(job, `\|small1`)
	c.awaitLog("release_job: ")
	c.awaitNode("big2", `drain.*\|slurm-tfe: quota:   the cloud's quota is used up .held until`)
	if failures := strings.Count(c.Log(), "failed: "); failures != 1 {
		t.Errorf("the job failed on %d nodes of the kind, want 1", failures)
	}
	matches(t, "big1", c.node("big1"), `\|mine$`)
	c.awaitVMs("small1")
	c.awaitNode("big3", "held until")
	c.run("slurm-tfe status").exits(0, `^held +big\S+ +no +no`,
		`^problem +big\S+ the big\* nodes cannot start: Quota exceeded`,
		`^held +big\[2-3\]: drained .*back in service at`)
}

func TestAJobWithANodeThatWasUpKeepsSlurmsWait(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: noQuota})
	job := c.submit("true", "-N2", "-w", "node[1-2]")
	c.awaitNode("node2", "held until")
	c.awaitText("why", "it was requeued, and Slurm makes it wait until", func() string {
		return c.run("slurm-tfe why", job).all
	})
	if strings.Contains(c.Log(), "release_job") {
		t.Error("the wait was skipped")
	}
}

func TestHoldsLiftByThemselves(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"hold_off": "3s"}})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota, Times: 1})
	job := c.submit("true", "-w", "node1")
	c.awaitLog(`held: for 3s: Quota.* nodes=node\[1-4\]`)
	c.awaitNode("node1", up)
	c.awaitNode("node4", usable)
	c.awaitJob(job, `\|node1`)
	c.settled("node1")
}

func TestAResumeByHandEndsOnlyThatNodesHold(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota, Times: 1})
	c.run("slurm-tfe-resume --wait node1").exits(1, "Quota exceeded")
	c.awaitText("status", `held +node\[1-4\] +no +no`, func() string { return c.run("slurm-tfe status").all })
	c.run("slurm-tfe-resume --wait node2").exits(0, `^node2 +ready`)
	matches(t, "node2", c.node("node2"), `^idle\+cloud\|`)
	c.run("slurm-tfe status").exits(0, `^held +node\[1,3-4\]: drained`)
}

func TestNodesThatKeepTimingOutAreHeldLongerAndLonger(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"ResumeTimeout=3"}, Settings: settings{"hold_off": "1s"}})
	c.VMs.Stick("node1")
	for range 3 {
		c.run("slurm-tfe-resume --wait node1").exits(1, "ResumeTimeout")
		c.settled()
		c.awaitNode("node1", usable)
	}
	holds := regexp.MustCompile(`held: for (\w+): .* nodes=(\S+)`).FindAllStringSubmatch(c.Log(), -1)
	if len(holds) != 2 || holds[0][1]+" "+holds[0][2] != "1s node1" || holds[1][1]+" "+holds[1][2] != "2s node[1-4]" {
		t.Errorf("the holds are %q; want none, then 1s on node1, then 2s on its kind", holds)
	}
}

func TestACloudsServerErrorIsRetriedABoundedNumberOfTimes(t *testing.T) {
	const message = refused + "503 instead: <html><body><h1>503 Service Unavailable</h1></body></html>"
	c := start(t, lab.Options{})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: message, Tainted: true, Times: 2})
	c.bringUp("node1")
	c.wantRuns(3)

	c.ws.Fail(workspace.Create("node2"), workspace.Failure{Message: message})
	c.run("slurm-tfe-resume --wait node2").exits(1, "got 503")
	c.awaitNode("node2", "held until")
	c.wantRuns(3 + 3 + 1) // the last destroys any remains
}

func TestADroppedProvisionerIsRetriedAndTheVMKept(t *testing.T) {
	eachEngine(t, lab.Options{}, func(c *cluster) {
		c.VMs.Stick("node1")
		c.ws.Fail(workspace.Provision, workspace.Failure{Message: sshDropped, Times: 1})
		c.update("node1", "power_up")
		c.awaitRun(1, "errored")
		first := c.vm("node1")
		c.awaitRun(2, "applied")
		c.VMs.Boot("node1")
		c.awaitNode("node1", up)
		c.settled("node1")
		c.wantRuns(2)
		if c.vm("node1") != first {
			c.t.Error("the VM was thrown away")
		}
	})
}

func TestAProvisionerThatIsDeniedCostsNoVM(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.VMs.Stick("node1")
		c.ws.Fail(workspace.Provision, workspace.Failure{Message: sshDenied})
		c.update("node1", "power_up")
		c.awaitLog("WRN follower waiting: " + c.cause("timeout - last error: SSH authentication failed"))
		c.run("slurm-tfe why node1").exits(0, "its VM is built",
			c.cause("timeout - last error: SSH authentication failed"))
		c.VMs.Boot("node1")
		c.awaitNode("node1", up)
		c.settled("node1")
		c.wantRuns(map[bool]int{false: 1, true: 3}[c.Opts.Proxy]) // the proxy hides that another try is futile
	})
}

func TestBadCredentialsHoldEveryNodeAndAreNotRetried(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{
		Message: "Error creating OpenStack compute client: Authentication failed",
	})
	c.run("slurm-tfe-resume --wait node1").exits(1, "Authentication failed", "next: check the cloud's credentials")
	c.awaitNode("node4", `denied: .* \(held until this is fixed\)`)
	c.awaitNode("node1", `drain.*powered_down.*denied: `)
	c.wantRuns(1)
}

func TestABrokenConfigurationHoldsEveryNodeUntilItIsFixed(t *testing.T) {
	eachEngine(t, lab.Options{}, func(c *cluster) {
		c.ws.Edit(func(s *workspace.Settings) { s.Broken = true })
		c.run("slurm-tfe-resume --wait node1").exits(1, c.cause("Unsupported argument"))
		if c.Opts.Proxy { // it hides that every node would fail alike
			c.awaitNode("node1", "held until")
			c.awaitVMs()
			c.wantRuns(2)
			return
		}
		c.awaitNode("node4", `bad code: .*\(held until this is fixed\)`)
		c.awaitVMs()
		c.wantRuns(1)

		c.ws.Edit(func(s *workspace.Settings) { s.Broken = false })
		c.ws.Push("Fix the code")
		c.awaitNode("node4", usable)
		c.awaitNode("node1", usable)
	})
}

func TestARunThatSucceedsWithoutBuildingTheNodeIsAFailure(t *testing.T) {
	eachEngine(t, lab.Options{Unbuilt: "ghost[1-2]"}, func(c *cluster) {
		c.run("slurm-tfe-resume --wait ghost1").exits(1, "succeeded without building it: main.tf has no such pool node")
		c.run("slurm-tfe-resume --wait ghost2,node1").exits(1, "ghost2: .*without building it", "node1 +ready")
		c.awaitVMs("node1")
	})
}

func TestALaggingResourceListCostsNoVM(t *testing.T) {
	c := start(t, lab.Options{Proxy: true, Settings: settings{"poll_interval": "1s"}})
	c.ws.Edit(func(s *workspace.Settings) { s.ListLag = 3 * time.Second })
	c.VMs.Stick("node1")
	c.update("node1", "power_up")
	c.awaitLog("built: ")
	c.VMs.Boot("node1")
	c.settled("node1")
	c.wantRuns(1)
}

func TestALogThatCannotBeReadFallsBackOnTheResourceList(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"plan_guard": "off"}}) // else the unread plan would not apply
	c.ws.Inject(workspace.Fault{Match: "GET log"})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota})
	c.run("slurm-tfe-resume --wait node1").exits(1, "run run-Lab0001 errored")
	c.awaitVMs()
}

func TestASuspendWhoseRunFailsStaysPendingAndVisible(t *testing.T) {
	eachEngine(t, lab.Options{}, func(c *cluster) {
		const message = "Error waiting for instance (11111111-2222-4333-8444-555555555555) to Delete: " +
			"unexpected state 'ERROR', wanted target 'DELETED, SOFT_DELETED'"
		c.bringUp("node1")
		c.ws.Fail(workspace.Destroy("node1"), workspace.Failure{Message: message, NoAddress: true})
		c.run("slurm-tfe-suspend --wait node1").exits(1, c.cause(message), "the suspend stays pending")
		c.awaitNode("node1", destroying)
		c.run("slurm-tfe status").exits(0, `^destroying +node1 +no +yes`, "its VM is still there")
		c.ws.Repair(workspace.Destroy("node1"))
		c.settled()
		c.awaitNode("node1", usable)
	})
}

func TestACloudsMessageStaysText(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{
		Message: "\x1b[2Jno\" state=resume nodename=ALL\nnode4|down|x $(id) `id` %n \u202e " + workspace.Token +
			" https://x.example/log?sig=" + workspace.LogSecret,
	})
	job := c.submit("true", "-w", "node1")
	c.awaitFailure("node1", "held until", `no" state=resume nodename=ALL node4\|down\|x \$\(id\) .id. `+
		`%n \[redacted\] https://x.example/log( |$)`)
	matches(t, "node4", c.node("node4"), usable)
	for _, command := range []string{"slurm-tfe status", "slurm-tfe why " + job, "slurm-tfe history"} {
		c.run(command).exits(0, "state=resume").lacks("[\x1b\u202e]")
	}
	if strings.ContainsAny(c.Log(), "\x1b\u202e") {
		t.Error("the log holds an escape code")
	}
}
