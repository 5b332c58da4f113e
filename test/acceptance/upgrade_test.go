package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// startInstalled starts a lab with a copy of the programs, which the test may change.
func startInstalled(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	install(t, dir)
	return startAnother(t, lab.Options{BinDir: dir})
}

// install puts new files in the place of the programs, as a package manager does.
func install(t *testing.T, dir string) {
	t.Helper()
	const script = `for p in "$1"/*; do cp "$p" "$2/new" && mv "$2/new" "$2/${p##*/}"; done`
	out, err := exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", binDir, dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// follower waits until the hooks have returned, and returns the id of the one process that is left.
func (c *cluster) follower() int {
	c.t.Helper()
	var pids []int
	c.await("only a follower runs", func() bool {
		pids = c.Agents("")
		return len(pids) == 1 && slices.Equal(pids, c.Agents("--follower"))
	})
	return pids[0]
}

func TestAFollowerRestartsAsItsNewProgramWithWhatOnlyItKnows(t *testing.T) {
	c := startInstalled(t)
	c.must(os.Rename(c.Path("etc/env.secrets"), c.Path("etc/elsewhere")))
	c.must(c.WriteFile("token", workspace.Token))
	c.pause(true)
	c.run("slurm-tfe-resume node1 --workspace", workspace.ID, "--token-file", c.Path("token")).exits(0)
	c.awaitRun(1, "applying")
	program := fmt.Sprintf("/proc/%d/exe", c.follower())

	install(t, c.Opts.BinDir)
	c.await("the follower runs the new file", func() bool {
		path, _ := os.Readlink(program)
		return path == filepath.Join(c.Opts.BinDir, "slurm-tfe-resume")
	})
	c.pause(false)
	c.settled("node1")
	matches(t, "the log", c.Log(), "ready: .*nodes=node1")
	c.wantRuns(1)
}

func TestAFollowerEndsWhenItsProgramIsRemoved(t *testing.T) {
	c := startInstalled(t)
	c.run("slurm-tfe pause").exits(0)
	c.follower()
	c.must(os.RemoveAll(c.Opts.BinDir))
	c.settled()
	matches(t, "the log", c.Log(), "the follower ends, because it cannot run")
}

func TestAServiceThatFreezesAtRestIsShownAndReplaced(t *testing.T) {
	c := start(t, lab.Options{})
	service := c.Command(t.Context(), "slurm-tfe", "--follower", "--stay")
	c.must(service.Start())
	c.await("the service rests", func() bool {
		f, _ := journal.NewStore(c.Path("state/slurm-tfe")).Follower()
		return f.Resting
	})
	c.must(service.Process.Signal(syscall.SIGSTOP))
	c.awaitText("status", "the follower .* makes no progress", func() string { return c.run("slurm-tfe status").all })
	c.update("node1", "power_up")
	c.awaitNode("node1", up)
	matches(t, "the service's end", fmt.Sprint(service.Wait()), "killed")
}
