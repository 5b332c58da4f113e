package journal_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func ensureID(t *testing.T, i *journal.Identity) tfe.StateID {
	id, err := i.EnsureID()
	if id == "" || err != nil {
		t.Errorf("the id is %q: %v", id, err)
	}
	return id
}

func wantID(t *testing.T, i *journal.Identity, want tfe.StateID) {
	t.Helper()
	if id, err := i.ID(); id != want || err != nil {
		t.Errorf("the id is %q, want %q: %v", id, want, err)
	}
}

func TestProcessesThatStartTogetherAgreeOnOnePrivateID(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	wantID(t, journal.NewIdentity(dir), "")
	if _, err := os.Stat(dir); err == nil {
		t.Error("reading the id has made the folder")
	}
	var ids [8]tfe.StateID
	var processes sync.WaitGroup
	for n := range ids {
		processes.Go(func() { ids[n] = ensureID(t, journal.NewIdentity(dir)) })
	}
	processes.Wait()
	for _, id := range ids {
		wantID(t, journal.NewIdentity(dir), id)
	}
	if info, err := os.Stat(filepath.Join(dir, "id")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
}

func TestADamagedIDIsNoneAndIsReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "id"), []byte("\x00) junk"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantID(t, journal.NewIdentity(dir), "")
	wantID(t, journal.NewIdentity(dir), ensureID(t, journal.NewIdentity(dir)))
}

func TestAnIDThatIsDeletedIsRestoredByWhoeverHasReadIt(t *testing.T) {
	dir := t.TempDir()
	follower := journal.NewIdentity(dir)
	id := ensureID(t, follower)
	if err := os.Remove(filepath.Join(dir, "id")); err != nil {
		t.Fatal(err)
	}
	wantID(t, follower, id)
	wantID(t, journal.NewIdentity(dir), "")
	follower.Restore()
	wantID(t, journal.NewIdentity(dir), id)
}

func TestAJournalShowsThatThePoolWasReadOnlyOnceTheWorkspaceHasAnswered(t *testing.T) {
	for _, unproven := range []bool{true, false} {
		dir := t.TempDir()
		j := journal.Journal{Workspace: journal.Workspace{ID: "ws-1", Unproven: unproven}}
		if _, err := journal.NewStore(dir).Save(j); err != nil {
			t.Fatal(err)
		}
		if got := journal.NewIdentity(dir).HasReadPool(); got == unproven {
			t.Errorf("with unproven %t, it says %t", unproven, got)
		}
	}
}
