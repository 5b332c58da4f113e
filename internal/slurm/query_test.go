package slurm

import (
	"os"
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// The lab tests the real ones. These read what a real Slurm 26.05.3 printed.
func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/26.05/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestNodesOfSlurm2605(t *testing.T) {
	const more = "|n/a|Unknown|none\ngpu[1-2]|mixed+cloud+drain|1798212566|slurm-tfe: a|b\n"
	nodes := parseNodes(sample(t, "sinfo-nodes.txt") + more)
	for name, want := range map[hostlist.Name]struct {
		flags cluster.Flags
		by    cluster.Author
	}{
		"node1": {cluster.Down | cluster.PoweredDown, cluster.Slurm},
		"node2": {cluster.Allocated, cluster.Nobody},
		"node4": {cluster.Drain | cluster.PoweredDown, cluster.Person},
		"node5": {cluster.PoweringDown, cluster.Nobody},
		"node6": {cluster.Allocated | cluster.NotResponding | cluster.PoweringUp, cluster.Nobody},
		"node7": {cluster.Reserved | cluster.Maintenance | cluster.PoweredDown, cluster.Nobody},
		"gpu2":  {cluster.Allocated | cluster.Drain, cluster.Us},
	} {
		if n := nodes[name]; n.Flags != want.flags|cluster.Cloud || n.ClosedBy() != want.by {
			t.Errorf("%s is %+v, closed by %d; want %+v", name, n, n.ClosedBy(), want)
		}
	}
	if nodes["gpu1"].Since.Unix() != 1798212566 || !nodes["node2"].Since.IsZero() {
		t.Errorf("got the times %v and %v", nodes["gpu1"].Since, nodes["node2"].Since)
	}
	if got := nodes["node4"].Reason; len(nodes) != 11 || got != "bad DIMM, State=odd (ticket 4411)" {
		t.Errorf("%d nodes, and node4's reason is %q", len(nodes), got)
	}
}

func TestJobsOfSlurm2605(t *testing.T) {
	jobs, err := parseJobs(sample(t, "squeue.txt"))
	if err != nil || len(jobs) != 5 {
		t.Fatal(jobs, err)
	}
	j := jobs[slices.IndexFunc(jobs, func(j cluster.Job) bool { return j.ID == "5_[1-3]" })]
	if j.Number != "5" || j.Required.String() != "n1" || j.Reason != "ReqNodeNotAvail, May be reserved for other job" {
		t.Errorf("the array is %+v", j)
	}
	if busy := cluster.Busy(jobs).String(); busy != "n2" {
		t.Errorf("busy nodes are %s: a job that only waits does not count", busy)
	}
}

func TestALineOfSqueueThatCannotBeReadIsNotTakenForNoJob(t *testing.T) {
	if jobs, err := parseJobs("7 RUNNING node1\n"); err == nil {
		t.Errorf("got %v", jobs)
	}
}

func TestEndpointsAndReservationsOfSlurm2605(t *testing.T) {
	const more = "NodeName=n9 NodeAddr=n9.lan State=IDLE Reason=x Port=1\n"
	endpoints := parseEndpoints(sample(t, "scontrol-show-node-oneliner.txt")+more, 6818)
	if endpoints["node4"] != (Endpoint{"127.0.0.1", 37587}) || endpoints["n9"] != (Endpoint{"n9.lan", 6818}) {
		t.Errorf("got %v", endpoints)
	}
	r := parseReservations(sample(t, "scontrol-show-reservation-oneliner.txt"))[0]
	if r.Name != "root_1" || r.Nodes.String() != "node7" || !r.Active || !r.Maintenance ||
		r.End.Sub(r.Start).Minutes() != 5 {
		t.Errorf("got %+v", r)
	}
}

func TestAValueOfScontrolKeepsItsSpaces(t *testing.T) {
	const line = "PartitionName=for class AllowGroups=domain users,staff Nodes=n1 TRES=cpu=1,mem=2M\n"
	for key, want := range map[string]string{
		"PartitionName": "for class", "AllowGroups": "domain users,staff", "Nodes": "n1", "TRES": "cpu=1,mem=2M",
	} {
		if got := field(line, key); got != want {
			t.Errorf("%s is %q", key, got)
		}
	}
}

func TestTimeoutsAreFoundInTheWordingOfSlurm2605(t *testing.T) {
	found, err := FindTimeouts("testdata/26.05/slurmctld-power.log", hostlist.Of("node1", "node10"))
	const want = "[2026-12-25T05:24:26.243] node node1 not resumed by ResumeTimeout(12), setting DOWN and POWERED_DOWN"
	if err != nil || len(found) != 1 || found["node1"].Text != want {
		t.Errorf("got %v, %v", found, err)
	}
}

func FuzzOutput(f *testing.F) {
	for _, name := range []string{"squeue.txt", "scontrol-show-reservation-oneliner.txt"} {
		f.Add(sample(f, name))
	}
	f.Add(sample(f, "sinfo-nodes.txt"))
	f.Add("NodeName=a NodeAddr=b Port=2 State=x")
	f.Fuzz(func(t *testing.T, out string) {
		names := hostlist.Set{}
		for name := range parseNodes(out) {
			names.Add(name)
		}
		jobs, _ := parseJobs(out)
		for _, r := range parseReservations(out) {
			names = names.Union(r.Nodes)
		}
		parseEndpoints(out, 1)
		for name := range names.Union(cluster.Busy(jobs)) {
			if err := name.Check(); err != nil {
				t.Fatalf("%q yields %q: %v", out, name, err)
			}
		}
	})
}

func TestAJobHasStartedOnlyIfItMayHaveProcessesOnNodes(t *testing.T) {
	for _, tc := range []struct {
		state, nodes string
		want         cluster.JobState
	}{
		{"EXPEDITING", "", cluster.Pending}, {"REQUEUE_HOLD", "", cluster.Pending},
		{"SPECIAL_EXIT", "n1", cluster.Pending}, {"RESV_DEL_HOLD", "", cluster.Pending},
		{"NOVEL", "", cluster.Pending}, {"NOVEL", "n1", "NOVEL"},
		{"COMPLETING", "", "COMPLETING"}, {"CANCELLED", "", "CANCELLED"},
	} {
		jobs, err := parseJobs("7|" + tc.state + "|all|" + tc.nodes + "||7|1|0|1|1|None\n")
		if err != nil || jobs[0].State != tc.want || jobs[0].Started() == (tc.want == cluster.Pending) {
			t.Errorf("%+v gives %+v, %v", tc, jobs, err)
		}
	}
}
