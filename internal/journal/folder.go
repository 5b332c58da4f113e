package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// This file tells whether the state folder can do its job.

// stateFile matches the regular files that are in use, and no copy that was set aside.
var stateFile = regexp.MustCompile(`^(` + jsonFiles + `\.json|follower\.lock|usage\.lock|id)$`)

// CheckFolder returns why the state cannot be kept, if that shows without writing anything.
func (s *Store) CheckFolder() error { return cmp.Or(s.checkKinds(), s.folderFault(s.checkDisk())) }

// TryFolder is CheckFolder, and then a write that leaves nothing behind. Only that shows a quota, or a failing disk.
func (s *Store) TryFolder() error {
	if err := s.CheckFolder(); err != nil {
		return err
	}
	f, err := os.CreateTemp(s.dir, ".health.json")
	if errors.Is(err, fs.ErrNotExist) { // the first request makes the folder
		return nil
	} else if err != nil {
		return s.folderFault(err)
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString("\n")
	return s.folderFault(cmp.Or(err, f.Close()))
}

func (s *Store) checkKinds() error {
	var paths []string
	entries, _ := os.ReadDir(s.dir) // checkDisk tells of a folder that is closed to us
	for _, entry := range entries {
		if stateFile.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(s.dir, entry.Name()))
		}
	}
	for id := range s.waitingIDs() {
		paths = append(paths, s.requestPath(id))
	}
	for _, path := range paths {
		if err := safefile.CheckRegular(path); err != nil {
			return inTheWay(err)
		}
	}
	if info, err := os.Stat(s.inbox()); err == nil && !info.IsDir() {
		return inTheWay(errors.New(s.inbox() + " is not a folder"))
	}
	return nil
}

func (s *Store) checkDisk() error {
	existing := safefile.Nearest(s.dir)
	if err := unix.Access(existing, unix.W_OK|unix.X_OK); err != nil {
		return err
	}
	var needed uint64 // a new journal is written beside the old one
	if info, err := os.Stat(s.Path()); err == nil && info.Size() <= maxJournal {
		needed = uint64(info.Size())
	}
	if disk, err := safefile.DiskOf(existing); err == nil && (disk.Free <= needed || disk.NoInodes) {
		return syscall.ENOSPC
	}
	return nil
}

// folderFault leaves out the name of a temporary file, so that the cause stays the same from one try to the next.
func (s *Store) folderFault(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	next := cmp.Or(fault.Of(err).Next, s.repairFor(err))
	return fault.New(fault.Unknown, "cannot write in %s: %v", s.dir, err).WithNext("%s", next)
}

// inTheWay words the error of a file that is refused.
func inTheWay(err error) error {
	return fault.New(fault.Unknown, "%v", err).WithNext("move that file away")
}
