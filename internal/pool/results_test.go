package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAResumeWhoseNameThePoolRefusedNeedsNoRunToCleanUp(t *testing.T) {
	w := tell(t)
	w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	w.Turn(sim.Mishap{Meanwhile: func() { w.Cloud.Err = errToken }})
	w.Turn(sim.Mishap{})
	w.WantEvent(event.Failed, "cpu1", "401")
	w.Cloud.Err = nil
	w.UntilIdle()
	w.WantRuns(0)
}

func TestThePoolIsNotReadAgainOnceItIsWritten(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	w.Forget()
	w.Turns(3)
	w.WantCalls(0, "ReadPool")
}

func TestARequestByHandThatSlurmDeclinesIsNotSentAgain(t *testing.T) {
	w := up(t)
	w.Slurm.Refuses = hostlist.Of("cpu1", "cpu2")
	w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, Force: true})
	w.ByHand("cpu2", pool.Request{Verb: pool.Resume})
	w.Turns(4)
	w.WantUpdates("cpu1", cluster.SetPowerDownForce)
	w.WantUpdates("cpu2", cluster.SetPowerUp)
	w.WantEvents(0, event.Dropped, "")
	wantNoWork(t, w)
}

func TestASuspendThatSlurmDeclinesGoesOnIfItsRunCannotBeStopped(t *testing.T) {
	w := suspended(t)
	w.UseProxy(true)
	w.Turns(2)
	state, forced := w.Journal.State, cluster.Change{Update: cluster.SetPowerDownForce, Nodes: hostlist.Of("cpu1")}
	if events := state.Declined(forced, cluster.Nodes{"cpu1": {}}, errOutage, w.Now); len(events) > 0 {
		t.Errorf("it ends with %+v", events)
	}
}

func TestANodeThatFailedIsPoweredDownOnceSlurmStopsDeclining(t *testing.T) {
	w := tell(t)
	w.Fail(fault.Capacity, "cpu1")
	w.Slurm.Refuses = hostlist.Of("cpu1")
	w.StartBuild("cpu1")
	pass(w, time.Minute)
	w.WantEvents(0, event.Refused, "cpu1")
	w.WantEvents(1, event.Failed, "cpu1")
}
