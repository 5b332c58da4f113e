package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFileIsReadUpToItsLimitAndRefusedPastIt(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "file")
	if _, err := ReadFile(path, limit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	if err := os.WriteFile(path, make([]byte, limit), 0o644); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path, limit); err != nil || len(data) != limit {
		t.Errorf("at the limit it reads %d bytes: %v", len(data), err)
	}
	if err := os.Truncate(path, limit+1); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{path, "/dev/zero"} { // the device shows no size, and has no end
		f, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		data, err := ReadAtMost(f, limit)
		_ = f.Close()
		if data != nil || !errors.Is(err, ErrTooLarge) || err.Error() != path+" is larger than its limit of 1 MB" {
			t.Errorf("%s gives %d bytes, and %v", path, len(data), err)
		}
	}
}

func TestAPipeIsRefusedAndLockedWithoutAWaitForItsOtherEnd(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{pipe, t.TempDir(), "/dev/zero"} {
		if _, err := ReadFile(path, 1<<20); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s gives %v", path, err)
		}
	}
	lock := Lock(pipe, PrivateFile)
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		t.Errorf("it is not locked: %v", err)
	}
}
