package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// A watcher follows one request in the journal, and shows its progress.
type watcher struct {
	*session
	request pool.Request
	unsaved *journal.Request // only the follower's memory has the request

	journal journal.Journal
	taken   bool
	groups  []group
	woken   time.Time

	drawn int                      // lines on a terminal that the next drawing replaces
	told  map[hostlist.Name]string // what was last printed of each node
	links map[string]bool
}

// submit records the request, and makes sure that a follower runs.
func (s *session) submit(r pool.Request) (*watcher, error) {
	w := &watcher{
		session: s, request: r, woken: time.Now(), told: map[hostlist.Name]string{}, links: map[string]bool{},
		groups: []group{{standing{word: string(pool.PhaseRequested)}, r.Nodes}},
	}
	// A request that cannot be served yet is still recorded, unless it names a
	// workspace of its own, as its settings would not last until then.
	j, obstacle := s.store.Load()
	if errors.Is(obstacle, journal.ErrUnusable) {
		obstacle = nil // the follower sets it aside
	}
	if obstacle = cmp.Or(obstacle, j.Accepts(s.cfg.Place())); obstacle != nil && s.cfg.OwnWorkspace {
		return nil, obstacle
	}
	stored := journal.Request{Request: r, Workspace: s.cfg.Place()}
	if err := s.store.Submit(stored); err != nil {
		if !s.store.Usable() {
			return nil, err
		}
		s.log.Warn().Msg(err.Error() + "; the request is sent directly to the follower")
		s.errOut.item(string(s.program)+": ", 2, err.Error(), []string{"the request is carried out, but is not saved on disk"}, fault.Of(err).Next)
		w.unsaved = &stored
	}
	return w, cmp.Or(s.wake(r.Nodes, w.unsaved), obstacle)
}

// watch returns when the request has reached the workspace or, if toEnd, when it
// has ended for every node.
func (w *watcher) watch(ctx context.Context, toEnd bool) error {
	if w.unsaved != nil {
		if toEnd {
			return fault.New(fault.Unknown, "cannot watch the request without the journal").WithNext("run sinfo to see its nodes")
		}
		return nil
	}
	for {
		w.refresh()
		early := time.Since(w.started) < hookPatience
		switch {
		case w.taken && w.all(func(g group) bool { return g.ended || g.reached && !toEnd }), !toEnd && !early:
			w.show()
			return w.verdict()
		case toEnd && w.taken:
			w.show()
		}
		select {
		case <-ctx.Done():
			w.out.println("")
			w.out.say("Stopped watching. The work continues; slurm-tfe status shows it.")
			return errReported
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (w *watcher) all(ok func(group) bool) bool {
	return !slices.ContainsFunc(w.groups, func(g group) bool { return !ok(g) })
}

func (w *watcher) refresh() {
	stale := time.Since(w.woken) > time.Second
	if stale {
		if w.woken = time.Now(); !w.store.Followed() || w.store.Frozen() != 0 {
			_ = w.wake(w.request.Nodes, nil) // we try again in a second
		}
	}
	if !w.taken && w.store.Waiting(w.request.ID) {
		return
	}
	if w.store.Changed() {
		if j, err := w.store.Load(); err == nil && j.Workspace.ID != "" {
			w.journal, w.taken, stale = j, true, true
		}
	}
	if w.taken && stale {
		w.groups = progress(w.journal, w.request, w.cfg.GiveUpAfter)
	}
}

// show prints what has changed. On a terminal it redraws in place, with the time.
func (w *watcher) show() {
	live := w.out.terminal
	if live && w.drawn > 0 {
		_, _ = fmt.Fprintf(w.out, "\x1b[%dA\x1b[J", w.drawn)
	}
	w.drawn = 0
	width := 0
	for _, g := range w.groups {
		width = max(width, min(len(g.nodes.String()), 30))
		if link := w.journal.Service.RunLink(w.cfg.Service(), g.run); link != "" && !w.links[link] {
			w.links[link] = true
			w.out.println(w.out.paint(faint, w.out.clean(link)))
		}
	}
	const mostLines = 15
	for _, g := range w.groups {
		nodes, detail := "", cmp.Or(g.note, string(g.run))
		if live {
			nodes, detail = text.Clip(g.nodes.String(), 30), text.Clip(w.out.clean(detail), max(w.out.width-width-23, 3))
		} else {
			nodes = w.untold(g.nodes, g.word+detail).String()
		}
		if nodes == "" || w.drawn == mostLines {
			continue
		}
		spent := diagnose.Span(time.Since(w.request.At))
		line := fmt.Sprintf("%s  %s  %6s  %s", pad(nodes, width), w.out.paint(g.colour(), pad(g.word, 10)), spent, w.out.clean(detail))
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

func (g group) colour() colour {
	switch {
	case g.failed():
		return red
	case g.ended:
		return green
	}
	return yellow
}

// verdict tells of the failures, or that the work goes on.
func (w *watcher) verdict() error {
	var err error
	for _, g := range w.groups {
		if !g.failed() {
			continue
		}
		var evidence []string
		if g.failure.kind == fault.Token {
			evidence = append(evidence, "token from: "+string(w.cfg.Origins[config.KeyToken]))
		}
		w.errOut.item(string(w.program)+": ", 2, g.nodes.String()+": "+g.failure.text, evidence, g.failure.next)
		err = errReported
	}
	if !w.all(func(g group) bool { return g.ended }) {
		w.out.say("The work continues; slurm-tfe status shows it.")
	}
	return err
}
