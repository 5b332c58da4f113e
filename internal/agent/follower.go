package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

const (
	// lastWords is how long the follower may work on after SIGTERM.
	lastWords = 15 * time.Second
	// chargeInterval is how often it checks that its controller is in charge.
	chargeInterval = 30 * time.Second
)

// A follower repeats the step while anything is in flight or held. There is one
// at a time, and only it writes the journal and the workspace.
type follower struct {
	*Agent
	sources config.Sources
	store   *journal.Store
	journal journal.Journal
	unsaved []pool.Request

	seen        pool.Snapshot // with Slurm's last answer
	silentSince time.Time     // of Slurm
	chargeKnown time.Time
	metricsAt   time.Time
	cannotSave  bool
	linkAsked   bool
}

// Follow reads a Handoff, and serves as the follower unless there is one. When
// stop is done, it queues what is waiting and returns.
func Follow(stop context.Context, input io.Reader) error {
	message, err := io.ReadAll(input)
	if err != nil {
		return err
	}
	f := &follower{}
	if err := f.receive(message); err != nil {
		return err
	}
	defer func() { f.Close() }()
	f.store = journal.NewStore(f.cfg.StateDir)

	// A request in flight is finished, not cut off: it may be creating a run.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(lastWords, cancel) })()

	for again := true; again && stop.Err() == nil; {
		post, err := f.takePost(message)
		if err != nil {
			f.log.Error().Msg(err.Error())
		}
		if post == nil {
			return err
		}
		again = f.serve(ctx, stop.Done(), post)
		message = nil
	}
	return nil
}

// takePost returns nil once the message is in the hands of another follower.
func (f *follower) takePost(message []byte) (*journal.Post, error) {
	// For a moment as it comes and goes, a follower has the lock but no bell.
	for range 500 {
		if post, err := f.store.TakePost(); post != nil || err != nil || f.store.Ring(message) {
			return post, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, nil
}

// serve works until there is nothing left, and reports whether to start over.
func (f *follower) serve(ctx context.Context, stop <-chan struct{}, post *journal.Post) (again bool) {
	f.load()
	ended := f.loop(ctx, stop, post)
	if err := f.WriteMetrics(f.journal, f.seen); err != nil {
		f.log.Warn().Err(err).Msg("cannot write metrics_file")
	}
	post.Leave()
	f.answerAll(post)
	// A hook that rang just now has started no follower.
	waiting, _ := f.store.Requests()
	fresh := slices.ContainsFunc(waiting, func(r pool.Request) bool { return !slices.Contains(f.journal.Taken, r.ID) })
	return ended == displaced || ended == finished && (fresh || len(f.unsaved) > 0)
}

// An ending is why the loop ended.
type ending int

const (
	finished  ending = iota // there is nothing to do, or nothing that can be done
	displaced               // the state folder was deleted
	dismissed               // SIGTERM, or another controller is in charge
)

func (f *follower) loop(ctx context.Context, stop <-chan struct{}, post *journal.Post) ending {
	for f.inCharge(ctx) {
		f.answerAll(post)
		sleep := f.step(ctx, false)
		if f.journal.State.Idle() {
			return finished
		}
		if !f.silentSince.IsZero() && time.Since(f.silentSince) > max(f.cfg.GiveUpAfter, time.Minute) {
			f.log.Error().Msg("Slurm has long been silent; the next hook or reconcile takes the work up again")
			return finished
		}
		select {
		case <-stop:
			f.log.Info().Msg("told to stop: queueing what is waiting")
			f.answerAll(post)
			if f.step(ctx, true) == 0 { // it has only drained a node so far
				f.step(ctx, true)
			}
			return dismissed
		case message := <-post.Rings:
			f.answer(message)
		case <-time.After(sleep):
		}
		if !post.Held() {
			if _, err := os.Stat(f.cfg.SlurmConf); err != nil { // not just the journal: it is all gone
				return dismissed
			}
			return displaced
		}
	}
	return dismissed
}

func (f *follower) inCharge(ctx context.Context) bool {
	if time.Since(f.chargeKnown) < chargeInterval {
		return true
	}
	f.chargeKnown = time.Now()
	host, _ := os.Hostname()
	controller, self, err := f.slurm.InCharge(ctx, host)
	if err == nil && !self {
		f.log.Info().Msgf("%s is in charge, so this controller does nothing", controller)
	}
	return self || err != nil // with Slurm silent, a step destroys nothing
}

// load reads the journal. If that is gone, what we remember is the best there is.
func (f *follower) load() {
	j, err := f.store.Load()
	if j.Workspace != "" || f.journal.Workspace == "" {
		f.journal = j
	}
	if err == nil {
		return
	}
	line := f.log.Error().Err(err)
	if path, err := f.store.SetAside(time.Now()); err == nil {
		line = line.Str("kept", path)
	}
	line.Msg("starting a new journal, from what Slurm and the workspace show")
	waiting, _ := f.store.Requests()
	f.unsaved = append(append(waiting, f.unsaved...), journal.NewRequest(pool.Reconcile, time.Now()))
}

func (f *follower) answerAll(post *journal.Post) {
	for len(post.Rings) > 0 {
		f.answer(<-post.Rings)
	}
}

func (f *follower) answer(message []byte) {
	if len(message) == 0 {
		return
	}
	if err := f.receive(message); err != nil {
		f.log.Warn().Err(err).Msg("keeping the settings that are in use")
	}
}

func (f *follower) receive(message []byte) error {
	h, err := decodeHandoff(message)
	if err != nil {
		return err
	}
	if h.Unsaved != nil {
		f.unsaved = append(f.unsaved, *h.Unsaved)
	}
	f.sources = h.Sources
	return f.configure(h.Config)
}

func (f *follower) configure(cfg *config.Config) error {
	if f.Agent != nil && reflect.DeepEqual(f.cfg.Settings, cfg.Settings) && reflect.DeepEqual(f.cfg.Slurm, cfg.Slurm) {
		return nil
	}
	next, err := New(cfg, logs.New(cfg, "follower"))
	if err != nil {
		return err
	}
	if f.Agent != nil {
		f.Close()
	}
	f.Agent = next
	return nil
}

// reloadIfRejected picks up a new token without waiting for the next caller.
func (f *follower) reloadIfRejected() {
	if t := f.journal.State.Trouble; t == nil || t.Cause.Kind != fault.Token {
		return
	}
	if cfg, err := config.Load(f.sources); errors.Join(err, cfg.Require()) == nil {
		next := *f.cfg
		next.Token, next.Origins = cfg.Token, cfg.Origins
		_ = f.configure(&next) // only the token differs from settings that work
	}
}
