package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	workContinues = "The work continues; slurm-tfe status shows it."
	onlyRecorded  = "The request is only recorded so far. The work continues when the follower takes it; " +
		"slurm-tfe status shows it."
)

// submitted passes on the result of a submission, and warns if the disk did not take the request.
func (s *session) submitted(t *request.Ticket, err error) (*request.Ticket, error) {
	if t != nil && t.Unsaved != nil {
		s.complain(t.Unsaved.Text, []string{"the request is sent to the follower, but is not saved on disk"},
			t.Unsaved.Next)
	}
	return t, err
}

// A watcher shows the progress of one request.
type watcher struct {
	*session
	ticket   *request.Ticket
	progress request.Progress

	drawn int                      // lines on a terminal that the next drawing replaces
	told  map[hostlist.Name]string // what was last printed of each node
	links map[string]bool
}

// watch returns when the request has reached the workspace or, if toEnd, when it
// has ended for every node.
func (s *session) watch(ctx context.Context, t *request.Ticket, toEnd bool) error {
	w := &watcher{session: s, ticket: t, told: map[hostlist.Name]string{}, links: map[string]bool{}}
	var err error
	if toEnd {
		err = w.awaitEnd(ctx)
	} else {
		err = w.awaitWorkspace(ctx)
	}
	switch {
	case ctx.Err() != nil:
		s.out.println("")
		s.out.say("Stopped watching. " + workContinues)
		return errReported
	case err == nil:
		return w.verdict()
	case toEnd:
		return err
	case errors.Is(err, request.ErrOnlyRecorded):
		s.out.say(onlyRecorded)
	}
	return nil
}

func (w *watcher) awaitWorkspace(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, w.started.Add(request.Patience))
	defer cancel()
	defer w.show()
	return w.ticket.Await(ctx, func(j journal.Journal) bool {
		w.progress = request.ProgressOf(w.ticket.Request, j, w.cfg.GiveUpAfter)
		return w.progress.Reached()
	})
}

// awaitEnd needs no limit once the request is taken, as its work has limits of its own.
func (w *watcher) awaitEnd(ctx context.Context) error {
	if err := w.ticket.AwaitTaken(ctx, max(w.cfg.GiveUpAfter, time.Minute)); err != nil {
		return err
	}
	return w.ticket.Await(ctx, func(j journal.Journal) bool {
		w.progress = request.ProgressOf(w.ticket.Request, j, w.cfg.GiveUpAfter)
		if w.out.terminal || !w.progress.AwaitsRunID() { // else its phase would be printed twice
			w.show()
		}
		return w.progress.Ended()
	})
}

// show prints what has changed. On a terminal it redraws in place, with the time.
func (w *watcher) show() {
	live := w.out.terminal
	if live && w.drawn > 0 {
		_, _ = fmt.Fprintf(w.out, "\x1b[%dA\x1b[J", w.drawn)
	}
	w.drawn = 0
	width := 0
	for _, g := range w.progress {
		width = max(width, min(len(g.Nodes.String()), 30))
		if link := w.ticket.Journal.Service.RunLink(w.cfg.Service(), g.Run); link != "" && !w.links[link] {
			w.links[link] = true
			w.out.println(w.out.paint(faint, w.out.clean(link)))
		}
	}
	const mostLines = 15
	for _, g := range w.progress {
		nodes, detail := "", cmp.Or(g.Note, string(g.Run))
		if live {
			nodes = text.Clip(g.Nodes.String(), 30)
			detail = text.Clip(w.out.clean(detail), max(w.out.width-width-23, 3))
		} else {
			nodes = w.untold(g.Nodes, g.Word+detail).String()
		}
		if nodes == "" || w.drawn == mostLines {
			continue
		}
		spent := text.Elapsed(time.Since(w.ticket.Request.At))
		word := w.out.paint(standingColour(g.Standing), pad(g.Word, 10))
		line := fmt.Sprintf("%s  %s  %6s  %s", pad(nodes, width), word, spent, w.out.clean(detail))
		w.out.println(strings.TrimRight(line, " "))
		if live {
			w.drawn++
		}
	}
}

// untold returns the nodes of which this is news, and counts them as told.
func (w *watcher) untold(nodes hostlist.Set, news string) hostlist.Set {
	fresh := nodes.Filter(func(name hostlist.Name) bool { return w.told[name] != news })
	for name := range fresh {
		w.told[name] = news
	}
	return fresh
}

func standingColour(g request.Standing) colour {
	switch {
	case g.Failed():
		return red
	case g.Ended:
		return green
	}
	return yellow
}

// verdict tells of the failures, or that the work goes on.
func (w *watcher) verdict() error {
	for _, g := range w.progress {
		if !g.Failed() {
			continue
		}
		var evidence []string
		if g.Failure.Kind == fault.Token {
			evidence = append(evidence, "token from: "+string(w.cfg.Origins[config.KeyToken]))
		}
		w.complain(g.Nodes.String()+": "+g.Failure.Text, evidence, g.Failure.Next)
	}
	if !w.progress.Ended() {
		w.out.say(workContinues)
	}
	return reportedIf(w.progress.Failed())
}
