package agent

import (
	"errors"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// load reads the journal. If the file is gone, the follower keeps the journal that it has in memory.
func (f *follower) load(stop <-chan struct{}) error {
	j, err := f.store.Load()
	unreadable := func() bool { return err != nil && !errors.Is(err, journal.ErrUnusable) }
	if unreadable() {
		f.log.Warn().Str("next", fault.Of(err).Next).Msg("waiting: " + err.Error())
	}
	for giveUp := time.After(minRetryTime); unreadable(); j, err = f.store.Load() {
		select { // the error may be temporary, so the journal is not set aside
		case <-stop:
			return err
		case <-giveUp:
			return err
		case <-time.After(f.files.PollInterval):
		}
	}
	if j.Workspace.ID != "" {
		f.journal = j
	}
	if err != nil {
		path, _ := f.store.SetAside(time.Now()) // if it cannot be moved, it is overwritten
		f.log.Error().Err(err).Str("kept", path).Msg("starting a new journal, from what Slurm and the workspace show")
		f.unsaved = append(f.unsaved, journal.Request{Request: journal.NewRequest(pool.Reconcile, time.Now())})
	}
	return nil
}

// save writes the journal. On a full disk the work goes on from memory: nothing
// that keeps a node safe depends on the file.
func (f *follower) save() {
	f.conn.identity.Restore()
	f.journal.Service = f.conn.cloud.Memory
	changed, err := f.store.Save(f.journal)
	if err != nil && !f.cannotSave {
		f.log.Error().Msg(err.Error() + "; the work continues without it")
	}
	f.changed, f.cannotSave = f.changed || changed, err != nil
	if err == nil {
		// Only now that the journal has them may the requests' own files go.
		f.journal.Taken = slices.DeleteFunc(f.journal.Taken, f.store.Remove)
	}
}
