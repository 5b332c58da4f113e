package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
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

// testdata holds a journal of each released format, as a follower wrote it in the
// lab with work of every kind in flight. These files are never edited.
func TestAJournalOfFormat1OpensWhole(t *testing.T) {
	released := must(os.ReadFile("testdata/format1.json"))
	s := storeWith(t, released)
	j := must(s.Load())
	state := j.State
	if got := fmt.Sprintln(state.Work["node1"].Step, state.Work["node1"].Closure.Reason, state.Work["node3"].Step, state.Work["node4"].Step,
		state.Runs[0].ID, state.Holds["gpu2"].Cause.Kind, len(state.Orphans), state.Requests[0].Verb, state.Trouble.Cause.Kind, j.Totals.ReadyCount); got !=
		"destroy bad DIMM boot build run-Lab0006 capacity 1 resume outage 2\n" {
		t.Errorf("it holds %s", got)
	}

	// Written back, it has lost no field.
	must(s.Save(j))
	var before, after map[string]any
	if err := errors.Join(json.Unmarshal(released, &before), json.Unmarshal(must(os.ReadFile(s.Path())), &after)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before, after); diff != "" {
		t.Error(diff)
	}
}

func TestAJournalThatCannotBeTrustedIsUnusable(t *testing.T) {
	for content, want := range map[string]string{
		"": "unexpected end", "{}": "no format version", `{"version":2,"state":[]}`: "a later release wrote it, in format 2",
		`{"version":1,"state":{"work":{"ALL":{"goal":"down","step":"destroy"}}}}`: "makes no sense",
		`{"version":1,"state":{"holds":{"n1":{}}}}`:                               "has no cause",
	} {
		j, err := storeWith(t, []byte(content)).Load()
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), want) || !j.State.Idle() {
			t.Errorf("%q gives %+v, %v", content, j, err)
		}
	}
}

func TestSaveWritesOnlyAChangeOrAMissingFile(t *testing.T) {
	s, j := NewStore(t.TempDir()), Journal{Version: Version}
	first, second := must(s.Save(j)), must(s.Save(j))
	_ = os.Remove(s.Path())
	if third := must(s.Save(j)); !first || second || !third {
		t.Errorf("it wrote %t, %t, %t", first, second, third)
	}
}

func TestTheHistoryIsBoundedAndTheTotalsAreNot(t *testing.T) {
	var j Journal
	for range maxEvents + 10 {
		j.Record(pool.Event{Kind: pool.RunEnded, Text: "applied"})
	}
	if len(j.History) != maxEvents || j.Totals.Runs[terraform.Applied] != maxEvents+10 {
		t.Errorf("%d events, and totals of %v", len(j.History), j.Totals)
	}
	if j.Record(pool.Event{Nodes: must(hostlist.Expand("n[0-30000]"))}); len(j.History) != 1 {
		t.Errorf("%d events remain beside a huge one", len(j.History))
	}
}

func TestRequestsComeInOrderAndADamagedOneHidesNoOther(t *testing.T) {
	s, now := NewStore(t.TempDir()), time.Now()
	later, earlier := NewRequest(pool.Suspend, now.Add(time.Nanosecond)), NewRequest(pool.Resume, now)
	if err := errors.Join(s.Submit(later), s.Submit(earlier), os.WriteFile(filepath.Join(s.inbox(), "0.json"), []byte("{"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if got, damaged := s.Requests(); len(got) != 2 || got[0].ID != earlier.ID || len(damaged) != 1 {
		t.Errorf("got %v and %v", got, damaged)
	}
}

func TestThereIsOneFollowerAndLongMessagesReachItWhole(t *testing.T) {
	s := NewStore(t.TempDir())
	post := must(s.TakePost())
	if second := must(s.TakePost()); second != nil || !s.Followed() {
		t.Fatal("the post is not held")
	}
	const size = 10_000 // more than a pipe takes atomically
	var hooks sync.WaitGroup
	for _, letter := range "abcd" {
		hooks.Go(func() { s.Ring([]byte(strings.Repeat(string(letter), size))) })
	}
	hooks.Wait()
	for got := 0; got < 4; {
		if message := string(<-post.Rings); message != "" {
			if got++; message != strings.Repeat(message[:1], size) {
				t.Fatalf("a message of %d bytes is mixed up", len(message))
			}
		}
	}
	if post.Leave(); s.Followed() {
		t.Error("the bell rings with nobody there")
	}
}

// Whatever passes for a journal, deciding on it must give one that passes too.
func FuzzJournal(f *testing.F) {
	released := must(decode(must(os.ReadFile("testdata/format1.json"))))
	released.History = nil
	f.Add(must(json.Marshal(released)))
	f.Fuzz(func(t *testing.T, data []byte) {
		j, err := decode(data)
		if err != nil {
			return
		}
		nodes := cluster.Nodes{"node1": {Flags: cluster.PoweredDown}, "node3": {}, "node4": {Flags: cluster.PoweringUp}}
		seen := pool.Snapshot{Nodes: pool.Learn(nodes, nil), Pool: pool.Learn(hostlist.Set{}, nil), NextMark: "next"}
		if err := pool.Decide(j.State, seen, pool.Policy{PollInterval: time.Second}, time.Now()).State.Check(); err != nil {
			t.Fatal(err)
		}
	})
}
