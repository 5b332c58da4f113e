package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// slowBuild returns a story in which a run applies, and finishes no node until its error is deleted.
func slowBuild(t *testing.T, names ...hostlist.Name) (sim.Story, *sim.Job) {
	w := tell(t)
	for _, name := range names {
		w.Cloud.Errors[name] = sim.Failure{Hangs: true}
	}
	job := w.StartBuild(names...)
	w.Until("the run applies", func() bool { return w.Cloud.Runs[0].Status.Applying() })
	return w, job
}

func TestAnApplyThatKeepsFinishingResourcesOutlastsRunTimeout(t *testing.T) {
	all := []hostlist.Name{"cpu1", "cpu2", "gpu1"}
	w, job := slowBuild(t, all...)
	for _, name := range all {
		pass(w, w.Policy.RunTimeout*2/3)
		delete(w.Cloud.Errors, name)
	}
	w.Until("the job starts", running(job))
	w.WantCalls(0, "Cancel")
}

func TestAnApplyWhoseLogCannotBeReadIsNotTakenToHang(t *testing.T) {
	w, _ := slowBuild(t, "cpu1")
	w.Cloud.Unreadable = true
	pass(w, 2*w.Policy.RunTimeout)
	w.WantCalls(0, "Cancel")
	if reads := w.CallsOf("Progress"); reads < 9 || reads > 10 {
		t.Errorf("its log was read %d times, want five in each run_timeout", reads)
	}
}

func TestAnUnwantedRunThatHasBegunToApplyMayFinish(t *testing.T) {
	w := tell(t)
	w.Policy.Guard.Mode = terraform.Off
	w.StartBuild("cpu1")
	w.Slurm.Scontrol(cluster.SetPowerDownForce, "cpu1", "")
	w.Slurm.PowerSave("cpu1")
	w.Wait(w.Policy.PollInterval)
	w.Turn(sim.Mishap{LoseRequest: true})
	w.WantEvent(event.RunStopped, "cpu1", "no job needs cpu1")
	w.Cloud.Advance() // the apply starts, as our request was lost
	w.Forget()
	w.Turns(10)
	w.WantCalls(0, "Cancel")
}

func TestOurRunIsNotTakenForALeftover(t *testing.T) {
	for name, mishap := range map[string]sim.Mishap{"its id is known": {}, "its reply was lost": {LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			job := w.Slurm.Land("cpu1")
			w.Slurm.PowerSave("cpu1")
			w.Turn(mishap)
			w.Cloud.Advance()
			w.Cloud.Advance()
			w.Request(pool.Request{Verb: pool.Reconcile})
			w.Turn(sim.Mishap{})
			w.Until("the job starts", running(job))
			w.WantCalls(0, "Discard")
		})
	}
}

func TestRunTimeoutCountsOnlyWhileARunIsUnderWay(t *testing.T) {
	for name, stall := range map[string]func(sim.Story){
		"it is turned off": func(w sim.Story) {
			w.Policy.RunTimeout, w.Cloud.Errors["cpu1"] = 0, sim.Failure{Hangs: true}
		},
		"it waits for a lock":   func(w sim.Story) { w.Cloud.Locked = true },
		"it waits for a worker": func(w sim.Story) { w.Cloud.NoWorker = true },
		"it waits for Slurm":    func(w sim.Story) { w.Slurm.SqueueSilent, w.Policy.GiveUpAfter = true, time.Hour },
		"the proxy hides its log": func(w sim.Story) {
			w.UseProxy(true)
			w.Cloud.Errors["cpu1"] = sim.Failure{Hangs: true}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := suspended(t)
			w.UseProxy(strings.Contains(name, "proxy"))
			w.Turns(1)
			stall(w)
			pass(w, 20*time.Minute)
			w.WantCalls(0, "Progress")
		})
	}
}

func TestTheProgressOfARunThatHasJustMovedIsNotRead(t *testing.T) {
	w, _ := slowBuild(t, "cpu1")
	pass(w, 2*time.Minute)
	w.WantCalls(0, "Progress")
}

func TestARequestAboutARunIsRepeatedOnlyAfterThreePolls(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Cloud.Advance()
	for range 4 {
		w.Turns(1)
		w.Cloud.Runs[0].Status = "planned" // the service is slow to act
	}
	w.WantCalls(2, "Confirm")
}

func TestABuildIsEndedOnlyIfItsNodeIsKnownNotToNeedIt(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(sim.Story)
		stops     int
	}{
		"it is powered down": {func(w sim.Story) { w.Slurm.Node("cpu1").Flags = cluster.PoweringDown }, 1},
		"it is hidden":       {func(w sim.Story) { w.Slurm.Hidden = hostlist.Of("cpu1") }, 1},
		"it has registered":  {func(w sim.Story) { w.Slurm.Node("cpu1").Flags = cluster.Cloud }, 0},
		"and Slurm falls silent": {func(w sim.Story) {
			w.Slurm.Node("cpu1").Flags = cluster.Cloud
			w.Turns(1)
			w.Slurm.Silent = true
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.StartBuild("cpu1")
			test.meanwhile(w)
			w.Turns(2)
			w.WantEvents(test.stops, event.RunStopped, "cpu1")
		})
	}
}

func TestABuildThatIsApplyingIsNotSaidToBeStopped(t *testing.T) {
	w, _ := slowBuild(t, "cpu1")
	w.Slurm.Node("cpu1").Flags = cluster.PoweringDown
	w.Turns(2)
	w.WantEvents(0, event.RunStopped, "")
}

func TestARunThatFindsItselfBehindADestroyRunHoldsTheCluster(t *testing.T) {
	w := tell(t)
	w.Cloud.Locked = true
	w.StartBuild("cpu1")
	w.Cloud.QueueDestroyRun("run-d")
	w.Turns(1)
	w.WantEvent(event.Stopped, "", "run-d")
}

func TestALeftoverRunIsFoundByReconcileOrByTheRunBehindIt(t *testing.T) {
	for name, next := range map[string]func(sim.Story){
		"reconcile": reconcile,
		"a run":     func(w sim.Story) { w.Turns(2) },
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Cloud.Pending = terraform.Update
			w.Cloud.Holds(terraform.Run{ID: "run-old", Status: "planning", Guarded: true})
			if name == "a run" {
				w.Slurm.Land("cpu1")
				w.Slurm.PowerSave("cpu1")
				w.Turn(sim.Mishap{Closing: true})
			}
			w.Cloud.Advance()
			next(w)
			w.WantEvent(event.RunStopped, "", "no record of it")
		})
	}
}
