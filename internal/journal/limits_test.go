package journal

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// sparse makes a file of that size, which takes no space.
func sparse(t *testing.T, path string, size int64) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, size)); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func aRequest() Request { return Request{Request: NewRequest(pool.Reconcile, time.Now())} }

func TestAJournalPastItsLimitIsNeitherDamagedNorOverwritten(t *testing.T) {
	s := NewStore(t.TempDir())
	sparse(t, s.Path(), maxJournal+1)
	_, err := s.Load()
	wantError(t, err, "journal.json is larger than its limit of 128 MB")
	if errors.Is(err, ErrUnusable) {
		t.Error("the follower would set it aside")
	}
	_, err = s.Save(Journal{})
	wantError(t, err, "larger than its limit")
	if size := must(os.Stat(s.Path())).Size(); size != maxJournal+1 {
		t.Errorf("it now has %d bytes", size)
	}
}

func TestNothingIsWrittenThatWouldNotBeRead(t *testing.T) {
	s := NewStore(t.TempDir())
	must(s.Save(Journal{}))
	_, err := s.Save(Journal{History: []event.Event{{Text: strings.Repeat("x", maxJournal)}}})
	wantError(t, err, "cannot write the journal: it is larger than its limit")
	must(s.Load())

	r := aRequest()
	r.Order = &orders.Order{Why: strings.Repeat("x", maxRequest)}
	if err := s.Submit(r); !errors.Is(err, ErrRequestTooLarge) || s.Waiting(r.ID) {
		t.Errorf("a large request gives %v", err)
	}
}

func TestARequestPastItsLimitIsKeptAndReportedAndTheOthersAreServed(t *testing.T) {
	s := NewStore(t.TempDir())
	if err := errors.Join(s.Submit(aRequest()), s.CheckRequests()); err != nil {
		t.Fatal(err)
	}
	sparse(t, s.requestPath("0"), maxRequest+1)
	if requests, damaged := s.Requests(); len(requests) != 1 || len(damaged) != 0 {
		t.Errorf("it finds %v, and would delete %v", requests, damaged)
	}
	wantError(t, s.CheckRequests(), "0.json is larger than its limit of 16 MB")
}

func TestVeryManyRequestsAreReadAPartAtATime(t *testing.T) {
	for _, test := range []struct {
		part int
		size int64
	}{{maxWaiting, 0}, {maxWaitingBytes / maxRequest, maxRequest}} {
		s, last := NewStore(t.TempDir()), aRequest()
		if err := s.Submit(last); err != nil {
			t.Fatal(err)
		}
		for i := range test.part {
			sparse(t, s.requestPath(pool.RequestID(fmt.Sprintf("%019d", i))), test.size)
		}
		requests, damaged := s.Requests()
		if len(requests) != 0 || len(damaged) != test.part {
			t.Fatalf("it has read %d files, want %d", len(requests)+len(damaged), test.part)
		}
		if test.part == maxWaiting {
			wantError(t, s.Submit(aRequest()), "has reached its limit of 10000 files")
		}
		s.Remove(damaged[0])
		if pending := s.Pending(); len(pending) != 1 || pending[0].ID != last.ID {
			t.Errorf("next it finds %v", pending)
		}
	}
}
