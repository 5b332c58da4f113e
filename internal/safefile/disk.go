package safefile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Disk is a file system, as this user can fill it.
type Disk struct {
	Path     string // one that exists on it
	Device   uint64
	Free     uint64 // bytes
	NoInodes bool
}

// Nearest returns the path if it exists, or else the nearest folder above it that does.
func Nearest(path string) string {
	for unix.Access(path, unix.F_OK) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// DiskOf returns the file system that has the path, or will have it once it is made.
func DiskOf(path string) (Disk, error) {
	path = Nearest(path)
	var file unix.Stat_t
	var stat unix.Statfs_t
	if err := cmp.Or(unix.Stat(path, &file), unix.Statfs(path, &stat)); err != nil {
		return Disk{}, err
	}
	if stat.Blocks == 0 {
		return Disk{}, errors.New("the file system does not report its size")
	}
	blocks := stat.Bavail
	if os.Geteuid() == 0 { // root may use the reserved blocks too
		blocks = stat.Bfree
	}
	// A file system that makes inodes as it needs them, such as btrfs, reports none at all.
	return Disk{
		Path: path, Device: file.Dev, Free: blocks * uint64(stat.Bsize), NoInodes: stat.Files > 0 && stat.Ffree == 0,
	}, nil
}
