package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestADestroyWaitsUntilItIsSafe(t *testing.T) {
	for name, unsafe := range map[string]func(sim.Story){
		"it has a job": func(w sim.Story) {
			w.Slurm.Queue = append(w.Slurm.Queue, &sim.Job{
				Job: cluster.Job{State: "COMPLETING", Nodes: hostlist.Of("cpu1")},
			})
		},
		"squeue is silent": func(w sim.Story) { w.Slurm.SqueueSilent = true },
		"sinfo is silent":  func(w sim.Story) { w.Slurm.Silent = true },
		"it is rebooting":  func(w sim.Story) { w.Slurm.Node("cpu1").Flags |= cluster.Rebooting },
		"it is kept":       func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
		"its drain does not show": func(w sim.Story) {
			w.Slurm.Node("cpu1").Flags, w.Slurm.IgnoresDrains = cluster.Cloud|cluster.PoweredDown, true
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := suspended(t)
			unsafe(w)
			w.Turns(5)
			w.WantRuns(1)
			w.WantVM("cpu1", true)
		})
	}
}

func TestASuspendedNodeLosesItsVMAndReturnsToService(t *testing.T) {
	w := suspended(t)
	w.UntilIdle()
	w.WantVM("cpu1", false)
	if n := w.Slurm.Node("cpu1"); n.ClosedBy() != cluster.Nobody || !w.Cloud.Pool.Has(sim.Foreign) {
		t.Errorf("the node is %+v, and the pool %s", n, w.Cloud.Pool)
	}
}

func TestASuspendByHandRefusesWhatItMustNotTake(t *testing.T) {
	for words, prepare := range map[string]func(sim.Story){
		"it has a job":    func(w sim.Story) { w.Slurm.Suspend(w.Slurm.Land("cpu1")) },
		"it is rebooting": func(w sim.Story) { w.Slurm.Reboot("cpu1", false) },
		"its VM is kept":  func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
	} {
		t.Run(words, func(t *testing.T) {
			w := tell(t)
			w.BringUp("cpu1")
			prepare(w)
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
			w.Turns(3)
			w.WantEvent(event.Refused, "cpu1", words)
			if n := w.Slurm.Node("cpu1"); n.Is(cluster.Drain | cluster.PowerDownAsked) {
				t.Errorf("the node is %+v", n)
			}
		})
	}
}

func TestForceTakesANodeFromItsJob(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	w.Slurm.Land("cpu1")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, Force: true})
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestAStaticNodeIsNeverTargeted(t *testing.T) {
	w := tell(t)
	w.Slurm.Scontrol(cluster.SetPowerDownForce, sim.Static, "")
	w.UntilIdle()
	w.WantEvent(event.Spared, sim.Static, "static")
	w.StartBuild(sim.Static)
	w.WantRuns(0)
}

// failingDestroy returns a story in which the destroy of cpu1 has failed several times.
func failingDestroy(t *testing.T) sim.Story {
	w := suspended(t)
	w.Fail(fault.Unknown, "cpu1")
	w.Until("it has failed four times", func() bool { return w.Journal.State.Work["cpu1"].Attempt.Failures == 4 })
	return w
}

func TestANodeThatIsKeptWhileItsDestroyFailsGoesBackInThePool(t *testing.T) {
	w := failingDestroy(t)
	w.Policy.Keep = hostlist.Of("cpu1")
	w.UntilIdle()
	w.WantVM("cpu1", true)
}

func TestAFailedDestroyIsTriedAgainAfterTheClockIsSetBack(t *testing.T) {
	for name, byHand := range map[string]bool{"by itself": false, "by hand": true} {
		t.Run(name, func(t *testing.T) {
			w := failingDestroy(t)
			clear(w.Cloud.Errors)
			w.SetClockBack(time.Hour)
			start, limit := w.Now, 10*time.Minute
			if byHand {
				w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
				limit = time.Minute
			}
			w.UntilIdle()
			if w.Now.Sub(start) > limit {
				t.Errorf("it took %s", w.Now.Sub(start))
			}
		})
	}
}

func TestAnAdministratorsDrainOfANodeThatIsAlsoDownComesBackAsADrain(t *testing.T) {
	w := tell(t)
	w.Slurm.Node("cpu1").Node = cluster.Node{Flags: cluster.Cloud | cluster.Down | cluster.Drain, Reason: "bad DIMM"}
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.UntilIdle()
	if n := w.Slurm.Node("cpu1"); !n.Off() || !n.Is(cluster.Drain) || n.Reason != "bad DIMM" {
		t.Errorf("the node is %+v", n)
	}
}

func TestANodeThatSlurmHidesOnceItIsOffStillLosesItsVM(t *testing.T) {
	w := suspended(t)
	w.Turns(1)
	w.Slurm.Hidden = hostlist.Of("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Off, "cpu1", "powered down")
	w.WantVM("cpu1", false)
}

func TestAnOrphanGetsItsGrace(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	for _, stays := range []bool{true, true, false} {
		w.Request(pool.Request{Verb: pool.Reconcile})
		w.UntilIdle()
		w.WantVM("cpu1", stays)
		w.Wait(w.Policy.OrphanGrace * 6 / 10)
	}
}
