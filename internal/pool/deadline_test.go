package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestEveryWaitForARunHasAnEnd(t *testing.T) {
	type frozen = map[terraform.Status]terraform.Status
	for name, test := range map[string]struct {
		stall func(*sim.Cloud)
		after time.Duration
		says  string
	}{
		"pending": {func(c *sim.Cloud) { c.Frozen = frozen{"pending": "pending"} }, 10 * time.Minute,
			"stays pending"},
		"confirmed": {func(c *sim.Cloud) { c.Frozen = frozen{"applying": "confirmed"} }, 10 * time.Minute, "confirmed"},
		"unknown":   {func(c *sim.Cloud) { c.Frozen = frozen{"planning": "musing"} }, 15 * time.Minute, "no progress"},
		"no worker": {func(c *sim.Cloud) { c.NoWorker = true }, 10 * time.Minute, "waits for a worker"},
		"plan only": {func(c *sim.Cloud) { c.PlanOnly = true }, 0, "plan-only"},
		"no log": {func(c *sim.Cloud) { c.Unreadable, c.Module.ReplacesProvisioner = true, true },
			10 * time.Minute, "cannot be checked"},
		"no log, and no end": {func(c *sim.Cloud) { c.Unreadable, c.Frozen = true, frozen{"applying": "applying"} },
			time.Hour, "stays applying"},
		"a confirm has no effect": {func(c *sim.Cloud) { c.Deaf = true }, 10 * time.Minute, "have no effect"},
		"a confirm is refused": {func(c *sim.Cloud) { c.Deaf, c.ActionErr = true, fault.New(fault.Forbidden, "404") },
			10 * time.Minute, "refuses to confirm"},
		"a cancel has no effect": {func(c *sim.Cloud) { c.Deaf, c.Frozen = true, frozen{"planning": "planning"} },
			25 * time.Minute, "though it was cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "n[1-2]")
			test.stall(&w.Cloud)
			if w.Cloud.Unreadable && w.Cloud.Frozen != nil { // else it never comes to apply
				w.Policy.Guard.Mode = terraform.Off
			}
			job, start := w.Slurm.Submit(1, "n1", "n2"), w.Now
			for w.Now.Sub(start) < test.after {
				w.Round()
				if len(w.Told(event.Stopped, "", test.says)) > 0 && w.Now.Sub(start) < test.after {
					t.Fatalf("the cluster is held after %s", w.Now.Sub(start))
				}
			}
			for w.Now.Sub(start) < test.after+4*time.Minute {
				w.Round()
			}
			w.WantEvent(event.Stopped, "", test.says)
			if job.Requeues == 0 {
				t.Error("the job is not handed back")
			}
			// A slower poll leaves the waits between tries as they are, and takes a tenth of the steps.
			w.Policy.PollInterval *= 10
			for w.Now.Sub(start) < 6*time.Hour {
				w.Round()
			}
			actions := w.CallsOf("Confirm") + w.CallsOf("Discard") + w.CallsOf("Cancel")
			t.Logf("%d runs, %d requeues, %d events, %d actions",
				len(w.Cloud.Runs), job.Requeues, len(w.Events), actions)
			if len(w.Cloud.Runs) > 20 || job.Requeues > 8 || len(w.Events) > 150 || actions > 100 {
				t.Error("that is too many for six hours")
			}
			w.Settle()
			w.Until("the job starts", func() bool { return job.Started() })
		})
	}
}

func TestALongLockDoesNotCountAgainstOurRun(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Cloud.Locked = true
	w.Slurm.Idle("n1")
	w.Turns(2)
	w.Wait(time.Hour)
	w.Turns(2)
	w.Cloud.Locked = false
	w.Turns(20)
	w.UntilIdle()
	w.WantEvents(0, event.Stopped, "")
	w.WantRuns(2)
}
