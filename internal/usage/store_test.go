package usage_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

func (s *scene) path(file string) string { return filepath.Join(string(s.store), file) }

func (s *scene) read(file string) string {
	data, err := os.ReadFile(s.path(file))
	must(s.t, err)
	return string(data)
}

func (s *scene) write(file, content string) {
	must(s.t, errors.Join(
		os.MkdirAll(filepath.Dir(s.path(file)), 0o700), os.WriteFile(s.path(file), []byte(content), 0o600)))
}

// refuses checks that neither reading nor writing works.
func (s *scene) refuses(words string) {
	s.t.Helper()
	_, errLoad := s.store.Load(monthOf(s.At))
	for _, err := range []error{errLoad, s.store.Record(s.Cluster, s.look())} {
		if err == nil || !strings.Contains(err.Error(), words) {
			s.t.Errorf("got %v, want %q", err, words)
		}
	}
}

const todaysFile = "usage-vms/2030-01-10.json"

// The fixture has every field. That of a released format is never edited.
func TestFormat2OpensWhole(t *testing.T) {
	s := &scene{t: t, Cluster: priced(nil), store: "testdata/format2", Look: usage.Look{At: noon.Add(2 * time.Hour)}}
	r := s.report()
	k := r.Kinds[0]
	same(t, "hours", k.Hours, usage.Hours{Booting: 0.1, Busy: 0.5, Idle: 1.3, PoweredDown: 0.1, Total: 2})
	same(t, "counts", []int{k.ColdStarts, int(k.MedianWait), k.Failures, k.IdleGaps}, []int{1, 400, 1, 0})
	same(t, "times", []time.Time{r.RecordsBegin, r.Stopped}, []time.Time{noon, noon.Add(time.Hour)})
	same(t, "shares", s.bill(job("a", "cpu1", 1, 0, 36)), costs{"a": 1, "class": 2})
}

func TestAnIdleHourIsStoredTenTimes(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.spend("cpu1", busy, 0)
	var writes int
	for range 60 {
		must(t, errors.Join(os.Chtimes(s.path("usage.json"), noon, noon),
			os.Chtimes(s.path("usage-prices.json"), noon, noon)))
		s.wait(1)
		s.compare()
		for _, file := range []string{"usage.json", "usage-prices.json"} {
			if info, err := os.Stat(s.path(file)); err != nil || !info.ModTime().Equal(noon) {
				writes++
			}
		}
	}
	same(t, "writes", writes, 10)
}

func TestAVMThatLivesLongKeepsItsFiguresAndTheCurrentFileSmall(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	var all jobs
	for i := range time.Duration(150) {
		all = append(all, job("a", "cpu1", 1, 12*i, 12*i+4))
		s.spend("cpu1", busy, 4)
		s.spend("cpu1", idle, 8)
	}
	same(t, "hours", s.report().Hours, usage.Hours{Busy: 10, Idle: 20, Total: 30})
	same(t, "gaps", s.report().Kinds[0].IdleGaps, 149)
	same(t, "shares", s.bill(all...), costs{"a": 30 * 60})
	if size := len(s.read("usage.json")); size > 4000 {
		t.Errorf("the current file has %d bytes", size)
	}
}

func TestAKillWhileLivesAreMovedCountsNoneTwice(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 45)
	s.noteEvent(event.Failed, "cpu2", 0)
	s.turn()
	s.live("cpu2", 15)
	before := s.read("usage.json")
	s.turn()
	if strings.Contains(s.read("usage.json"), "cpu") {
		t.Errorf("the current file still has what has ended: %s", s.read("usage.json"))
	}
	s.write("usage.json", before)
	for range 2 {
		same(t, "cost and failures", []int{int(*s.report().Cost), s.report().Kinds[0].Failures}, []int{90, 1})
		s.turn()
	}
}

func TestLosingTheCurrentFileLosesNoVMThatHasEnded(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 45)
	s.wait(3 * 24 * 60)
	s.turn()
	must(t, os.Remove(s.path("usage.json")))
	s.State.Changes, s.History = nil, nil
	s.compare()
	same(t, "cost", *s.report().Cost, 60)
}

func TestOnly400DaysAreKept(t *testing.T) {
	s := newScene(t, noon.Add(-500*day))
	for back := range usage.MaxDays {
		s.write(fmt.Sprintf("usage-vms/%s.json", noon.AddDate(0, 0, -1-back).Format(time.DateOnly)), `{"version":2}`)
	}
	s.At = noon
	s.live("cpu1", 45)
	s.turn()
	files, _ := filepath.Glob(s.path("usage-vms/*"))
	same(t, "files", len(files), usage.MaxDays)
	same(t, "the first record", s.report().RecordsBegin, noon.Add(-399*day-12*time.Hour))
}

func TestADamagedFileIsKeptAndANewOneBegun(t *testing.T) {
	for _, c := range []struct{ file, content string }{
		{"usage.json", ""}, {"usage.json", `{"version":2,"li`}, {"usage.json", "null"},
		{"usage.json", `{"version":2,"lives":[null]}`}, {"usage.json", `{"version":2,"lives":[{"node":"cpu1"}]}`},
		{"usage.json", `{"version":1,"nodes":{"cpu1":{"vm":true,"doing":9}}}`},
		{"usage-prices.json", `{"version":2,"lists":[{"rates":[{"nodes":"cpu["}]}]}`}, {todaysFile, "{"},
	} {
		s := newScene(t, noon)
		s.live("cpu1", 45)
		s.write(c.file, c.content)
		s.refuses(c.file + " is damaged")
		s.compare()
		same(t, "what is kept", s.read(c.file+".20300110T130000"), c.content)
		same(t, "cost", *s.report().Cost, 60)
	}
}

func TestAFileOfALaterReleaseOrPastItsLimitIsRefusedAndKept(t *testing.T) {
	const later, size = `{"version":3,"lives":7}`, 64<<20 + 1
	for _, file := range []string{"usage.json", "usage-prices.json", todaysFile} {
		s := newScene(t, noon)
		s.live("cpu1", 45)
		s.write(file, later)
		s.refuses("later release")
		same(t, file, s.read(file), later)

		must(t, os.Truncate(s.path(file), size))
		s.refuses(file + " is larger than its limit")
		if info, err := os.Stat(s.path(file)); err != nil || info.Size() != size {
			t.Errorf("%s was not kept: %v", file, err)
		}
	}
}
