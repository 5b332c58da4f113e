package journal_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// openToOthers returns the names in the folder, and its own, that another user has some right to.
func openToOthers(t *testing.T, dir string) string {
	t.Helper()
	var names []string
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			names = append(names, info.Name())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(names, " ")
}

func leaveOpen(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		for _, err := range []error{
			os.MkdirAll(filepath.Dir(path), 0o755), os.Chmod(filepath.Dir(path), 0o755),
			os.WriteFile(path, nil, 0o644), os.Chmod(path, 0o644),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAllThatTheStoreWritesIsPrivateEvenInPlaceOfAnOpenFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store := journal.NewStore(dir)
	lock, err := store.TryFollowerLock()
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Unlock()
	_ = os.WriteFile(store.Path(), nil, 0o644)
	_, err = store.Save(journal.Journal{})
	request := journal.Request{Request: journal.NewRequest(pool.Reconcile, time.Now())}
	if err != nil || store.SaveHealth(health.Record{}) != nil || store.Submit(request) != nil {
		t.Fatal("cannot write", err)
	}
	if open := openToOthers(t, dir); open != "" {
		t.Errorf("others can read %s", open)
	}
}

func TestWhatAnEarlierReleaseLeftOpenIsClosedAndWhatIsNotOursIsNot(t *testing.T) {
	for name, test := range map[string]struct{ folder, other, metrics, open string }{
		"a folder of our own":              {folder: "state"},
		"the default folder, with a note":  {folder: "slurm-tfe", other: "note", open: "note"},
		"a folder that is shared":          {folder: "spool", other: "node_state", open: "spool node_state"},
		"a folder that is to have metrics": {folder: "slurm-tfe", metrics: "m.prom", open: "slurm-tfe"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, metrics := filepath.Join(t.TempDir(), test.folder), ""
			leaveOpen(t, dir, strings.Fields(`journal.json journal.json.20300101T000000 .journal.json123 health.json
				resources.json usage.json usage-days.json usage-prices.json.20300101T000000 usage.lock notified.json
				follower.lock requests/1.json `+test.other)...)
			if test.metrics != "" {
				metrics = filepath.Join(dir, test.metrics)
			}
			err := journal.NewStore(dir).MakePrivate(metrics)
			if open := openToOthers(t, dir); open != test.open || err != nil {
				t.Errorf("others can read %q, want %q; %v", open, test.open, err)
			}
		})
	}
}

func TestAPasswordThatAnEarlierReleaseStoredIsNotReadBack(t *testing.T) {
	const stored = `"text":"from \"git::https://oauth2:hunter2@git.example/m\""`
	j, err := journal.Decode([]byte(`{"version":2,"state":{"cluster_hold":{"cause":{` + stored + `}}},` +
		`"history":[{"kind":"failed",` + stored + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	again, _ := journal.Encode(j)
	if strings.Contains(string(again), "hunter2") || strings.Count(string(again), "https://git.example/m") != 2 {
		t.Errorf("got %s", again)
	}
}
