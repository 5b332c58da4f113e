package request

import (
	"context"
	"errors"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/watchdog"
)

// maxAsks is how often reconcile asks, a second apart, while it finds no follower at work.
const maxAsks = 15

var errNoAnswer = fault.New(fault.Unknown, "the follower does not start, or ends without an answer").
	WithNext("look in the log, and run slurm-tfe doctor")

// Watchdog returns the watchdog of the real cluster. Call done when it has run.
func (c *Client) Watchdog(slurm watchdog.Slurm) (_ *watchdog.Watchdog, done func()) {
	follower := &asker{Client: c}
	return &watchdog.Watchdog{
		Follower: follower, Slurm: slurm, Store: c.Store, Site: site{c}, Log: c.Log, Secrets: c.Config.Secrets(),
		Now: func() time.Time { return time.Now().Round(0) }, // the wall clock alone, as in the journal
	}, follower.close
}

// Journal returns the journal that a reconcile would begin with, or why there can be none.
func (c *Client) Journal() (journal.Journal, error) {
	j, err := c.Store.Load()
	if err != nil && !errors.Is(err, journal.ErrUnusable) { // the follower sets an unusable one aside
		return j, err
	}
	return j, j.Accepts(c.Config.Place())
}

// An asker puts one question to the follower.
type asker struct {
	*Client
	question journal.Question
	pipe     *journal.WakePipe // nil until it has asked
}

func (a *asker) close() {
	if a.pipe != nil {
		a.pipe.Close()
	}
}

func (a *asker) Ask(ctx context.Context) (none journal.Answer, err error) {
	if a.pipe == nil {
		a.question, a.pipe, err = a.Store.NewQuestion(a.Config.Place())
	}
	if err != nil {
		_ = a.send() // the follower must still compare, though we cannot hear of it
		return none, err
	}
	late, second := time.After(watchdog.Patience), time.Tick(time.Second)
	err = a.send()
	for asks := 1; err == nil; {
		select {
		case message := <-a.pipe.Messages:
			if answer, ok := a.question.Read(message); ok {
				return answer, nil
			}
		case <-second:
			if atWork := a.Store.Followed() && a.Store.Frozen() == 0; atWork {
				continue
			}
			if asks == maxAsks {
				return none, errNoAnswer
			}
			asks++
			err = a.send()
		case <-late:
			err = watchdog.ErrLate
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return none, err
}

func (a *asker) send() error { return a.handOver(agent.Handoff{Question: &a.question}) }
