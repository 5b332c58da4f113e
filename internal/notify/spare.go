package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// spareFor returns the folder in memory that has the record while the state folder cannot take it.
// So that fault can itself be told at once, and only once.
func spareFor(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("/dev/shm/slurm-tfe-%d-%x", os.Geteuid(), sum[:8])
}

// isOurs guards against a spare folder that another user has made, as anyone may write beside it.
func isOurs(dir string) bool {
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid() &&
		stat.Mode&(unix.S_IFMT|0o777) == unix.S_IFDIR|safefile.PrivateDir
}

// newest returns the content of the record, or nothing if it cannot be read. A spare exists only while it is newer.
func newest(dir, spare string) (content []byte) {
	if isOurs(spare) {
		content, _ = safefile.ReadFile(filepath.Join(spare, fileName), maxSize)
	}
	if len(content) == 0 {
		content, _ = safefile.ReadFile(filepath.Join(dir, fileName), maxSize)
	}
	return content
}

// A keeper has the record in the state folder if it can, and else in the spare folder.
type keeper struct {
	spareDir    string
	main, spare *file // nil unless it is open and locked
}

// lock returns errBusy if another process has the record. After any other error, save fails too.
func (k *keeper) lock(ctx context.Context, dir string) (err error) {
	k.main, err = openFile(ctx, dir)
	if err != nil && !errors.Is(err, errBusy) {
		return k.openSpare(ctx)
	}
	return err
}

func (k *keeper) openSpare(ctx context.Context) (err error) {
	if k.spare != nil {
		return nil
	}
	err = os.Mkdir(k.spareDir, safefile.PrivateDir)
	if !isOurs(k.spareDir) {
		return cmp.Or(err, os.ErrPermission)
	}
	k.spare, err = openFile(ctx, k.spareDir)
	return err
}

func (k *keeper) save(ctx context.Context, r *record) error {
	if k.main != nil && k.main.save(r) == nil {
		k.dropSpare()
		return nil
	}
	if err := k.openSpare(ctx); err != nil {
		return err
	}
	return k.spare.save(r)
}

func (k *keeper) dropSpare() {
	if k.spare != nil {
		k.spare.close()
		k.spare = nil
	}
	if isOurs(k.spareDir) {
		_ = os.RemoveAll(k.spareDir) // the next save tries again
	}
}

func (k *keeper) close() {
	for _, f := range []*file{k.main, k.spare} {
		if f != nil {
			f.close()
		}
	}
}
