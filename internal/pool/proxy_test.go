package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// ofAHub returns a story behind the proxy, in which gpu1 is up.
func ofAHub(t *testing.T) sim.Story {
	w := tell(t)
	w.UseProxy(true)
	w.BringUp("gpu1")
	w.Forget()
	return w
}

func wantNoWrite(w sim.Story) {
	w.WantCalls(0, "CreateRun")
	w.WantCalls(0, "WritePool")
}

func TestBehindTheProxyNothingChangesUntilTheGuardIsOff(t *testing.T) {
	w := ofAHub(t)
	w.Policy.Guard.Mode = terraform.Protect
	w.Slurm.Idle("gpu1")
	job := w.Slurm.Submit(1, "cpu1", "cpu2")
	pass(w, time.Minute)
	if job.State != cluster.Pending || job.Requeues != 1 {
		t.Errorf("the job was not handed back at once: %+v", job)
	}
	w.ByHand("cpu2", pool.Request{Verb: pool.Recover})
	pass(w, 3*time.Hour)
	wantNoWrite(w)
	w.WantEvents(1, event.Stopped, "")
	w.WantVM("gpu1", true)

	w.Policy.Guard.Mode = terraform.Off
	w.Until("the job starts", running(job))
	w.UntilIdle()
	w.WantVM("gpu1", false)
}

func TestAGuardThatCannotWorkHoldsTheClusterBeforeAnyJobComes(t *testing.T) {
	w := ofAHub(t)
	w.Policy.Guard.Mode = terraform.Strict
	reconcile(w)
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Turns(1)
	w.WantEvent(event.Refused, "cpu1", "lets no plan be read")
	w.WantDrained("cpu[1-2]")
	w.Forget()
	pass(w, time.Hour)
	w.WantCalls(0, "Queue")
	w.WantCalls(0, "ReadPool")
}

func TestAPendingChangeOfTheHubHoldsTheClusterUntilARunHasAppliedIt(t *testing.T) {
	for status, wait := range map[terraform.Status]time.Duration{
		"planned": 11 * time.Minute, "errored": time.Minute, "discarded": time.Minute, "canceled": time.Minute,
	} {
		t.Run(string(status), func(t *testing.T) {
			w := ofAHub(t)
			w.Cloud.HubRun(status)
			w.Slurm.Idle("gpu1")
			job := w.Slurm.Submit(1, "cpu1", "cpu2")
			pass(w, wait)
			if job.State != cluster.Pending {
				t.Errorf("after %s the job is %+v", wait, job)
			}
			w.Forget()
			pass(w, time.Hour)
			if looks := w.CallsOf("Queue") + w.CallsOf("ReadPool"); looks > 150 {
				t.Errorf("%d looks in an hour", looks)
			}
			w.Cloud.HubRun("applying")
			pass(w, time.Minute)
			w.WantRuns(1)
			w.WantEvents(0, event.Stopped, "")
			w.WantDrained("cpu[1-2],gpu1")

			w.Cloud.HubRun(terraform.Applied)
			w.Until("the job starts", running(job))
			w.WantEvent(event.Restarted, "", "has succeeded")
			if job.Requeues != 1 {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}

func TestOurRunWaitsForOneOfTheHubsThatIsAtWorkAndNothingIsHeld(t *testing.T) {
	w := ofAHub(t)
	w.Cloud.HubRun("planning")
	job := w.Slurm.Submit(1, "cpu1")
	pass(w, 5*time.Minute)
	wantNoWrite(w)
	w.WantEvents(1, event.Waiting, "cpu1")
	w.Cloud.HubRun(terraform.Applied)
	w.Until("the job starts", running(job))
	w.WantEvents(0, event.Stopped, "")
	if job.Requeues != 0 {
		t.Errorf("the job is %+v", job)
	}
}

func TestAJobDoesNotWaitForEverForARunOfTheHubs(t *testing.T) {
	w := ofAHub(t)
	w.Cloud.HubRun("applying")
	job := w.Slurm.Submit(1, "cpu1")
	pass(w, w.Policy.GiveUpAfter+time.Minute)
	if job.Requeues != 1 {
		t.Errorf("the job is %+v", job)
	}
}

func TestAPendingChangeIsRememberedWhenATargetedRunCoversIt(t *testing.T) {
	for status, applied := range map[terraform.Status]bool{"discarded": false, terraform.Applied: true} {
		w := ofAHub(t)
		w.Cloud.HubRun("planned")
		job := w.Slurm.Submit(1, "cpu1", "cpu2")
		pass(w, time.Minute)
		w.Cloud.HubRun(status)
		w.Cloud.CoverHubRun()
		pass(w, 5*time.Minute)
		w.ByHand("cpu2", pool.Request{Verb: pool.Recover})
		pass(w, 5*time.Minute)
		if running(job)() != applied || (w.Journal.State.ClusterHold == nil) != applied {
			t.Errorf("%s: the job is %+v, and the hold %+v", status, job, w.Journal.State.ClusterHold)
		}
	}
}

func TestARunningNodeGoesBackInThePoolWhileAChangeIsPending(t *testing.T) {
	w := ofAHub(t)
	w.Cloud.HubRun("discarded")
	w.Slurm.Land("cpu1")
	pass(w, time.Minute)
	w.Cloud.Pool = hostlist.Of(sim.Foreign)
	reconcile(w)
	w.WantVM("gpu1", true)
}

func TestAnIdleClusterDoesNotAskTheProxyForRuns(t *testing.T) {
	w := ofAHub(t)
	reconcile(w)
	w.WantCalls(0, "Queue")
	w.WantCalls(0, "FindRun")
}

func TestAPendingChangeIsLeftToTheGuardOnceTheClusterHasItsOwnToken(t *testing.T) {
	w := ofAHub(t)
	w.Cloud.HubRun("discarded")
	job := w.Slurm.Submit(1, "cpu1")
	pass(w, time.Minute)
	w.UseProxy(false)
	w.Until("the job starts", running(job))
}
