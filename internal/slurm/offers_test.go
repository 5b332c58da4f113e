package slurm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// mixedCluster has two nodes of each kind, for jobs that spread.
func mixedCluster() lab.Options {
	opts := lab.Options{
		Nodes: "small[1-2],big[1-2],mig[1-2],gpu[1-2]", Hardware: map[string]string{},
		Conf: []string{
			"SelectTypeParameters=CR_Core_Memory", "GresTypes=gpu,disk", "DefMemPerCPU=256",
			"PartitionName=hidden Nodes=small[1-2],mig[1-2] Hidden=YES", "PartitionName=large Nodes=big[1-2]",
		},
	}
	for kind, hardware := range map[string]string{
		"small": "CPUs=2 RealMemory=4000 Features=cpu,intel",
		"big":   "CPUs=8 RealMemory=32000 Features=cpu,amd,fast",
		"mig":   "CPUs=4 RealMemory=16000 Features=gpu,amd Gres=gpu:a100:2,gpu:1g.5gb:1,disk:no_consume:4K",
		"gpu":   "CPUs=4 RealMemory=8000 Features=gpu,intel Gres=gpu:t4:1",
	} {
		opts.Hardware[kind+"1"], opts.Hardware[kind+"2"] = hardware, hardware
	}
	return opts
}

// requests has the options of a job in each line.
const requests = `--requeue
-p hidden
-p hidden,large
-C cpu
-C intel|fast
-C cpu&amd
-C cpu,amd
-C intel|amd&gpu
-C gpu&amd|intel
-C (intel&gpu)|fast
-C [intel|fast]
-C gpu*2 -N2
--gres=gpu
--gres=gpu:2
--gres=gpu:t4:1
--gres=gpu:a100,disk:2K
--gpus=1
--gpus=a100:1
--gpus=2 -N2
--gpus=2
--gpus=2 -n2
--gpus-per-node=1g.5gb:1
--gpus-per-task=2 -n1
--mem=0
--mem=8000
--mem=9G
--mem=6G -N2 -n4
--mem-per-cpu=3G -c2
--mem-per-cpu=3G -n2 -N2
--mem-per-gpu=9G --gpus=1
-c3
-n4
-n4 -N2
--ntasks-per-node=3 -c2
--mincpus=5
`

// vagueRequests are those for which we may count more nodes than Slurm does, but never fewer.
const vagueRequests = `--gpus=3 -N1
--gpus-per-task=1 -n2 -N1
--gpus-per-task=1 --ntasks-per-node=2 -n2
--mem-per-cpu=3G -n2 -N1
-n4 -N1
--prefer=gpu
--prefer=fast -C amd
`

func (c bareCluster) slurm(program string, args ...string) string {
	c.t.Helper()
	out, err := c.Slurm(c.t.Context(), program, args...)
	c.check(err)
	return out
}

func (c bareCluster) submit(options ...string) cluster.JobID {
	c.t.Helper()
	id, err := c.Submit(c.t.Context(), "true", options...)
	c.check(err)
	return cluster.JobID(id)
}

// scheduled returns the jobs that have not ended, once the scheduler has looked at them all.
func (c bareCluster) scheduled() (jobs []cluster.JobRecord) {
	c.t.Helper()
	isNew := func(job cluster.JobRecord) bool { return job.State == cluster.Pending && job.Reason == "None" }
	var err error
	if !lab.Await(c.t.Context(), time.Minute, func() bool {
		jobs, err = c.client.JobRecords(c.t.Context())
		return err == nil && !slices.ContainsFunc(jobs, isNew)
	}) {
		c.t.Fatal(jobs, err)
	}
	return slices.DeleteFunc(jobs, cluster.JobRecord.Ended)
}

func TestAJobCanUseTheNodesOnWhichSlurmAcceptsIt(t *testing.T) {
	c := startBareWith(t, mixedCluster())
	all, submitted := c.client.conf.Nodes, map[cluster.JobID]string{}
	c.check(c.client.SetState(t.Context(), all, cluster.SetDrain, "so that the jobs wait"))
	for request := range strings.Lines(requests + vagueRequests) {
		submitted[c.submit(strings.Fields(request)...)] = request
	}
	jobs := c.scheduled()
	offers, err := c.client.Offers(t.Context())
	if err != nil || len(jobs) != len(submitted) {
		t.Fatal(jobs, err)
	}
	for _, job := range jobs {
		request := submitted[job.ID]
		want := hostlist.Set{}
		for _, kind := range []hostlist.Name{"small", "big", "mig", "gpu"} {
			nodes := hostlist.Of(kind+"1", kind+"2")
			options := append(strings.Fields(request), "--exclude="+all.Without(nodes).String())
			if _, err := c.Submit(t.Context(), "true", options...); err == nil {
				want = want.Union(nodes)
			}
		}
		got, isVague := offers.UsableBy(job), slices.Contains(slices.Collect(strings.Lines(vagueRequests)), request)
		if len(want.Without(got)) > 0 || len(got) > len(want) && !isVague {
			t.Errorf("%sgot %s, but Slurm accepts %s; it needs %+v", request, got, want, job.Needs)
		}
	}
}

func TestAJobCanUseTheReservedNodesThatSlurmGivesIt(t *testing.T) {
	c := startBareWith(t, lab.Options{Nodes: "free1,class1,magnet1,flex1,theirs1,part1,later1", CPUs: 8})
	me := c.Opts.User.Username
	for name, options := range map[string]string{
		"Stat 101":      "nodes=class1 users=" + me,
		"magnet":        "nodes=magnet1 flags=magnetic users=daemon," + me,
		"flex":          "nodes=flex1 flags=flex users=" + me,
		"a Nodes=free1": "nodes=theirs1 flags=magnetic users=daemon",
		"part":          "nodes=part1 corecnt=4 users=daemon",
		"later":         "nodes=later1 starttime=now+1days users=daemon",
	} {
		create := []string{"create", "reservation", "reservationname=" + name, "starttime=now", "duration=600"}
		c.slurm("scontrol", append(create, strings.Fields(options)...)...)
	}
	for _, option := range []string{"--requeue", "--reservation=Stat 101", "--reservation=flex"} {
		for name := range c.client.conf.Nodes {
			_, _ = c.Submit(t.Context(), "true", option, "--time=5", "-w", string(name)) // it may refuse the node
		}
	}
	jobs := c.scheduled()
	offers, err := c.client.Offers(t.Context())
	c.check(err)
	misjudged := func(job cluster.JobRecord) bool {
		return (len(offers.UsableBy(job)) > 0) != (job.State != cluster.Pending)
	}
	// A job can get a reason from the main scheduler, and then its node from the backfill.
	lab.Await(t.Context(), time.Minute, func() bool {
		jobs = c.scheduled()
		return !slices.ContainsFunc(jobs, misjudged)
	})
	for _, job := range jobs {
		if misjudged(job) {
			t.Errorf("with %s, a job for %s is %s (%s), but we say that it can use %q",
				job.Reservations, job.Required, job.State, job.Reason, offers.UsableBy(job))
		}
	}
}

func TestAJobHasItsOwnerAndCannotUseTheNodesThatItExcludes(t *testing.T) {
	c := startBare(t)
	c.submit("--hold", "--array=1-3", "--exclude=node[1,3]")
	job := c.scheduled()[0]
	offers, err := c.client.Offers(t.Context())
	if got := offers.UsableBy(job).String(); got != "node[2,4]" || job.User != c.Opts.User.Username {
		t.Errorf("the job of %s can use %s, %v", job.User, got, err)
	}
}
