package acceptance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
)

func TestAStateFolderThatIsFullOrReadOnlyIsToldOnceAndAtOnce(t *testing.T) {
	need.Root(t)
	t.Parallel()
	remount := func(disk string, flags uintptr) error {
		return syscall.Mount("", disk, "", syscall.MS_REMOUNT|flags, "")
	}
	for words, spoil := range map[string]func(disk string) error{
		"read-only file system": func(disk string) error { return remount(disk, syscall.MS_RDONLY) },
		"no space left": func(disk string) error {
			if err := os.WriteFile(disk+"/filler", make([]byte, 1<<20), 0o644); !errors.Is(err, syscall.ENOSPC) {
				return fmt.Errorf("the disk is not full: %w", err)
			}
			return nil
		},
	} {
		t.Run(words, func(t *testing.T) {
			c := start(t, lab.Options{})
			disk := c.Path("disk")
			c.must(os.Mkdir(disk, 0o755))
			c.must(syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"))
			t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
			c.must(c.Configure(settings{"state_dir": disk + "/slurm-tfe", "metrics_file": c.Path("run/metrics")}))
			chat := c.webhook(atOnce)
			c.run("slurm-tfe reconcile").exits(0)
			c.settled()
			c.must(spoil(disk))
			c.run("slurm-tfe status").exits(0, "Found 1 problem", words).lacks("Scaling is working")
			for range 3 {
				c.run("slurm-tfe reconcile").exits(1, words)
				c.received(chat, "Problem on lab: slurm-tfe cannot keep its state.*"+words)
			}
			matches(t, "the metrics", c.ReadFile("run/metrics"), `problems{code="state_folder"} 1`)

			c.must(remount(disk, 0))
			c.must(os.RemoveAll(disk + "/filler"))
			c.run("slurm-tfe reconcile").exits(0)
			c.run("slurm-tfe status").exits(0, "Scaling is working.*Found no problem")
			c.received(chat, "Problem on lab")
		})
	}
}

func TestAPipeInThePlaceOfAStateFileIsNamedAndHangsNoCommand(t *testing.T) {
	c := start(t, lab.Options{})
	chat := c.webhook(atOnce)
	c.run("slurm-tfe reconcile").exits(0)
	for _, name := range []string{"health.json", "notified.json", "usage.json", "usage.lock", "follower.lock", "id"} {
		c.settled()
		path := c.Path("state/slurm-tfe/" + name)
		_ = os.Rename(path, path+".good") // it may not exist yet
		c.must(syscall.Mkfifo(path, 0o666))
		c.must(os.Chmod(path, 0o666))
		refusal := name + " is not a regular file"
		c.run("slurm-tfe status").exits(0, refusal, "move that file away")
		c.run("slurm-tfe doctor").exits(1, refusal)
		c.run("slurm-tfe reconcile").exits(1, refusal)
		if name == "usage.json" {
			c.run("slurm-tfe usage").exits(1, refusal)
		}
		c.must(os.Remove(path))
		_ = os.Rename(path+".good", path)
		c.run("slurm-tfe reconcile").exits(0)
	}
	matches(t, "the first message", chat.all()[0], "health.json is not a regular file")

	c.settled()
	journal := c.Path("state/slurm-tfe/journal.json")
	c.must(os.Remove(journal))
	c.must(syscall.Mkfifo(journal, 0o666))
	c.run("slurm-tfe status").exits(0, "journal.json is not a regular file")
	c.run("slurm-tfe history").exits(1, "journal.json is not a regular file")
	c.bringUp("node1") // the follower sets it aside
}

func TestWarmEntriesWithTooManyNamesAreRefusedAndScalingGoesOn(t *testing.T) {
	c := start(t, lab.Options{})
	var entries []string
	for i := range 300 {
		entries = append(entries, fmt.Sprintf("{nodes: 'n%dx[1-199999]'}", i))
	}
	c.must(c.Configure(settings{"warm": "[" + strings.Join(entries, ", ") + "]"}))
	cmd := c.Command(t.Context(), "slurm-tfe", "status")
	c.runCommand(cmd).exits(0, "warm names more than 200000 nodes in all")
	if usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage); usage.Maxrss > 500<<10 {
		t.Errorf("status used %d KB", usage.Maxrss)
	}
	c.bringUp("node1")
}
