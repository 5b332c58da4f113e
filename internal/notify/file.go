package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	fileName = "notified.json"
	// reserved is the least size of the file. It is padded with spaces and written in
	// place, so that it needs no new blocks on a disk that has since filled up. A write
	// that is cut short costs no more than a repeated message.
	reserved = 64 << 10
	// maxSize is far above the record of a hundred problems on the largest cluster.
	maxSize = 32 << 20
	// lockPatience is short, as whoever has the lock is doing the same job.
	lockPatience = 2 * time.Second
)

var errBusy = errors.New("another process is sending the notifications")

// A file holds the record, for one process at a time.
type file struct {
	*os.File
	lock    *flock.Flock
	content []byte
}

func openFile(ctx context.Context, dir string) (_ *file, err error) {
	const flags, mode = os.O_RDWR | os.O_CREATE | syscall.O_NOFOLLOW, safefile.PrivateFile
	if err := os.MkdirAll(dir, safefile.PrivateDir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, fileName)
	if err := safefile.CheckRegular(path); err != nil {
		return nil, err
	}
	f := &file{lock: flock.New(path, flock.SetFlag(flags), flock.SetPermissions(mode))}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if locked, err := f.lock.TryLockContext(ctx, 20*time.Millisecond); !locked && ctx.Err() != nil {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	f.File, err = os.OpenFile(path, flags, mode)
	if err == nil {
		f.content, err = safefile.ReadAtMost(f.File, maxSize)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) close() { _, _ = f.Close(), f.lock.Close() }

// decode starts a new record in place of one that is damaged.
func decode(content []byte) *record {
	var stored record
	r := &record{Episodes: map[health.Topic]*episode{}, Failures: map[Channel]*Failure{}}
	if json.Unmarshal(text.JSONWithoutLogins(bytes.TrimRight(content, " ")), &stored) == nil {
		maps.Copy(r.Episodes, stored.Episodes)
		maps.Copy(r.Failures, stored.Failures)
		r.LastEnd = stored.LastEnd
	}
	maps.DeleteFunc(r.Episodes, func(_ health.Topic, e *episode) bool {
		return e == nil || e.Cause == nil || e.Told == nil
	})
	maps.DeleteFunc(r.Failures, func(_ Channel, f *Failure) bool { return f == nil || f.Cause == nil })
	return r
}

func (f *file) save(r *record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	data = append(data, bytes.Repeat([]byte(" "), max(reserved, len(f.content), len(data))-len(data))...)
	if bytes.Equal(data, f.content) {
		return nil
	}
	_, err = f.WriteAt(data, 0)
	if err == nil {
		f.content = data
	}
	return err
}

// Failures returns the receivers that have a message waiting, by the record in the state folder.
func Failures(dir string) map[Channel]*Failure {
	return decode(newest(dir, spareFor(dir))).Failures
}

// CheckRecord returns an error if the record in the state folder is past its limit. It is then left as it is.
func CheckRecord(dir string) error {
	if _, err := safefile.ReadFile(filepath.Join(dir, fileName), maxSize); errors.Is(err, safefile.ErrTooLarge) {
		return fault.New(fault.Unknown, "%v", err).
			WithNext("move that file away")
	}
	return nil
}
