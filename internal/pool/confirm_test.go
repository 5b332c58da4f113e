package pool_test

import (
	"slices"
	"strings"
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

func TestTheGuardsModesDecideWhichPlansApply(t *testing.T) {
	for name, test := range map[string]struct {
		guard   terraform.Guard
		pending terraform.Action
		event   event.Kind
	}{
		"protect refuses a replace": {terraform.Guard{}, terraform.Replace, event.Stopped},
		"protect refuses an update": {terraform.Guard{}, terraform.Update, event.Stopped},
		"protect records a move":    {terraform.Guard{}, terraform.Move, event.Changed},
		"strict refuses a move":     {terraform.Guard{Mode: terraform.Strict}, terraform.Move, event.Stopped},
		"an update is allowed": {terraform.Guard{Mode: terraform.Strict,
			Allow: []terraform.Pattern{"vm.volumes*"}}, terraform.Update, event.Built},
		"off applies unread": {terraform.Guard{Mode: terraform.Off}, terraform.Replace, event.Built},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Policy.Guard, w.Cloud.Pending = test.guard, test.pending
			w.StartBuild("cpu1")
			w.FinishRun()
			w.Turns(2)
			w.WantEvent(test.event, "", "")
			w.WantVM("cpu1", test.event != event.Stopped)
		})
	}
}

func TestARefusalExplainsItselfToTheJobAndOnTheRun(t *testing.T) {
	w := tell(t)
	w.Cloud.Pending = terraform.Replace
	job := w.StartBuild("cpu1")
	job.NoRequeue = true
	w.FinishRun()
	w.Turns(1)
	if comment := w.Cloud.Runs[0].Comment; !strings.Contains(comment, `vm.volumes["home"] would be replaced`) ||
		!strings.Contains(comment, "apply a normal run") {
		t.Errorf("the run's comment is %q", comment)
	}
	if !strings.Contains(job.Comment(), "the plan would change more than these nodes") {
		t.Errorf("the job's comment is %q", job.Comment())
	}
}

// planWaits takes the next run as far as a plan that the follower has yet to see.
func planWaits(w sim.Story) *sim.Run {
	w.Turns(2)
	w.Cloud.Advance()
	w.Cloud.Advance()
	return w.Cloud.Active()
}

func TestAPlanThatHasWaitedDestroysNoNodeThatIsNowToStay(t *testing.T) {
	for name, meanwhile := range map[string]func(sim.Story){
		"it has a job": func(w sim.Story) {
			w.Slurm.Node("cpu1").Node = cluster.Node{Flags: cluster.Cloud}
			w.Slurm.Land("cpu1")
		},
		"it is kept": func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := suspended(t)
			run := planWaits(w)
			meanwhile(w)
			w.UntilIdle()
			if run.Status != "discarded" {
				t.Errorf("the run is %s", run.Status)
			}
			w.WantVM("cpu1", true)
		})
	}
}

func TestAPlanThatCannotBeConfirmedDoesNotHoldTheWorkspace(t *testing.T) {
	for name, spoil := range map[string]func(sim.Story){
		"its log cannot be read": func(w sim.Story) { w.Cloud.Unreadable = true },
		"Slurm is silent":        func(w sim.Story) { w.Slurm.Silent = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := suspended(t)
			run := planWaits(w)
			spoil(w)
			w.Until("the run ends", func() bool { return run.Status.Final() })
			if w.Cloud.VMs["cpu1"] == nil {
				t.Error("the VM is destroyed")
			}
			w.Settle()
			w.WantVM("cpu1", false)
		})
	}
}

func TestAMishapAroundTheConfirmCostsNoSecondRun(t *testing.T) {
	mishaps := []sim.Mishap{{LoseReply: true}, {LoseRequest: true}}
	for point := 1; point <= 4; point++ {
		mishaps = append(mishaps, sim.Mishap{KillAt: point})
	}
	for _, m := range mishaps {
		w := tell(t)
		job := w.StartBuild("cpu1")
		w.Cloud.Advance()
		w.Wait(time.Hour / 2) // for which the follower was dead
		w.Turn(m)
		w.Until("the job starts", running(job))
		w.WantRuns(1)
	}
}

func TestAPersonMayGetToOurRunFirst(t *testing.T) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.Cloud.Advance()
	w.Cloud.PersonConfirms()
	w.Until("the job starts", running(job))

	w.StartBuild("cpu2")
	w.Cloud.Advance()
	w.Cloud.PersonDiscards()
	w.Turns(1)
	w.WantEvent(event.Failed, "cpu2", "was discarded")
}

func TestOnIncusAJobIsNotLeftWaitingOnAVMThatIsToBeReplaced(t *testing.T) {
	w := tell(t)
	w.Cloud.Addresses.Instance = `module.incus.incus_instance.instances["{node}"]`
	orphan(w, "cpu1")
	job := w.Slurm.Submit(1, "cpu1")
	w.Slurm.PowerSave("cpu1")
	w.Turns(1)
	if job.State != cluster.Pending {
		t.Errorf("the job is %s", job.State)
	}
	w.WantEvent(event.Failed, "cpu1", "a VM from before")
	w.Until("the job starts", running(job))
}

func TestACreateThatHangsIsCancelledAndTheJobMovesOn(t *testing.T) {
	w := tell(t)
	w.Cloud.Errors["cpu1"] = sim.Failure{Hangs: true}
	other, job, start := w.Slurm.Submit(1, "gpu1"), w.Slurm.Submit(1, "cpu1", "cpu2", "gpu1"), w.Now
	w.Until("the other job starts", running(other))
	built := w.Cloud.VMs["gpu1"]
	w.Slurm.End(other)
	w.Until("the job starts", running(job))
	if waited := w.Now.Sub(start); !job.Nodes.Has("gpu1") || w.Cloud.VMs["gpu1"] != built || waited < 15*time.Minute ||
		waited > 22*time.Minute {
		t.Errorf("after %s the job is %+v", waited, job)
	}
	w.WantEvent(event.Held, "cpu2", "did not finish its VM")
}

func TestARunThatWeGiveUpBuildsNothingLater(t *testing.T) {
	for name, block := range map[string]func(*sim.Cloud) *bool{
		"the workspace is locked": func(c *sim.Cloud) *bool { return &c.Locked },
		"waits for a worker":      func(c *sim.Cloud) *bool { return &c.NoWorker },
	} {
		for _, mode := range []terraform.GuardMode{terraform.Protect, terraform.Off} {
			w := tell(t)
			w.Policy.Guard.Mode, *block(&w.Cloud) = mode, true
			job := w.StartBuild("cpu1")
			w.Until("it is given up", func() bool { return job.State != cluster.Configuring })
			w.WantEvent(event.Failed, "cpu1", name)
			w.Turns(1)
			*block(&w.Cloud) = false
			w.UntilIdle()
			if !w.Cloud.Runs[0].Status.Abandoned() {
				t.Errorf("%s, %s: the run is %s", name, mode, w.Cloud.Runs[0].Status)
			}
		}
	}
}

func TestARunThatALostJournalLeftWaitingIsDiscarded(t *testing.T) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.Cloud.Advance()
	w.LoseJournal()
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.Until("the job starts", running(job))
	w.WantEvent(event.RunStopped, "", "no record of it")
}

func TestRunsThatAreLostBackOff(t *testing.T) {
	w := suspended(t)
	for range 100 {
		w.Wait(w.Policy.PollInterval)
		w.Turn(sim.Mishap{LoseRequest: true})
	}
	if work := w.Journal.State.Work["cpu1"]; work.Attempt.Lost > 6 || work.LastError == nil {
		t.Errorf("in five minutes the work has become %+v", work)
	}
}

func TestARunThatTheServiceForgetsIsJudgedByTheResourceList(t *testing.T) {
	w := suspended(t)
	w.Cloud.ForgetsRuns = true
	w.UntilIdle()
	w.WantVM("cpu1", false)
	w.WantRuns(2)
}

func TestAPlanOnlyRunProvesNothing(t *testing.T) {
	w := suspended(t)
	w.Cloud.PlanOnly = true
	w.Until("it is tried again", func() bool { return len(w.Cloud.Runs) == 3 })
	if cause := w.Journal.State.Work["cpu1"].LastError; cause == nil || cause.Kind != fault.Workspace {
		t.Errorf("the cause is %v", cause)
	}
}

func TestAPlanMayDeleteTheVolumesOnlyOfNodesThatHaveLeftThePool(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(sim.Story)
		calls   string
	}{
		"it is booting": {func(w sim.Story) {
			w.StartBuild("cpu1")
			w.FinishRun()
			w.Turns(2)
		}, "Discard"},
		"it is suspended, and still in the pool": {func(w sim.Story) {
			w.BringUp("cpu1")
			w.Slurm.Idle("cpu1")
			w.Slurm.Refuses = hostlist.Of("cpu1")
		}, "Discard"},
		"it has left the pool": {func(w sim.Story) {
			w.BringUp("cpu1")
			w.Slurm.Idle("cpu1")
			w.Fail(fault.Unknown, "cpu1")
			w.Until("its retries are slow", func() bool { return len(w.Told(event.Retried, "cpu1", "")) == 4 })
		}, "Confirm"},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			test.prepare(w)
			w.Cloud.Extra = []terraform.Change{{Address: `vm.volumes["cpu1-data"]`, Action: terraform.Delete}}
			w.StartBuild("gpu1")
			w.Cloud.Advance()
			w.Forget()
			w.Turns(1)
			w.WantCalls(1, test.calls)
		})
	}
}

func TestAKeepThatComesAfterTheConfirmIsNotSaidToSaveTheVM(t *testing.T) {
	w := suspended(t)
	planWaits(w)
	w.Turns(1)
	w.WantCalls(2, "Confirm")
	w.Cloud.Err = fault.New(fault.Outage, "503") // so the follower does not see the apply start
	w.Policy.Keep = hostlist.Of("cpu1")
	w.Turns(2)
	w.WantEvents(0, event.Spared, "cpu1")
}

func TestAChangeThatIsLetThroughIsToldOnceThoughTheConfirmIsSentTwice(t *testing.T) {
	w := tell(t)
	w.Cloud.Pending = terraform.Move
	job := w.StartBuild("cpu1")
	w.Cloud.Advance()
	w.Wait(w.Policy.PollInterval)
	w.Turn(sim.Mishap{LoseRequest: true})
	w.Until("the job starts", running(job))
	w.WantCalls(2, "Confirm")
	w.WantEvents(1, event.Changed, "cpu1")
}

func TestAPlanIsNotConfirmedWhenSlurmRefusesTheDrainThatItNeeds(t *testing.T) {
	w := suspended(t)
	planWaits(w)
	w.Slurm.Scontrol(cluster.SetIdle, "cpu1", "")
	w.Slurm.Node("cpu1").Flags = cluster.Cloud | cluster.PoweringDown
	w.Slurm.Refuses = hostlist.Of("cpu1")
	w.Forget()
	w.Turns(1)
	w.WantUpdates("cpu1", cluster.SetDrain)
	w.WantCalls(0, "Confirm")
}

func TestAPlanThatAlsoDeletesAnotherNodesVMIsNotConfirmedIfThatVMMustStay(t *testing.T) {
	for name, meanwhile := range map[string]func(sim.Story){
		"it has a job": func(w sim.Story) {
			w.Slurm.Queue = append(w.Slurm.Queue, &sim.Job{
				Job: cluster.Job{State: "RUNNING", Nodes: hostlist.Of("cpu1")},
			})
		},
		"it is kept": func(w sim.Story) { keep(w, time.Hour, "cpu1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := failingDestroy(t)
			clear(w.Cloud.Errors)
			w.Cloud.Module.DeletesUntargeted = true
			w.StartBuild("gpu1")
			w.Cloud.Advance()
			meanwhile(w)
			w.Forget()
			w.Turns(1)
			w.WantCalls(0, "Confirm")
		})
	}
}

func TestAPlanThatAlsoDeletesALeavingNodesVMSavesThatNodeItsOwnRun(t *testing.T) {
	w := failingDestroy(t)
	clear(w.Cloud.Errors)
	w.Cloud.Module.DeletesUntargeted = true
	w.Forget()
	w.StartBuild("gpu1")
	w.UntilIdle()
	w.WantVM("cpu1", false)
	w.WantCalls(1, "CreateRun")
	w.WantEvents(0, event.Changed, "")
}

func TestALeavingNodeThatMustStayStopsNoPlanThatLeavesItAlone(t *testing.T) {
	w := failingDestroy(t)
	job := w.StartBuild("gpu1")
	keep(w, time.Hour, "cpu1")
	w.Until("the job starts", running(job))
	w.WantCalls(0, "Discard")
}

func TestAllowChangesLetsAPlanReplaceOnlyAVMThatIsKnownToBeUnused(t *testing.T) {
	for name, test := range map[string]struct {
		prepare            func(sim.Story)
		confirms, discards int
	}{
		"it is idle":       {func(sim.Story) {}, 1, 0},
		"it has a job":     {func(w sim.Story) { w.Slurm.Land("cpu1") }, 0, 1},
		"it is kept":       {func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") }, 0, 1},
		"squeue is silent": {func(w sim.Story) { w.Slurm.SqueueSilent = true }, 0, 0},
		"sinfo is silent": {func(w sim.Story) {
			w.OnCall = func(c sim.Call) { w.Slurm.Silent = c.Name == "Nodes" }
		}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := up(t)
			w.Policy.Guard.Allow = []terraform.Pattern{"vm.instances*"}
			w.Cloud.Extra = []terraform.Change{
				{Address: w.Cloud.Addresses.Instance.For("cpu1"), Action: terraform.Replace},
			}
			w.StartBuild("gpu1")
			w.Cloud.Advance()
			test.prepare(w)
			w.Turns(1)
			w.WantCalls(test.confirms, "Confirm")
			w.WantCalls(test.discards, "Discard")
			w.WantEvents(test.discards, event.Stopped, "")
		})
	}
}

func TestTheRemainsOfAFailedBuildAreReplacedOnlyWhileSlurmAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		prepare  func(sim.Story)
		confirms int
	}{
		"it answers":       {func(sim.Story) {}, 1},
		"the node is kept": {func(w sim.Story) { w.Policy.Keep = hostlist.Of("cpu1") }, 1},
		"squeue is silent": {func(w sim.Story) { w.Slurm.SqueueSilent = true }, 0},
		"sinfo is silent": {func(w sim.Story) {
			w.OnCall = func(c sim.Call) { w.Slurm.Silent = c.Name == "Nodes" }
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			w.Cloud.Errors["cpu1"] = sim.Failure{Cause: fault.New(fault.Transient, "503"), Tainted: true, Once: true}
			w.StartBuild("cpu1")
			w.FinishRun()
			planWaits(w)
			test.prepare(w)
			w.Forget()
			w.Turns(1)
			w.WantCalls(test.confirms, "Confirm")
		})
	}
}

func TestAJobThatStartsWhileAPlanWaitsStopsItUnlessBothFlagsWereGiven(t *testing.T) {
	for _, r := range []pool.Request{{NoSlurm: true}, {Force: true}} {
		w := up(t)
		r.Verb = pool.Suspend
		w.ByHand("cpu1", r)
		w.Until("the plan waits", func() bool {
			return w.Cloud.Active() != nil && w.Cloud.Active().Status == "planned"
		})
		w.Slurm.Queue = append(w.Slurm.Queue, &sim.Job{Job: cluster.Job{State: "RUNNING", Nodes: hostlist.Of("cpu1")}})
		w.Turns(1)
		w.WantCalls(1, "Discard")
	}
}

func TestAPlanIsNotReadOnceTheGuardIsTurnedOff(t *testing.T) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.Policy.Guard.Mode = terraform.Off
	w.Until("the job starts", running(job))
	w.WantCalls(0, "Plan")
}

func TestANodesOwnExtraTargetsAreTargetedAndExpected(t *testing.T) {
	w := tell(t)
	own := w.Policy
	own.ExtraTargets = []terraform.Address{`disk.scratch["for-{node}"]`}
	w.Policy.Own, w.Policy.Guard.Mode = map[hostlist.Name]*pool.Policy{"cpu1": &own}, terraform.Strict
	w.Cloud.Extra = []terraform.Change{{Address: `disk.scratch["for-cpu1"]`, Action: terraform.Create}}
	w.BringUp("cpu1")
	if targets := w.Cloud.Runs[0].Targets; !slices.Contains(targets, w.Cloud.Extra[0].Address) {
		t.Errorf("the targets are %s", targets)
	}
}

func TestAPlanThatDeletesTheVolumeOfALeavingNodeThatMustStayIsDiscarded(t *testing.T) {
	w := failingDestroy(t)
	w.Cloud.Extra = []terraform.Change{{Address: `vm.volumes["cpu1-data"]`, Action: terraform.Delete}}
	w.StartBuild("gpu1")
	w.Cloud.Advance()
	keep(w, time.Hour, "cpu1")
	w.Turns(1)
	w.WantEvent(event.RunStopped, "gpu1", "cpu1, which must now stay")
}

func TestAKeptVMIsNotDestroyedByAPlanThatWaitsWhileSlurmIsSilent(t *testing.T) {
	w := suspended(t)
	planWaits(w)
	w.Slurm.Silent, w.Policy.Keep = true, hostlist.Of("cpu1")
	w.Turns(1)
	w.WantCalls(1, "Discard")
}

func TestAVolumeThatMayBeAnotherNodesIsNotDeletedWithThisOne(t *testing.T) {
	w := sim.Tell(t, "gpu1,gpu1-2")
	w.BringUp("gpu1")
	w.Slurm.Idle("gpu1")
	w.Cloud.Extra = []terraform.Change{{Address: `vm.volumes["gpu1-2-data"]`, Action: terraform.Delete}}
	planWaits(w)
	w.Turns(1)
	w.WantCalls(1, "Discard")
}
