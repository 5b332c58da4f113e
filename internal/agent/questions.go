package agent

import (
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// This file is how the follower answers reconcile.

var errStandsBy = fault.New(fault.Unknown, "the follower cannot work: another controller or its follower is in charge").
	WithNext("if this continues, run slurm-tfe doctor on each controller")

// admitQuestion prepares the next turn for the oldest question. If that has settings of its own, they
// apply to all the work. Requests that are about to be taken keep the journal in their workspace.
func (f *follower) admitQuestion(busy hostlist.Set, takesRequests bool) {
	if len(f.questions) == 0 {
		return
	}
	h, j := f.questions[0], &f.journal
	w := h.Question.Workspace
	if err := j.Accepts(w); err != nil {
		f.answer(journal.Answer{Failure: fault.Of(err)})
		f.admitQuestion(busy, takesRequests)
		return
	}
	if !takesRequests && !j.Workspace.Same(w) {
		j.Bind(w)
	}
	if f.mayAnswer() {
		f.receive(Handoff{Config: h.Config, Nodes: busy})
	}
}

// mayAnswer reports whether the oldest question is for the journal's workspace.
func (f *follower) mayAnswer() bool {
	return len(f.questions) > 0 && f.journal.Workspace.Same(f.questions[0].Question.Workspace)
}

// compare takes a turn that answers the oldest question. Before is the journal as it was until that was admitted.
func (f *follower) compare(ctx context.Context, before journal.Journal) time.Duration {
	conn, busy := f.conn, f.journal.State.Busy()
	c := conn.Compare(ctx, &f.journal, f.save,
		CompareOptions{OwnSettings: conn.cfg != f.files, SavedList: f.savedList})
	pricing := f.files // an earlier command's settings may have older prices
	if f.questions[0].Config != nil {
		pricing = conn.cfg
		f.receive(Handoff{Config: conn.cfg, Nodes: f.journal.State.Busy()})
	}
	if c.Pool.Known() {
		f.claim(ctx)
	}
	if !c.Dropped && c.Failure == nil {
		f.refreshDates(ctx)
	}
	f.saveList()
	f.recordFullUsage(ctx, c, pricing)
	c.Contact = conn.cloud.Contact
	f.answer(c.Answer)

	switch tookRequests := len(f.journal.Taken) > len(before.Taken); {
	case !c.Dropped:
		f.afterTurn(ctx, c.Seen, busy)
	case tookRequests:
		return f.turn(ctx, false)
	default: // the question may have named a mistyped workspace
		f.journal = before
		f.forget(nil)
	}
	return c.Sleep
}

// claim puts this cluster's claim on the pool variable, unless the last reading showed it there.
func (f *follower) claim(ctx context.Context) {
	if f.conn.cloud.Claimed() {
		return
	}
	if err := f.conn.cloud.Claim(ctx, false); err != nil { // scaling works without it
		f.log.Warn().Str("next", fault.Of(err).Next).Msg("cannot claim the workspace: " + err.Error())
	}
}

// refreshDates keeps in the journal when the token and the workspace expire. Reconcile reads them there.
func (f *follower) refreshDates(ctx context.Context) {
	if err := f.conn.cloud.RefreshDates(ctx, f.conn.Now()); err != nil { // scaling works without them
		f.log.Warn().Err(err).Msg("cannot ask when the token and the workspace expire")
	}
	if f.conn.cloud.Memory.Dates != f.journal.Service.Dates {
		f.save()
	}
}

// savedList checks another page of the copy each minute.
func (f *follower) savedList(ctx context.Context) (terraform.Inventory, bool) {
	return f.conn.cloud.InventoryIfSame(ctx, f.store.Resources(), int(f.conn.Now().Unix()/60))
}

// saveList keeps a copy of the resource list, if that has been read since the last time.
func (f *follower) saveList() {
	if f.conn.cloud.Listed == nil {
		return
	}
	if err := f.store.SaveResources(f.conn.cloud.Listed); err != nil {
		f.log.Warn().Err(err).Msg("cannot save a copy of the resource list")
	}
	f.conn.cloud.Listed = nil
}

// answer answers the oldest question, however often it was asked.
func (f *follower) answer(a journal.Answer) {
	q := *f.questions[0].Question
	f.store.Answer(q, a)
	f.answered = q.ID
	f.questions = slices.DeleteFunc(f.questions, func(h Handoff) bool { return h.Question.ID == q.ID })
}

func (f *follower) refuseQuestions(why *fault.Cause) {
	for len(f.questions) > 0 {
		f.answer(journal.Answer{Failure: why})
	}
}

// tellOfCrash must be deferred. A follower that a command has started has no standard error to tell of a panic on.
func (f *follower) tellOfCrash() {
	crash := recover()
	if crash == nil {
		return
	}
	cause := fault.New(fault.Unknown, "the follower has crashed: %v", crash).
		WithNext("this is a bug in slurm-tfe; please report it, with the stack trace from the log")
	f.log.Error().Bytes("stack", debug.Stack()).Msg(cause.Text)
	f.refuseQuestions(cause)
	panic(crash)
}
