package acceptance

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestPassingFaultsOfTheServiceCostNoNodeAndNoExtraRun(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]workspace.Fault{
		"429":             {Status: 429, Header: http.Header{"X-Ratelimit-Reset": {"0.3"}}},
		"429, bad header": {Status: 429, Header: http.Header{"X-Ratelimit-Reset": {"soon"}}},
		"500":             {Status: 500},
		"HTML":            {Status: 200, Body: "<html>Down for maintenance</html>"},
		"empty object":    {Status: 200, Body: "{}"},
		"dropped":         {},
	} {
		t.Run(name, func(t *testing.T) {
			eachRoute(t, lab.Options{}, func(c *cluster) {
				c.ws.SetPool(`["other1"]`)
				for _, request := range []string{"GET .*/vars", "GET .*/resources", "PATCH", "POST", "GET runs/"} {
					fault := fault // the routes run side by side
					fault.Match, fault.Times = request, 3
					c.ws.Inject(fault)
				}
				c.bringUp("node1")
				c.wantRuns(1)
				matches(c.t, "the pool", c.ws.PoolValue(), `^\["node1","other1"\]$`)
			})
		})
	}
}

func TestAHookReturnsWhileTheServiceHangs(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	c.ws.Inject(workspace.Fault{Hang: true})
	c.update("node1", "power_up")
	c.awaitNode("node1", poweringUp)
	c.run("slurm-tfe-resume node1").exits(0, "The work continues")
	c.untouched()
	c.awaitLog("waiting: Terraform Cloud does not answer")
	c.ws.ClearFaults()
	c.awaitNode("node1", up)
	c.settled("node1")
}

func TestALostReplyToThePostMakesNoSecondRun(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.ws.Inject(workspace.Fault{Match: "POST", LoseReply: true, Status: 504})
		c.bringUp("node1")
		c.wantRuns(1)

		// Behind a lock, the proxy shows no trace of the run.
		c.lock("user-1")
		c.update("node1", "power_down")
		c.awaitLog("waiting: the workspace is locked")
		c.lock("")
		c.settled()
		c.wantRuns(2)
	})
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Inject(workspace.Fault{Status: 503})
	c.update("node1", "power_up")
	c.awaitLog("waiting: Terraform Cloud answered 503")
	c.run("slurm-tfe why node1").exits(0, "its request cannot go on: .*503")
	c.ws.ClearFaults()
	c.awaitNode("node1", up)
	c.settled("node1")
}

func TestALongOutageHandsResumesBackAndKeepsSuspends(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"give_up_after": "2s"}})
	c.bringUp("node1")
	c.ws.Inject(workspace.Fault{Status: 503})
	c.update("node1", "power_down")
	job := c.submit("true", "-w", "node2")
	c.awaitFailure("node2", `drain.*\|slurm-tfe: outage: `, "gave up after 2s: Terraform Cloud answered 503")
	c.awaitJob(job, "PENDING")
	c.awaitNode("node1", `powered_down.*waiting for its VM`)
	c.run("slurm-tfe status").exits(0, `^destroying +node1 +unknown +unknown`)
	c.ws.ClearFaults()
	c.awaitVMs()
	c.awaitNode("node1", usable)
}

func TestAPersonsLockIsWaitedOut(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.lock("user-1")
		job := c.submit("true", "-w", "node1")
		c.awaitLog("waiting: the workspace is locked by user-1")
		c.run("slurm-tfe why").exits(0, "^job "+job+" is CONFIGURING",
			"node1: run-Lab0001 cannot go on: the workspace is locked by user-1")
		c.run("slurm-tfe doctor").exits(1, "^fail +queue +the workspace is locked by user-1")
		c.run("slurm-tfe status").exits(0, "^queued +node1 +yes +no", `^run +run-Lab0001 \(pending\).*resume node1`)
		c.lock("")
		c.awaitNode("node1", up)
		c.wantRuns(1)
	})
}

func TestAWorkspaceThatStaysBlockedHandsTheNodeBack(t *testing.T) {
	eachRoute(t, lab.Options{Settings: settings{"give_up_after": "3s"}}, func(c *cluster) {
		c.ws.Edit(func(s *workspace.Settings) { s.AutoApply = false })
		theirs := c.ws.Push("Add a login node")
		c.awaitRun(1, "planned")
		c.update("node1", "power_up")
		c.awaitFailure("node1", `\|slurm-tfe: blocked: `, "gave up after 3s: .*run-Lab0001.* waits for a person")
		c.run("slurm-tfe doctor").exits(1, "^fail +queue .*blocked by run-Lab0001")

		// A pending run cannot be ended, so if ours was queued, it still is.
		c.ws.Discard(theirs)
		c.awaitNode("node1", "held until")
		c.awaitVMs()
		if c.Opts.Proxy { // ours would apply their change
			c.wantRuns(1)
		} else if status := c.ws.Runs()[1].Status; status != "canceled" && status != "discarded" {
			c.t.Errorf("the run that we gave up is %s", status)
		}
	})
}

func TestOurRunIsDiscarded(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.bringUp("node1")
		c.lock("user-1")
		c.update("node2", "power_up")
		c.ws.Discard(c.awaitRun(2, "pending").ID)
		c.awaitFailure("node2", "a person stopped the Terraform run", "run run-Lab0002 was discarded")

		c.update("node1", "power_down")
		c.await("a run to destroy node1 is discarded", func() bool {
			runs := c.ws.Runs()
			last := runs[len(runs)-1]
			c.ws.Discard(last.ID)
			return strings.Contains(strings.Join(last.Targets, " "), `"node1"`)
		})
		c.lock("")
		c.awaitVMs()
		c.awaitNode("node1", usable)
	})
}

func TestAnExpiredTokenHandsResumesBackAndKeepsSuspends(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.ws.Edit(func(s *workspace.Settings) { s.Token = "the-new-token" })
	c.update("node2", "power_up")
	c.awaitNode("node2", `powered_down.*\|slurm-tfe: token: +Terraform Cloud rejected the token`)
	c.awaitNode("node4", `\|slurm-tfe: token: +Terraform Cloud rejected the token.*held until this is fixed`)
	c.run("slurm-tfe-resume --wait node3").exits(1, `rejected the token \(401\)`,
		`token from: .*env.secrets:1, TFE_TOKEN`, "next: it may have expired")
	c.run("slurm-tfe doctor").exits(1, `^fail +token `)
	c.run("slurm-tfe-suspend --wait node1").exits(1, "the suspend stays pending")
	c.awaitNode("node1", destroying)

	renewed := strings.Replace(c.ReadFile("etc/env.secrets"), workspace.Token, "the-new-token", 1)
	c.must(c.WriteFile("etc/env.secrets", renewed))
	c.awaitVMs()
	for _, name := range []string{"node1", "node2", "node3", "node4"} {
		c.awaitNode(name, usable)
	}
}

func TestATokenThatMayNotWriteFailsEarly(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.ReadOnly = true })
	c.run("slurm-tfe-resume --wait node1").exits(1, "the token may not change variables", "Runs: Apply")
	c.run("slurm-tfe doctor").exits(1,
		"^fail +permissions +the token has no permission to queue runs or apply runs or change variables")
	c.awaitNode("node1", "held until")
}

func TestWhileNodesBootTheAPIIsLeftAloneAndSlurmIsAskedOnlyForLists(t *testing.T) {
	c := start(t, lab.Options{})
	c.spyOnSlurm(`$(/usr/bin/env | /usr/bin/tr '\n' ' ')`)
	c.VMs.Stick("node[1-4]")
	cmd := c.Command(t.Context(), "slurm-tfe-resume", "node[1-4]")
	cmd.Env = append(cmd.Env, "TFE_TOKEN="+workspace.Token)
	c.runCommand(cmd).exits(0)
	c.awaitLog(`built: .* nodes=node\[1-4\]`)

	requests, before := len(c.ws.Requests("")), c.ReadFile("spy/calls")
	c.await("five more polls", func() bool {
		return strings.Count(c.ReadFile("spy/calls"), "\n") >= strings.Count(before, "\n")+5
	})
	for call := range strings.Lines(strings.TrimPrefix(c.ReadFile("spy/calls"), before)) {
		isList := strings.HasPrefix(call, "sinfo ") || strings.HasPrefix(call, "squeue ")
		if !isList || strings.Contains(call, "node1") {
			t.Errorf("a poll ran %s", call)
		}
	}
	if more := c.ws.Requests("")[requests:]; len(more) > 0 {
		t.Errorf("the API was called: %v", more)
	}
	c.noSecrets("the arguments or environment of a Slurm command", c.ReadFile("spy/calls"))
}

func TestAWarmResumeTakesAtMostSixRequests(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.bringUp("node1")
		before := len(c.ws.Requests(""))
		c.update("node2", "power_up")
		c.awaitNode("node2", up)
		var lines []string
		for _, r := range c.ws.Requests("")[before:] {
			lines = append(lines, r.Line)
		}
		matches(c.t, "the requests", strings.Join(lines, ", "),
			`^GET \S+/vars, (GET \S+, ){1,2}GET \S+/vars, PATCH \S+, POST runs,`)
		c.settled("node1", "node2")
		if len(c.ws.Requests("applies/")) > 1 && c.Opts.Proxy {
			c.t.Error("the proxy's refusal of logs was not remembered")
		}
	})
}
