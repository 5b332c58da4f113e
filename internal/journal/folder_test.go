package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/test/need"
)

func TestAPipeInThePlaceOfAnyStateFileIsNamedAndHoldsNothingUp(t *testing.T) {
	for _, name := range []string{
		"journal.json", "health.json", "resources.json", "notified.json", "usage.json", "usage.lock",
		"follower.lock", "id", "requests/1.json", "requests",
	} {
		s := NewStore(t.TempDir())
		path := filepath.Join(s.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), unix.Mkfifo(path, 0o600)); err != nil {
			t.Fatal(err)
		}
		_, _ = s.Load()
		_, _, _ = s.Health(), s.Resources(), s.Pending()
		_, _ = NewIdentity(s.dir).ID()
		_, _ = s.Submit(aRequest()), s.SaveHealth(health.Record{})
		if lock, _ := s.TryFollowerLock(); lock != nil {
			lock.Unlock()
		}
		wantError(t, s.CheckFolder(), path+" is not a ")
	}
}

func TestAGoodOrMissingFolderPassesAndIsLeftAsItIs(t *testing.T) {
	dir := t.TempDir()
	for _, s := range []*Store{NewStore(dir), NewStore(dir + "/not/yet")} {
		if err := s.TryFolder(); err != nil || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("%s gives %v, or has changed", s.dir, err)
		}
	}
}

func TestAFullOrReadOnlyFolderShowsWithoutAWrite(t *testing.T) {
	need.Root(t)
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount(disk, unix.MNT_DETACH) }()
	s := NewStore(disk)
	if err := os.WriteFile(s.Path(), make([]byte, 200<<10), 0o600); err != nil { // no second one fits
		t.Fatal(err)
	}
	wantError(t, s.CheckFolder(), "no space left")
	if err := errors.Join(os.Remove(s.Path()), s.CheckFolder(),
		unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")); err != nil {
		t.Fatal(err)
	}
	wantError(t, NewStore(disk+"/new").CheckFolder(), "read-only file system")
}
