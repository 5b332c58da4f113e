package request

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// recorded returns the ticket of a request that is on disk, and that no follower takes.
func recorded(t *testing.T) *Ticket {
	ticket := &Ticket{
		Request: journal.NewRequest(pool.Resume, time.Now()),
		store:   journal.NewStore(t.TempDir()), wake: func() error { return nil },
	}
	if err := ticket.store.Submit(journal.Request{Request: ticket.Request}); err != nil {
		t.Fatal(err)
	}
	return ticket
}

// save writes a journal as a follower does, from a process of its own. Its workspace id identifies it.
func save(t *testing.T, ticket *Ticket, workspace string) {
	store := journal.NewStore(filepath.Dir(ticket.store.Path()))
	if _, err := store.Save(journal.Journal{Workspace: journal.Workspace{ID: workspace}}); err != nil {
		t.Error(err)
	}
}

func TestARequestThatNobodyTakesIsOnlyRecordedWhateverTheJournalShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticket, woken := recorded(t), false
		ticket.wake = func() error { woken = true; return nil }
		save(t, ticket, "ws-before")
		if err := ticket.AwaitTaken(t.Context(), Patience); !errors.Is(err, ErrOnlyRecorded) {
			t.Errorf("got %v", err)
		}
		if !woken {
			t.Error("no follower was started in place of the missing one")
		}
	})
}

func TestARequestWhoseFileIsGoneIsNotTakenWithoutAJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticket := recorded(t)
		ticket.store.Remove(ticket.Request.ID)
		if err := ticket.AwaitTaken(t.Context(), Patience); !errors.Is(err, ErrOnlyRecorded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestARequestThatIsNotOnDiskIsNeverReportedAsTaken(t *testing.T) {
	ticket := recorded(t)
	save(t, ticket, "ws-before")
	ticket.store.Remove(ticket.Request.ID)
	ticket.Unsaved = fault.New(fault.Unknown, "the disk is full")
	if err := ticket.AwaitTaken(t.Context(), Patience); !errors.Is(err, ErrUnsaved) {
		t.Errorf("got %v", err)
	}
}

func TestATicketShowsEachJournalFromTheOneThatTookItUntilItsTimeIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticket := recorded(t)
		save(t, ticket, "ws-before")
		time.AfterFunc(time.Second, func() {
			save(t, ticket, "ws-taken")
			ticket.store.Remove(ticket.Request.ID)
		})
		time.AfterFunc(2*time.Second, func() { save(t, ticket, "ws-much-later") })
		ctx, cancel := context.WithTimeout(t.Context(), Patience)
		defer cancel()
		var shown []string
		err := ticket.Await(ctx, func(j journal.Journal) bool {
			shown = append(shown, j.Workspace.ID)
			return false
		})
		if err != nil || !slices.Equal(slices.Compact(shown), []string{"ws-taken", "ws-much-later"}) {
			t.Errorf("got %v, after %q", err, shown)
		}
	})
}
