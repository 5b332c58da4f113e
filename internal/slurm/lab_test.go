package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
)

// bareCluster is a real slurmctld whose nodes never boot, and a client for it.
type bareCluster struct {
	*lab.Lab
	client *Client
	t      *testing.T
}

func startBare(t *testing.T, conf ...string) bareCluster {
	return startBareWith(t, lab.Options{Conf: conf})
}

func startBareWith(t *testing.T, opts lab.Options) bareCluster {
	t.Parallel()
	need.Programs(t, "slurmctld", "sinfo")
	opts.NoHooks = true
	l, err := lab.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	c := bareCluster{Lab: l, t: t}
	t.Cleanup(func() { c.check(l.Close()) })
	read, err := ReadConf(l.Path("etc/slurm.conf"))
	c.check(err)
	c.client = NewClient(read, "")
	return c
}

func (c bareCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// awaitJobs returns the jobs, by id, once that many of them wait for their nodes to boot.
func (c bareCluster) awaitJobs(count int) []cluster.Job {
	c.t.Helper()
	var jobs []cluster.Job
	var err error
	if !lab.Await(c.t.Context(), time.Minute, func() bool {
		jobs, err = c.client.Jobs(c.t.Context())
		other := func(j cluster.Job) bool { return j.State != cluster.Configuring }
		return len(jobs) == count && !slices.ContainsFunc(jobs, other)
	}) {
		c.t.Fatal(jobs, err)
	}
	slices.SortFunc(jobs, func(a, b cluster.Job) int { return strings.Compare(string(a.ID), string(b.ID)) })
	return jobs
}

func TestAnInteractiveJobIsKnownAndToldAtItsTerminal(t *testing.T) {
	c := startBare(t)
	terminal, err := os.Create(filepath.Join(t.TempDir(), "terminal"))
	c.check(err)
	defer terminal.Close()
	for i, program := range []string{"salloc", "srun"} {
		cmd := c.Command(t.Context(), program, "true")
		cmd.Stderr = terminal
		c.check(cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it
		job := c.awaitJobs(i + 1)[i]
		if !job.Interactive || !job.NoRequeue {
			t.Errorf("%s gives %+v", program, job)
		}
		if !lab.Await(t.Context(), time.Minute, func() bool { // it may not listen yet, and is told only news
			c.check(c.client.TellJobs(t.Context(), saying(fmt.Sprint("no room at ", time.Now().UnixNano()), job)))
			shown, _ := os.ReadFile(terminal.Name())
			return strings.Contains(string(shown), program+": no room")
		}) {
			t.Errorf("%s shows nothing", program)
		}
	}
}

func TestAMessageForAnArraysTaskReachesOnlyThatTask(t *testing.T) {
	c := startBare(t)
	for _, options := range [][]string{{"--array=1-2"}, {"--no-requeue", "--nodes=2"}} {
		_, err := c.Submit(t.Context(), "true", options...)
		c.check(err)
	}
	jobs := c.awaitJobs(3)
	if task, plain := jobs[0], jobs[2]; task.NoRequeue || task.Interactive ||
		!plain.NoRequeue || plain.Interactive || plain.NodeCount != 2 || plain.Submitted.IsZero() {
		t.Errorf("got %+v", jobs)
	}
	// The last task has the array's own number, and goes last so that it would overwrite the first.
	for _, task := range jobs[:2] {
		c.check(c.client.TellJobs(t.Context(), saying("for-"+string(task.ID), task)))
	}
	for _, task := range jobs[:2] {
		shown, err := c.Slurm(t.Context(), "scontrol", "show", "job", string(task.ID))
		if !strings.Contains(shown, fmt.Sprint("AdminComment=for-", task.ID)) {
			t.Errorf("%s shows %s, %v", task.ID, shown, err)
		}
	}
}

func TestAJobThatHasEndedDoesNotFailTheRestOfItsList(t *testing.T) {
	c := startBare(t, "PartitionName=shared Nodes=ALL OverSubscribe=FORCE:4")
	for _, option := range []string{"--requeue", "--array=1-3", "--requeue"} {
		_, err := c.Submit(t.Context(), "true", "--partition=shared", option)
		c.check(err)
	}
	jobs := c.awaitJobs(5)
	_, err := c.Slurm(t.Context(), "scancel", "1", "2_2")
	c.check(err)
	forgotten := []cluster.Job{{ID: "100"}, {ID: "101_1"}}
	c.check(c.client.SetState(t.Context(), hostlist.Of("node1", "node2", "node3", "node4"), cluster.SetDrain, "x"))
	c.check(c.client.SetState(t.Context(), hostlist.Of("node1", "node2", "node3", "node4"),
		cluster.SetPowerDownForce, "x"))
	const message = `it's full jobid=1 é`
	c.check(c.client.TellJobs(t.Context(), saying(message, append(forgotten, jobs...)...)))
	_ = c.client.ReleaseJobs(t.Context(), append(forgotten, jobs...))
	for _, job := range []cluster.Job{jobs[1], jobs[3], jobs[4]} {
		shown, err := c.Slurm(t.Context(), "scontrol", "show", "job", string(job.ID))
		c.check(err)
		starts := parseTime(field(strings.Join(strings.Fields(shown), " "), "EligibleTime"))
		if !strings.Contains(shown, "AdminComment="+message) || starts.After(time.Now().Add(time.Minute)) {
			t.Errorf("%s shows %s", job.ID, shown)
		}
	}
}

func TestANodesReasonHasItsTime(t *testing.T) {
	c := startBare(t)
	before := time.Now().Truncate(time.Second)
	c.check(c.client.SetState(t.Context(), hostlist.Of("node1"), cluster.SetDrain, "a|b:   c"))
	nodes, err := c.client.Nodes(t.Context())
	n := nodes["node1"]
	if n.Reason != "a|b:   c" || n.Since.Before(before) || n.Since.After(time.Now()) || !nodes["node2"].Since.IsZero() {
		t.Errorf("got %+v, %v", nodes, err)
	}
}

func TestACloudNodeInNoPartitionIsShownWithItsReason(t *testing.T) {
	c := startBare(t)
	_, err := c.Slurm(t.Context(), "scontrol", "update", "partitionname=all", "nodes=node[2-4]")
	c.check(err)
	c.check(c.client.SetState(t.Context(), hostlist.Of("node1", "node2"), cluster.SetDrain, "a [b@c] State=d"))
	_, err = c.Slurm(t.Context(), "scontrol", "update", "nodename=node1", "comment=rack 4")
	c.check(err)
	c.client.conf.CloudNodes.Add("unloaded1")
	nodes, err := c.client.Nodes(t.Context())
	if len(nodes) != 4 || nodes["node1"] != nodes["node2"] || nodes["node1"].Reason != "a [b@c] State=d" {
		t.Errorf("got %+v, %v", nodes, err)
	}
}
