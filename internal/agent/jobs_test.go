package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func wantComments(t *testing.T, job *sim.Job, want ...string) {
	t.Helper()
	matches := func(got, want string) bool { return strings.TrimPrefix(got, cluster.ReasonPrefix) == want }
	if !slices.EqualFunc(job.Comments, want, matches) {
		t.Errorf("job %s was told %q, want %q", job.ID, job.Comments, want)
	}
}

func TestAJobIsToldEachPieceOfNewsOnceAndNothingOnceItStarts(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Cloud.BootTime = 4 * time.Minute
	w.Cloud.Errors["n1"] = sim.Failure{Cause: fault.OverQuota("no quota"), Once: true}
	job := w.Slurm.Submit(1, "n1")
	w.Until("it starts", func() bool { return job.Started() && w.Journal.State.Idle() })
	const starting = "Starting a node for you; this takes a few minutes"
	wantComments(t, job, starting, "The cloud is full; next try at 00:05", "", starting, "")
	w.WantCalls(5, "TellJobs")

	w.Slurm.End(job)
	w.Slurm.Idle("n1")
	w.Turns(1)
	next := w.Slurm.Submit(1, "n1")
	w.Until("the next starts", func() bool { return next.Started() && w.Journal.State.Idle() })
	if n := len(next.Comments); n < 2 || next.Comments[n-2] != "slurm-tfe: Starting a node for you; about 4 minutes" {
		t.Errorf("it was told %q", next.Comments)
	}
}

func TestAJobThatComesDuringAPauseIsTold(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Order(orders.Order{Kind: orders.Pause}, 2*time.Hour)
	w.Turns(5)
	job := w.Slurm.Submit(1, "n1")
	w.Turns(3)
	wantComments(t, job, "Paused for maintenance until 02:00")
}

func TestAJobThatEndsIsToldWhyFirstAndKeepsThat(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.Cloud.Err = fault.New(fault.Token, "401")
	job := w.Slurm.Land("n1")
	job.NoRequeue = true
	w.Until("it ends", func() bool { return job.State == "COMPLETED" })
	w.Turns(5)
	const want = "n1 could not start: Terraform Cloud rejected the token (held until this is fixed); " +
		"this job cannot be requeued, so it ends"
	if job.Comment() != cluster.ReasonPrefix+want {
		t.Errorf("it was told %q", job.Comments)
	}
}

func TestACommentThatCouldNotBeTakenAwayGoesAtTheNextComparisonAndThenNoJobIsListed(t *testing.T) {
	w := sim.Tell(t, "n1")
	job := w.StartBuild("n1")
	w.Fault = &sim.Fault{Method: "TellJobs", Err: fault.New(fault.Slurm, "no")}
	w.UntilIdle()
	if !job.Started() || job.Comment() == "" {
		t.Fatalf("the job is %+v", job)
	}
	w.Fault = nil
	w.Restart()
	w.Forget()
	for range 3 {
		w.Request(pool.Request{Verb: pool.Reconcile})
		w.Turns(1)
		w.Restart()
	}
	w.WantCalls(1, "JobRecords")
	if job.Comment() != "" {
		t.Errorf("it is still told %q", job.Comment())
	}
}

func TestALineThatOutlastsOurWorkGoesOnceItsJobHasStarted(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Cloud.BootTime = time.Hour
	job := w.StartBuild("n1")
	w.FinishRun()
	w.Turns(3)
	w.ByHand("n1", pool.Request{Verb: pool.Resume, NoSlurm: true}) // which does not wait for slurmd
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.Turns(2)
	if w.Journal.State.Working() || job.Comment() == "" {
		t.Fatalf("the job is %+v", job)
	}
	w.Slurm.Register("n1")
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.Turns(1)
	if !job.Started() || job.Comment() != "" {
		t.Errorf("the job is %+v", job)
	}
}

func TestWhileANodeBootsTheJobsAreListedEveryThirdPoll(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	w.Turns(3)
	w.Forget()
	w.Turns(30)
	w.WantCalls(10, "JobRecords")
	w.WantCalls(0, "TellJobs")
}
