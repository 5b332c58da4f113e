package pool_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestARequestThatNeedsNothingSaysSoAndEnds(t *testing.T) {
	for words, test := range map[string]struct {
		request pool.Request
		event   event.Kind
	}{
		"already up":                    {pool.Request{Verb: pool.Resume, Nodes: hostlist.Of("cpu1")}, event.Ready},
		"Slurm is not powering it up":   {pool.Request{Verb: pool.Resume, Nodes: hostlist.Of("cpu2")}, event.Dropped},
		"Slurm is not powering it down": {pool.Request{Verb: pool.Suspend, Nodes: hostlist.Of("cpu1")}, event.Dropped},
		"Slurm does not know":           {pool.Request{Verb: pool.Resume, Nodes: hostlist.Of("cpu9")}, event.Refused},
	} {
		t.Run(words, func(t *testing.T) {
			w := up(t)
			w.Request(test.request)
			w.Turns(1)
			w.WantEvent(test.event, "", words)
			w.WantCalls(0, "SetState")
			wantNoWork(t, w)
		})
	}
}

func TestAResumeByHandIsRefusedWhenItCannotWork(t *testing.T) {
	for words, prepare := range map[string]func(sim.Story){
		"has paused scaling": pause,
		"its VM is kept":     func(w sim.Story) { keep(w, time.Hour, "cpu1") },
		"is not healthy":     func(w sim.Story) { w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.NotResponding },
		"401":                func(w sim.Story) { w.Cloud.Err = errToken },
	} {
		t.Run(words, func(t *testing.T) {
			w := tell(t)
			prepare(w)
			w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
			w.Turns(1)
			w.WantEvent(event.Refused, "cpu1", words)
			wantNoWork(t, w)
			if slices.Contains(w.UpdatesOf("cpu1"), cluster.SetPowerUp) {
				t.Error("Slurm was asked to power it up")
			}
		})
	}
}

func TestARequestByHandWaitsOutAnOutageUntilGiveUpAfter(t *testing.T) {
	for _, verb := range []pool.Verb{pool.Resume, pool.Recover} {
		w := tell(t)
		w.Policy.GiveUpAfter, w.Cloud.Err = 5*time.Minute, errOutage
		w.ByHand("cpu1", pool.Request{Verb: verb})
		pass(w, 4*time.Minute)
		w.WantEvents(0, event.Refused, "cpu1")
		pass(w, 2*time.Minute)
		w.WantEvent(event.Refused, "cpu1", "503")
		w.WantUpdates("cpu1")
	}
}

func TestARequestByHandThatSlurmLeavesUnansweredForTenMinutesIsNotCarriedOut(t *testing.T) {
	for name, verb := range map[hostlist.Name]pool.Verb{"cpu1": pool.Suspend, "cpu2": pool.Resume} {
		w := up(t)
		w.Policy.GiveUpAfter, w.Slurm.Silent = time.Minute, true
		w.ByHand(name, pool.Request{Verb: verb})
		pass(w, 11*time.Minute)
		w.Slurm.Silent = false
		w.Turns(1)
		w.WantEvent(event.Refused, name, "after 10m")
		w.WantUpdates(name)
	}
}

func TestAResumeByHandAsksSlurmOnceAndLeavesThePoolUntilSlurmComplies(t *testing.T) {
	w := tell(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(5)
	w.WantUpdates("cpu1", cluster.SetPowerUp)
	w.WantCalls(0, "WritePool")
}

func TestAResumeByHandWaitsForTheSuspendBeforeIt(t *testing.T) {
	w := suspended(t)
	old := w.Cloud.VMs["cpu1"]
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.UntilIdle()
	if w.Cloud.VMs["cpu1"] == old || !w.Slurm.Node("cpu1").Registered() {
		t.Errorf("it has its old VM, or is %+v", w.Slurm.Node("cpu1"))
	}
	if n := strings.Count(fmt.Sprint(w.UpdatesOf("cpu1")), string(cluster.SetPowerUp)); n != 1 {
		t.Errorf("Slurm was asked %d times", n)
	}
}

func TestAResumeByHandEndsAHold(t *testing.T) {
	w := held(t)
	w.Forget()
	w.ByHand("cpu2", pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.WantUpdates("cpu2", cluster.SetIdle, cluster.SetPowerUp)
	w.Until("it is up", func() bool { return w.Slurm.Node("cpu2").Registered() })
	pass(w, time.Minute)
	w.WantDrained("cpu1")
}

func TestARequestByHandForAStaticNodeChangesNothing(t *testing.T) {
	w := tell(t)
	w.ByHand(sim.Static, pool.Request{Verb: pool.Suspend})
	w.Turns(1)
	w.WantEvent(event.Refused, sim.Static, "static")
	w.Slurm.Node(sim.Static).Flags |= cluster.PoweredDown
	w.ByHand(sim.Static, pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.WantEvent(event.Spared, sim.Static, "already has its VM")
	w.WantUpdates(sim.Static)
}

func TestAnExcludedNodeIsNotSuspendedWhileTheWorkspaceCannotSayWhetherItIsStatic(t *testing.T) {
	w := tell(t)
	w.Cloud.Err = errToken
	w.ByHand(sim.Static, pool.Request{Verb: pool.Suspend})
	w.Turns(1)
	w.WantEvent(event.Refused, sim.Static, "401")
	w.WantUpdates(sim.Static)
}

func TestAnExcludedNodeInThePoolCanBeResumedAndSuspendedByHand(t *testing.T) {
	w := tell(t)
	w.Policy.Excluded.Add("cpu1")
	for _, verb := range []pool.Verb{pool.Resume, pool.Suspend} {
		w.ByHand("cpu1", pool.Request{Verb: verb})
		w.UntilIdle()
		w.WantVM("cpu1", verb == pool.Resume)
	}
}

func TestASuspendByHandLeavesANodeThatAJobWaitsFor(t *testing.T) {
	w, job := booting(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Turns(1)
	w.WantEvent(event.Refused, "cpu1", "it has a job")
	w.Until("the job starts", running(job))
}

func TestASuspendByHandWaitsForSqueue(t *testing.T) {
	w := up(t)
	w.Slurm.SqueueSilent = true
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Turns(3)
	w.WantUpdates("cpu1")
	w.Slurm.SqueueSilent = false
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestSlurmsEchoOfOurOwnPowerDownStartsNoWork(t *testing.T) {
	w := held(t)
	w.Until("cpu1 is off", func() bool { return len(w.Told(event.Off, "cpu1", "")) > 0 })
	w.Slurm.Node("cpu1").Flags |= cluster.PoweringDown
	hook(w, pool.Suspend, "cpu1")
	w.Turns(1)
	w.WantEvent(event.Off, "cpu1", "already has no VM")
}

func TestAHeldNodeIsNotSaidToHaveNoVMWhileItHasOne(t *testing.T) {
	for name, suspend := range map[string]func(sim.Story){
		"by hand": func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Suspend}) },
		"by Slurm, once the VM was seen": func(w sim.Story) {
			w.Request(pool.Request{Verb: pool.Reconcile})
			hook(w, pool.Suspend, "cpu1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := held(t)
			w.Until("cpu1 is off", func() bool { return len(w.Told(event.Off, "cpu1", "")) > 0 })
			w.Slurm.Node("cpu1").Flags |= cluster.PoweringDown
			clear(w.Cloud.Errors)
			pooled := w.Cloud.Pool
			w.Cloud.Give("cpu1") // as by a run that a lost journal had queued
			w.Cloud.Pool, w.Cloud.VMs["cpu1"].Stuck = pooled, true
			suspend(w)
			w.UntilIdle()
			w.WantVM("cpu1", false)
		})
	}
}

func TestASuspendThatIsTakenAfterAJobHasLandedStillDestroysTheOldVM(t *testing.T) {
	w := suspended(t)
	old := w.Cloud.VMs["cpu1"]
	w.Wait(time.Minute)
	w.Slurm.PowerSave("cpu1")
	job := w.Slurm.Land("cpu1")
	w.Turns(2)
	w.WantUpdates("cpu1") // a drain would requeue the job
	w.Until("the job starts", running(job))
	if w.Cloud.VMs["cpu1"] == old {
		t.Error("it has its old VM")
	}
}

func TestASecondPowerUpBeforeTheApplyCostsNoSecondRun(t *testing.T) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.Turns(1)
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.Until("the job starts", running(job))
	w.WantEvents(0, event.Rebuilt, "cpu1")
	w.WantRuns(1)
}

func TestASecondPowerUpRequeuesTheJobOnlyIfSlurmMightAcceptTheOldVM(t *testing.T) {
	for wait, want := range map[time.Duration]cluster.JobState{
		time.Minute: "COMPLETED", 3 * time.Minute: cluster.Configuring,
	} {
		w, job := booting(t)
		w.Wait(wait)
		w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
		w.Turns(2)
		w.WantEvent(event.Rebuilt, "cpu1", "power it up again")
		if job.State != want {
			t.Errorf("%s after the build, the job is %s", wait, job.State)
		}
	}
}

func TestASecondPowerUpRequeuesTheJobWhileAnotherRunMayBuildANewVM(t *testing.T) {
	w := tell(t)
	w.Cloud.Provisioner, w.Cloud.BootTime = fault.New(fault.Transient, "no SSH"), time.Hour
	job := w.StartBuild("cpu1")
	w.Until("the build is tried again", func() bool { return len(w.Cloud.Runs) == 2 })
	w.Wait(3 * time.Minute)
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.Turns(2)
	w.WantEvent(event.Rebuilt, "cpu1", "power it up again")
	if job.State == cluster.Configuring {
		t.Error("the job still waits, and could start on a VM that is to be destroyed")
	}
}

func TestAVMThatReconcileAdoptsJustBeforeTheHookComesIsReplaced(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	job := w.Slurm.Land("cpu1")
	w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.Allocated | cluster.PoweringUp
	reconcile(w)
	w.WantRuns(0)
	hook(w, pool.Resume, "cpu1")
	w.Until("the job starts", running(job))
	w.WantRuns(2)
}

func TestWithoutSlurmOnlyTheWorkspaceChanges(t *testing.T) {
	w := tell(t)
	w.Slurm.Silent = true
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume, NoSlurm: true})
	w.UntilIdle()
	w.WantVM("cpu1", true)
	w.WantEvent(event.Ready, "cpu1", "Slurm was not asked")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, NoSlurm: true})
	w.UntilIdle()
	w.WantVM("cpu1", false)
	w.WantEvent(event.Off, "cpu1", "Slurm was not asked")
	w.WantCalls(0, "SetState")
}

func TestWithoutSlurmAJobOrAKeepStillSavesTheVM(t *testing.T) {
	for words, prepare := range map[string]func(sim.Story){
		"it has a job":   func(w sim.Story) { w.Slurm.Land("cpu1") },
		"its VM is kept": func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
	} {
		w := up(t)
		prepare(w)
		w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, NoSlurm: true})
		w.UntilIdle()
		w.WantEvent(event.Refused, "cpu1", words)
		w.WantVM("cpu1", true)
	}
}

func TestWithoutSlurmForceTakesANodeFromItsJob(t *testing.T) {
	w := up(t)
	w.Slurm.Land("cpu1")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, NoSlurm: true, Force: true})
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestWithoutSlurmAMachineThatIsNotANodeIsSpared(t *testing.T) {
	w := tell(t)
	w.Request(pool.Request{Verb: pool.Suspend, Nodes: hostlist.Of(sim.Management), NoSlurm: true})
	w.UntilIdle()
	w.WantEvent(event.Spared, sim.Management, "static")
	w.WantRuns(0)
}

func TestWithoutSlurmAResumeThatFailsHoldsNoNode(t *testing.T) {
	for _, spoil := range []func(sim.Story){
		func(w sim.Story) { w.Fail(fault.Capacity, "cpu1") },
		func(w sim.Story) { w.Cloud.Locked = true },
	} {
		w := tell(t)
		spoil(w)
		w.ByHand("cpu1", pool.Request{Verb: pool.Resume, NoSlurm: true})
		pass(w, 12*time.Minute)
		w.WantEvents(1, event.Failed, "cpu1")
		w.WantCalls(0, "SetState")
	}
}

func TestASuspendWhoseHookComesAfterAHoldIsNotLost(t *testing.T) {
	for name, hold := range map[string]func(sim.Story){
		"a pause": func(w sim.Story) { w.Order(orders.Order{Kind: orders.Pause}, time.Minute) },
		"its kind's": func(w sim.Story) {
			w.Journal.State.Holds["cpu1"] = holds.Hold{
				Kind: "cpu", Reason: reason.Reason{
					Cause: fault.New(fault.Capacity, "no quota"), Until: w.Now.Add(time.Minute),
				},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.BringUp("cpu1")
			w.Slurm.Node("cpu1").Flags |= cluster.PoweringDown
			hold(w)
			w.Turns(2)
			w.Request(pool.Request{Verb: pool.Suspend, Nodes: hostlist.Of("cpu1"), FromSlurm: true})
			w.Turns(1)
			pass(w, 3*time.Minute)
			w.WantVM("cpu1", false)
		})
	}
}

func TestSlurmsCallAfterAnotherReplacesTheVMOnlyIfThereMayBeOne(t *testing.T) {
	for name, test := range map[string]struct {
		prepare  func(sim.Story)
		rebuilds int
	}{
		"its run applies": {func(w sim.Story) {
			w.Cloud.Advance()
			w.Turns(1)
		}, 1},
		"a person has just confirmed it": {func(w sim.Story) {
			w.Turns(1)
			w.Cloud.Advance()
			w.Cloud.PersonConfirms()
		}, 1},
		"an earlier run may have built it": {func(w sim.Story) {
			w.Fail(fault.Transient, "cpu1")
			w.FinishRun()
			w.Turns(2)
		}, 1},
		"its run cannot be seen, but needs our word": {func(w sim.Story) {
			w.Cloud.Err = errOutage
			w.Turns(1)
		}, 0},
		"it is a reboot": {func(w sim.Story) {
			w.FinishRun()
			w.Turns(2)
			w.Slurm.Node("cpu1").Flags |= cluster.Rebooting
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.StartBuild("cpu1")
			test.prepare(w)
			w.Wait(time.Second)
			hook(w, pool.Resume, "cpu1")
			w.Turn(sim.Mishap{})
			w.WantEvents(test.rebuilds, event.Rebuilt, "cpu1")
		})
	}
}

func TestARunThatAppliesByItselfMayHaveBuiltAVMUnlessItIsSeenNotTo(t *testing.T) {
	for err, rebuilds := range map[error]int{nil: 0, errOutage: 1} {
		w := tell(t)
		w.Policy.Guard.Mode = terraform.Off
		w.StartBuild("cpu1")
		w.Cloud.Err = err
		hook(w, pool.Resume, "cpu1")
		w.Turn(sim.Mishap{})
		w.WantEvents(rebuilds, event.Rebuilt, "cpu1")
	}
}

func TestSlurmsFirstCallForAVMThatWasAdoptedLongAgoIsANewRequest(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.PoweringUp
	reconcile(w)
	w.Wait(time.Minute)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.WantRuns(0)
	hook(w, pool.Resume, "cpu1")
	w.Turns(1)
	w.WantEvent(event.Rebuilt, "cpu1", "power it up again")
}

func TestAResumeByHandOfANodeThatIsAboutToGoWaitsAndBringsItBack(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"Slurm has been asked": func(w sim.Story) { w.Slurm.Scontrol(cluster.SetPowerDown, "cpu1", "") },
		"it has been drained":  func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Suspend}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			prepare(w)
			w.Turns(1)
			w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
			w.Turns(1)
			w.UntilIdle()
			w.WantVM("cpu1", true)
			w.WantRuns(3)
		})
	}
}

func TestSlurmTakesOverWorkThatWasStartedWithoutIt(t *testing.T) {
	w := tell(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume, NoSlurm: true})
	w.Turns(1)
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.UntilIdle()
	w.WantEvent(event.Ready, "cpu1", "slurmd has registered")

	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, NoSlurm: true})
	w.Turns(1)
	w.Slurm.Idle("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Off, "cpu1", "powered down")
}

func TestASuspendByHandThatSlurmHasMeanwhileCarriedOutRefusesNothing(t *testing.T) {
	w := up(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
	w.Slurm.Node("cpu1").Flags |= cluster.PoweringDown
	w.Policy.Keep = hostlist.Of("cpu1")
	w.Turns(1)
	w.WantEvents(0, event.Refused, "")
}

func TestALateSuspendDestroysTheOldVMOfANodeThatIsWantedAgain(t *testing.T) {
	w := up(t)
	w.Slurm.Node("cpu1").Flags |= cluster.PoweringUp
	hook(w, pool.Suspend, "cpu1")
	w.Turns(1)
	w.WantEvent(event.Rebuilt, "cpu1", "its old VM")
}

func TestASuspendOfAHeldNodeIsCheckedUnlessItCanBeOurOwnEcho(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"it is not powering down": func(sim.Story) {},
		"scaling is paused": func(w sim.Story) {
			pause(w)
			w.Slurm.Node("cpu2").Flags |= cluster.PoweringDown
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := held(t)
			prepare(w)
			hook(w, pool.Suspend, "cpu2")
			w.Turns(1)
			w.WantEvent(event.Off, "cpu2", "powered down")
		})
	}
}

func TestARequestKeepsOnlyTheNodesThatItStillWaitsFor(t *testing.T) {
	w := up(t)
	both := hostlist.Of("cpu1", "cpu2")
	w.Request(pool.Request{Verb: pool.Resume, Nodes: both, Ask: both})
	w.Turns(3)
	w.WantEvents(1, event.Ready, "cpu1")
}

func TestAKnownOrphanThatHasLeftThePoolIsReplacedAtItsResume(t *testing.T) {
	w := tell(t)
	orphan(w, "cpu1")
	w.Cloud.Pool = hostlist.Of(sim.Foreign)
	reconcile(w)
	w.StartBuild("cpu1")
	w.WantEvent(event.Rebuilt, "cpu1", "its old VM")
	if orphans := w.Journal.State.Orphans; len(orphans) > 0 {
		t.Errorf("the orphans are %v", orphans)
	}
}
