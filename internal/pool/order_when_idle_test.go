package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestWhenIdleWaitsForJobsAndGivesTheNodeAFreshVM(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1", "cpu2")
	old, job := w.Cloud.VMs["cpu1"], w.Slurm.Land("cpu1")
	w.Order(orders.Order{Kind: orders.WhenIdle, Nodes: hostlist.Of("cpu1", "cpu2", sim.Static)}, 0)
	pass(w, time.Minute)
	w.Request(pool.Request{Verb: pool.Reconcile})
	pass(w, time.Hour)
	w.WantEvent(event.Refused, sim.Static, "static")
	w.WantVM("cpu2", false)
	next := w.Slurm.Submit(1, "cpu1")
	w.Slurm.End(job)
	w.Until("the next job starts", running(next))
	if w.Cloud.VMs["cpu1"] == old {
		t.Error("it has the old VM")
	}
}

func TestWhenIdleEndsAtOnceForANodeThatIsOff(t *testing.T) {
	w := tell(t)
	whenIdle(w, "cpu1")
	w.UntilIdle()
	w.WantEvent(event.Off, "cpu1", "already powered down")
	w.WantUpdates("cpu1")
}

func TestWhenIdleDrainsNoNodeThatIsStartingRebootingOrAlreadyDrained(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"starting":  func(w sim.Story) { w.Slurm.Node("cpu1").Flags |= cluster.PoweringUp | cluster.Allocated },
		"rebooting": func(w sim.Story) { w.Slurm.Reboot("cpu1", false) },
		"drained": func(w sim.Story) {
			w.Slurm.Land("cpu1")
			w.Slurm.Drain("cpu1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			prepare(w)
			whenIdle(w, "cpu1")
			w.Turns(3)
			w.WantUpdates("cpu1")
			if w.Journal.State.OrderFor(orders.WhenIdle, "cpu1") == nil {
				t.Error("the order has ended")
			}
		})
	}
}

func TestWhenIdleGivesWayToAKeep(t *testing.T) {
	w := up(t)
	w.Slurm.Land("cpu1")
	whenIdle(w, "cpu1")
	w.Turns(2)
	w.WantDrained("cpu1")
	w.Policy.Keep = hostlist.Of("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Refused, "cpu1", "its VM is kept")
	w.WantDrained("")
}

func TestWhenIdleDestroysANodeThatSlurmSuspendsFirstThoughTheHookIsLost(t *testing.T) {
	w := up(t)
	job := w.Slurm.Land("cpu1")
	whenIdle(w, "cpu1")
	w.Turns(2)
	w.Slurm.End(job)
	w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.PoweringDown
	w.Turns(1)
	w.UntilIdle()
	w.WantVM("cpu1", false)
}
