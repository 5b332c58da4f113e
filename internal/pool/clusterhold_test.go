package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestJobsWaitInTheQueueUntilTheCauseThatStopsAllIsGone(t *testing.T) {
	unsafe := func(c *sim.Cloud) { c.Pending = terraform.Replace }
	broken := func(c *sim.Cloud) { c.Broken = fault.New(fault.Configuration, "bad code") }
	for name, test := range map[string]struct {
		spoil, fix func(*sim.Cloud)
		within     time.Duration
	}{
		"a rejected token": {func(c *sim.Cloud) { c.Err = fault.New(fault.Token, "401") },
			func(c *sim.Cloud) { c.Err = nil }, 2 * time.Minute},
		"an unsafe plan is applied":  {unsafe, (*sim.Cloud).ApplyPending, 2 * time.Minute},
		"an unsafe plan is reverted": {unsafe, func(c *sim.Cloud) { c.Pending = "" }, time.Hour + 2*time.Minute},
		"broken code is applied":     {broken, (*sim.Cloud).ApplyPending, 2 * time.Minute},
		"broken code is reverted":    {broken, func(c *sim.Cloud) { c.Broken = nil }, time.Hour + 2*time.Minute},
		"a destroy run is discarded": {func(c *sim.Cloud) { c.QueueDestroyRun("run-d") },
			func(c *sim.Cloud) { c.QueueDestroyRun("") }, 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			test.spoil(&w.Cloud)
			job, start := w.Slurm.Submit(1, "cpu1", "cpu2", "gpu1"), w.Now
			w.Until("some hours have passed", func() bool {
				w.Wait(10 * time.Second)
				return w.Now.Sub(start) > 3*time.Hour
			})
			if job.State != cluster.Pending || job.Requeues != 1 || len(w.Cloud.Runs) > 7 {
				t.Errorf("after %d runs the job is %+v", len(w.Cloud.Runs), job)
			}
			test.fix(&w.Cloud)
			start = w.Now
			w.Until("the job starts", running(job))
			if w.Now.Sub(start) > test.within || job.Requeues != 1 {
				t.Errorf("after %s the job is %+v", w.Now.Sub(start), job)
			}
		})
	}
}

func TestTheNodeThatMetARejectedTokenReturnsWithTheOthers(t *testing.T) {
	w := tell(t)
	w.Cloud.Err = fault.New(fault.Token, "401")
	w.Slurm.Submit(1, "cpu1")
	w.Until("cpu1 is held", func() bool { return w.Journal.State.DrainPlaced("cpu1") })
	if h := w.Journal.State.Holds["cpu1"]; h.Ends != reason.WhenFixed {
		t.Errorf("it has a hold of its own: %+v", h)
	}
}

func TestAnUnsafePlanStopsSuspendsToo(t *testing.T) {
	w := suspended(t)
	w.Cloud.Pending = terraform.Replace
	w.Until("gpu1 is held", func() bool { return w.Journal.State.DrainPlaced("gpu1") })
	if w.Cloud.VMs["cpu1"] == nil {
		t.Error("the run has applied")
	}
	w.Cloud.ApplyPending()
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestNoNodeIsBuiltInAClusterThatWasTornDown(t *testing.T) {
	for name, ourRunFirst := range map[string]bool{"before our run": false, "under our run": true} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.BringUp("gpu1")
			w.Cloud.ListLag, w.Cloud.Locked = 10*time.Second, true
			if ourRunFirst {
				w.StartBuild("cpu1")
			}
			w.Cloud.QueueDestroyRun("run-d")
			w.StartBuild("cpu2")
			w.Turns(3)
			w.Cloud.TearDown()
			w.Cloud.Locked = false
			for range 300 {
				w.Round()
			}
			if len(w.Cloud.VMs) > 0 || w.Cloud.Active() != nil {
				t.Errorf("there are VMs, or a run waits: %v", w.Cloud.VMs)
			}
		})
	}
}

func TestAPersonMayEndTheHoldOnTheCluster(t *testing.T) {
	for name, end := range map[string]func(sim.Story){
		"recover":  func(w sim.Story) { w.ByHand("gpu1", pool.Request{Verb: pool.Recover}) },
		"scontrol": func(w sim.Story) { w.Slurm.Scontrol(cluster.SetIdle, "gpu1", "") },
	} {
		w := tell(t)
		w.Cloud.Pending = terraform.Replace
		w.StartBuild("cpu1")
		w.Until("gpu1 is held", func() bool { return w.Journal.State.DrainPlaced("gpu1") })
		end(w)
		w.Turns(2)
		if w.Slurm.Node("cpu2").Is(cluster.Drain) {
			t.Errorf("after %s, cpu2 is still held", name)
		}
	}
}

func TestAnApplyFromBeforeTheHoldOnTheClusterDoesNotEndIt(t *testing.T) {
	w := tell(t)
	w.Cloud.ApplyPending()
	w.Cloud.Pending = terraform.Replace
	w.StartBuild("cpu1")
	pass(w, 4*time.Minute)
	w.WantEvents(0, event.Restarted, "")
	w.WantDrained("cpu[1-2],gpu1")
}

// stopped returns a story in which an unsafe plan has held the cluster, and the VM of cpu1 waits to be destroyed.
func stopped(t *testing.T) sim.Story {
	w := tell(t)
	w.Cloud.Pending = terraform.Replace
	w.StartBuild("cpu1")
	pass(w, time.Minute)
	w.Forget()
	return w
}

// tried returns a story in which the cluster is held, and no suspend waits that could try a plan.
func tried(t *testing.T) sim.Story {
	w := tell(t)
	w.Journal.State.ClusterHold = stopped(t).Journal.State.ClusterHold
	w.Turns(2)
	w.Forget()
	return w
}

func TestATestPlanUsesAHeldNodeThatHasNoVM(t *testing.T) {
	for name, spoil := range map[string]func(sim.Story){
		"it is kept":          func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
		"a person drained it": func(w sim.Story) { w.Slurm.Drain("cpu1") },
		"it has a VM":         func(w sim.Story) { orphan(w, "cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := tried(t)
			spoil(w)
			w.Until("a plan is tried", func() bool { return len(w.Cloud.Runs) > 0 })
			w.WantEvent(event.Retried, "cpu2", "it has no VM")
			wantReason(t, w, "cpu2", "bad plan")
			w.UntilIdle()
			w.WantEvent(event.Restarted, "", "run-1 has succeeded")
			w.WantEvents(0, event.Destroyed, "")
		})
	}
}

func TestNoTestPlanIsStartedOnPartOfTheFactsOrDuringAPause(t *testing.T) {
	for _, call := range []string{"Nodes", "ReadPool", "Inventory", "pause"} {
		w := tried(t)
		w.OnCall = func(c sim.Call) {
			w.Slurm.Silent, w.Cloud.Err = call == "Nodes", nil
			if c.Name == call {
				w.Cloud.Err = errOutage
			}
		}
		if call == "pause" {
			pause(w)
		}
		pass(w, 10*time.Minute)
		w.WantEvents(0, event.Retried, "")
		w.WantEvents(0, event.Restarted, "")
	}
}

func TestTheHoldEndsIfNoNodeCanTryAPlan(t *testing.T) {
	w := tried(t)
	w.Policy.Keep = hostlist.Of("cpu1", "cpu2", "gpu1")
	w.UntilIdle()
	w.WantEvent(event.Restarted, "", "no node is free")
}

func TestAPlanIsTriedAfterHoldOffOrAtOnceWhenAskedFor(t *testing.T) {
	for name, ask := range map[string]func(sim.Story){
		"new settings":      func(w sim.Story) { w.Journal.State.TryAgain() },
		"a suspend by hand": func(w sim.Story) { w.ByHand("cpu1", pool.Request{Verb: pool.Suspend}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := suspended(t)
			w.Cloud.Pending = terraform.Replace
			pass(w, time.Minute)
			w.Forget()
			hook(w, pool.Suspend, "cpu1") // Slurm's own call is no reason to try
			pass(w, 3*time.Minute)
			w.WantCalls(0, "CreateRun")
			if looks := w.CallsOf("Queue"); looks > 12 {
				t.Errorf("%d looks for someone else's run", looks)
			}
			ask(w)
			w.Turns(1)
			w.WantCalls(1, "CreateRun")
		})
	}
}

func TestAfterSomeoneElsesApplyWhatWaitedGoesAtOnceWithFreshAddresses(t *testing.T) {
	w := stopped(t)
	w.Cloud.ApplyPending()
	w.Cloud.Addresses.Instance = `renamed.instances["{node}"]`
	w.Until("the hold ends", func() bool { return len(w.Told(event.Restarted, "", "has succeeded")) > 0 })
	if last := w.Cloud.Runs[len(w.Cloud.Runs)-1]; last.Targets[0] != `renamed.instances["cpu1"]` {
		t.Errorf("the last run targets %s", last.Targets)
	}
}

func TestAHoldForATokenAClaimOrADestroyRunTriesNoPlan(t *testing.T) {
	for words, test := range map[string]struct{ spoil, fix func(*sim.Cloud) }{
		"the token works again": {func(c *sim.Cloud) { c.Err = errToken }, func(c *sim.Cloud) { c.Err = nil }},
		"now belongs to this controller": {
			func(c *sim.Cloud) { c.Err = fault.New(fault.Claim, "not ours") }, func(c *sim.Cloud) { c.Err = nil },
		},
		"the destroy run has ended": {
			func(c *sim.Cloud) { c.QueueDestroyRun("run-d") }, func(c *sim.Cloud) { c.QueueDestroyRun("") },
		},
	} {
		w := tell(t)
		test.spoil(&w.Cloud)
		w.Slurm.Land("cpu1")
		pass(w, 20*time.Minute)
		w.WantDrained("cpu[1-2],gpu1")
		test.fix(&w.Cloud)
		w.UntilIdle()
		w.WantRuns(0)
		w.WantEvents(1, event.Stopped, "")
		w.WantEvent(event.Restarted, "", words)
	}
}

func TestAHoldOnTheClusterTakesANewCause(t *testing.T) {
	w := stopped(t)
	w.Cloud.QueueDestroyRun("run-d")
	pass(w, 10*time.Minute)
	w.WantEvent(event.Stopped, "", "run-d")
	wantReason(t, w, "gpu1", "blocked")
	pause(w)
	w.Turns(1)
	wantReason(t, w, "gpu1", "paused")
}

func TestAClusterThatIsBuiltAgainAfterADestroyRunScalesAgain(t *testing.T) {
	w := tell(t)
	w.Cloud.QueueDestroyRun("run-d")
	w.Cloud.TearDown()
	w.Cloud.Give(sim.Management)
	job := w.Slurm.Submit(1, "cpu1")
	w.Until("the job starts", running(job))
	w.WantEvents(1, event.Stopped, "")
}

func TestNoPlanIsTriedUntilHoldOffHasPassedHoweverOftenTheClusterWasHeldBefore(t *testing.T) {
	w := tell(t)
	for _, name := range []hostlist.Name{"cpu1", "cpu2"} {
		w.Cloud.Pending = terraform.Replace
		w.StartBuild(name)
		w.Forget()
		pass(w, 4*time.Minute)
		w.WantCalls(0, "CreateRun")
		w.Cloud.Pending = ""
		pass(w, 3*time.Minute)
		w.WantEvents(1, event.Restarted, "")
		w.BringUp(name)
	}
}

func TestAHoldOnTheClusterOutlastsAnApplyThatDropsOffTheList(t *testing.T) {
	w := tell(t)
	w.Cloud.ApplyPending()
	w.Cloud.Pending = terraform.Replace
	w.StartBuild("cpu1")
	pass(w, time.Minute)
	w.Cloud.ForgetApplies()
	pass(w, time.Minute)
	w.WantEvents(0, event.Restarted, "")
}

func TestARejectedTokenDoesNotReplaceAnotherHoldOnTheCluster(t *testing.T) {
	w := stopped(t)
	w.Cloud.Err = errToken
	pass(w, time.Minute)
	w.Cloud.Err = nil
	pass(w, time.Minute)
	w.WantEvents(0, event.Restarted, "")
}

func TestAddressesAreLookedUpAgainAfterSomeoneElseEndsTheHold(t *testing.T) {
	w := up(t)
	w.Journal.State.ClusterHold = stopped(t).Journal.State.ClusterHold
	w.Turns(2)
	w.Cloud.ApplyPending()
	w.Cloud.Addresses.Instance = `renamed.instances["{node}"]`
	w.UntilIdle()
	w.BringUp("cpu2")
	w.WantRuns(2)
}
