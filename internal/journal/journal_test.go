package journal

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func storeWith(t *testing.T, content []byte) *Store {
	t.Helper()
	s := NewStore(t.TempDir())
	if err := os.WriteFile(s.Path(), content, 0o644); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAJournalThatCannotBeTrustedIsUnusable(t *testing.T) {
	for content, want := range map[string]string{
		"": "unexpected end", "{}": "no format version",
		`{"version":99,"state":[]}`: "a later release wrote it, in format 99",
		`{"version":1,"state":{"work":{"ALL":{"goal":"down","step":"destroy"}}}}`: "is invalid",
		`{"version":1,"state":{"holds":{"n1":{}}}}`:                               "has no cause",
	} {
		j, err := storeWith(t, []byte(content)).Load()
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), want) || !j.State.Idle() {
			t.Errorf("%q gives %+v, %v", content, j, err)
		}
	}
}

func TestSaveWritesOnlyAChangeOrAMissingFile(t *testing.T) {
	s, j := NewStore(t.TempDir()), Journal{}
	first, second := must(s.Save(j)), must(s.Save(j))
	_ = os.Remove(s.Path())
	if third := must(s.Save(j)); !first || second || !third {
		t.Errorf("it wrote %t, %t, %t", first, second, third)
	}
}

func TestTheHistoryIsBoundedAndTheTotalsAreNot(t *testing.T) {
	var j Journal
	for range maxEvents + 10 {
		j.Record(event.Event{Kind: event.RunEnded, Status: terraform.Applied})
	}
	if len(j.History) != maxEvents || j.Totals.Runs[terraform.Applied] != maxEvents+10 {
		t.Errorf("%d events, and totals of %v", len(j.History), j.Totals)
	}
	j.Record(event.Event{Nodes: must(hostlist.Expand("n[0-30000]"))})
	if len(j.History) != 1 {
		t.Errorf("%d events remain beside a huge one", len(j.History))
	}
}

func TestRequestsComeInOrderAndADamagedOneHidesNoOther(t *testing.T) {
	s, now := NewStore(t.TempDir()), time.Now()
	later, earlier := NewRequest(pool.Suspend, now.Add(time.Nanosecond)), NewRequest(pool.Resume, now)
	if err := errors.Join(s.Submit(Request{Request: later}), s.Submit(Request{Request: earlier}),
		os.WriteFile(filepath.Join(s.inbox(), "0.json"), []byte("{"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if got, damaged := s.Requests(); len(got) != 2 || got[0].ID != earlier.ID || len(damaged) != 1 {
		t.Errorf("got %v and %v", got, damaged)
	}
}

func TestThereIsOneFollowerAndLongMessagesReachItWhole(t *testing.T) {
	s := NewStore(t.TempDir())
	pipe := must(s.Listen())
	if second := must(s.Listen()); second != nil || !s.Followed() {
		t.Fatal("the first follower does not have the pipe")
	}
	const size = 10_000 // more than a pipe takes atomically
	var hooks sync.WaitGroup
	for _, letter := range "abcd" {
		hooks.Go(func() { s.Send([]byte(strings.Repeat(string(letter), size))) })
	}
	hooks.Wait()
	for got := 0; got < 4; {
		if message := string(<-pipe.Messages); message != "" {
			got++
			if message != strings.Repeat(message[:1], size) {
				t.Fatalf("a message of %d bytes is mixed up", len(message))
			}
		}
	}
	pipe.Close()
	if s.Followed() {
		t.Error("a follower is shown after it has closed its pipe")
	}
}

func TestWorkInFlightStaysWithItsWorkspace(t *testing.T) {
	ours := Workspace{ID: "ws-A", Route: "a"}
	for name, test := range map[string]struct {
		old, next Workspace
		accepted  bool
	}{
		"the same":               {ours, ours, true},
		"another, in the files":  {ours, Workspace{ID: "ws-B", Route: "a"}, false},
		"another, by a flag":     {ours, Workspace{ID: "ws-B", Route: "a", Own: true}, false},
		"another URL, by a flag": {ours, Workspace{ID: "ws-A", Route: "b", Own: true}, false},
		"a corrected URL":        {ours, Workspace{ID: "ws-A", Route: "b"}, true},
		"a corrected id":         {Workspace{ID: "ws-Typo", Route: "a", Unproven: true}, ours, true},
		"a flag, before the first answer": {Workspace{ID: "ws-A", Route: "a", Unproven: true},
			Workspace{ID: "ws-A", Route: "b", Own: true}, false},
		"the files, after a flag": {Workspace{ID: "ws-A", Route: "b", Own: true}, ours, false},
	} {
		j := Journal{Workspace: test.old}
		if err := j.Accepts(test.next); err != nil {
			t.Errorf("%s, with no work: %v", name, err)
		}
		j.State.Work = map[hostlist.Name]step.Work{"node1": {}}
		if err := j.Accepts(test.next); (err == nil) != test.accepted ||
			err != nil && !strings.Contains(err.Error(), "the work on node1") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
