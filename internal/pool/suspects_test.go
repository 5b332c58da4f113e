package pool_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// sixteenSuspended returns a story in which Slurm has suspended n[1-16], and plans fail for the bad ones.
func sixteenSuspended(t *testing.T, proxy bool, kind fault.Kind, bad ...hostlist.Name) sim.Story {
	w := sim.Tell(t, "n[1-16],gpu1")
	w.UseProxy(proxy)
	all, _ := hostlist.Expand("n[1-16]")
	w.BringUp(all.Sorted()...)
	for _, name := range bad {
		w.Cloud.Errors[name] = sim.Failure{Cause: fault.New(kind, "no address"), InPlan: true}
	}
	for _, name := range all.Sorted() {
		w.Slurm.Idle(name)
	}
	w.Cloud.Runs = nil
	return w
}

func poolVMs(w sim.Story) hostlist.Set {
	return hostlist.Keys(w.Cloud.VMs).Without(hostlist.Of(sim.Static, sim.Management))
}

func TestWithOneBadNodeAmongSixteenTheOthersAreGoneWithinNineRuns(t *testing.T) {
	for _, proxy := range []bool{false, true} {
		for _, kind := range []fault.Kind{fault.Unknown, fault.Configuration} {
			for i := range 16 {
				bad := hostlist.Name(fmt.Sprint("n", i+1))
				w := sixteenSuspended(t, proxy, kind, bad)
				w.Until("one VM is left", func() bool { return len(poolVMs(w)) == 1 })
				if len(w.Cloud.Runs) > 9 || w.Journal.State.ClusterHold != nil {
					t.Errorf("proxy %t, %s, %s: %d runs, and the hold %v",
						proxy, kind, bad, len(w.Cloud.Runs), w.Journal.State.ClusterHold)
				}
			}
		}
	}
}

func TestTwoBadNodesInDifferentHalvesDoNotKeepTheOthersForEver(t *testing.T) {
	w := sixteenSuspended(t, false, fault.Unknown, "n1", "n9")
	w.Until("two VMs are left", func() bool { w.Wait(10 * time.Second); return len(poolVMs(w)) == 2 })
}

func TestWhenBothHalvesFailAlikeTheSearchStops(t *testing.T) {
	w := sixteenSuspended(t, false, "")
	w.Cloud.Broken = fault.New(fault.Configuration, "bad code")
	w.Until("the cluster is held", func() bool { return w.Journal.State.ClusterHold != nil })
	w.WantRuns(3)
}

func TestABadNodeCostsNoNewNodeItsJob(t *testing.T) {
	for _, proxy := range []bool{false, true} {
		w := sixteenSuspended(t, proxy, fault.Unknown, "n3")
		job := w.Slurm.Submit(1, "gpu1") // it shares the first run with them all
		w.Until("the job starts", running(job))
		if job.Requeues > 0 {
			t.Errorf("proxy %t: the job is %+v", proxy, job)
		}
	}
}

func TestANewRequestNeverSharesARunWithSuspects(t *testing.T) {
	w := sim.Tell(t, "cpu[1-4],gpu1")
	w.Cloud.Errors["cpu1"] = sim.Failure{Cause: fault.New(fault.Unknown, "no address"), InPlan: true}
	w.StartBuild(fourCPUs...)
	w.Until("the first half is tried", func() bool { return len(w.Cloud.Runs) == 2 })
	w.Until("the new job starts", running(w.Slurm.Land("gpu1")))
	for _, run := range w.Cloud.Runs {
		if run.Build.Has("gpu1") && len(run.Build) > 1 {
			t.Errorf("a run is to %s", run)
		}
	}
}

func TestAFailedRunIsFirstSplitIntoItsBuildsAndItsDestroys(t *testing.T) {
	w := sim.Tell(t, "n[1-4]")
	w.BringUp("n1", "n3")
	w.Slurm.Idle("n1")
	w.Slurm.Idle("n3")
	w.Cloud.Errors["n1"] = sim.Failure{Cause: fault.New(fault.Unknown, "no address"), InPlan: true}
	w.Until("the job starts", running(w.StartBuild("n2", "n4")))
	w.WantEvent(event.Retried, "n4", "no address")
	if got := w.Cloud.Runs[2].String(); got != "resume n[2,4]" {
		t.Errorf("the next run is to %s", got)
	}
}

func TestBuildsThatFailTogetherAreSplitOnlyIfTheLogBlamesNone(t *testing.T) {
	for proxy, failures := range map[bool]int{false: 0, true: 1} {
		w := tell(t)
		w.UseProxy(proxy)
		w.Cloud.Errors["cpu1"] = sim.Failure{Cause: fault.New(fault.Unknown, "no address"), InPlan: true}
		w.Slurm.Land("cpu1")
		w.Slurm.Land("gpu1")
		pass(w, 3*time.Minute)
		w.WantEvents(failures, event.Failed, "gpu1")
	}
}

func TestHalvesThatFailDifferentlyDoNotHoldTheCluster(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1", "cpu2")
	for name, kind := range map[hostlist.Name]fault.Kind{"cpu1": fault.Unknown, "cpu2": fault.Configuration} {
		w.Cloud.Errors[name] = sim.Failure{Cause: fault.New(kind, "no address"), InPlan: true}
	}
	w.Slurm.Idle("cpu1")
	w.Slurm.Idle("cpu2")
	pass(w, time.Minute)
	w.WantEvents(0, event.Stopped, "")
}
