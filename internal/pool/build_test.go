package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestARunTargetsItsNodesAndTheProvisionerAlone(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1", "cpu2")
	want := []terraform.Address{`vm.instances["cpu1"]`, `vm.instances["cpu2"]`, "provision.files"}
	w.WantRuns(1)
	if !slices.Equal(w.Cloud.Runs[0].Targets, want) || w.Cloud.Pool.String() != "builder1,cpu[1-2]" {
		t.Errorf("it targets %s, and the pool is %s", w.Cloud.Runs[0].Targets, w.Cloud.Pool)
	}
}

func TestRequestsWaitForTheRunInFlightAndShareTheNext(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	for _, name := range []hostlist.Name{"cpu2", "gpu1"} {
		w.Slurm.Land(name)
		w.Slurm.PowerSave(name)
		w.Turns(2)
	}
	w.WantRuns(1)
	w.UntilIdle()
	w.WantRuns(2)
}

func TestALostRunIsSentAgainOnlyOnceTheWorkspaceIsIdle(t *testing.T) {
	w := tell(t)
	w.UseProxy(true)
	w.Cloud.Locked = true
	w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	w.Turn(sim.Mishap{LoseRequest: true})
	w.Turns(20)
	w.WantRuns(0)
	w.Cloud.Locked = false
	w.UntilIdle()
	w.WantRuns(1)
}

func TestAddressesAreLookedUpAgainAfterARunThatFails(t *testing.T) {
	w := tell(t)
	w.Cloud.Errors["cpu1"] = sim.Failure{Cause: fault.New(fault.Transient, "a 503"), Once: true}
	w.StartBuild("cpu1")
	w.FinishRun()
	w.Cloud.Addresses.Instance = `renamed.instances["{node}"]`
	w.Turns(2)
	if got := w.Cloud.Runs[1].Targets[0]; got != `renamed.instances["cpu1"]` {
		t.Errorf("the next run targets %s", got)
	}
}

func TestAStatusThatWeDoNotKnowIsInProgress(t *testing.T) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.Cloud.Runs[0].Status = "a_new_status"
	w.Wait(time.Minute)
	w.Turns(1)
	if w.Journal.State.InFlight() == nil || job.State != cluster.Configuring {
		t.Errorf("the state is %+v", w.Journal.State)
	}
}

func TestAJobIsRequeuedRatherThanStartedOnAVMThatIsBeingDestroyed(t *testing.T) {
	w := tell(t)
	w.StartBuild("cpu1")
	// Before the follower's next step, the node goes down and a new job lands on it.
	w.Slurm.Scontrol(cluster.SetPowerDownForce, "cpu1", "")
	w.Wait(time.Second)
	w.Slurm.PowerSave("cpu1")
	w.Wait(time.Minute)
	w.Slurm.PowerSave("cpu1")
	w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	w.Turns(1)
	if w.Slurm.Node("cpu1").Job != nil {
		t.Error("the job still waits for a VM that Slurm will accept and we will destroy")
	}
	w.Settle()
}

func TestASuspendIsNotLostBetweenTwoResumesThatFail(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	// The follower takes these three requests in one turn, and its token has expired.
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	w.Slurm.Idle("cpu1")
	w.Wait(time.Minute)
	w.Slurm.PowerSave("cpu1")
	w.Slurm.Land("cpu1")
	w.Slurm.PowerSave("cpu1")
	w.Cloud.Err = fault.New(fault.Token, "401")
	w.Turns(1)
	w.Settle()
}

func TestAResumeThatSlurmCallsForARebootChangesNothing(t *testing.T) {
	w := tell(t)
	w.BringUp("cpu1")
	w.Slurm.Reboot("cpu1", true)
	w.Turns(1)
	w.WantEvent(event.Spared, "cpu1", "rebooting")
	w.WantRuns(1)
}
