// Package journal keeps slurm-tfe's state on disk, and the locks around it.
//
// The state folder holds journal.json, which only the follower writes, and
// requests/, where each hook leaves one file for the follower to take.
package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Journal is the content of journal.json.
type Journal struct {
	// Workspace and InstanceAddress are the settings under which the state was learnt.
	Workspace       Workspace         `json:"-"`
	InstanceAddress terraform.Address `json:"instance_address,omitempty"`

	State   pool.State       `json:"state"`
	Service tfe.Memory       `json:"service"`
	Taken   []pool.RequestID `json:"taken,omitempty"` // requests that are in State, though their files may remain
	Totals  Totals           `json:"totals"`
	History []event.Event    `json:"history,omitempty"`

	// Commented is set while a job may have a comment of ours, which must go once it is no longer true.
	Commented bool `json:"commented,omitempty"`

	// Latest is no earlier than anything that the state has seen happen.
	Latest time.Time `json:"-"`
}

// FitClock makes the state fit a clock that has been set back, so that no wait grows by the difference.
func (j *Journal) FitClock(now time.Time) {
	if now.Before(j.Latest) {
		j.State = clock.Rewind(j.State, now)
	}
	j.Latest = now
}

// Store is the state folder.
type Store struct {
	dir     string
	written []byte      // what Save last wrote, or found in the file
	seen    fs.FileInfo // the file that Changed last saw
}

// NewStore returns the store in dir, which need not exist.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// Path returns the path of journal.json.
func (s *Store) Path() string { return filepath.Join(s.dir, "journal.json") }

// Create makes the folder, if it is missing.
func (s *Store) Create() error {
	if err := os.MkdirAll(s.inbox(), safefile.PrivateDir); err != nil {
		return s.unwritable(err)
	}
	return nil
}

func (s *Store) unwritable(err error) error {
	return fault.New(fault.Unknown, "cannot write the journal: %v", err).WithNext("%s", s.repairFor(err))
}

// repairFor returns the next step after a write has failed.
func (s *Store) repairFor(err error) string {
	next := "check the folder " + s.dir + " and its disk, or set state_dir"
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		next = "free some space, or set state_dir"
	case errors.Is(err, safefile.ErrTooLarge):
		next = "work on fewer nodes at a time"
	case errors.Is(err, syscall.EROFS):
		next = "mount the file system of " + s.dir + " read-write, or set state_dir"
	case errors.Is(err, fs.ErrPermission):
		next = "run as root or as the Slurm user, who must own " + s.dir
	case errors.Is(err, syscall.ENOTDIR):
		next = "move away the file that is in the place of a folder, or set state_dir"
	}
	return next
}

// ErrUnusable marks a journal that is damaged, or comes from a later release.
var ErrUnusable = errors.New("unusable journal")

// Load reads the journal. One that does not exist is empty. An error other than
// ErrUnusable says nothing of the journal's content, and may pass.
func (s *Store) Load() (Journal, error) {
	data, err := safefile.ReadFile(s.Path(), maxJournal)
	switch info, _ := os.Lstat(s.Path()); {
	case errors.Is(err, fs.ErrNotExist):
		return Journal{}, nil
	case errors.Is(err, safefile.ErrTooLarge):
		return Journal{}, s.journalTooLarge()
	case err != nil && (info == nil || info.Mode().IsRegular()):
		return Journal{}, fault.New(fault.Unknown, "cannot read the journal: %v", err).
			WithNext("let the Slurm user read it; requests wait until then")
	}
	j, invalid := Decode(data)
	err = cmp.Or(err, invalid)
	if err != nil {
		return Journal{}, fmt.Errorf("%w %s: %w", ErrUnusable, s.Path(), err)
	}
	if info, err := os.Stat(s.Path()); err == nil {
		j.Latest = info.ModTime()
	}
	return j, nil
}

// SetAside moves an unusable journal out of the way, and returns where to.
func (s *Store) SetAside(now time.Time) (string, error) {
	path := s.Path() + "." + now.UTC().Format("20060102T150405")
	return path, os.Rename(s.Path(), path)
}

// Save writes the journal atomically, unless the file already holds it. It reports whether
// it wrote. It neither writes nor replaces a journal that is too large for Load.
func (s *Store) Save(j Journal) (bool, error) {
	data, err := Encode(j)
	if err != nil {
		return false, err
	}
	if s.Changed() {
		s.written, _ = safefile.ReadFile(s.Path(), maxJournal) // one that cannot be read is not the same
	}
	if bytes.Equal(data, s.written) {
		return false, nil
	}
	s.written = nil
	switch {
	case s.seen != nil && s.seen.Size() > maxJournal:
		return false, s.journalTooLarge()
	case len(data) > maxJournal:
		return false, s.unwritable(fmt.Errorf("it %w of %d MB", safefile.ErrTooLarge, maxJournal>>20))
	}
	if err := safefile.WritePrivate(s.Path(), data); err != nil {
		return false, s.unwritable(err)
	}
	s.written = data
	s.Changed()
	return true, nil
}

// writeIfChanged writes a file in the state folder, unless its old content is the same.
func (s *Store) writeIfChanged(path string, old, data []byte) error {
	if bytes.Equal(old, data) {
		return nil
	}
	if err := s.Create(); err != nil {
		return err
	}
	return safefile.WritePrivate(path, data)
}

// Changed reports whether the file may have changed since the last call.
func (s *Store) Changed() bool {
	old := s.seen
	s.seen, _ = os.Stat(s.Path()) // nil if it is missing
	if old == nil || s.seen == nil {
		return true
	}
	return !os.SameFile(old, s.seen) || !old.ModTime().Equal(s.seen.ModTime()) || old.Size() != s.seen.Size()
}
