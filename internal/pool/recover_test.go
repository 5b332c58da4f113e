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
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestRecoverRefusesWhatItMustNotTouch(t *testing.T) {
	for words, test := range map[string]struct {
		prepare        func(sim.Story)
		force, rebuild bool
	}{
		"an administrator took it out": {prepare: func(w sim.Story) { w.Slurm.Drain("cpu1") }},
		"it is rebooting":              {prepare: func(w sim.Story) { w.Slurm.Reboot("cpu1", false) }},
		"never destroyed":              {func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") }, false, true},
		"its VM is kept":               {prepare: func(w sim.Story) { keep(w, time.Hour, "cpu1") }},
		"has a job":                    {func(w sim.Story) { w.Slurm.Land("cpu1") }, true, true},
		"it has a job": {prepare: func(w sim.Story) {
			w.Slurm.Land("cpu1")
			w.Slurm.Crash("cpu1")
		}},
	} {
		t.Run(words, func(t *testing.T) {
			w := up(t)
			test.prepare(w)
			w.Turns(2)
			w.Forget()
			w.ByHand("cpu1", pool.Request{Verb: pool.Recover, Force: test.force, Rebuild: test.rebuild})
			w.Turns(2)
			w.WantEvent(event.Refused, "cpu1", words)
			w.WantUpdates("cpu1")
		})
	}
}

func TestRecoverLeavesANodeThatIsInServiceAlone(t *testing.T) {
	w := up(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	w.WantEvent(event.Spared, "cpu1", "already in service")
	w.WantUpdates("cpu1")
}

func TestRecoverWithForceLiftsAnAdministratorsDrain(t *testing.T) {
	w := up(t)
	for _, name := range []hostlist.Name{"cpu1", "cpu2"} { // one is up, and one is off
		w.Slurm.Drain(name)
		w.ByHand(name, pool.Request{Verb: pool.Recover, Force: true})
	}
	w.UntilIdle()
	w.WantDrained("")
	w.WantVM("cpu1", true)
	w.WantEvent(event.Lifted, "cpu1", "back in service")
}

func TestRecoverOnlyReopensAStaticOrKeptNodeThatIsDown(t *testing.T) {
	w := up(t)
	w.Policy.Keep = hostlist.Of("cpu1")
	for _, name := range []hostlist.Name{"cpu1", sim.Static} {
		w.Slurm.Crash(name)
		w.Slurm.SlurmdTimeout(name)
		w.ByHand(name, pool.Request{Verb: pool.Recover})
		w.Turns(2)
		w.WantUpdates(name, cluster.SetResume)
	}
}

func TestARebuildDestroysTheOldVMBeforeItsResumeIsTaken(t *testing.T) {
	w := up(t)
	old, cpu1 := w.Cloud.VMs["cpu1"], hostlist.Of("cpu1")
	w.Slurm.SqueueSilent = true // so the recover has to wait
	w.Request(pool.Request{Verb: pool.Recover, Nodes: cpu1, Rebuild: true})
	w.Request(pool.Request{Verb: pool.Resume, Nodes: cpu1, Ask: cpu1, Rebuild: true})
	w.Turns(2)
	w.Slurm.SqueueSilent = false
	w.UntilIdle()
	if w.Cloud.VMs["cpu1"] == old || !w.Slurm.Node("cpu1").Registered() {
		t.Errorf("it has its old VM, or is %+v", w.Slurm.Node("cpu1"))
	}
}

func TestRecoverBuildsANodeThatSlurmWaitsForInVain(t *testing.T) {
	w := tell(t)
	job := w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	w.LoseJournal()
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Until("the job starts", running(job))
	w.WantUpdates("cpu1")
}

func TestRecoverLetsANodeGoOnBootingAndLiftsItsDrain(t *testing.T) {
	w, job := booting(t)
	n := w.Slurm.Node("cpu1")
	n.Flags, n.Reason = n.Flags|cluster.Drain, "Prolog error"
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Turns(1)
	w.WantDrained("")
	w.WantEvents(0, event.Adopted, "cpu1")
	w.Until("the job starts", running(job))
}

func TestRecoverCancelsAnOrderToSuspendWhenIdle(t *testing.T) {
	w := up(t)
	job := w.Slurm.Land("cpu1")
	whenIdle(w, "cpu1")
	w.Turns(2)
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Turns(1)
	w.Slurm.End(job)
	w.UntilIdle()
	w.WantDrained("")
	w.WantVM("cpu1", true)
}

func TestRecoverClearsOutADeadNodeThoughItIsToBeSuspendedWhenIdle(t *testing.T) {
	w := up(t)
	w.Slurm.Crash("cpu1")
	w.Slurm.SlurmdTimeout("cpu1")
	whenIdle(w, "cpu1")
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	w.WantVM("cpu1", false)
}

func TestARecoverOfANodeThatSlurmWantsAgainEndsOnlyOnceThatIsReady(t *testing.T) {
	w := failingDestroy(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Turns(1)
	served := w.Journal.State.Work["cpu1"].Serves
	recovery := served[len(served)-1].ID
	clear(w.Cloud.Errors)
	w.Slurm.Scontrol(cluster.SetPowerUp, "cpu1", "")
	w.UntilIdle()
	w.WantEvent(event.Dropped, "cpu1", "Slurm wants it again")
	if ends := event.EndsOf(recovery, w.Events); len(ends) != 1 || ends[0].Kind != event.Ready {
		t.Errorf("it has ended with %+v", ends)
	}
}

func TestRecoverForgivesEarlierFailures(t *testing.T) {
	w := held(t)
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	w.Forget()
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Held, "cpu1", "for 5m")
}

func TestRecoverTriesAFailingDestroyAgainAtOnce(t *testing.T) {
	w := failingDestroy(t)
	w.Forget()
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.Turns(2)
	w.WantCalls(1, "CreateRun")
}

func TestWhichNodesAreStranded(t *testing.T) {
	const drained = cluster.Cloud | cluster.Drain
	ours := func(flags cluster.Flags, ends reason.End) cluster.Node {
		return cluster.Node{Flags: flags, Reason: reason.Reason{Cause: errOutage, Ends: ends}.String()}
	}
	var paused pool.State
	paused.Accept(pool.Request{Verb: pool.GiveOrder, Order: &orders.Order{Kind: orders.Pause}})
	w, _ := booting(t)
	for name, test := range map[string]struct {
		node  cluster.Node
		state pool.State
		want  bool
	}{
		"in service":       {node: cluster.Node{Flags: cluster.Cloud}},
		"a person's drain": {node: cluster.Node{Flags: drained, Reason: "bad DIMM"}},
		"Slurm's drain":    {node: cluster.Node{Flags: drained, Reason: "Prolog error"}, want: true},
		"not a cloud node": {node: cluster.Node{Flags: cluster.Drain, Reason: "Prolog error"}},
		"not one, but off": {node: cluster.Node{Flags: cluster.Drain | cluster.PoweredDown,
			Reason: "Prolog error"}, want: true},
		"not one, but our drain": {node: ours(cluster.Drain, ""), want: true},
		"kept":                   {node: ours(drained, reason.WhileKept)},
		"waiting to be idle":     {node: ours(drained, reason.WhenIdle)},
		"held with the cluster":  {node: ours(drained, reason.WhenFixed), want: true},
		"held for a pause":       {node: ours(drained, reason.WhenFixed), state: paused},
		"held during a pause":    {node: ours(drained, reason.ByHand), state: paused, want: true},
		"rebooting":              {node: ours(drained|cluster.Rebooting, "")},
		"waited for in vain":     {node: cluster.Node{Flags: cluster.PoweringUp}, want: true},
		"being built":            {node: cluster.Node{Flags: cluster.PoweringUp}, state: w.Journal.State},
	} {
		if got := pool.Stranded(test.state, cluster.Nodes{"cpu1": test.node}).Has("cpu1"); got != test.want {
			t.Errorf("%s: stranded is %t", name, got)
		}
	}
}

func TestForceTakesADeadNodeWhoseJobCannotEnd(t *testing.T) {
	for _, verb := range []pool.Verb{pool.Suspend, pool.Recover} {
		w := tell(t)
		w.BringUp("cpu1")
		w.Slurm.Land("cpu1")
		w.Slurm.Crash("cpu1")
		w.Request(pool.Request{Verb: pool.Reconcile})
		w.ByHand("cpu1", pool.Request{Verb: verb, Force: true})
		w.UntilIdle()
		w.WantVM("cpu1", false)
	}
}

func TestSlurmsOwnDrainNeedsNoForce(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	w.Slurm.Scontrol(cluster.SetDrain, "cpu1", "Prolog error")
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	if w.Slurm.Node("cpu1").Is(cluster.Drain) {
		t.Error("it is still drained")
	}
}

func TestRecoverTakesTheVMOfANodeThatIsUpUnderADrainOfOurs(t *testing.T) {
	w := up(t)
	w.Slurm.Scontrol(cluster.SetDrain, "cpu1", reason.Reason{}.String())
	w.ByHand("cpu1", pool.Request{Verb: pool.Recover})
	w.UntilIdle()
	w.WantVM("cpu1", false)
	w.WantDrained("")
}
