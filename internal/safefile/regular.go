package safefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// ErrNotRegular is in the error for a pipe, a device, a socket or a folder in the place of a file.
var ErrNotRegular = errors.New("is not a regular file")

// CheckRegular returns an error only if there is something at the path, and that is not a regular file.
func CheckRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s %w", path, ErrNotRegular)
	}
	return nil
}

// OpenRegular is os.OpenFile for a regular file. That one would wait for ever for the other end of a pipe.
func OpenRegular(path string, flag int, mode fs.FileMode) (*os.File, error) {
	if err := CheckRegular(path); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag|unix.O_NONBLOCK, mode)
}

// Lock returns the lock on a file, which is made if it is missing. Taking it never waits for a pipe to open.
func Lock(path string, mode fs.FileMode) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|unix.O_NONBLOCK), flock.SetPermissions(mode))
}
