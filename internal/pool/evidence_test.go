package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// untilAfterGrace reconciles until any orphan would be gone.
func untilAfterGrace(w sim.Story) {
	for range 3 {
		reconcile(w)
		untilNoWork(w)
		w.Wait(w.Policy.OrphanGrace)
	}
}

func wantUnknownVM(t *testing.T, w sim.Story) {
	t.Helper()
	const name = "cpu1"
	w.WantVM(name, true)
	if record := w.Journal.State.Records[name]; record.Standing != vm.Unknown || !w.Drained().Has(name) {
		t.Errorf("%s has the record %+v, and is %+v", name, record, w.Slurm.Node(name).Node)
	}
	wantReason(t, w, name, "a VM that Slurm does not know of")
}

func TestVMsStayWhenSlurmctldLosesItsStateAndServeAgainWhenItIsRestored(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1", "cpu2")
	job := w.Slurm.Land("cpu1", "cpu2")
	restore := w.Slurm.LoseState()
	untilAfterGrace(w)
	wantUnknownVM(t, w)
	w.WantEvents(1, event.UnknownVM, "cpu2")

	restore()
	reconcile(w)
	w.WantDrained("")
	w.Slurm.End(job)
	w.Slurm.Idle("cpu1")
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestAJobThatLandsOnAnUnknownVMIsHandedBack(t *testing.T) {
	for name, lose := range map[string]func(sim.Story){
		"slurmctld has lost its state": func(w sim.Story) { w.Slurm.LoseState() },
		"and so has the journal":       func(w sim.Story) { w.Slurm.LoseState(); w.LoseJournal() },
		"and the workspace is silent": func(w sim.Story) {
			w.Slurm.LoseState()
			w.LoseJournal()
			w.Cloud.Err = errOutage
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			lose(w)
			job := w.Slurm.Submit(1, "cpu1", "cpu2")
			w.Until("the job is requeued", func() bool { return job.Requeues > 0 })
			w.Cloud.Err = nil
			w.Until("the job starts", running(job))
			untilAfterGrace(w)
			wantUnknownVM(t, w)
		})
	}
}

func TestAPlainRecoverSparesAnUnknownVMThatSlurmHasYetToPowerDown(t *testing.T) {
	w := up(t)
	w.Slurm.LoseState()
	w.StartBuild("cpu1")
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Turns(1)
	w.WantEvent(event.Refused, "cpu1", "nobody has given that VM up")
	untilAfterGrace(w)
	wantUnknownVM(t, w)
}

func TestAResumeByHandOfANodeWithAnUnknownVMIsRefused(t *testing.T) {
	w := up(t)
	w.Slurm.LoseState()
	reconcile(w)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.WantEvent(event.Refused, "cpu1", "nobody has given that VM up")
	w.WantUpdates("cpu1", cluster.SetDrain)
}

func TestANewJournalKnowsThatItWasWeWhoPoweredAnUnknownVMDown(t *testing.T) {
	w := tell(t)
	builtByHand(w, "cpu1")
	w.StartBuild("cpu1")
	w.LoseJournal()
	untilAfterGrace(w)
	wantUnknownVM(t, w)
}

func TestAnUnknownVMWhoseSlurmdRegistersIsInServiceAgain(t *testing.T) {
	w := up(t)
	w.Slurm.LoseState()
	reconcile(w)
	w.Slurm.Register("cpu1")
	reconcile(w)
	w.WantDrained("")
	w.WantEvent(event.Adopted, "cpu1", "Slurm knows its VM again")
}

func TestAVMThatAPersonBuiltGoesOnlyWhenAPersonSaysSo(t *testing.T) {
	for name, test := range map[string]struct {
		do    func(sim.Story)
		stays bool
	}{
		"a suspend by hand": {func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Suspend}) }, false},
		"its name leaves the pool": {func(w sim.Story) {
			w.Cloud.Pool = w.Cloud.Pool.Without(hostlist.Of("cpu1"))
		}, false},
		"a keep order ends": {func(w sim.Story) { keep(w, time.Minute, "cpu1") }, false},
		"recover --force": {func(w sim.Story) {
			w.ByHand("cpu1", pool.Request{Verb: pool.Recover, Force: true})
		}, false},
		"recover":          {func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Recover}) }, true},
		"a resume by hand": {func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Resume}) }, true},
		"a warm order":     {func(w sim.Story) { warm(w, 0, time.Minute, "cpu1") }, true},
		"a pause":          {func(w sim.Story) { w.Order(orders.Order{Kind: orders.Pause}, time.Minute) }, true},
		"Slurm powers it down again": {func(w sim.Story) {
			w.Slurm.Scontrol(cluster.SetPowerDownForce, "cpu1", "")
		}, true},
		"the keep setting comes and goes": {func(w sim.Story) {
			w.Policy.Keep = hostlist.Of("cpu1")
			reconcile(w)
			w.Policy.Keep = nil
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			builtByHand(w, "cpu1")
			untilAfterGrace(w)
			wantUnknownVM(t, w)
			if len(pool.Stranded(w.Journal.State, cluster.Nodes{"cpu1": w.Slurm.Node("cpu1").Node})) > 0 {
				t.Error("recover --all would take it")
			}
			test.do(w)
			untilAfterGrace(w)
			if test.stays {
				wantUnknownVM(t, w)
			} else {
				w.WantVM("cpu1", false)
				w.WantDrained("")
			}
		})
	}
}

func TestAVMWhoseSuspendHookWasLostIsDestroyedIfSlurmGaveItUp(t *testing.T) {
	for name, test := range map[string]struct {
		before, after func(sim.Story)
		destroyed     bool
	}{
		"within one life of slurmctld": {func(sim.Story) {}, func(w sim.Story) { w.Wait(time.Minute) }, true},
		"after a restart that reconcile has seen": {
			func(w sim.Story) { w.Slurm.Restart(); reconcile(w) }, func(w sim.Story) { w.Wait(time.Minute) }, true},
		"seen powering down":       {func(w sim.Story) { w.Slurm.Restart() }, func(sim.Story) {}, true},
		"seen so by a new journal": {func(w sim.Story) { w.LoseJournal() }, func(sim.Story) {}, true},
		"across a restart, and unseen": {
			func(w sim.Story) { w.Slurm.Restart() }, func(w sim.Story) { w.Wait(time.Minute) }, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			test.before(w)
			w.Slurm.LoseNextHook = true
			w.Slurm.Idle("cpu1")
			test.after(w)
			w.Slurm.PowerSave("cpu1")
			untilAfterGrace(w)
			w.WantVM("cpu1", !test.destroyed)
		})
	}
}

func TestAStartOfSlurmctldThatIsLaterThanTheLookAtTheNodesProvesNothing(t *testing.T) {
	w := up(t)
	w.OnCall = func(c sim.Call) {
		if c.Name == "Started" {
			w.OnCall = nil
			w.Slurm.LoseState()
		}
	}
	untilAfterGrace(w)
	wantUnknownVM(t, w)
}

func TestNothingIsConcludedWhileSlurmDoesNotSayWhenItStarted(t *testing.T) {
	w := up(t)
	w.Slurm.LoseState()
	w.Fault = &sim.Fault{Method: "Started", Err: errOutage}
	w.Slurm.Submit(1, "cpu1")
	pass(w, time.Minute)
	w.WantVM("cpu1", true)
	w.WantEvents(0, event.UnknownVM, "")
}

func TestAVMOfOursThatNeverJoinedIsDestroyedThoughSlurmctldLosesItsState(t *testing.T) {
	w, _ := booting(t)
	w.Cloud.VMs["cpu1"].Stuck = true
	w.Slurm.LoseState()
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestAVMThatWeDidNotBuildIsLeftToResumeTimeout(t *testing.T) {
	w, _ := booting(t)
	w.Cloud.VMs["cpu1"].Stuck, w.Policy.BootTimeout = true, "5m"
	w.LoseJournal()
	reconcile(w)
	pass(w, 30*time.Minute)
	w.WantVM("cpu1", true)
	pass(w, 35*time.Minute)
	w.WantVM("cpu1", false)
}

func TestTheEndOfAKeepOrderSparesAVMThatSlurmctldLostMeanwhile(t *testing.T) {
	w := up(t)
	keep(w, time.Hour, "cpu1")
	w.Turns(3)
	w.Slurm.LoseState()
	untilAfterGrace(w)
	wantUnknownVM(t, w)
}

func TestTheEndOfAWarmOrderSparesAStartingVMThatWeDidNotBuild(t *testing.T) {
	w := tell(t)
	builtByHand(w, "cpu1")
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.Slurm.LoseNextHook = true
	w.Slurm.PowerSave("cpu1")
	warm(w, 0, time.Hour, "cpu1")
	reconcile(w)
	w.Cancel(orders.Warm, "cpu1")
	untilAfterGrace(w)
	wantUnknownVM(t, w)
}

func TestAVMThatOurRunForAnotherNodeDestroyedIsNotUntracked(t *testing.T) {
	w := up(t)
	w.Policy.Guard.Mode, w.Cloud.Module.DeletesUntargeted = terraform.Off, true
	w.Cloud.Pool = w.Cloud.Pool.Without(hostlist.Of("cpu1"))
	w.StartBuild("cpu2")
	reconcile(w) // which puts it back in the pool, too late
	w.FinishRun()
	untilAfterGrace(w)
	if w.Cloud.VMs["cpu1"] != nil {
		t.Fatal("the run has left the VM")
	}
	w.WantEvents(0, event.UntrackedVM, "cpu1")
}

func TestANodeThatOnlyLooksUpWhileItIsForcedDownHasNoUntrackedVM(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Slurm.LoseState()
	w.Slurm.Scontrol(cluster.SetPowerDownForce, "cpu1", "")
	w.Turns(1)
	if _, built := w.Journal.State.Traces["cpu1"]; built || w.Cloud.VMs["cpu1"] != nil {
		t.Error("its VM counts as built")
	}
}

func TestANewJournalTakesOverTheKeepsAndThePauseThatTheDrainsShow(t *testing.T) {
	w := up(t)
	keep(w, 5*time.Hour, "cpu1")
	w.Order(orders.Order{Kind: orders.Pause}, 4*time.Hour)
	w.Turns(3)
	w.Slurm.Idle("cpu1")
	w.Turns(3)
	w.LoseJournal()
	untilAfterGrace(w)
	w.WantVM("cpu1", true)
	w.WantDrained("cpu[1-2],gpu1")

	w.Wait(time.Hour)
	w.Turns(3)
	w.WantDrained("cpu1")
	w.Wait(time.Hour)
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestAKeptVMIsNotReplacedWhenItsNodeIsPoweredUp(t *testing.T) {
	w := tell(t)
	w.Policy.Keep, w.Policy.Guard.Mode = hostlist.Of("cpu1"), terraform.Off
	builtByHand(w, "cpu1")
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	pass(w, time.Minute)
	w.WantEvent(event.Waiting, "cpu1", "its old VM is kept")
	w.WantRuns(0)
}

func TestAPlanThatReplacesAKeptVMIsRefused(t *testing.T) {
	w := tell(t)
	w.Cloud.Extra = []terraform.Change{{Address: w.Cloud.Addresses.Instance.For("cpu1"), Action: terraform.Replace}}
	w.Policy.Keep = hostlist.Of("cpu1")
	w.StartBuild("cpu1")
	w.FinishRun()
	w.WantCalls(0, "Confirm")
}
