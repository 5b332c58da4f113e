package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// killAgents ends the follower, and the hooks that would start another.
func (c *cluster) killAgents() {
	c.t.Helper()
	c.await("no process of ours runs", func() bool {
		pids := c.Agents("")
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(pids) == 0
	})
}

func TestFiftyHooksAtOnce(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-50]", NoHooks: true})
	c.VMs.Stick("node[1-50]")
	c.update("node[1-50]", "power_up")
	c.awaitNode("node50", poweringUp)
	c.pause(true)
	var hooks sync.WaitGroup
	var names []string
	for i := range 50 {
		name := fmt.Sprint("node", i+1)
		names = append(names, name)
		// On a busy machine Slurm may be too slow for a hook, whose request still counts.
		hooks.Go(func() { c.run("slurm-tfe-resume", name) })
	}
	hooks.Wait()
	c.await("all are in the pool", func() bool { return strings.Count(c.ws.PoolValue(), "node") == 50 })
	c.await("one follower remains", func() bool { return len(c.Agents("")) == 1 })
	c.pause(false)
	slices.Sort(names)
	c.awaitVMs(names...)
	if runs := len(c.ws.Runs()); runs > 2 {
		t.Errorf("%d runs, want at most 2", runs)
	}
	c.withinRateLimits()
}

func TestAHookReturnsWhileTheOldProgramHoldsThePoolLock(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	lock := flock.New(c.Path("state/autoscale_tfe_pool.lock"))
	c.must(lock.Lock())
	c.update("node1", "power_up")
	c.awaitNode("node1", poweringUp)
	c.run("slurm-tfe-resume node1").exits(0, "The work continues")
	c.awaitLog("waiting: another program holds")
	c.untouched()
	c.ws.SetPool(`["theirs1"]`)
	c.must(lock.Close())
	c.awaitNode("node1", up)
	matches(t, "the pool", c.ws.PoolValue(), `^\["node1","theirs1"\]$`)
}

// The follower is stopped at each of its requests, before and after the service
// has acted on it. The simulation covers the points in between.
func TestSIGKILLAtEveryRequest(t *testing.T) {
	t.Parallel()
	for _, request := range []string{"GET .*vars", "PATCH", "POST", "GET runs"} {
		for _, after := range []bool{false, true} {
			if after && strings.HasPrefix(request, "GET") {
				continue
			}
			t.Run(fmt.Sprintf("%s, carried out: %t", request, after), func(t *testing.T) {
				c := start(t, lab.Options{Proxy: after})
				interrupt := func(state string) {
					before := len(c.ws.Requests(request))
					c.ws.Inject(workspace.Fault{Match: request, Hang: true, LoseReply: after})
					c.update("node1", state)
					c.await("the request hangs", func() bool { return len(c.ws.Requests(request)) > before })
					c.killAgents()
					c.ws.ClearFaults()
					c.run("slurm-tfe reconcile").exits(0)
				}
				interrupt("power_up")
				c.awaitNode("node1", up)
				c.settled("node1")
				interrupt("power_down")
				c.settled()
				c.awaitNode("node1", usable)
				c.wantRuns(2)
			})
		}
	}
}

func TestSIGTERMQueuesWhatIsWaiting(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.update("node1", "power_up") // so the follower has the signal mask that slurmctld gives
	c.awaitRun(1, "applying")
	c.update("node2", "power_up")
	c.awaitText("the pool", "node2", c.ws.PoolValue)
	c.await("the hooks have returned", func() bool { return len(c.Agents("")) == 1 })
	c.SignalFollower(syscall.SIGTERM)
	c.await("the follower exits", func() bool { return len(c.Agents("")) == 0 })
	c.wantRuns(2)
	c.run("slurm-tfe status").exits(0, "no follower is running")

	c.pause(false)
	c.awaitRun(2, "planned") // only a follower confirms it
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitNode("node2", up)
	c.settled("node1", "node2")
	c.wantRuns(2)
}

func TestSlurmctldRestarts(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.pause(true)
	c.update("node2", "power_up")
	c.awaitRun(2, "applying")
	c.update("node1", "power_down")
	c.awaitNode("node1", destroying)
	c.awaitText("the pool", `^\["node2"\]$`, c.ws.PoolValue)
	c.StopSlurmctld()
	c.pause(false)
	c.awaitLog("waiting: slurmctld does not answer")
	c.wantRuns(2) // with Slurm silent, nothing is destroyed
	c.must(c.StartSlurmctld(t.Context()))
	c.VMs.Boot("node2")
	c.awaitNode("node2", up)
	c.settled("node2")
	c.awaitNode("node1", usable)
}

func TestARequestIsRecordedWhileSlurmctldIsSilent(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	c.update("node1", "power_up")
	c.awaitNode("node1", poweringUp)
	c.StopSlurmctld()
	// A late call from Slurm, which gives no HOME, does not power node3 up. A person's does.
	hook := c.Command(t.Context(), "slurm-tfe-resume", "node[1,3]")
	hook.Env = hook.Env[:1]
	c.runCommand(hook).exits(1, "the request is recorded")
	c.run("slurm-tfe-resume node2").exits(1, "the request is recorded")
	c.must(c.StartSlurmctld(t.Context()))
	c.awaitNode("node2", up)
	c.settled("node1", "node2")
}

func TestAFullDisk(t *testing.T) {
	need.Root(t)
	c := start(t, lab.Options{})
	disk := c.Path("disk")
	c.must(os.Mkdir(disk, 0o755))
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	c.must(c.Configure(settings{"state_dir": disk + "/slurm-tfe"}))
	c.bringUp("node1")
	if os.WriteFile(disk+"/filler", make([]byte, 1<<20), 0o644) == nil {
		t.Fatal("the disk is not full")
	}

	c.pause(true)
	c.update("node2", "power_up")
	c.awaitRun(2, "applying")
	c.update("node1", "power_down") // this one goes to a follower that already runs
	c.awaitNode("node1", destroying)
	c.pause(false)
	c.awaitNode("node2", up)
	c.settled("node2")
	c.awaitNode("node1", usable)
	matches(t, "the log", c.Log(), "no space left on device")
	c.run("slurm-tfe history").exits(0, "resume +node1 .*ready") // the old journal is whole
}

func TestALostJournalCostsNoNode(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(journal string) error{
		"corrupt": func(path string) error {
			return os.WriteFile(path, []byte(`{"version":1,"state":{"wo`), 0o644)
		},
		"of a later model": func(path string) error { return os.WriteFile(path, []byte(`{"version":99}`), 0o644) },
		"deleted":          func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			// While node2 is powering down, Slurm itself shows that it has given the VM up.
			c := start(t, lab.Options{Conf: []string{"SuspendTimeout=25"}, Settings: settings{"orphan_grace": "0s"}})
			c.bringUp("node[1-2]")
			job := c.runJob("node1")
			c.VMs.Stick("node3")
			c.update("node3", "power_up")
			c.awaitLog("built: .*nodes=node3")
			booting := c.vm("node3")
			c.ws.Inject(workspace.Fault{Match: "PATCH", Status: 503})
			c.update("node2", "power_down")
			c.awaitNode("node2", destroying)
			c.killAgents()
			c.must(lose(c.Path("state/slurm-tfe/journal.json")))
			c.ws.ClearFaults()
			if name == "deleted" { // with the id that the claim holds
				c.run("slurm-tfe init --claim").exits(0)
			}

			c.run("slurm-tfe reconcile").exits(0, "adopted +node3")
			c.awaitVMs("node1", "node3")
			c.VMs.Boot("node3")
			c.settled("node1", "node3")
			c.awaitNode("node2", usable)
			if c.vm("node3") != booting || c.Job(t.Context(), job) != "RUNNING|node1" {
				t.Error("a booting or running node was disturbed")
			}
			kept, _ := filepath.Glob(c.Path("state/slurm-tfe/journal.json.*"))
			if (len(kept) == 1) == (name == "deleted") {
				t.Errorf("the unusable journals that were kept: %v", kept)
			}
		})
	}
}

func TestTheJournalIsDeletedUnderTheFollower(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.update("node1", "power_up")
	c.awaitRun(1, "applying")
	c.await("the hook has returned", func() bool { return len(c.Agents("")) == 1 })
	c.must(os.Rename(c.Path("state/slurm-tfe"), c.Path("state/gone")))
	c.awaitText("the journal", "run-Lab0001", func() string { return c.ReadFile("state/slurm-tfe/journal.json") })
	c.update("node2", "power_up")
	c.pause(false)
	c.awaitNode("node2", up)
	c.settled("node1", "node2")
	c.wantRuns(2)
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +claim")
}

func TestAJournalThatCannotBeReadForAWhileIsKept(t *testing.T) {
	c := startUnprivileged(t)
	c.bringUp("node1")
	path := c.Path("state/slurm-tfe/journal.json")
	c.must(os.Chmod(path, 0))
	c.run("slurm-tfe reconcile").exits(1, "cannot read the journal")
	c.run("slurm-tfe-resume node2").exits(1, "cannot read the journal", "requests wait until then")
	c.await("a follower runs", func() bool {
		return strings.Contains(c.Log(), "follower waiting: cannot read the journal")
	})
	c.must(os.Chmod(path, 0o644))
	c.awaitNode("node2", up)
	c.run("slurm-tfe history").exits(0, "resume +node1 .*ready")
}

func TestAFrozenFollowerIsShownAndReplaced(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.update("node1", "power_up")
	c.awaitRun(1, "applying")
	c.await("the hook has returned", func() bool { return len(c.Agents("")) == 1 })
	c.SignalFollower(syscall.SIGSTOP)
	c.awaitText("status", "the follower .* makes no progress", func() string { return c.run("slurm-tfe status").all })
	c.run("slurm-tfe doctor").exits(1, "^fail +follower frozen")
	c.pause(false)
	c.run("slurm-tfe reconcile").exits(0, "makes no progress")
	c.settled("node1")
	c.wantRuns(1)
}

func TestASlowSlurmIsNotASilentOne(t *testing.T) {
	c := start(t, lab.Options{})
	c.spyOnSlurm("$(while [ -e " + c.Path("run/slow") + " ]; do /bin/sleep 0.1; done)")
	c.must(c.WriteFile("run/slow", ""))
	c.run("slurm-tfe-resume node1").exits(0, "The work continues")
	c.must(os.Remove(c.Path("run/slow")))
	c.awaitNode("node1", up)
}

func TestACommandForAnotherWorkspaceWaitsForTheWorkInFlight(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.ws.Inject(workspace.Fault{Status: 503})
	c.update("node1", "power_down")
	c.awaitNode("node1", destroying)
	for _, flag := range []string{"--workspace=ws-Other", "--api-url=" + c.ws.ProxyURL()} {
		c.run("slurm-tfe-resume node2", flag).exits(2, "the work on node1 is for "+workspace.ID+", and stays there")
	}
	c.must(c.Configure(settings{"workspace": "ws-Other"}))
	c.run("slurm-tfe reconcile").exits(2, "slurm-tfe reconcile --workspace "+workspace.ID)
	c.run("slurm-tfe status").exits(0, "the settings name workspace ws-Other")
	c.ws.ClearFaults()
	c.run("slurm-tfe reconcile --workspace " + workspace.ID).exits(0)
	c.settled()
}
