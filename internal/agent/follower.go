package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

const (
	// usageInterval is how often the follower records the usage while the journal does not change.
	usageInterval = 30 * time.Second
	// minRetryTime is the shortest time for which it tries again when Slurm is silent, or the journal unreadable.
	minRetryTime = time.Minute
)

// A follower takes turns while anything is in flight or held. One works
// at a time, and only it writes the journal, the usage and the workspace.
type follower struct {
	Process
	settings
	workState
	program  program
	log      zerolog.Logger
	store    *journal.Store
	pipe     *journal.WakePipe
	woken    bool           // a message has come since it last looked for requests
	retired  bool           // the service wants its place
	answered pool.RequestID // the last question
}

// A workState is what the follower knows from the start of some work to its end.
type workState struct {
	conn    *Connection // nil until there are settings for the journal's workspace
	journal journal.Journal

	silentSince   time.Time // when Slurm stopped answering
	usageRecorded time.Time
	changed       bool // the journal was written since the usage was
	cannotSave    bool
	linkAsked     bool // it has asked for the names that a run's link needs
}

// An ending is why the follower has stopped working or resting.
type ending int

const (
	goesOn    ending = iota
	finished         // there is nothing to do
	gaveUp           // there is nothing that it can do
	stopped          // by a signal
	displaced        // the state folder was deleted, or is now another
	retired          // the service wants its place
	replaced         // its program's file has changed, or is gone
)

// work takes the follower lock, and serves until there is nothing left.
func (f *follower) work(ctx context.Context, stop <-chan struct{}) (end ending, err error) {
	f.woken = false
	defer f.tellOfCrash()
	defer func() {
		if end == gaveUp {
			f.refuseQuestions(cmp.Or(fault.Of(err), errStandsBy))
		}
	}()
	var lock *journal.FollowerLock
	await(handoverTimeout, func() bool { // another controller may be just giving it up
		lock, err = f.store.TryFollowerLock()
		return lock != nil || err != nil
	})
	if lock == nil {
		return gaveUp, err
	}
	defer lock.Unlock()
	if err := f.load(stop); err != nil {
		return gaveUp, err
	}
	end, err = f.loop(ctx, stop, lock)
	if f.conn != nil {
		f.conn.identity.Restore() // for a follower that has started in a new state folder
		f.conn.Close()
	}
	return end, err
}

func (f *follower) loop(ctx context.Context, stop <-chan struct{}, lock *journal.FollowerLock) (ending, error) {
	for closing := false; ; {
		if end := f.mustLeave(); end != goesOn && !closing {
			return end, nil
		}
		before := f.journal
		switch ready, err := f.prepare(); {
		case err != nil || ready && !f.conn.inCharge(ctx, f.journal.State, snapshot.Snapshot{}):
			return gaveUp, err
		case !ready:
			return finished, nil
		}
		var sleep time.Duration
		if f.mayAnswer() && !closing {
			sleep = f.compare(ctx, before)
		} else {
			sleep = f.turn(ctx, closing)
		}
		switch silence := time.Since(cmp.Or(f.silentSince, time.Now())); {
		case closing && sleep == 0: // that turn only drained a node, and the next one queues its run
			f.turn(ctx, true)
			return stopped, nil
		case closing:
			return stopped, nil
		case len(f.questions) > 0:
			sleep = 0
		case f.journal.State.Idle():
			return finished, nil
		case silence > max(f.conn.cfg.GiveUpAfter, minRetryTime):
			return gaveUp, fault.New(fault.Slurm, "Slurm has not answered for a long time").
				WithNext("the next hook or reconcile continues the work")
		}
		closing = !f.sleep(stop, sleep)
		switch {
		case closing && f.Stay && len(f.callers)+len(f.unsaved) == 0: // the next service finds all in the files
			return stopped, nil
		case closing:
			f.log.Info().Msg("asked to stop, so queueing the work that is waiting")
		case !lock.Held():
			return displaced, nil
		}
	}
}

// sleep ends early if a message comes. It returns false if the follower must stop.
func (f *follower) sleep(stop <-chan struct{}, length time.Duration) bool {
	if f.woken {
		length = 0
	}
	f.pipe.SetDeadline(length)
	select {
	case <-stop:
	case message := <-f.pipe.Messages:
		f.readMessage(message)
	case <-time.After(length):
	}
	select {
	case <-stop:
		return false
	default:
		return true
	}
}

// mustLeave says why the follower must end, if it must. Call it before reading requests: after an upgrade,
// this program could take the new one's requests for damaged.
func (f *follower) mustLeave() ending {
	switch {
	case f.program.changed():
		return replaced
	case f.retired:
		return retired
	case f.pipe.Lost():
		return displaced
	}
	return goesOn
}

func (f *follower) turn(ctx context.Context, closing bool) time.Duration {
	busy := f.journal.State.Busy()
	seen, sleep := f.conn.Turn(ctx, &f.journal, f.save, closing)
	f.afterTurn(ctx, seen, busy)
	if f.changed || time.Since(f.usageRecorded) >= usageInterval {
		_ = f.recordUsage(seen) // a comparison logs a failure, so the log has it once a minute
	}
	return sleep
}

// afterTurn draws the follower's own conclusions from a turn, before which those nodes were busy.
func (f *follower) afterTurn(ctx context.Context, seen snapshot.Snapshot, busy hostlist.Set) {
	f.forget(busy.Without(f.journal.State.Busy()))
	if t := f.journal.State.Trouble; t != nil && t.Cause.Kind == fault.Token {
		f.dropToken(f.conn.cfg.Token)
	}
	switch {
	case seen.Nodes.Known():
		f.silentSince = time.Time{}
	case seen.Nodes.Asked && f.silentSince.IsZero():
		f.silentSince = time.Now()
		f.log.Warn().Str("next", seen.Nodes.Err.Next).Msg("waiting: " + seen.Nodes.Err.Text)
	}
	// A run's link needs the names of the organization and the workspace.
	lacksNames := !f.linkAsked && f.journal.Service.Organization == "" && f.conn.cfg.ProxyURL == ""
	if run := f.journal.State.InFlight(); run != nil && run.ID != "" && lacksNames {
		_, _ = f.conn.cloud.Workspace(ctx) // without them there is no link
		f.linkAsked = true
		f.save()
	}
}
