package agent

import (
	"context"

	"github.com/slurm-tfe/slurm-tfe/internal/notify"
)

// tellProblems does not wait for a receiver.
func (f *follower) tellProblems(ctx context.Context) {
	view := notify.View{Now: f.conn.Now(), Policy: f.conn.Policy, State: f.journal.State, History: f.journal.History}
	f.notices.Notify(ctx, notify.New(f.conn.cfg, f.log), view)
}
