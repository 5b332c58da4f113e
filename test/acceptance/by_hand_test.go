package acceptance

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A terminal is a program that runs on a real terminal, 80 columns wide.
type terminal struct {
	c      *cluster
	cmd    *exec.Cmd
	keys   *os.File
	closed chan struct{}

	mu     sync.Mutex
	screen strings.Builder
}

func (c *cluster) onTerminal(line string, env ...string) *terminal {
	c.t.Helper()
	words := strings.Fields(line)
	term := &terminal{c: c, cmd: c.Command(c.t.Context(), words[0], words[1:]...), closed: make(chan struct{})}
	term.cmd.Env = append(term.cmd.Env, env...)
	var err error
	term.keys, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 40, Cols: 80})
	c.must(err)
	go func() {
		_, _ = io.Copy(term, term.keys)
		close(term.closed)
	}()
	return term
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(p)
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(t.screen.String(), "\r", "")
}

func (t *terminal) shows(pattern string) *terminal {
	t.c.t.Helper()
	t.c.awaitText("the terminal", pattern, t.text)
	return t
}

func (t *terminal) types(keys string) *terminal {
	_, err := t.keys.WriteString(keys)
	t.c.must(err)
	return t
}

func (t *terminal) wait() result {
	_ = t.cmd.Wait()
	<-t.closed
	_ = t.keys.Close()
	return result{t: t.c.t, line: t.cmd.String(), all: t.text(), code: t.cmd.ProcessState.ExitCode()}
}

func TestResumeOnATerminalShowsProgressUntilSlurmHasTheNodes(t *testing.T) {
	c := start(t, lab.Options{Workspace: workspace.Options{RunTime: 6 * time.Second}})
	c.VMs.Stick("node2")
	c.lock("user-1")
	c.pause(true)
	term := c.onTerminal("slurm-tfe-resume node[1-2]", "NO_COLOR=1").shows(`node\[1-2\]  queued +\d+s`)
	c.lock("")
	term.shows(`node\[1-2\]  planning`).shows(`node\[1-2\]  applying`)
	c.pause(false)
	term.shows(`node1  ready`).shows(`node2  booting`)
	c.VMs.Boot("node2")
	term.wait().exits(0, `node\[1-2\]  ready +\d+s`, `/app/lab/workspaces/cluster/runs/run-Lab0001$`).
		lacks(`\x1b\[\d+m`)
	matches(t, "node2", c.node("node2"), up)
}

func TestCtrlCStopsTheWatchingAndNotTheWork(t *testing.T) {
	c := start(t, lab.Options{})
	c.pause(true)
	c.onTerminal("slurm-tfe-resume node1").shows(`\x1b\[33mapplying`).types("\x03").
		wait().exits(1, "Stopped watching. The work continues")
	c.pause(false)
	c.awaitNode("node1", up)
	c.settled("node1")
}

func TestRepeatsChangeNothing(t *testing.T) {
	c := start(t, lab.Options{})
	c.VMs.Stick("node1")
	c.run("slurm-tfe-resume node1").exits(0)
	c.awaitLog("built: ")
	c.run("slurm-tfe-resume node1").exits(0, "booting")
	c.VMs.Boot("node1")
	c.awaitNode("node1", up)
	c.run("slurm-tfe-resume --wait node1").exits(0, "ready")
	c.run("slurm-tfe-suspend --wait node2").exits(0, "off")
	c.settled("node1")
	c.wantRuns(1)
}

func TestSuspendRefusesABusyNodeWithoutForce(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node[1-2]")
	job, paused := c.runJob("node1"), c.runJob("node2")
	c.awaitText("scontrol suspend", "^<nil>$", func() string {
		if _, err := c.Slurm(t.Context(), "scontrol", "suspend", paused); err != nil {
			return err.Error()
		}
		return "<nil>"
	})
	c.awaitNode("node2", `^idle`) // so only the job shows that it is in use
	c.run("slurm-tfe-suspend --wait node[1-2]").exits(1, `node\[1-2\]: it has a job`, "--force")
	c.run("slurm-tfe-suspend --wait --no-slurm node1").exits(1, `it has a job`)
	c.run("slurm-tfe-suspend --dry-run node1").exits(1, `it has a job`)
	c.settled("node1", "node2")
	matches(t, "the job", c.Job(t.Context(), job), "RUNNING")

	c.run("scontrol hold", job).exits(0) // so that it does not ask for the node again
	c.run("slurm-tfe-suspend --wait --force node1").exits(0)
	c.settled("node2")
	c.awaitJob(job, "PENDING")
}

func TestKeepOverridesEveryDestroy(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"keep": "node[1-2]", "orphan_grace": "0s"}})
	c.bringUp("node1")
	c.run("slurm-tfe-suspend --wait --force node1").exits(1, "its VM is kept")
	c.run("slurm-tfe-suspend --wait --no-slurm node1").exits(1, "its VM is kept")
	c.update("node1", "power_down")
	c.awaitLog("spared: its VM is kept")
	c.awaitNode("node1", "drain.*until the keep ends")
	c.run("slurm-tfe reconcile").exits(0)
	c.settled("node1")
	c.wantRuns(1)
}

func TestDryRunPrintsThePoolChangeAndTheTargets(t *testing.T) {
	c := start(t, lab.Options{Workspace: workspace.Options{Pool: []string{"node4"}}})
	c.awaitNode("node4", up)
	c.run("slurm-tfe-resume --dry-run node[1-2] node3").exits(0,
		`^slurm +power_up node\[1-3\]`, `^pool +add node\[1-3\]$`,
		`^target +module.openstack.openstack_compute_instance_v2.instances\["node3"\]$`,
		`^target .*deploy_puppetserver_files$`)
	c.run("slurm-tfe-suspend --dry-run node4").exits(0, `^pool +remove node4$`, `instances\["node4"\]$`)
	c.untouched()
	matches(t, "the nodes", c.node("node1")+"\n"+c.node("node4"), usable, up)
	if _, err := os.Stat(c.Path("state/slurm-tfe")); err == nil {
		t.Error("a dry run made the state folder")
	}
}

func TestNoSlurmWorksWhileSlurmctldIsDown(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.VMs.Stick("node1")
		c.StopSlurmctld()
		c.run("slurm-tfe-resume --no-slurm --wait node1").exits(0, "Slurm was not asked")
		c.settled("node1")
		c.run("slurm-tfe-suspend --no-slurm --wait mgmt1").exits(2, "has no node mgmt1")
		c.run("slurm-tfe-suspend node1").exits(1, "slurmctld does not answer", "--no-slurm")
		c.awaitVMs("node1")
		c.ws.SetPool("[]") // the journal still shows that it is no static node
		c.run("slurm-tfe-suspend --no-slurm --wait node1").exits(0)
		c.settled()
	})
}

func TestAHookByHandSaysSoWhenSlurmDeclines(t *testing.T) {
	noPrograms := []string{"ResumeProgram=/no/such/file", "SuspendProgram=/no/such/file"}
	c := start(t, lab.Options{Conf: noPrograms, Workspace: workspace.Options{Pool: []string{"node2"}}})
	c.awaitNode("node2", up)
	c.run("slurm-tfe-resume --wait node1").exits(1, "node1: scontrol: .*Invalid (node state|power action)",
		"whether power saving is on")
	c.run("slurm-tfe-suspend --wait node2").exits(1, "node2: scontrol: .*Invalid (node state|power action)")
	c.settled("node2")
	c.awaitNode("node2", up)
	c.untouched()
}

func TestABadNameChangesNothing(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe-resume node1,mgmt1").exits(2, "Slurm does not know mgmt1")
	c.run("slurm-tfe-resume node1 node[2-").exits(2, "a bracket is not closed")
	c.run("slurm-tfe-suspend --force ALL").exits(2, "ALL means every node")
	c.run("slurm-tfe-resume n[1-999999999999]").exits(2, "more than 200000 hosts")
	c.untouched()
	matches(t, "node1", c.node("node1"), usable)
	matches(t, "the log", c.Log(), "ERR slurm-tfe-resume Slurm does not know mgmt1")
}

func TestABadNameDoesNotCostPoweringNodesTheirVMs(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	c.update("node1", "power_up")
	c.awaitNode("node1", poweringUp)
	c.run("slurm-tfe-resume node[1-2],ghost7 bad[").exits(2, "continuing with node1,")
	c.awaitNode("node1", up)
	c.settled("node1")
}

func TestAPoolThatCannotBeReadIsNeverOverwritten(t *testing.T) {
	c := start(t, lab.Options{})
	for cause, spoil := range map[string]func(*workspace.Variable){
		"it is not a list":               func(v *workspace.Variable) { v.Value = `"node1"` },
		"line 1: missing item separator": func(v *workspace.Variable) { v.Value = `["node1" "node2"]` },
		"is sensitive":                   func(v *workspace.Variable) { v.Sensitive = true },
		"not marked HCL":                 func(v *workspace.Variable) { v.HCL = false },
		"has no Terraform variable pool": func(v *workspace.Variable) { v.Key = "other" },
	} {
		c.ws.Edit(func(s *workspace.Settings) {
			*s.Pool() = workspace.Variable{Key: "pool", Value: "[]", Category: "terraform", HCL: true}
			spoil(s.Pool())
		})
		c.run("slurm-tfe-resume --wait node3").exits(1, cause, "next: ")
		c.run("slurm-tfe doctor").exits(1, "^fail +pool .*"+cause)
	}
	c.untouched()
}

func TestAHookThatCannotLoadItsSettingsLeavesATrace(t *testing.T) {
	c := start(t, lab.Options{})
	c.must(c.WriteFile("etc/slurm-tfe.yaml", "hold_off: 5m\npol_interval: 1s\n"))
	c.update("node1", "power_up")
	c.awaitLog(`ERR slurm-tfe-resume .*slurm-tfe.yaml:2: ` +
		`unknown key pol_interval nodes=node1 next="did you mean poll_interval\?"`)
}

func TestTheLogCanBeJSON(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"log_format": "json", "log_level": "info"}})
	c.bringUp("node1")
	type line struct{ Level, Message, Nodes, Run string }
	var last line
	for text := range strings.Lines(c.Log()) {
		if l := decode[line](result{t: t, stdout: text}); strings.HasPrefix(l.Message, "ready") {
			last = l
		}
	}
	if want := (line{"info", "ready: slurmd has registered", "node1", "run-Lab0001"}); last != want {
		t.Errorf("the line is %+v, want %+v", last, want)
	}
}
