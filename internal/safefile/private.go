package safefile

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// The modes of what only its owner and root may read.
const (
	PrivateFile = 0o600
	PrivateDir  = 0o700
)

// WritePrivate replaces a file atomically with one that only its owner can read, whatever mode the old one had.
func WritePrivate(path string, data []byte) error {
	f, err := renameio.NewPendingFile(path,
		renameio.WithStaticPermissions(PrivateFile), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// Revoke takes permissions from a file or a folder. It leaves links and devices alone, and what does not exist.
func Revoke(path string, permissions fs.FileMode) error {
	info, _ := os.Lstat(path)
	if info == nil || info.Mode()&permissions == 0 || !info.Mode().IsRegular() && !info.IsDir() {
		return nil
	}
	return os.Chmod(path, info.Mode()&^permissions)
}
