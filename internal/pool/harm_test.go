package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// waitingPlan returns a story in which a plan that builds a1 waits for us, and also deletes the VM of b1.
func waitingPlan(t *testing.T) sim.Story {
	w := sim.Tell(t, "a1,b1")
	w.Cloud.Module.DeletesUntargeted = true
	w.BringUp("b1")
	w.Cloud.Errors["b1"] = sim.Failure{Cause: fault.New(fault.Undeletable, "stuck"), Once: true}
	w.Slurm.Idle("b1")
	w.Until("b1 waits for another try", func() bool { return w.Journal.State.Work["b1"].Attempt.Failures > 0 })
	w.StartBuild("a1")
	w.Cloud.Advance()
	if run := w.Cloud.Active(); run.String() != "resume a1" || run.Status != "planned" {
		t.Fatalf("the run is %s, and %s", run, run.Status)
	}
	return w
}

func TestAPlanIsNotConfirmedIfAVMOutsideItsRunMustNowStay(t *testing.T) {
	w := waitingPlan(t)
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("b1")}, time.Hour)
	w.Turns(2)
	w.WantEvent(event.RunStopped, "a1", "the VM of b1, which must now stay")
	w.Until("a1 is up", func() bool { return w.Slurm.Node("a1").Registered() })
	w.WantVM("b1", true)
	w.WantEvents(0, event.Stopped, "")
}

func TestAVMOutsideItsRunCannotBeKeptOnceThePlanIsConfirmed(t *testing.T) {
	w := waitingPlan(t)
	w.Turns(2)
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("b1")}, time.Hour)
	w.Turns(1)
	w.WantEvent(event.Refused, "b1", "too late")
	if w.Journal.State.OrderFor(orders.Keep, "b1") != nil {
		t.Error("the order stands")
	}
	w.UntilIdle()
	w.WantVM("b1", false)
}

func TestAKeepRecordsWhetherThereIsAVM(t *testing.T) {
	w := sim.Tell(t, "n[1-3]")
	w.BringUp("n1")
	w.Cloud.Give("n2")
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("n1", "n2", "n3")}, time.Hour)
	w.Turns(2)
	for name, want := range map[hostlist.Name]bool{"n1": true, "n2": true, "n3": false} {
		if hasVM := !w.Journal.State.Kept[name].Since.IsZero(); hasVM != want || !w.Journal.State.DrainPlaced(name) {
			t.Errorf("%s is kept as %+v", name, w.Journal.State.Kept[name])
		}
	}
}

func TestOnlyForceLetsRecoverEndAJobThatWaits(t *testing.T) {
	w := sim.Tell(t, "n1")
	job := w.StartBuild("n1")
	job.NoRequeue = true
	w.ByHand("n1", pool.Request{Verb: pool.Recover, Rebuild: true})
	w.Turns(1)
	w.WantEvent(event.Refused, "n1", "cannot be requeued")
	if job.State != cluster.Configuring {
		t.Fatalf("the job is %s", job.State)
	}
	w.ByHand("n1", pool.Request{Verb: pool.Recover, Rebuild: true, Force: true})
	w.Turns(1)
	if job.State == cluster.Configuring {
		t.Error("the job still waits")
	}
}

func TestAnOrderThatEndsDuringAnOutageIsInTheHistory(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Order(orders.Order{Kind: orders.Pause}, time.Minute)
	w.Turns(1)
	w.Wait(time.Minute)
	w.Cloud.Err = fault.New(fault.Outage, "503")
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.Turns(1)
	w.WantEvent(event.OrderEnded, "", "pause")
}

func TestAWarmOrderRightAfterAPauseIsNotUnmet(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Order(orders.Order{Kind: orders.Pause}, 0)
	w.Turns(2)
	w.Cancel(orders.Pause)
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("n1")}, time.Hour)
	w.Until("n1 is up", func() bool { return w.Slurm.Node("n1").Registered() })
	w.WantEvents(0, event.Waiting, "n1")
}
