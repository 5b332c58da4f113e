package tell_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/tell"
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errQuota = fault.New(fault.Capacity, "no quota in secret-project")
)

const requeues, ends = false, true

func waiting(id cluster.JobID, noRequeue bool, nodes ...hostlist.Name) cluster.Job {
	return cluster.Job{ID: id, State: cluster.Configuring, NoRequeue: noRequeue, Nodes: hostlist.Of(nodes...)}
}

func started(job cluster.Job) cluster.Job {
	job.State = "RUNNING"
	return job
}

// teller has n1 and n2 powering up. Any other node is up.
func teller(jobs ...cluster.Job) *tell.Teller {
	nodes := cluster.Nodes{"n1": {Flags: cluster.PoweringUp}, "n2": {Flags: cluster.PoweringUp}}
	seen := snapshot.Snapshot{Jobs: snapshot.Learn(jobs, nil), Nodes: snapshot.Learn(nodes, nil)}
	return tell.NewTeller(snapshot.NewReader(seen, nil, noon, time.Second), false)
}

func outlook(nextMayDo bool) tell.Outlook {
	return func(_ hostlist.Name, cause *fault.Cause) (reason.Reason, bool) {
		return reason.Reason{Cause: cause, Ends: reason.WhenFixed}, nextMayDo
	}
}

func TestAJobIsAtStakeIfItWaitsForTheNodeAndCannotBeRequeued(t *testing.T) {
	for name, r := range map[string]struct {
		job  cluster.Job
		want cluster.JobID
	}{
		"it is":               {waiting("1", ends, "n1"), "1"},
		"it can be requeued":  {waiting("1", requeues, "n1"), ""},
		"it has started":      {started(waiting("1", ends, "n1")), ""},
		"on another node":     {waiting("1", ends, "n3"), ""},
		"it ends in any case": {waiting("1", ends, "n1", "n2"), ""},
	} {
		teller := teller(r.job)
		teller.NoteLoss("n2", errQuota)
		if got, known := teller.AtStake("n1"); got != r.want || !known {
			t.Errorf("%s: job %q is", name, got)
		}
	}
}

func TestJobsThatEndAreToldWhyInOneMessage(t *testing.T) {
	teller := teller(waiting("1", ends, "n1", "n2"), waiting("2", ends, "n3"), waiting("3", requeues, "n3"))
	teller.NoteLoss("n1", errQuota)
	teller.NoteLoss("n3", errQuota)
	teller.OfLosses(outlook(true))
	want := "slurm-tfe: n[1,3] could not start: " + reason.Words(errQuota) +
		" (held until this is fixed); this job cannot be requeued, so it ends"
	if got := teller.Messages(); len(got) != 1 || len(got[0].Jobs) != 2 || got[0].Text() != want {
		t.Errorf("the messages are %v", got)
	}
}

func TestAJobThatLosesANodeStartsAgainAtOnceOnlyIfThatIsSafe(t *testing.T) {
	for name, r := range map[string]struct {
		job       cluster.Job
		nextMayDo bool
		released  int
	}{
		"it is":                 {waiting("1", requeues, "n1", "n2"), true, 1},
		"the next would fail":   {waiting("1", requeues, "n1"), false, 0},
		"a node of its is up":   {waiting("1", requeues, "n1", "n3"), true, 0},
		"it cannot be requeued": {waiting("1", ends, "n1"), true, 0},
	} {
		teller := teller(r.job, waiting("2", requeues, "n2"), started(waiting("3", requeues, "n1")))
		teller.NoteLoss("n1", errQuota)
		losses := teller.OfLosses(outlook(r.nextMayDo))
		if len(losses) != 1 || losses[0].Nodes.String() != "n1" || len(teller.Released()) != r.released {
			t.Errorf("%s: the losses are %v, and it releases %v", name, losses, teller.Released())
		}
	}
}

func TestWithNoLossTheJobsAreNotAskedFor(t *testing.T) {
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, noon, time.Second)
	if losses := tell.NewTeller(read, false).OfLosses(outlook(true)); losses != nil || read.Needs().Jobs {
		t.Errorf("it found %v, and needs %+v", losses, read.Needs())
	}
}
