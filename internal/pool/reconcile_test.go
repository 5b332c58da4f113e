package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestHowANodeCanDrift(t *testing.T) {
	const (
		on, off, starting = cluster.Cloud, cluster.Cloud | cluster.PoweredDown, cluster.Cloud | cluster.PoweringUp
		silent, down      = cluster.NotResponding, cluster.Down
	)
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	node := func(flags cluster.Flags, reason string) cluster.Node {
		return cluster.Node{Flags: flags, Reason: reason}
	}
	ours := func(flags cluster.Flags, r reason.Reason) cluster.Node {
		r.Cause = errOutage
		return node(flags|cluster.Drain, r.String())
	}
	var state pool.State
	for name, kind := range map[hostlist.Name]orders.Kind{
		"ordered": orders.Keep, "draining": orders.WhenIdle,
	} {
		state.Accept(pool.Request{Verb: pool.GiveOrder, Order: &orders.Order{Kind: kind, Nodes: hostlist.Of(name)}})
	}
	policy := pool.Policy{Excluded: hostlist.Of("excluded"), Keep: hostlist.Of("kept")}.WithOrders(state)
	for i, test := range []struct {
		name          hostlist.Name
		node          cluster.Node
		inPool, hasVM bool
		want          pool.Drift
	}{
		{"n", node(on, ""), true, true, pool.NoDrift},
		{"n", node(off, ""), false, false, pool.NoDrift},
		{"n", node(0, ""), false, false, pool.NoDrift},
		{"n", node(starting|cluster.Rebooting, ""), true, true, pool.NoDrift},
		{"n", node(off|cluster.Allocated, ""), true, true, pool.NoDrift},
		{"n", node(starting, ""), false, false, pool.Unserved},
		{"n", node(off, ""), true, false, pool.Orphan},
		{"n", node(off, ""), false, true, pool.Orphan},
		{"n", node(off, ""), true, true, pool.UnknownVM},
		{"n", node(off, ""), true, false, pool.UnknownVM},
		{"n", node(off|down, cluster.ReasonNotResponding), false, false, pool.LeftShut},
		{"n", ours(on, reason.Reason{}), false, true, pool.Orphan},
		{"n", ours(on, reason.Reason{}), true, true, pool.LeftShut},
		{"n", ours(on|cluster.Allocated, reason.Reason{}), true, true, pool.LeftShut},
		{"n", ours(on|cluster.Allocated, reason.Reason{}), false, true, pool.LeftShut},
		{"n", node(on, ""), false, true, pool.Unpooled},
		{"n", node(on, ""), true, false, pool.Vanished},
		{"n", ours(off, reason.Reason{Until: now}), false, false, pool.LeftShut},
		{"n", ours(off, reason.Reason{Until: now.Add(time.Second)}), false, false, pool.StillHeld},
		{"n", ours(off, reason.Reason{Ends: reason.ByHand}), false, false, pool.StillHeld},
		{"n", ours(on, reason.Reason{Ends: reason.ByHand}), false, false, pool.LeftShut},
		{"n", node(off|down, cluster.ReasonResumeTimeout), false, false, pool.LeftShut},
		{"n", node(off|silent, ""), false, false, pool.Unusable},
		{"n", node(off|silent|cluster.Drain, "bad DIMM"), false, false, pool.NoDrift},
		{"n", node(on|silent, ""), false, false, pool.Vanished},
		{"n", node(on|silent|down, cluster.ReasonNotResponding), true, true, pool.Dead},
		{"excluded", node(on|silent|down, cluster.ReasonNotResponding), false, true, pool.NoDrift},
		{"excluded", node(starting, ""), false, true, pool.NoDrift},
		{"excluded", node(off, ""), false, true, pool.NoDrift},
		{"excluded", node(off, ""), true, true, pool.Orphan},
		{"excluded", node(starting, ""), false, false, pool.Unserved},
		{"kept", node(off, ""), true, true, pool.NoDrift},
		{"kept", node(off|silent, ""), true, true, pool.NoDrift},
		{"kept", node(off, ""), false, true, pool.Unpooled},
		{"kept", node(off, ""), false, false, pool.NoDrift},
		{"ordered", ours(on, reason.Reason{}), true, true, pool.NoDrift},
		{"ordered", ours(on, reason.Reason{}), false, true, pool.Unpooled},
		{"draining", ours(on, reason.Reason{}), false, true, pool.Unpooled},
		{"ordered", node(off, ""), true, true, pool.NoDrift},
		{"draining", ours(on, reason.Reason{}), true, true, pool.NoDrift},
		{"draining", node(off, ""), true, true, pool.Orphan},
	} {
		views := pool.Views{Slurm: test.node, InPool: test.inPool, HasVM: test.hasVM}
		if test.want != pool.UnknownVM && test.inPool {
			views.Record.Standing = vm.GivenUp
		}
		if got := policy.DriftOf(test.name, views, now); got != test.want {
			t.Errorf("row %d, %+v: the drift is %q", i+1, test, got)
		}
	}
}

func TestReconcilePutsARunningOrKeptNodeBackInThePool(t *testing.T) {
	w := up(t)
	orphan(w, "cpu2")
	w.Policy.Keep, w.Cloud.Pool = hostlist.Of("cpu2"), hostlist.Of(sim.Foreign)
	reconcile(w)
	w.UntilIdle()
	w.WantEvent(event.Adopted, "cpu1", "it is up")
	w.WantEvent(event.Adopted, "cpu2", "it is kept")
	w.WantVM("cpu1", true)
	w.WantVM("cpu2", true)
	w.WantDrained("cpu2")
	w.WantCalls(0, "CreateRun")
}

func TestReconcileLiftsADrainOfOursThatHasNoReasonLeft(t *testing.T) {
	w := tell(t)
	w.Slurm.Scontrol(cluster.SetDrain, "cpu1", reason.Reason{}.String())
	reconcile(w)
	w.UntilIdle()
	w.WantDrained("")
	w.WantEvent(event.Lifted, "cpu1", "back in service")
}

func TestReconcilePowersDownADrainedNodeThatHasNoVMBeforeItGetsAJob(t *testing.T) {
	w := tell(t)
	w.Slurm.Node("cpu1").Node = cluster.Node{Flags: cluster.Cloud | cluster.Drain, Reason: reason.Reason{}.String()}
	reconcile(w)
	w.Turns(1)
	w.WantUpdates("cpu1", cluster.SetPowerDownForce)
	w.UntilIdle()
	w.WantDrained("")
}

func TestReconcileLeavesAHoldAsTheJournalHasIt(t *testing.T) {
	w := held(t)
	untilNoWork(w)
	reconcile(w)
	if h := w.Journal.State.Holds["cpu2"]; h.Kind != "cpu" {
		t.Errorf("the hold is %+v", h)
	}
}

func TestAHoldThatTheJournalHasLostEndsAtItsTime(t *testing.T) {
	w := held(t)
	untilNoWork(w)
	w.LoseJournal()
	reconcile(w)
	pass(w, 4*time.Minute)
	w.WantDrained("cpu[1-2]")
	pass(w, 2*time.Minute)
	w.WantDrained("")
}

func TestReconcileLeavesTheDrainsOfAPauseInPlace(t *testing.T) {
	w := tell(t)
	pause(w)
	w.Turns(2)
	w.Forget()
	reconcile(w)
	w.WantCalls(0, "SetState")
	w.WantEvents(0, event.Lifted, "")
}

func TestReconcileDoesNothingOnPartOfTheFacts(t *testing.T) {
	for _, call := range []string{"Nodes", "ReadPool", "Inventory"} {
		w := tell(t)
		orphan(w, "cpu1")
		reconcile(w)
		w.OnCall = func(c sim.Call) {
			w.Slurm.Silent, w.Cloud.Err = call == "Nodes", nil
			if c.Name == call {
				w.Cloud.Err = errOutage
			}
		}
		w.Wait(2 * w.Policy.OrphanGrace)
		reconcile(w)
		wantNoWork(t, w)
		if len(w.Journal.State.Orphans) != 1 {
			t.Errorf("without %s, the orphan is forgotten", call)
		}
	}
}

func TestAnOrphanIsToldOfWhenItIsFoundAndWhenItsGraceEnds(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	reconcile(w)
	reconcile(w)
	w.WantEvents(1, event.Orphaned, "cpu1")
	w.Wait(w.Policy.OrphanGrace)
	reconcile(w)
	w.WantEvent(event.Orphaned, "cpu1", "orphan_grace has passed")
}

func TestAKnownOrphansVMIsReplacedThoughTheHookForItsResumeIsLost(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	reconcile(w)
	job := w.Slurm.Land("cpu1")
	reconcile(w)
	w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.Allocated | cluster.PoweringUp
	reconcile(w)
	w.Until("the job starts", running(job))
	w.WantEvent(event.Adopted, "cpu1", "Slurm is waiting")
	w.WantEvent(event.Rebuilt, "cpu1", "its old VM")
}

func TestReconcileLeavesWorkInProgressAlone(t *testing.T) {
	w, _ := booting(t)
	reconcile(w)
	w.WantEvents(0, event.Adopted, "cpu1")
}

func TestAnOrphanThatGoesIsForgotten(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	reconcile(w)
	w.Cloud.Take("cpu1")
	w.Slurm.Land("cpu2")
	reconcile(w)
	if orphans := w.Journal.State.Orphans; len(orphans) > 0 {
		t.Errorf("the orphans are %v", orphans)
	}
}

func TestReconcileLeavesANodeThatIsUpWithNoVMAlone(t *testing.T) {
	w := up(t)
	w.Cloud.Take("cpu1")
	reconcile(w)
	w.WantUpdates("cpu1")
	w.WantEvents(0, event.Dropped, "")
}
