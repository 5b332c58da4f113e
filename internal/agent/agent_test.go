package agent_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAKillAtAnyPointCostsNoSecondRun(t *testing.T) {
	for point := 1; point <= 6; point++ {
		w := sim.Tell(t, "n1")
		job := w.Slurm.Land("n1")
		w.Slurm.PowerSave("n1")
		w.Turn(sim.Mishap{KillAt: point})
		w.Until("the job starts", func() bool { return job.State == "RUNNING" })
		w.WantRuns(1)
	}
}

func TestARequestIsTakenOnlyOnceAndAReconcileIsNotHistory(t *testing.T) {
	var j journal.Journal
	resume := pool.Request{ID: "1", Verb: pool.Resume, Nodes: hostlist.Of("n1")}
	sim.New("n1").Agent().Take(&j, resume, resume, pool.Request{ID: "2", Verb: pool.Reconcile})
	if len(j.State.Requests) != 2 || len(j.History) != 1 {
		t.Errorf("the journal is %+v", j)
	}
}

func TestTheJournalIsSavedBeforeAnythingIsChanged(t *testing.T) {
	w := suspendAll(t)
	w.Forget()
	w.Turn(sim.Mishap{KillAt: 1})
	w.WantCalls(0, "SetState")
}

func TestAWorkspaceIsProvenOnceItsPoolHasBeenReadAndStaysSo(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Journal.Workspace.Unproven = true
	for i, err := range []error{fault.New(fault.Outage, "503"), nil, fault.New(fault.Outage, "503")} {
		w.Cloud.Err = err
		w.Request(pool.Request{Verb: pool.Reconcile})
		w.Turns(1)
		if w.Journal.Workspace.Unproven != (i == 0) {
			t.Errorf("after turn %d it is %+v", i+1, w.Journal.Workspace)
		}
	}
}
