package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAnOutageIsToldOnceAndAskedAboutLessAndLessOften(t *testing.T) {
	w := suspended(t)
	w.Cloud.Err = errOutage
	w.Forget()
	start := w.Now
	w.Turns(200)
	w.WantEvents(1, event.Waiting, "")
	if reads := w.CallsOf("ReadPool"); reads < 20 || reads > 30 {
		t.Errorf("the pool was read %d times in 200 polls", reads)
	}
	w.Cloud.Err = fault.New(fault.Workspace, "404")
	w.Turns(10)
	w.WantEvents(2, event.Waiting, "")
	if since := w.Journal.State.Trouble.Since; since.Sub(start) > time.Minute {
		t.Errorf("the trouble is said to have begun at %s", since)
	}
	w.Cloud.Err = nil
	w.Turns(10)
	if trouble := w.Journal.State.Trouble; trouble != nil {
		t.Errorf("the trouble stays: %+v", trouble)
	}
}

func TestANewRequestTriesTheWorkspaceAtOnce(t *testing.T) {
	w := suspended(t)
	w.Cloud.Err = errOutage
	pass(w, 10*time.Minute)
	w.Cloud.Err = nil
	w.Forget()
	hook(w, pool.Suspend, "cpu1")
	w.Turn(sim.Mishap{})
	w.WantCalls(1, "CreateRun")
}

func TestARunIsLookedAtLessOftenWhileItCannotMove(t *testing.T) {
	for name, block := range map[string]func(*sim.Cloud){
		"an outage": func(c *sim.Cloud) { c.Err = errOutage },
		"a lock":    func(c *sim.Cloud) { c.Runs[0].Status, c.Locked = terraform.Pending, true },
		"an unreadable plan": func(c *sim.Cloud) {
			c.Unreadable, c.Pending = true, terraform.Replace
			c.Advance()
		},
	} {
		w := tell(t)
		w.StartBuild("cpu1")
		block(&w.Cloud)
		w.Turns(100)
		w.WantEvents(1, event.Waiting, "")
		if looks := w.CallsOf("FindRun"); looks > 25 {
			t.Errorf("%s: %d looks in 100 polls", name, looks)
		}
	}
}

func TestAnyCallThatSucceedsEndsTheTrouble(t *testing.T) {
	for name, seen := range map[string]snapshot.Snapshot{
		"the pool":  {Pool: snapshot.Learn(hostlist.Set{}, nil)},
		"the list":  {Inventory: snapshot.Learn(terraform.Inventory{}, nil)},
		"the queue": {Queue: snapshot.Learn(terraform.Queue{}, nil)},
		"a run":     {Runs: map[terraform.Mark]snapshot.Fact[terraform.RunState]{"m": {Asked: true}}},
		"none":      {},
	} {
		state := pool.State{Trouble: &snapshot.Trouble{Cause: errOutage}}
		if left := pool.Decide(state, seen, pool.Policy{},
			time.Time{}).State.Trouble; (left != nil) != (name == "none") {
			t.Errorf("after %s the trouble is %v", name, left)
		}
	}
}

func TestWritesThatKeepFailingAreToldOnceThoughReadsSucceed(t *testing.T) {
	w := suspended(t)
	w.OnCall = func(c sim.Call) {
		w.Cloud.Err = nil
		if c.Name == "WritePool" {
			w.Cloud.Err = errOutage
		}
	}
	w.Turns(5)
	w.WantEvents(1, event.Waiting, "")
}
