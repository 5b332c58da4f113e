package notify_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// These stalls show in no call's answer: Slurm and the workspace both seem to work.

func TestNewVMsThatCannotBeReachedHoldTheirKindByTheThirdAndAreToldOnce(t *testing.T) {
	w := watchNodes(t, "node[1-9]")
	w.Cloud.OneWay = true
	job := w.Slurm.Submit(1, "node1", "node2", "node3", "node4", "node5", "node6", "node7", "node8", "node9")
	w.passUntil("the kind is held", 2*time.Hour, func() bool { return w.codes[health.Held] })
	w.WantEvents(3, event.Built, "")
	if len(w.last.Notices) != 1 || !w.codes[health.Unreachable] || !w.codes[health.JobsWaiting] {
		t.Errorf("the problems were %v, and the notices are %+v", w.codes, w.last.Notices)
	}
	w.Pass(faultLasts)
	w.want("while the fault lasts", "Problem on.*cannot reach it.*the probe of node.* found: no answer")
	if built := len(w.Told(event.Built, "", "")); built > 8 {
		t.Errorf("%d VMs were built", built)
	}

	w.Cloud.OneWay = false
	w.Pass(2 * time.Hour)
	if !job.Started() {
		t.Errorf("the job is %s", job.State)
	}
	w.want("after the fault", "Problem on", "Ended on")
}

func TestSpotVMsThatAreTakenBackAfterTheyHaveWorkedHoldNothing(t *testing.T) {
	w := watch(t)
	for range 4 {
		job := w.Slurm.Submit(1, "node1", "node2", "node3")
		w.passUntil("the job starts", time.Hour, started(job))
		w.Pass(4 * time.Minute)
		name := job.Nodes.Sorted()[0]
		w.Slurm.End(job)
		w.Cloud.Delete(name)
		w.Slurm.SlurmdTimeout(name)
		w.Pass(overdue)
	}
	w.want("in the end")
	w.WantEvents(0, event.Failed, "")
}

func TestAJobThatSlurmDoesNotStartOnNodesThatAreUpIsToldOnce(t *testing.T) {
	w := watch(t)
	w.Slurm.StartsNoJobs = true
	job := w.Slurm.Submit(1, "node1")
	w.Pass(untimed + giveUpAfter + lag)
	w.want("at the bound", "Problem on.*its nodes are up, but Slurm does not start it")
	w.Pass(faultLasts)
	w.Slurm.End(job)
	w.Pass(overdue)
	w.want("after the fault", "Problem on", "Ended on")
}

func TestAPoolThatIsEmptiedAgainAndAgainIsToldOnce(t *testing.T) {
	w := watch(t)
	w.passUntil("the job starts", time.Hour, started(w.Slurm.Submit(1, "node1")))
	empty := func(times int) {
		for range times {
			w.Cloud.Pool = nil
			w.Pass(2 * time.Hour)
			w.WantVM("node1", true)
		}
	}
	empty(2)
	w.want("after what may be slips")
	empty(4)
	w.want("while the fault lasts", "Problem on.*keeps emptying the pool")
	w.Pass(8 * time.Hour)
	w.want("after the fault", "Problem on", "Ended on")
}

func TestAVMThatLeavesTheStateIsToldOnceUntilAPersonHasLooked(t *testing.T) {
	for name, begin := range map[string]breakage{
		"its apply cannot save the state": func(w *watched) {
			w.Cloud.LosesState = true
			job := w.Slurm.Submit(1, "node1")
			w.passUntil("it is built", time.Hour, func() bool { return len(w.Told(event.Built, "node1", "")) > 0 })
			w.Cloud.LosesState = false
			w.Slurm.End(job)
		},
		"someone removes it from the state": func(w *watched) {
			w.runJob("node1")
			w.Cloud.Forget("node1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			begin(w)
			w.Pass(2 * faultLasts)
			w.want("after its suspend", "Problem on.*node1.*is not in Terraform's state.*slurm-tfe recover node1")
			w.WantEvents(0, event.Destroyed, "node1")
			w.ByHand("node1", pool.Request{Verb: pool.Recover})
			w.Pass(overdue)
			w.want("after recover", "Problem on", "Ended on")
		})
	}
}

func TestWhatIsLeftOfANodeThatSlurmDoesNotShowIsToldOnce(t *testing.T) {
	for words, begin := range map[string]breakage{
		"Slurm does not show it": func(*watched) {},
		"it is not a node":       func(w *watched) { w.Undeclare("node1") },
		"its name is still in the pool": func(w *watched) {
			w.Undeclare("node1")
			w.Cloud.Take("node1")
			w.Cloud.Pool = w.Cloud.Pool.Union(hostlist.Of("node1"))
		},
	} {
		t.Run(words, func(t *testing.T) {
			w := watch(t)
			w.runJob("node1")
			w.Pass(lag)
			w.Slurm.Hidden = hostlist.Of("node1")
			begin(w)
			w.Pass(faultLasts)
			w.want("in the end", "Problem on.*node1.*"+words)
		})
	}
}

func TestAWarmOrderForNodesThatAreGoneIsToldBeforeItsTime(t *testing.T) {
	w := watch(t)
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("node3"), From: w.Now.Add(10 * time.Hour)}, time.Hour)
	w.Pass(lag)
	w.Slurm.Hidden = hostlist.Of("node3")
	w.Undeclare("node3")
	w.Pass(overdue)
	w.want("long before its start", "Problem on.*Slurm does not know node3.*warm --cancel node3")
}

func TestRunsThatFailOutsideTerraformHoldTheClusterAndBlameNoNode(t *testing.T) {
	w := watch(t)
	w.Cloud.FailsOutside = true
	job := w.Slurm.Submit(2, "node1", "node2", "node3")
	w.Pass(giveUpAfter / 2)
	w.WantRuns(1)
	w.Pass(faultLasts)
	w.want("while the fault lasts", "Problem on.*scaling has stopped.*runs fail before Terraform starts")
	if job.Requeues != 1 {
		t.Errorf("the job was requeued %d times", job.Requeues)
	}
	w.Cloud.FailsOutside = false
	w.passUntil("the job starts", 2*time.Hour, started(job))
}
