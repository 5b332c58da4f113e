package agent

import (
	"context"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// step observes, decides and acts once. It returns how long to sleep.
func (f *follower) step(ctx context.Context, closing bool) time.Duration {
	f.reloadIfRejected()
	f.bind(&f.journal)
	f.takeRequests()

	o := f.newObserver(true)
	defer o.close()
	o.seen.Closing = closing
	plan := o.decide(ctx, f.journal.State)
	f.noteSlurm(o.seen)
	f.journal.State = plan.State
	f.record(plan.Events)

	// Written ahead, so that a follower after us knows the mark of the run.
	if len(plan.Actions) > 0 {
		f.save()
	}
	decided := time.Now()
	events, ok := f.act(ctx, &f.journal.State, plan.Actions, o.seen.Nodes.Value)
	f.record(events)
	changed := f.save()
	if f.learnLink(ctx) {
		f.save()
	}
	if changed || time.Since(f.metricsAt) > chargeInterval {
		f.metricsAt = time.Now()
		_ = f.WriteMetrics(f.journal, f.seen) // serve reports a failure, once
	}

	switch trouble := f.journal.State.Trouble; {
	case trouble != nil && trouble.Tried.After(decided): // a write failed, which may end a request
		return 0
	case !ok:
		return f.cfg.PollInterval
	}
	return plan.Sleep
}

func (f *follower) record(events []pool.Event) {
	f.logEvents(events)
	f.journal.Record(events...)
}

func (f *follower) takeRequests() {
	waiting, damaged := f.store.Requests()
	for _, id := range damaged {
		f.log.Warn().Msgf("dropping the unreadable request %s; reconcile will find what it was for", id)
		f.store.Remove(id)
	}
	f.record(take(&f.journal, append(f.unsaved, waiting...)))
	f.unsaved = nil
}

// save writes the journal, and reports whether it changed. On a full disk the
// work goes on from memory: nothing that keeps a node safe depends on the file.
func (f *follower) save() bool {
	f.journal.Service = f.cloud.Memory
	changed, err := f.store.Save(f.journal)
	if err != nil && !f.cannotSave {
		f.log.Error().Msg(err.Error() + "; going on from memory")
	}
	if f.cannotSave = err != nil; !f.cannotSave {
		// Only now that the journal has them may the requests' own files go.
		f.journal.Taken = slices.DeleteFunc(f.journal.Taken, f.store.Remove)
	}
	return changed
}

func (f *follower) noteSlurm(seen pool.Snapshot) {
	switch {
	case seen.Nodes.Known():
		f.seen, f.silentSince = seen, time.Time{}
	case seen.Nodes.Asked && f.silentSince.IsZero():
		f.silentSince = time.Now()
		f.log.Warn().Str("next", seen.Nodes.Err.Next).Msg("waiting: " + seen.Nodes.Err.Text)
	}
}

// learnLink asks, once there is a run, for the names that make up its link.
func (f *follower) learnLink(ctx context.Context) bool {
	run := f.journal.State.InFlight()
	if run == nil || run.ID == "" || f.linkAsked || f.cloud.Memory.Organization != "" || f.cfg.ProxyURL != "" {
		return false
	}
	f.linkAsked = true
	_, err := f.cloud.Workspace(ctx)
	return err == nil
}
