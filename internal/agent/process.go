package agent

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
)

const (
	// stopTimeout is how long the follower may work on after SIGTERM.
	stopTimeout = 15 * time.Second
	// restingPolls is how often a resting follower checks its program and its state folder, in polls.
	restingPolls = 10
)

// A Process is how a follower was started.
type Process struct {
	Environ []string
	// Stay is for a service. It takes the place of a follower that a command has
	// started, and rests while there is no work, where that one would exit.
	Stay bool
	// Ready, if it is set, is called once commands can reach a follower.
	Ready func()
}

// Follow reads Handoffs, and serves as the follower unless there is one. When stop is done, it returns.
func (p Process) Follow(stop context.Context, input io.Reader) error {
	handoffs, err := decode(input)
	if err != nil || len(handoffs) == 0 && !p.Stay {
		return fault.New(fault.Usage, "%s is for slurm-tfe's own use", journal.FollowerFlag).
			WithNext("slurm-tfe reconcile starts the follower")
	}
	f := &follower{Process: p, program: ownProgram()}
	f.sources = config.Sources{Environ: p.Environ}.Files()
	for _, h := range handoffs {
		f.receive(h)
	}
	f.reload()

	// A request in flight is finished, not cut off: it may be creating a run.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopTimeout, cancel) })()

	for again := true; again && err == nil && stop.Err() == nil; {
		again, err = f.serve(ctx, stop)
	}
	f.logFailure(err)
	return err
}

// serve reads the wake pipe for as long as it should, and reports whether to start over.
func (f *follower) serve(ctx, stop context.Context) (again bool, err error) {
	if err := f.listen(); err != nil {
		return false, err
	}
	if f.Ready != nil {
		f.Ready()
	}
	if f.pipe == nil {
		return false, nil
	}
	end, err := f.work(ctx, stop.Done())
	for f.Stay && (end == finished || end == gaveUp) {
		f.logFailure(err)
		end, err = f.rest(stop.Done()), nil
		if end == goesOn {
			end, err = f.work(ctx, stop.Done())
		}
	}
	f.pipe.Close()
	f.readMessages()
	switch end {
	case finished:
		return len(f.waiting()) > 0 || len(f.questions) > 0, nil
	case displaced: // start over, unless slurm.conf was deleted too
		_, err := os.Stat(f.files.SlurmConf)
		return err == nil, nil
	case retired:
		f.handOver()
	case replaced:
		f.restart(stop)
	default:
	}
	return false, err
}

// listen opens the wake pipe. If another follower keeps it, that one gets our handoffs, and f.pipe is nil.
func (f *follower) listen() (err error) {
	cfg := f.files
	if !f.Stay {
		cfg = cmp.Or(f.choose(nil, func(journal.Workspace) bool { return true }), f.files)
	}
	f.store, f.log, f.pipe = journal.NewStore(cfg.StateDir), logs.New(cfg, "follower"), nil
	_ = f.store.MakePrivate(cfg.MetricsFile) // doctor tells of a failure
	await(handoverTimeout, func() bool {     // the other may be just leaving
		KillFrozen(f.store, f.log)
		if f.Stay {
			retire(f.store, f.log)
		}
		if _, found := f.store.Follower(); found {
			return !f.Stay && f.store.Send(encode(f.handoffs()...))
		}
		f.pipe, err = f.store.Listen()
		return f.pipe != nil || err != nil
	})
	return err
}

// rest waits for a message. It makes no request and writes no file. Like a follower
// that exits, it forgets what commands have handed over.
func (f *follower) rest(stop <-chan struct{}) ending {
	if f.woken || len(f.questions) > 0 {
		return goesOn
	}
	f.workState, f.settings = workState{}, settings{sources: f.sources}
	f.reload()
	defer f.pipe.Rest()()
	for {
		if !f.sleep(stop, restingPolls*f.files.PollInterval) {
			return stopped
		}
		f.reload()
		if end := f.mustLeave(); end != goesOn {
			return end
		}
		switch moved := journal.NewStore(f.files.StateDir).Path() != f.store.Path(); {
		case moved, f.pipe.Messages == nil: // a full disk may have space for the pipe by now
			return displaced
		case f.woken:
			return goesOn
		}
	}
}

func (f *follower) logFailure(err error) {
	if err != nil {
		f.log.Error().Str("next", fault.Of(err).Next).Msg(err.Error())
	}
}
