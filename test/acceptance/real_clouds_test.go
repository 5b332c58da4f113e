package acceptance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// countRuns counts the runs, and those of them that errored.
func (c *cluster) countRuns() (all, errored int) {
	for _, run := range c.ws.Runs() {
		all++
		if run.Status == "errored" {
			errored++
		}
	}
	c.t.Helper()
	c.t.Logf("%d runs, of which %d errored", all, errored)
	return all, errored
}

func (c *cluster) failToCreate(message string, names ...string) {
	for _, name := range names {
		c.ws.Fail(workspace.Create(name), workspace.Failure{Message: message, Tainted: true})
	}
}

func TestAnErrorThatWeDoNotKnowHoldsItsKindAfterTwoRuns(t *testing.T) {
	c := start(t, lab.Options{Nodes: "big[1-4],small1"})
	c.failToCreate("the hypervisor declined the guest", "big1", "big2", "big3", "big4")
	c.awaitJob(c.submit("true"), `\|small1`)
	c.awaitFailure("big4", "held until", "the hypervisor declined the guest")
	c.awaitVMs("small1")
	if _, errored := c.countRuns(); errored != 2 {
		t.Errorf("%d runs failed, want 2", errored)
	}
}

func TestAFullCloudHoldsOneKindAndNotAnotherWithTheSamePrefix(t *testing.T) {
	const full = "Error waiting for instance (11111111-2222-4333-8444-555555555555) to become ready: " +
		"unexpected state 'ERROR', wanted target 'ACTIVE'. last error: %!s(<nil>)"
	c := start(t, lab.Options{
		Nodes: "gpu-a[101-102,1001-1002]",
		Conf:  []string{"PartitionName=gpu-a10 Nodes=gpu-a[101-102]", "PartitionName=gpu-a100 Nodes=gpu-a[1001-1002]"},
	})
	c.failToCreate(full, "gpu-a1001", "gpu-a1002")
	c.submit("true", "-w", "gpu-a1001")
	c.awaitFailure("gpu-a1002", "held until", "unexpected state 'ERROR'")
	c.awaitVMs()
	matches(t, "gpu-a101", c.node("gpu-a101"), usable)
	if _, errored := c.countRuns(); errored != 1 {
		t.Errorf("%d runs failed, want 1", errored)
	}
}

func TestANodeThatAlreadyExistsIsHeldUntilAPersonActs(t *testing.T) {
	const exists = "Error creating instance: googleapi: Error 409: " +
		"The resource 'projects/hpc/zones/us-east1-b/instances/lab-node1' already exists, alreadyExists"
	c := start(t, lab.Options{Settings: settings{"hold_off": "1s"}})
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: exists, Times: 1})
	c.run("slurm-tfe-resume --wait node1").exits(1, "next: .*lab-node1: delete it")
	c.settled()
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitFailure("node1", `drain.*powered_down.*VM exists: .*held until`, "already exists")
	matches(t, "node2", c.node("node2"), usable)
	c.wantRuns(2)
	c.run("slurm-tfe recover --yes node1").exits(0)
	c.awaitNode("node1", usable)
}

func TestOneBadNodeAmongSixteenKeepsOnlyItsOwnVM(t *testing.T) {
	eachRoute(t, lab.Options{Nodes: "node[1-16],gpu1", Stuck: "node[1-16]"}, func(c *cluster) {
		c.run("slurm-tfe-resume --no-slurm --wait node[1-16]").exits(0)
		before := len(c.ws.Runs())
		c.ws.Fail(workspace.PlanFor("node3"), workspace.Failure{Message: "the provider gave up on reading a resource"})
		c.update("node[1-16]", "power_down")
		c.await("only node3 has a VM", func() bool { return slices.Equal(c.ws.PoolVMs(), []string{"node3"}) })
		runs := c.ws.Runs()[before:]
		// node3 is tried again and again.
		for slices.Contains(runs[len(runs)-1].Targets, c.ws.Shape().Instance("node3")) {
			runs = runs[:len(runs)-1]
		}
		c.t.Logf("%d runs", len(runs))
		if len(runs) > 9 {
			c.t.Errorf("the other 15 took %d runs, want at most 9", len(runs))
		}

		c.run("slurm-tfe-resume --wait gpu1").exits(0, "gpu1 +ready")
		matches(c.t, "node3", c.node("node3"), "drain")
		c.awaitNode("node4", usable)
	})
}

func TestALaggingListCostsTheGoodVMsOfAFailedRunNothing(t *testing.T) {
	c := start(t, lab.Options{Proxy: true, Stuck: "node[1-3]", Settings: settings{"poll_interval": "500ms"}})
	c.ws.Edit(func(s *workspace.Settings) { s.ListLag, s.Quota = 3*time.Second, 2 })
	c.update("node[1-3]", "power_up")
	c.awaitRun(1, "errored")
	first, second := c.vm("node1"), c.vm("node2")
	c.awaitNode("node3", "slurm-tfe: failed")
	c.VMs.Boot("node[1-2]")
	c.awaitNode("node1", up)
	c.awaitNode("node2", up)
	c.awaitVMs("node1", "node2")
	if c.vm("node1") != first || c.vm("node2") != second {
		t.Error("a good VM was rebuilt")
	}
	c.countRuns()
}

func TestARunThatSucceedsIsNoProofThatAVMIsGone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		edit func(*workspace.Settings)
		want string
	}{
		"the code keeps it": {func(s *workspace.Settings) { s.Standing = []string{"node1"} }, "its VM exists"},
		"it only planned": {func(s *workspace.Settings) { s.PlanOnly = true },
			"a plan-only run, which applies nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, lab.Options{})
			c.bringUp("node1")
			c.ws.Edit(test.edit)
			c.run("slurm-tfe-suspend --wait node1").exits(1, test.want)
			if strings.Contains(c.Log(), "its VM is gone") {
				t.Error("the log says that the VM is gone")
			}
		})
	}
}

func TestANodeWhoseVMWasDeletedInTheConsoleGetsANewOne(t *testing.T) {
	eachRoute(t, lab.Options{Settings: settings{"orphan_grace": "1ms"}}, func(c *cluster) {
		c.bringUp("node1")
		c.ws.DeleteVM("node1")
		c.run("slurm-tfe-suspend --wait node1").exits(0)
		c.settled()
		c.awaitNode("node1", usable)
		c.run("slurm-tfe reconcile").exits(0).lacks("orphan")
		job := c.submit("true", "-w", "node1")
		c.awaitNode("node1", up)
		c.run("scontrol show job", job).exits(0, "Restarts=0")
		c.settled("node1")
		c.wantRuns(3)
	})
}

func TestDoctorGivesTheLineThatAttachesVolumes(t *testing.T) {
	c := start(t, lab.Options{
		Workspace: workspace.Options{Shape: workspace.Shape{NodeVolumes: true}, Pool: []string{"node1"}},
	})
	report := decode[struct {
		Findings []struct {
			Code, Level string
			Evidence    []string
		}
	}](c.run("slurm-tfe doctor --json"))
	var line string
	for _, f := range report.Findings {
		if f.Code == "volumes" && f.Level == "warn" {
			line = f.Evidence[0]
		}
	}
	key, value, ok := strings.Cut(line, ": ")
	if !ok {
		t.Fatalf("doctor gives no line: %+v", report)
	}
	c.must(c.Configure(settings{key: value}))
	c.run("slurm-tfe doctor --verbose").exits(0, "extra_targets attaches the volumes of node1")
	c.bringUp("node2")
	if c.ws.ResourceID(c.ws.Shape().Attachment("node2-scratch")) == "" {
		t.Error("the volume is not attached")
	}
}
