package pool_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestTheIdleClockOfAWarmNodeIsLeftAloneWhileItHasAJob(t *testing.T) {
	w := tell(t)
	warm(w, 0, 3*time.Hour, "cpu1")
	pass(w, time.Minute)
	w.Slurm.Land("cpu1")
	w.Forget()
	pass(w, 2*time.Hour)
	w.WantUpdates("cpu1")
}

func TestAWarmNodeWithASuspendedJobIsLeftAloneWhenItsOrderEnds(t *testing.T) {
	w := tell(t)
	warm(w, 0, 5*time.Minute, "cpu1")
	pass(w, time.Minute)
	w.Slurm.Suspend(w.Slurm.Land("cpu1"))
	w.Forget()
	w.UntilIdle()
	w.WantUpdates("cpu1")
	w.WantEvents(0, event.Dropped, "cpu1")
}

func TestWarmNodesOutlastSuspendTimeAndGoWhenTheOrderEnds(t *testing.T) {
	w := tell(t)
	warm(w, 0, 4*time.Hour, "cpu1", "cpu2")
	pass(w, 4*time.Hour-time.Minute)
	job := w.Slurm.Land("cpu1")
	w.WantRuns(1)
	if job.State != "RUNNING" || w.Slurm.ClockRestarts > 2*8 {
		t.Errorf("after %d restarts of an idle clock, the job is %s", w.Slurm.ClockRestarts, job.State)
	}
	w.UntilIdle()
	w.WantVM("cpu1", true)
	w.WantVM("cpu2", false)
}

func TestWarmNodesAreReadyByTheStartAndNotLongBefore(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu2") // so cpu nodes have been timed, and gpu nodes have not
	start := w.Now.Add(2 * time.Hour)
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("cpu1", "gpu1"), From: start}, time.Hour)
	for _, node := range []struct {
		name        hostlist.Name
		least, most time.Duration
	}{{"gpu1", 14 * time.Minute, 15 * time.Minute}, {"cpu1", 0, 2 * time.Minute}} {
		w.Until("it is up", func() bool { return w.Slurm.Node(node.name).Registered() })
		if early := start.Sub(w.Now); early < node.least || early > node.most {
			t.Errorf("%s is ready %s early", node.name, early)
		}
	}
}

func TestANodeThatIsReadySoonerThanExpectedStaysUpForTheStart(t *testing.T) {
	for name, give := range map[string]func(sim.Story){
		"by command": func(w sim.Story) {
			w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("gpu1"), From: w.Now.Add(20 * time.Minute)},
				time.Hour)
		},
		"standing": func(w sim.Story) {
			when, _ := schedule.Parse("00:20-02:00")
			w.Policy.Warm = []orders.Standing{{Nodes: hostlist.Of("gpu1"), When: when, Where: "slurm-tfe.yaml:3"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			give(w)
			pass(w, 21*time.Minute)
			w.WantVM("gpu1", true)
			w.WantRuns(1)
		})
	}
}

func TestAnOrderIsUnmetWhileSlurmWillNotPowerItsNodeUp(t *testing.T) {
	w := tell(t)
	w.Slurm.Refuses = hostlist.Of("cpu1")
	warm(w, 0, 3*time.Hour, "cpu1")
	pass(w, 3*time.Minute)
	if w.Journal.State.Orders[0].Unmet == nil {
		t.Error("the order counts as met")
	}
	w.Slurm.Refuses = nil
	w.Until("it is up", func() bool { return w.Slurm.Node("cpu1").Registered() })
}

func TestASpareThatAJobTakesIsReplaced(t *testing.T) {
	w := tell(t)
	warm(w, 1, time.Hour, "cpu1", "cpu2")
	pass(w, time.Minute)
	w.WantVM("cpu2", false)
	w.Slurm.Land("cpu1")
	pass(w, time.Minute)
	w.WantVM("cpu2", true)
	w.Slurm.Land("cpu2")
	pass(w, time.Minute)
	if w.Journal.State.Orders[0].Unmet != nil {
		t.Error("the order is unmet, though all its nodes have jobs")
	}
}

func TestAStandingOrderNeedsOnlyTheTimer(t *testing.T) {
	w := tell(t)
	when, _ := schedule.Parse("01:00-02:00")
	w.Policy.Warm = []orders.Standing{{Nodes: hostlist.Of("gpu1"), When: when, Where: "slurm-tfe.yaml:3"}}
	for _, up := range []bool{false, true, true, false, false} { // at 00:32, 01:04, 01:36 and so on
		pass(w, 32*time.Minute)
		w.WantVM("gpu1", up)
		if w.Journal.State.Idle() == up {
			t.Errorf("at %s, the follower's state is %+v", w.Now, w.Journal.State)
		}
	}
}

func TestWhatWinsOverWarmthShowsOnTheOrder(t *testing.T) {
	for words, prepare := range map[string]func(sim.Story){
		"bad DIMM":           func(w sim.Story) { w.Slurm.Drain("cpu1") },
		"has paused scaling": func(w sim.Story) { w.Order(orders.Order{Kind: orders.Pause}, 0) },
		"of kind capacity":   func(w sim.Story) { w.Fail(fault.Capacity, "cpu1") },
	} {
		t.Run(words, func(t *testing.T) {
			w := tell(t)
			prepare(w)
			warm(w, 0, time.Hour, "cpu1")
			pass(w, 3*time.Minute)
			w.WantVM("cpu1", false)
			if unmet := w.Journal.State.OrderFor(orders.Warm, "cpu1").Unmet; unmet == nil ||
				!strings.Contains(unmet.Text, words) {
				t.Errorf("the order is unmet for %v", unmet)
			}
		})
	}
}

func TestAKindThatFailsIsNotHammeredEvenWithHoldsOff(t *testing.T) {
	w := sim.Tell(t, "cpu[1-4]")
	w.Policy.HoldOff = 0
	w.Fail(fault.Missing, fourCPUs...)
	warm(w, 1, 5*time.Hour, fourCPUs...)
	pass(w, 4*time.Hour)
	if len(w.Cloud.Runs) > 2*13 {
		t.Errorf("%d runs", len(w.Cloud.Runs))
	}
}

func TestAWarmOrderIsUnmetAndSaysWhyOnce(t *testing.T) {
	for words, prepare := range map[string]func(sim.Story){
		"Slurm does not know it":     func(w sim.Story) { w.Slurm.Hidden = hostlist.Of("cpu1") },
		"its VM is kept":             func(w sim.Story) { keep(w, time.Hour, "cpu1") },
		"Slurm cannot give it":       func(w sim.Story) { w.Slurm.Node("cpu1").Flags |= cluster.Maintenance },
		"Slurm cannot give it a job": func(w sim.Story) { w.Slurm.Node("cpu1").Flags = cluster.NotResponding },
		"it is out of service": func(w sim.Story) {
			w.Slurm.Scontrol(cluster.SetDrain, "cpu1", reason.Reason{}.String())
		},
		"503": func(w sim.Story) {
			w.Cloud.Err = errOutage
			w.StartBuild("gpu1")
		},
	} {
		t.Run(words, func(t *testing.T) {
			w := tell(t)
			prepare(w)
			warm(w, 0, time.Hour, "cpu1")
			w.Turns(1)
			since := w.Now
			w.Turns(3)
			w.WantEvents(1, event.Waiting, "cpu1")
			w.WantEvent(event.Waiting, "cpu1", "cpu1 cannot be kept warm: "+words)
			if o := w.Journal.State.OrderFor(orders.Warm, "cpu1"); !o.UnmetSince.Equal(since) {
				t.Errorf("it is unmet since %s", o.UnmetSince)
			}
		})
	}
}

func TestAWarmOrderIsMetAgainWhenItsObstacleGoes(t *testing.T) {
	w := tell(t)
	w.Slurm.Hidden = hostlist.Of("cpu1")
	warm(w, 0, time.Hour, "cpu1")
	w.Turns(1)
	w.Slurm.Hidden = nil
	pass(w, time.Minute)
	w.WantEvents(1, event.Waiting, "cpu1")
	if o := w.Journal.State.Orders[0]; o.Unmet != nil || !o.UnmetSince.IsZero() {
		t.Errorf("the order is %+v", o)
	}
}

func TestASpareIsTheNodeThatIsUpOrElseOneThatHasNotFailed(t *testing.T) {
	w := tell(t)
	timeOut(w)
	w.BringUp("gpu1")
	w.Forget()
	warm(w, 2, time.Hour, "cpu1", "cpu2", "gpu1")
	pass(w, time.Minute)
	w.WantUpdates("cpu1")
	w.WantUpdates("cpu2", cluster.SetPowerUp)
}

func TestAWarmNodeIsLeftAsItIsAtTheEndIfItIsNotOursToSuspend(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"it has a job":    func(w sim.Story) { w.Slurm.Land("cpu1") },
		"it is drained":   func(w sim.Story) { w.Slurm.Drain("cpu1") },
		"it is rebooting": func(w sim.Story) { w.Slurm.Reboot("cpu1", false) },
		"it is kept":      func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
		"it is excluded":  func(w sim.Story) { w.Policy.Excluded.Add("cpu1") },
		"it is hidden":    func(w sim.Story) { w.Slurm.Hidden = hostlist.Of("cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			warm(w, 0, time.Hour, "cpu1")
			pass(w, time.Minute)
			prepare(w)
			w.Forget()
			w.Cancel(orders.Warm, "cpu1")
			w.Turns(1)
			w.WantUpdates("cpu1")
			w.WantEvents(0, event.Dropped, "cpu1")
			if !w.Journal.State.Idle() {
				t.Errorf("the follower has yet to finish %+v", w.Journal.State)
			}
		})
	}
}

func TestAWarmNodeGoesAtTheEndThoughSlurmIsSlow(t *testing.T) {
	for name, rounds := range map[string]int{"to power it up": 0, "to list the jobs": 10} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			warm(w, 0, time.Hour, "cpu1")
			w.Turns(1)
			for range rounds {
				w.Round()
			}
			w.Slurm.SqueueSilent = true
			w.Cancel(orders.Warm, "cpu1")
			w.Turns(2)
			w.Slurm.SqueueSilent = false
			w.UntilIdle()
			w.WantVM("cpu1", false)
		})
	}
}

func TestNoIdleClockIsRestartedWhereSlurmWouldNotSuspendOrIsAboutTo(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"it is excluded":     func(w sim.Story) { w.Policy.Excluded.Add("cpu1") },
		"a person has asked": func(w sim.Story) { w.Slurm.Scontrol(cluster.SetPowerDown, "cpu1", "") },
		"it has no SuspendTime": func(w sim.Story) {
			w.Policy.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return 0, false }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			prepare(w)
			warm(w, 0, time.Hour, "cpu1")
			w.Turns(2)
			w.WantUpdates("cpu1")
		})
	}
}

func TestTheLeadRisesAtOnceWithASlowNodeAndFallsSlowly(t *testing.T) {
	w := sim.Tell(t, "cpu[1-3]")
	var leads []time.Duration
	for i, took := range []time.Duration{4 * time.Minute, 16 * time.Minute, 0} {
		w.StartBuild(fourCPUs[i])
		w.FinishRun()
		w.Wait(took)
		w.UntilIdle()
		leads = append(leads, w.Journal.State.Lead("cpu", 1, 0, w.Policy.PollInterval).Round(time.Minute))
	}
	if got := fmt.Sprint(leads); got != "[6m0s 21m0s 16m0s]" {
		t.Error(got)
	}
}

func TestSlurmIsNotAskedAtEveryPollToPowerAWarmNodeUp(t *testing.T) {
	w := tell(t)
	warm(w, 0, time.Hour, "cpu1")
	for range 5 {
		w.Turns(1)
		w.Slurm.Node("cpu1").Flags &^= cluster.PowerUpAsked
	}
	w.WantUpdates("cpu1", cluster.SetPowerUp)
}

func TestAWarmNodeThatIsGoingIsPoweredUpOnlyOnceItIsOff(t *testing.T) {
	w := suspended(t)
	warm(w, 0, time.Hour, "cpu1")
	w.Forget()
	w.Turns(2)
	w.Wait(time.Minute)
	w.Slurm.PowerSave("cpu1")
	w.Turns(2)
	w.WantUpdates("cpu1", cluster.SetDrain)
	w.WantEvents(0, event.Waiting, "")
}

func TestANodeWithAJobMeetsAWarmOrderThatAsksForNoSpares(t *testing.T) {
	w := up(t)
	w.Slurm.Land("cpu1")
	warm(w, 0, time.Hour, "cpu1")
	w.Turns(2)
	w.WantEvents(0, event.Waiting, "")
}

func TestSparesAreLookedAtEveryPoll(t *testing.T) {
	w := up(t)
	warm(w, 1, time.Hour, "cpu1", "cpu2")
	w.Turns(2)
	if sleep := w.Turn(sim.Mishap{}); sleep != w.Policy.PollInterval {
		t.Errorf("it sleeps for %s", sleep)
	}
}

func TestAStandingOrderForAlwaysHasNoEnd(t *testing.T) {
	w := tell(t)
	standing(w, "always", "cpu1")
	if o := w.Policy.StandingOrders(w.Journal.State, w.Now, nil)[0]; !o.Until.IsZero() {
		t.Errorf("the order is %+v", o)
	}
}
