package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// readMessage takes in a message from the wake pipe.
func (f *follower) readMessage(message []byte) {
	var h Handoff
	valid := json.Unmarshal(message, &h) == nil // it is not if its writer was cut off
	if repeated := h.Question != nil && h.Question.ID == f.answered; valid && !repeated {
		f.receive(h)
	}
	f.woken, f.retired = true, f.retired || h.Retire
}

func (f *follower) readMessages() {
	for len(f.pipe.Messages) > 0 {
		f.readMessage(<-f.pipe.Messages)
	}
}

// waiting returns the requests that the journal has yet to take, oldest first.
func (f *follower) waiting() []journal.Request {
	f.woken = false
	requests, damaged := f.store.Requests()
	for _, id := range damaged {
		f.log.Warn().Msgf("dropping the damaged request %s; reconcile will find what it was for", id)
		f.store.Remove(id)
	}
	await(handoverTimeout, func() bool {
		f.readMessages()
		return !slices.ContainsFunc(requests, f.awaitsSettings)
	})
	requests = append(requests, f.unsaved...)
	slices.SortFunc(requests, func(a, b journal.Request) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(requests, f.hasTaken)
}

func (f *follower) hasTaken(r journal.Request) bool { return slices.Contains(f.journal.Taken, r.ID) }

// prepare takes the requests that are for the journal's workspace, and connects
// to that with the settings that now apply. It reports whether there is work.
func (f *follower) prepare() (bool, error) {
	j, waiting := &f.journal, f.waiting()
	busy, mine := j.State.Busy(), []pool.Request(nil)
	for _, r := range waiting {
		if w := cmp.Or(r.Workspace, j.Workspace); len(mine) == 0 && j.Accepts(w) == nil && !j.Workspace.Same(w) {
			j.Bind(w)
		}
		if r.Workspace.ID == "" || j.Workspace.Same(r.Workspace) {
			busy, mine = busy.Union(r.Nodes), append(mine, r.Request)
		}
	}
	f.admitQuestion(busy, len(mine) > 0)
	f.reload()
	if len(mine)+len(f.questions) == 0 && j.State.Idle() {
		return false, nil
	}
	cfg := f.choose(busy, j.Workspace.Same)
	if cfg == nil { // the files now name another workspace, or the command's own settings are lost
		cfg = f.choose(busy, func(w journal.Workspace) bool { return j.Accepts(w) == nil })
	}
	if cfg == nil {
		return false, cmp.Or(f.files.Require(), j.Accepts(f.files.Place()),
			errors.New("the settings files have a mistake; slurm-tfe doctor shows it"))
	}
	if err := f.connect(cfg); err != nil {
		return false, err
	}
	f.conn.Bind(j)
	f.conn.Take(j, mine...)
	f.conn.Policy.Own = f.ownPolicies()
	f.unsaved = slices.DeleteFunc(f.unsaved, f.hasTaken)
	return true, nil
}

func (f *follower) connect(cfg *config.Config) error {
	if f.conn != nil && f.conn.madeFor(cfg) {
		f.conn.cfg = cfg
		return nil
	}
	next, err := Connect(cfg, logs.New(cfg, "follower"))
	if err != nil {
		return err
	}
	if f.conn != nil {
		f.conn.Close()
		next.identity.Known = f.conn.identity.Known
		f.journal.State.TryAgain() // the new settings may allow a plan that was refused
	}
	f.conn, f.log = next, next.Log
	return nil
}
