package agent_test

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func suspendAll(t *testing.T) sim.Story {
	w := sim.Tell(t, "n[1-5]")
	w.BringUp("n1", "n2", "n3", "n4")
	for _, name := range []hostlist.Name{"n1", "n2", "n3", "n4"} {
		w.Slurm.Idle(name)
	}
	return w
}

func TestANodeThatSlurmWillNotDrainIsLeftOutAndTheOthersGoOn(t *testing.T) {
	w := suspendAll(t)
	w.Slurm.Refuses = hostlist.Of("n3")
	w.StartBuild("n5")
	w.WantRuns(2)
	if w.Cloud.Runs[1].String() != "resume n5, suspend n[1-2,4]" {
		t.Errorf("the run is to %s", w.Cloud.Runs[1])
	}
	w.WantVM("n3", true)
}

func TestNothingIsDestroyedWhenSlurmFallsSilentBeforeTheDrain(t *testing.T) {
	w := suspendAll(t)
	w.Turn(sim.Mishap{Meanwhile: func() { w.Slurm.Silent = true }})
	w.WantRuns(1)
	w.WantVM("n1", true)
}

func TestARequestByHandEndsWhenSlurmDeclines(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.BringUp("n1")
	w.Slurm.Refuses = hostlist.Of("n1", "n2")
	w.ByHand("n1", pool.Request{Verb: pool.Suspend, Force: true})
	w.ByHand("n2", pool.Request{Verb: pool.Resume})
	w.UntilIdle()
	w.WantEvent(event.Refused, "n1", "Invalid node state")
	w.WantEvent(event.Refused, "n2", "Invalid node state")
	w.WantVM("n1", true)
}

func TestANodeThatTimesOutIsProbedBeforeItsVMGoes(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	w.Turns(2)
	w.Wait(2 * time.Hour)
	w.Cloud.VMs["n1"].Stuck = true
	w.Slurm.PowerSave("n1")
	w.UntilIdle()
	w.WantEvent(event.Probed, "n1", "no answer")
	w.WantVM("n1", false)
}

func TestOnceSlurmIsSilentItIsSentNoMoreUpdates(t *testing.T) {
	w := suspendAll(t)
	w.ByHand("n5", pool.Request{Verb: pool.Resume})
	w.Forget()
	w.Turn(sim.Mishap{Meanwhile: func() { w.Slurm.Silent = true }})
	w.WantCalls(1, "SetState")
	w.WantEvents(0, event.Refused, "") // silence is no refusal
}

func TestADrainThatSlurmRefusesIsSentAgainAfterAPollAndNotAtOnce(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Slurm.Refuses = hostlist.Of("n1")
	w.ByHand("n1", pool.Request{Verb: pool.Suspend})
	if sleep := w.Turn(sim.Mishap{}); sleep != w.Policy.PollInterval {
		t.Errorf("it sleeps for %s", sleep)
	}
}

func TestAWriteThatFailsEndsTheStepAndIsTold(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Slurm.Land("n1")
	w.Slurm.PowerSave("n1")
	sleep := w.Turn(sim.Mishap{Meanwhile: func() { w.Cloud.Err = fault.New(fault.Token, "401") }})
	w.WantCalls(0, "CreateRun")
	w.WantEvent(event.Waiting, "n1", "401")
	if sleep != 0 {
		t.Errorf("it sleeps for %s, while a caller waits for the failure", sleep)
	}
}

func TestAConfirmThatFailsEndsTheStepAndIsTold(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.StartBuild("n1")
	w.Cloud.Advance()
	w.Slurm.Land("n2")
	w.Slurm.PowerSave("n2")
	w.Wait(w.Policy.PollInterval)
	w.Forget()
	w.Turn(sim.Mishap{LoseRequest: true})
	w.WantEvent(event.Waiting, "n1", "no reply")
	w.WantCalls(0, "WritePool")
}

func TestEveryChangeIsLogged(t *testing.T) {
	var log bytes.Buffer
	w := sim.Tell(t, "n[1-2]")
	w.Log, w.Slurm.Refuses = zerolog.New(&log), hostlist.Of("n2")
	w.Fail(fault.Capacity, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	w.Turns(1)
	for _, line := range []string{
		`{"level":"info","nodes":"n1","message":"requested: resume"}`,
		`{"level":"info","nodes":"n1","message":"write_pool: add n1"}`,
		`"message":"queue_run: resume n1"}`,
		`"run":"run-1"`,
		`{"level":"info","nodes":"n1","message":"confirm: run-1"}`,
		`{"level":"error",.*"message":"failed: an error of kind capacity"}`,
		`{"level":"warn",.*"message":"held: for 5m`,
		`{"level":"info","job":"1","message":"tell_job: `,
		`{"level":"info","job":"1","message":"release_job: `,
		`{"level":"warn","error":"scontrol: Invalid node state specified","nodes":"n2","message":"drain: `,
	} {
		if !regexp.MustCompile(line).Match(log.Bytes()) {
			t.Errorf("no line matches %s:\n%s", line, &log)
		}
	}
}

func TestARunThatIsQueuedIsToldWithItsID(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	if told := w.Told(event.RunQueued, "n1", "resume n1"); len(told) != 1 || told[0].Run != "run-1" {
		t.Errorf("it is told as %+v", told)
	}
}

// editDuring has a person set the pool while the follower makes its next call of the method.
func editDuring(w sim.Story, method string, names ...hostlist.Name) {
	w.OnCall = func(c sim.Call) {
		if c.Name == method {
			w.Cloud.Pool, w.OnCall = hostlist.Of(names...), nil
		}
	}
}

// runPool notes the pool that a run is given.
type runPool struct {
	agent.Workspace
	names hostlist.Set
}

func (r *runPool) CreateRun(ctx context.Context, run terraform.Run, targets []terraform.Address,
	names hostlist.Set) (terraform.RunID, error) {
	r.names = names
	return r.Workspace.CreateRun(ctx, run, targets, names)
}

func TestAnEditSinceThePoolWasReadIsKeptAndTheRunDestroysNothingForIt(t *testing.T) {
	w := sim.Tell(t, "n[1-3]")
	w.BringUp("n1", "n2")
	editDuring(w, "Queue", "n1", "builder1")
	a, n3 := w.Agent(), hostlist.Of("n3")
	run := &runPool{Workspace: a.Workspace}
	a.Workspace, w.Slurm.Node("n3").Flags = run, cluster.Cloud|cluster.PoweringUp
	a.Take(&w.Journal, pool.Request{Verb: pool.Resume, Nodes: n3})
	a.Turn(t.Context(), &w.Journal, func() {}, false)
	if w.Cloud.Pool.String() != "builder1,n[1,3]" || run.names.String() != "builder1,n[1-3]" {
		t.Errorf("the pool is %s, and the run's is %s", w.Cloud.Pool, run.names)
	}
}

func TestARunIsDecidedAgainIfItsOwnNodeHasJustBeenEdited(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.StartBuild("n1")
	w.Slurm.Land("n2")
	w.Slurm.PowerSave("n2")
	w.Turns(1) // n2 joins the pool, and waits for the next run
	editDuring(w, "Queue", "n1")
	w.Until("the pool is edited", func() bool { return w.OnCall == nil })
	w.UntilIdle()
	w.WantRuns(2)
	w.WantVM("n2", true)
}

func TestThePoolIsReadAgainOnlyIfAnotherCallLayBetween(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.StartBuild("n1")
	w.WantCalls(2, "ReadPool")
	w.Slurm.Land("n2")
	w.Slurm.PowerSave("n2")
	w.Forget()
	w.Turns(1) // with a run in flight, it only adds the name
	w.WantCalls(1, "WritePool")
	w.WantCalls(1, "ReadPool")
}

func TestAPoolThatCannotBeReadAgainIsNotWritten(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.OnCall = func(c sim.Call) {
		if c.Name == "ReadPool" && w.CallsOf(c.Name) == 2 {
			w.Cloud.Err = fault.New(fault.Outage, "503")
		}
	}
	w.StartBuild("n1")
	w.WantCalls(0, "WritePool")
	w.WantCalls(0, "CreateRun")
	w.WantEvent(event.Waiting, "n1", "503")
}

// slowTeller takes until it is released to list the jobs, which is the first step of telling them.
type slowTeller struct {
	agent.Slurm
	release chan struct{}
	asked   *int
}

func (s slowTeller) JobRecords(context.Context) ([]cluster.JobRecord, error) {
	<-s.release
	*s.asked++
	return nil, nil
}

func (slowTeller) ReleaseJobs(context.Context, []cluster.Job) error { return nil }

func TestAFailedNodeIsDrainedAgainWhileItsJobIsStillBeingTold(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Fail(fault.Capacity, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	listed := 0
	synctest.Test(t, func(t *testing.T) {
		a, slow := w.Agent(), slowTeller{w.Agent().Slurm, make(chan struct{}), &listed}
		a.Slurm, a.Background = slow, &agent.Queue{}
		for range 3 {
			w.Wait(w.Policy.PollInterval)
			a.Turn(t.Context(), &w.Journal, func() {}, false)
			synctest.Wait()         // for the background, as a real pause between turns would
			w.Slurm.PowerSave("n1") // which clears the drain
		}
		close(slow.release)
		a.Background.Wait()
	})
	w.WantDrained("n1")
	if listed != 1 {
		t.Errorf("the jobs were listed %d times", listed)
	}
}

func TestAJobsLastLineWaitsForTheOnesBeforeIt(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Cloud.Err = fault.New(fault.Token, "401")
	job := w.Slurm.Land("n1")
	job.NoRequeue = true
	w.Slurm.PowerSave("n1")
	synctest.Test(t, func(t *testing.T) {
		a, earlier := w.Agent(), make(chan struct{})
		a.Background = &agent.Queue{}
		a.Background.Add(func() { <-earlier })
		a.Take(&w.Journal, pool.Request{Verb: pool.Resume, At: w.Now, Nodes: hostlist.Of("n1"), FromSlurm: true})
		go a.Turn(t.Context(), &w.Journal, func() {}, true) // a last turn adds nothing to the background
		synctest.Wait()
		early := job.Comment()
		close(earlier)
		synctest.Wait()
		if early != "" || job.Comment() == "" {
			t.Errorf("it was told %q, and then %q", early, job.Comment())
		}
	})
}

func TestAQueueKeepsItsOrder(t *testing.T) {
	var q agent.Queue
	var done []int
	first := make(chan struct{})
	q.Add(func() { <-first; done = append(done, 1) })
	q.Add(func() { done = append(done, 2) })
	close(first)
	q.Wait()
	if !slices.Equal(done, []int{1, 2}) {
		t.Errorf("it did %v", done)
	}
}
