package journal

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// LockPool takes the lock around changes to the pool variable. The kernel frees
// it when its holder dies, so it is never left behind.
func LockPool(ctx context.Context, path string) (unlock func(), err error) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := safefile.Lock(path, 0o644) // it is empty, and other programs take it too
	switch locked, err := lock.TryLockContext(ctx, 20*time.Millisecond); {
	case locked:
		return func() { _ = lock.Close() }, nil
	case ctx.Err() != nil:
		return nil, fault.New(fault.Blocked, "another program holds %s", path).WithNext("lslocks shows which")
	default:
		return nil, fault.New(fault.Workspace, "cannot take the pool lock: %v", err).
			WithNext("let the Slurm user read or create it")
	}
}

// A FollowerLock is the right to write the journal and the workspace. One follower has it at a time,
// even where controllers share the state folder.
type FollowerLock struct{ lock *flock.Flock }

func (s *Store) lockPath() string { return filepath.Join(s.dir, "follower.lock") }

// TryFollowerLock returns nil if another follower has the lock.
func (s *Store) TryFollowerLock() (*FollowerLock, error) {
	if err := s.Create(); err != nil {
		return nil, err
	}
	lock := safefile.Lock(s.lockPath(), safefile.PrivateFile)
	if locked, err := lock.TryLock(); err != nil {
		return nil, s.unwritable(err)
	} else if !locked {
		return nil, nil
	}
	s.removeTempFiles()
	return &FollowerLock{lock}, nil
}

// removeTempFiles removes the temporary files of followers that were killed as they wrote.
func (s *Store) removeTempFiles() {
	leftovers, _ := filepath.Glob(filepath.Join(s.dir, ".journal.json*"))
	for _, path := range leftovers {
		_ = os.Remove(path)
	}
}

// Held reports whether the locked file is still at its path. If it was deleted, another follower can lock a new one.
func (l *FollowerLock) Held() bool {
	ours, err := l.lock.Stat()
	return err == nil && isAt(ours, l.lock.Path())
}

func isAt(file fs.FileInfo, path string) bool {
	current, err := os.Stat(path)
	return err == nil && os.SameFile(file, current)
}

// Unlock frees the lock.
func (l *FollowerLock) Unlock() { _ = l.lock.Close() }

// File is a file in the state folder, and the access(2) mode that its user needs.
type File struct {
	Path   string
	Access uint32
}

// Files returns the files that the Slurm user must be able to use.
func (s *Store) Files() []File {
	return []File{
		{s.inbox(), unix.R_OK | unix.W_OK | unix.X_OK}, {s.Path(), unix.R_OK},
		{s.lockPath(), unix.R_OK}, {s.pipePath(), unix.R_OK | unix.W_OK},
	}
}

// Usable reports whether this user could be the follower, or wake it. That can
// hold even when nothing more fits on the disk.
func (s *Store) Usable() bool { return unix.Access(s.dir, unix.R_OK|unix.W_OK|unix.X_OK) == nil }
