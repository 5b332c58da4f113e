package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
)

func TestAPauseFinishesTheRunInFlightAndLetsAllElseWait(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	first := w.StartBuild("cpu2")
	w.Order(orders.Order{Kind: orders.Pause}, 0)
	w.Turns(1)
	w.Slurm.Idle("cpu1")
	job := w.Slurm.Submit(1, "gpu1")
	w.Slurm.Scontrol(cluster.SetIdle, "gpu1", "") // only unpause ends it
	w.Turns(1)
	pass(w, 3*time.Hour)
	if first.State != "RUNNING" || job.State != cluster.Pending {
		t.Errorf("the jobs are %s and %s", first.State, job.State)
	}
	w.WantRuns(2)
	w.WantVM("cpu1", true)

	w.Cancel(orders.Pause)
	w.Until("the job starts", running(job))
	w.WantVM("cpu1", false)
	if job.Requeues > 0 {
		t.Error("the job was requeued")
	}
}

func TestAJobThatSlipsInAsAPauseBeginsIsNotGivenUp(t *testing.T) {
	w := tell(t)
	w.Order(orders.Order{Kind: orders.Pause}, 30*time.Minute)
	job := w.Slurm.Submit(1, "cpu1")
	w.Until("the job starts", running(job))
	if job.Requeues > 0 {
		t.Error("the job was requeued")
	}
}

func TestAPauseSaysWhoAndWhyOnEachNodeThatIsOff(t *testing.T) {
	w := up(t)
	w.Order(orders.Order{Kind: orders.Pause, Why: "an upgrade"}, 0)
	w.Turns(1)
	w.WantDrained("cpu2,gpu1")
	wantReason(t, w, "gpu1", "alice has paused scaling: an upgrade (held until the pause ends)")
}

func TestAddressesAreLookedUpAgainAfterAPause(t *testing.T) {
	w := up(t)
	pause(w)
	w.Turns(2)
	w.Cloud.Addresses.Instance = `renamed.instances["{node}"]`
	w.Cancel(orders.Pause)
	w.UntilIdle()
	w.BringUp("cpu2")
	w.WantRuns(2)
}

func TestOnlyAPauseWithNoEndIsForgottenAfterTwoHours(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	old := now.Add(-2 * time.Hour)
	for i, o := range []orders.Order{
		{Kind: orders.Pause, From: old},
		{Kind: orders.Pause, From: old.Add(time.Second)},
		{Kind: orders.Pause, From: old, Until: now.Add(time.Hour)},
		{Kind: orders.Keep, From: old},
	} {
		if o.Forgotten(now) != (i == 0) {
			t.Errorf("%+v: got the opposite", o)
		}
	}
}

func TestAPauseStillBuildsTheNodesThatJobsHave(t *testing.T) {
	w := tell(t)
	job := w.Slurm.Land("cpu1")
	job.NoRequeue = true
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu2", "")
	pause(w)
	w.Until("the job starts", running(job))
	w.WantEvents(1, event.Spared, "cpu1")
	w.WantVM("cpu2", false)
}
