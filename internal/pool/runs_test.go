package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestARunIsToldFromItsQueueingToItsEndInOrder(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Capacity, "cpu1")
	w.Slurm.Land("gpu1")
	w.Slurm.PowerSave("gpu1")
	w.StartBuild("cpu1")
	w.FinishRun()
	w.Turns(1)
	var told []string
	for _, e := range w.Events {
		if e.Run == "run-1" {
			told = append(told, string(e.Kind))
		}
	}
	if got := strings.Join(told, " "); got != "run_queued run_ended built failed" {
		t.Error(got)
	}
}

func TestALostReplyOrRequestIsTold(t *testing.T) {
	for words, test := range map[string]struct {
		mishap sim.Mishap
		event  event.Kind
	}{
		"the reply was lost":          {sim.Mishap{LoseReply: true}, event.RunQueued},
		"did not reach the workspace": {sim.Mishap{LoseRequest: true}, event.Retried},
	} {
		w := suspended(t)
		w.Turn(test.mishap)
		w.Turns(1)
		w.WantEvent(test.event, "cpu1", words)
	}
}

func TestARunThatTheServiceRefusesIsForgotten(t *testing.T) {
	w := suspended(t)
	w.OnCall = func(c sim.Call) {
		if c.Name == "CreateRun" {
			w.Cloud.Err = fault.New(fault.Workspace, "422")
		}
	}
	w.Turns(1)
	if runs := w.Journal.State.Runs; len(runs) > 0 {
		t.Errorf("the journal has %+v", runs)
	}
	w.OnCall, w.Cloud.Err = nil, nil
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestARunIsWatchedCloselyOnlyWhileANodeWaitsBehindIt(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(sim.Story)
		closely bool
	}{
		"nothing waits": {func(sim.Story) {}, false},
		"a node only boots": {func(w sim.Story) {
			w.StartBuild("cpu2")
			w.FinishRun()
			w.Turns(2)
		}, false},
		"a retry is not due": {func(w sim.Story) {
			w.BringUp("cpu2")
			w.Fail(fault.Unknown, "cpu2")
			w.Slurm.Idle("cpu2")
			pass(w, 3*time.Minute)
		}, false},
		"it replaces a VM": {func(w sim.Story) { orphan(w, "cpu1") }, true},
		"a node waits":     {func(w sim.Story) { w.StartBuild("cpu2") }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			test.prepare(w)
			w.StartBuild("cpu1")
			w.Wait(w.Policy.PollInterval)
			if sleep := w.Turn(sim.Mishap{}); (sleep < time.Second) != test.closely {
				t.Errorf("it sleeps for %s", sleep)
			}
		})
	}
}

func TestAShortWaitForAWorkerIsNotTold(t *testing.T) {
	w := tell(t)
	w.Cloud.NoWorker = true
	w.StartBuild("cpu1")
	w.Turns(4)
	w.WantEvents(0, event.Waiting, "")
	w.Turns(4)
	w.WantEvents(1, event.Waiting, "")
}

func TestGiveUpAfterStartsAgainOnceOurRunMoves(t *testing.T) {
	w := tell(t)
	w.Cloud.Locked = true
	job := w.StartBuild("cpu1")
	pass(w, 8*time.Minute)
	w.Cloud.Locked = false
	w.Cloud.Advance()
	w.Turns(12)
	w.Cloud.Err = errOutage
	w.Turns(100)
	w.Cloud.Err = nil
	w.Until("the job starts", running(job))
}

func TestAVMThatSomeoneElsesRunBuiltWhileOursWaitedIsTheNodesOwn(t *testing.T) {
	for name, test := range map[string]struct {
		wait     func(*sim.Cloud) *bool
		failures int
	}{
		"behind a lock": {func(c *sim.Cloud) *bool { return &c.Locked }, 0},
		"for a worker":  {func(c *sim.Cloud) *bool { return &c.NoWorker }, 1}, // so no other run can have built it
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			*test.wait(&w.Cloud) = true
			w.StartBuild("cpu1")
			w.Turns(8)
			orphan(w, "cpu1")
			*test.wait(&w.Cloud) = false
			pass(w, time.Minute)
			w.WantEvents(test.failures, event.Failed, "cpu1")
		})
	}
}

func TestAKeepIsTooLateOnceAPersonHasConfirmedTheDestroy(t *testing.T) {
	w := suspended(t)
	planWaits(w)
	w.Cloud.PersonConfirms()
	w.Policy.Keep = hostlist.Of("cpu1")
	w.Turns(1)
	w.WantEvents(0, event.Spared, "cpu1")
}
