package usage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// version is the format's. A change that an older release would misread raises it.
const version = 2

// Lives that have ended move to a file for the day of their end, in UTC, so that no file that is written grows.
const (
	currentFile = "usage.json"
	endedFolder = "usage-vms"
	pricesFile  = "usage-prices.json"
	format1File = "usage-days.json"
)

const (
	// MaxDays is how many days' files are kept. They are counted, so that a clock that jumps ahead loses none.
	MaxDays = 400
	// maxSize bounds each file. A life takes about 250 bytes.
	maxSize = 64 << 20
)

var errDamaged = errors.New("is damaged")

// Store is the state folder. Only the follower writes in it.
type Store string

func (s Store) path(file string) string { return filepath.Join(string(s), file) }

// These are what the files hold.
type (
	header struct {
		Version int `json:"version"`
	}
	livesRecord struct {
		header
		Ledger
	}
	format1Record struct {
		header
		format1
	}
	pricesRecord struct {
		header
		Format1 map[hostlist.Kind]history `json:"prices,omitempty"`
		Lists   priceLists                `json:"lists,omitempty"`
	}
)

// A record is any of those.
type record interface{ valid() bool }

func (r livesRecord) valid() bool {
	unknown := func(p phase) bool { return !p.Doing.valid() }
	return r.Version == version && !slices.ContainsFunc(r.Lives, func(v *life) bool {
		return v == nil || len(v.Phases) == 0 || slices.ContainsFunc(v.Phases, unknown)
	})
}

func (r pricesRecord) valid() bool {
	for _, list := range r.Lists {
		for _, rate := range list.Rates {
			if _, err := hostlist.Expand(rate.Nodes); err != nil {
				return false
			}
		}
	}
	return r.Version == 1 || r.Version == version
}

func (r format1Record) valid() bool {
	for _, n := range r.Nodes {
		if !n.Doing.valid() {
			return false
		}
	}
	return r.Version == 1
}

// Load returns a ledger with all that a report on the span needs.
func (s Store) Load(span Span) (*Ledger, error) {
	// A life is written to its day's file before it leaves the current one, so this order misses none.
	l, recent, err := s.readCurrent()
	past, errPast := read[format1Record](s, format1File)
	prices, errPrices := read[pricesRecord](s, pricesFile)
	err = cmp.Or(err, errPast, errPrices, s.addEnded(&l, span.stretch().widened(longestWait)))
	if errors.Is(err, errDamaged) {
		return nil, unreadable(err)
	} else if err != nil {
		return nil, err
	}
	l.old, l.prices = past.format1, prices.Lists
	if recent != nil {
		l.old, l.LastLook = recent.withPast(past.format1), unix(recent.LastLook)
	}
	l.old.prices = prices.Format1
	return &l, nil
}

// readCurrent returns an empty ledger and the old records, if the file still has format 1.
func (s Store) readCurrent() (Ledger, *format1, error) {
	current, err := read[livesRecord](s, currentFile)
	if errors.Is(err, errDamaged) {
		if old, err := read[format1Record](s, currentFile); err == nil {
			return Ledger{}, &old.format1, nil
		}
	}
	return current.Ledger, nil, err
}

// addEnded adds the lives and the failures that touch a stretch.
func (s Store) addEnded(l *Ledger, wanted stretch) error {
	files, err := s.endedFiles()
	var all Ledger
	for _, file := range files {
		if startOf(file)+secondsOf(24*time.Hour) < wanted.from {
			continue
		}
		ended, err := read[livesRecord](s, file)
		if err != nil {
			return err
		}
		l.Began = min(cmp.Or(l.Began, forever), cmp.Or(ended.Began, forever)) // the current file may have been lost
		all.Failures = append(all.Failures, ended.Failures...)
		all.Lives = append(all.Lives, slices.DeleteFunc(ended.Lives, func(v *life) bool {
			return v.built() > wanted.to || v.Gone < wanted.from
		})...)
	}
	l.merge(all)
	l.Began = max(l.Began, l.Trimmed)
	return err
}

// merge adds the lives and the failures of another ledger. Where both have one, the other's counts.
func (l *Ledger) merge(other Ledger) {
	order := func(a, b *life) int { return cmp.Or(cmp.Compare(a.built(), b.built()), cmp.Compare(a.Node, b.Node)) }
	l.Lives = slices.Concat(other.Lives, l.Lives)
	slices.SortStableFunc(l.Lives, order)
	l.Lives = slices.CompactFunc(l.Lives, func(a, b *life) bool { return order(a, b) == 0 })
	seen := map[failure]bool{}
	l.Failures = slices.DeleteFunc(slices.Concat(other.Failures, l.Failures), func(f failure) bool {
		again := seen[f]
		seen[f] = true
		return again
	})
}

func endedFile(t seconds) string {
	return filepath.Join(endedFolder, string(dateOf(t.in(time.UTC)))+".json")
}

func startOf(endedFile string) seconds {
	return unix(Date(strings.TrimSuffix(filepath.Base(endedFile), ".json")).start(time.UTC))
}

// endedFiles returns them oldest first.
func (s Store) endedFiles() (files []string, _ error) {
	entries, err := os.ReadDir(s.path(endedFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, closedToUs(err)
	}
	for _, entry := range entries {
		if file := filepath.Join(endedFolder, entry.Name()); file == endedFile(startOf(file)) {
			files = append(files, file)
		}
	}
	return files, nil
}

// Record enters a look. A damaged file is kept under another name, and the error tells of that.
func (s Store) Record(c Cluster, look Look) error {
	l, old, err := s.readCurrent()
	if err != nil {
		return s.setAside(currentFile, look.At, err)
	}
	before := encode(livesRecord{header{version}, l})
	if old != nil {
		past, err := read[format1Record](s, format1File)
		if err != nil {
			return s.setAside(format1File, look.At, err)
		}
		if err := s.write(format1File, encode(format1Record{header{1}, old.withPast(past.format1)})); err != nil {
			return err
		}
		l = old.continued(c.Policy.Kinds, unix(look.At))
	}
	// Only what the current file already has as ended moves, so a kill at any point leaves two equal copies.
	err = errors.Join(s.retire(&l, look.At), s.recordPrices(c, look.At))
	l.Observe(c, look)
	if after := encode(livesRecord{header{version}, l}); !bytes.Equal(before, after) {
		err = errors.Join(err, s.write(currentFile, after))
	}
	return err
}

func (s Store) recordPrices(c Cluster, now time.Time) error {
	if !c.HasPrices {
		return nil
	}
	stored, err := read[pricesRecord](s, pricesFile)
	if err != nil {
		return s.setAside(pricesFile, now, err)
	}
	next := pricesRecord{stored.header, stored.Format1, stored.Lists.with(c, now)}
	if bytes.Equal(encode(next), encode(stored)) {
		return nil
	}
	next.Version = version
	return s.write(pricesFile, encode(next))
}

// retire moves the lives that have ended, and the failures, to their days' files. If it fails, they stay.
func (s Store) retire(l *Ledger, now time.Time) error {
	days := map[string]Ledger{}
	var alive []*life
	for _, v := range l.Lives {
		if day := days[endedFile(v.Gone)]; v.Gone == 0 {
			alive = append(alive, v)
		} else {
			day.Lives = append(day.Lives, v)
			days[endedFile(v.Gone)] = day
		}
	}
	for _, f := range l.Failures {
		day := days[endedFile(f.At)]
		day.Failures = append(day.Failures, f)
		days[endedFile(f.At)] = day
	}
	if len(days) == 0 {
		return nil
	}
	for file, day := range days {
		stored, err := read[livesRecord](s, file)
		if err != nil {
			return s.setAside(file, now, err)
		}
		stored.Version, stored.Began = version, cmp.Or(stored.Began, l.Began)
		stored.merge(day)
		if err := s.write(file, encode(stored)); err != nil {
			return err
		}
	}
	l.Lives, l.Failures = alive, nil
	return s.trim(l)
}

// trim deletes the oldest days, of which those of format 1 are the first.
func (s Store) trim(l *Ledger) error {
	files, err := s.endedFiles()
	for ; len(files) > MaxDays && err == nil; files = files[1:] {
		l.Trimmed = startOf(files[0]) + secondsOf(24*time.Hour)
		err = errors.Join(os.RemoveAll(s.path(format1File)), os.Remove(s.path(files[0])))
	}
	return err
}

// read returns an empty record if the file does not exist.
func read[R record](s Store, file string) (r R, _ error) {
	data, err := safefile.ReadFile(s.path(file), maxSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r, nil
	case errors.Is(err, safefile.ErrTooLarge), errors.Is(err, safefile.ErrNotRegular):
		return r, unreadable(err)
	case err != nil:
		return r, closedToUs(err)
	}
	var h header
	if err := json.Unmarshal(data, &r); err == nil && r.valid() {
		return r, nil
	} else if json.Unmarshal(data, &h) == nil && h.Version > version {
		return r, fault.New(fault.Unknown, "%s comes from a later release of slurm-tfe", s.path(file)).
			WithNext("upgrade again, or move the file away to start a new one")
	}
	return r, fmt.Errorf("%s %w", s.path(file), errDamaged)
}

func unreadable(err error) error {
	return fault.New(fault.Unknown, "%v", err).
		WithNext("restore it from a backup, or move it away to go on without its figures")
}

func closedToUs(err error) error {
	return fault.New(fault.Unknown, "cannot read the usage: %v", err).
		WithNext("run this as root or as the Slurm user, who must own the file")
}

// setAside moves a file that is damaged. Any other error may pass, so that file stays.
func (s Store) setAside(file string, now time.Time, cause error) error {
	kept := s.path(file) + "." + now.UTC().Format("20060102T150405")
	if errors.Is(cause, errDamaged) && os.Rename(s.path(file), kept) == nil {
		return fmt.Errorf("%w; it is kept as %s, and the next look starts a new one", cause, kept)
	}
	return cause
}

func encode(r record) []byte {
	data, _ := json.Marshal(r) // none of its types can fail
	return append(data, '\n')
}

func (s Store) write(file string, data []byte) error {
	folder, name := filepath.Split(s.path(file))
	if err := os.Mkdir(folder, safefile.PrivateDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	leftovers, _ := filepath.Glob(folder + "." + name + "*") // of a follower that was killed
	for _, path := range leftovers {
		_ = os.Remove(path)
	}
	return safefile.WritePrivate(s.path(file), data)
}
