package agent_test

import (
	"context"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAControllerThatIsReplacedDuringAStepChangesNothing(t *testing.T) {
	w := sim.Tell(t, "n1")
	a, r := w.Agent(), journal.NewRequest(pool.Resume, w.Now)
	r.Nodes, r.Ask = hostlist.Of("n1"), hostlist.Of("n1")
	a.Take(&w.Journal, r)
	a.InCharge = func(_ context.Context, _ pool.State, seen snapshot.Snapshot) bool { return !seen.Nodes.Known() }
	a.Turn(t.Context(), &w.Journal, func() { t.Error("it saved the journal") }, false)
	w.WantUpdates("n1")
	if len(w.Journal.State.Requests) != 1 {
		t.Errorf("the request is not left for the other controller: %+v", w.Journal.State)
	}
}
