package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAKeptVMTakesNoJobAndGoesWhenTheOrderEnds(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	vm := w.Cloud.VMs["cpu1"]
	w.Slurm.SuspendsIdle = true
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("cpu1")}, 3*time.Hour)
	w.Turns(1)
	job := w.Slurm.Submit(1, "cpu1")
	w.Request(pool.Request{Verb: pool.Reconcile})
	pass(w, 3*time.Hour-time.Minute)
	if job.State != cluster.Pending || job.Requeues > 0 || w.Cloud.VMs["cpu1"] != vm {
		t.Errorf("the VM is gone, or the job is %+v", job)
	}
	w.Until("the job starts", running(job))
	if w.Cloud.VMs["cpu1"] == vm || job.Requeues > 0 {
		t.Errorf("the VM is the old one, or the job is %+v", job)
	}
}

func TestANodeThatIsUpReturnsToServiceWhenItsKeepIsCancelled(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("cpu1")}, time.Hour)
	w.Turns(2)
	w.Cancel(orders.Keep, "cpu1")
	w.UntilIdle()
	if w.Slurm.Land("cpu1").State != "RUNNING" {
		t.Errorf("the node is %+v", w.Slurm.Node("cpu1"))
	}
}

func TestAVMThatTheSettingKeepsGetsNoJobOnceSlurmHasPoweredItDown(t *testing.T) {
	w := suspended(t)
	w.Policy.Keep = hostlist.Of("cpu1", "cpu2")
	w.UntilIdle()
	job := w.Slurm.Submit(1, "cpu1", "cpu2")
	w.Until("the job starts", running(job))
	if !job.Nodes.Has("cpu2") || w.Journal.State.Kept["cpu1"].Since.IsZero() {
		t.Errorf("the job is on %s, and these are kept: %v", job.Nodes, w.Journal.State.Kept)
	}
}

func TestKeepFailedKeepsOneVMOfEachKindForItsTime(t *testing.T) {
	w := tell(t)
	w.Policy.KeepFailed = 30 * time.Minute
	all := []hostlist.Name{"cpu1", "cpu2", "gpu1"}
	w.StartBuild(all...)
	w.FinishRun()
	w.Turns(2)
	w.Wait(2 * time.Hour)
	for _, name := range all {
		w.Cloud.VMs[name].Stuck = true
		w.Slurm.PowerSave(name)
	}
	pass(w, 29*time.Minute)
	if poolVMs(w).String() != "cpu1,gpu1" || !w.Slurm.Node("cpu1").Is(cluster.Drain) {
		t.Errorf("the VMs are %s, and cpu1 is %+v", poolVMs(w), w.Slurm.Node("cpu1"))
	}
	w.UntilIdle()
	if len(poolVMs(w)) > 0 {
		t.Errorf("%s outlast their time", poolVMs(w))
	}
}

func TestAJobThatLandsOnAKeptVMMovesOn(t *testing.T) {
	w := tell(t)
	w.Policy.Keep = hostlist.Of("cpu1")
	w.Cloud.Give("cpu1")
	w.Cloud.VMs["cpu1"].Stuck = true
	job := w.Slurm.Submit(1, "cpu1", "cpu2")
	w.Until("the job starts", running(job))
	w.WantVM("cpu1", true)
}

func TestAKeptNodeIsDrainedOnceWithTheOrderAsItsReason(t *testing.T) {
	w := up(t)
	keep(w, time.Hour, "cpu1")
	w.Turns(5)
	w.WantUpdates("cpu1", cluster.SetDrain)
	wantReason(t, w, "cpu1", "keep the VM of cpu1, by alice (held until the keep ends, at 2030-01-01T01:00")
	keep(w, 2*time.Hour, "cpu1")
	w.Turns(1)
	wantReason(t, w, "cpu1", "at 2030-01-01T02:00")
	w.Slurm.Node("cpu1").Flags &^= cluster.Drain
	w.Turns(1)
	w.WantDrained("cpu1")
}

func TestAKeepNeitherRequeuesAWaitingJobNorRewordsAnotherDrain(t *testing.T) {
	for name, node := range map[string]cluster.Node{
		"powering up":      {Flags: cluster.PoweringUp | cluster.Allocated},
		"just given a job": {Flags: cluster.PoweredDown | cluster.Allocated},
		"a person's drain": {Flags: cluster.Drain, Reason: "bad DIMM"},
		"Slurm's drain":    {Flags: cluster.Drain, Reason: "Prolog error"},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			w.Slurm.Node("cpu1").Node = node
			keep(w, time.Hour, "cpu1")
			w.Turns(2)
			w.Cancel(orders.Keep, "cpu1")
			w.Turns(2)
			w.WantUpdates("cpu1")
		})
	}
}

func TestTheKeepSettingDrainsAVMOnANodeThatIsOffUntilTheVMOrTheSettingGoes(t *testing.T) {
	for name, end := range map[string]func(sim.Story){
		"the setting goes": func(w sim.Story) { w.Policy.Keep = nil },
		"the VM goes":      func(w sim.Story) { w.Cloud.Take("cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			orphan(w, "cpu1")
			w.BringUp("gpu1")
			w.Slurm.Node(sim.Static).Flags |= cluster.PoweredDown
			w.Policy.Keep = hostlist.Of("cpu1", "cpu2", "gpu1", sim.Static)
			reconcile(w)
			w.Turns(1)
			w.WantDrained("cpu1")
			wantReason(t, w, "cpu1", "because of the keep setting")
			end(w)
			reconcile(w)
			w.UntilIdle()
			w.WantDrained("")
		})
	}
}

func TestAKeptVMThatFailedIsDrainedAndNotLeftDown(t *testing.T) {
	w := tell(t)
	w.Policy.KeepFailed = time.Hour
	timeOut(w)
	w.Turns(2)
	w.WantEvent(event.Ordered, "cpu1", "by keep_failed: slurmd did not register")
	if n := w.Slurm.Node("cpu1"); n.Is(cluster.Down) || !n.Is(cluster.Drain) {
		t.Errorf("the node is %+v", n)
	}
}

func TestKeepFailedGivesNoOrderWhereItWouldNotHelp(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"it is off":            func(w sim.Story) { w.Policy.KeepFailed = 0 },
		"the node is kept":     func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
		"the node is excluded": func(w sim.Story) { w.Policy.Excluded.Add("cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Policy.KeepFailed = time.Hour
			prepare(w)
			timeOut(w)
			w.WantEvents(0, event.Ordered, "cpu1")
		})
	}
}

func TestKeepFailedKeepsNoNodeThatHasNoVM(t *testing.T) {
	w := tell(t)
	w.Policy.KeepFailed = time.Hour
	w.StartBuild("cpu1")
	w.Wait(2 * time.Hour)
	w.Slurm.PowerSave("cpu1")
	w.Turns(1)
	w.WantEvent(event.Failed, "cpu1", "ResumeTimeout")
	w.WantEvents(0, event.Ordered, "cpu1")
}

func TestKeepFailedKeepsAVMWhoseRegistrationIsInvalidBesideAPersonsKeep(t *testing.T) {
	w, _ := booting(t)
	w.Policy.KeepFailed = time.Hour
	keep(w, time.Hour, "cpu2")
	w.Slurm.Node("cpu1").Flags |= cluster.InvalidReg
	w.Turns(1)
	w.WantEvent(event.Failed, "cpu1", "invalid registration")
	w.WantEvent(event.Ordered, "cpu1", "invalid registration")
}
