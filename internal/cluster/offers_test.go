package cluster

import (
	"fmt"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// The tests of package slurm compare most rules with a real Slurm. These are for the rest.

func set(list string) hostlist.Set {
	nodes, _ := hostlist.Expand(list)
	return nodes
}

func pendingJob() JobRecord {
	return JobRecord{User: "ana", Job: Job{State: Pending, Partitions: []string{"all"}, NodeCount: 1}}
}

func TestACountBindsOnlySomeOfAJobsNodes(t *testing.T) {
	for _, c := range []struct {
		constraint Constraint
		nodeCount  int
		want       bool
	}{
		{"[cpu*1&gpu*1]", 2, true},
		{"[(cpu&amd)*1&gpu*1]", 2, false},
		{"[big*1&gpu*1]", 2, false},
		{"[big*1&gpu*1]", 3, true},
		{"gpu*1", 2, true},
	} {
		if got := c.constraint.allows([]string{"cpu", "intel"}, c.nodeCount); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAConstraintThatCannotBeReadAllowsEveryNode(t *testing.T) {
	for _, constraint := range []Constraint{"gpu&", "(gpu", "gpu)", "!cpu", "gpu big", "gpu*", "[gpu)", "gpu&é"} {
		if !constraint.allows([]string{"cpu"}, 1) {
			t.Errorf("%s allows no node", constraint)
		}
	}
}

func TestANodesGresCountWhateverSocketsTheyHave(t *testing.T) {
	const has Gres = "gpu:a100:2(S:0,1),gpu:t4:1(S:0-1),shard:8(S:0)"
	if !has.hasAll("gres/gpu:3,gres/shard=8") || has.hasAll("gres/gpu:a100:3") {
		t.Errorf("got %+v", has.resources())
	}
}

func TestAReservationKeepsAJobOffItsNodesOnlyIfThatIsSure(t *testing.T) {
	for name, c := range map[string]struct {
		Reservation
		named            bool
		usable, reserved string
	}{
		"not magnetic":    {Reservation{Accounts: []string{"stat"}}, false, "n2", "n1"},
		"for an account":  {Reservation{Accounts: []string{"stat"}, Magnetic: true}, false, "n[1-2]", ""},
		"for all but bob": {Reservation{Users: []string{"-bob"}, Magnetic: true}, false, "n[1-2]", ""},
		"for all but her": {Reservation{Users: []string{"-bob", "-ana"}, Magnetic: true}, false, "n2", "n1"},
		"named":           {Reservation{}, true, "n1", ""},
	} {
		c.Name, c.Nodes, c.Active = "class", set("n1"), true
		offers := NewOffers([]Offer{{Partition: "all", Nodes: set("n[1-2]")}}, []Reservation{c.Reservation}, nil)
		job := pendingJob()
		if c.named {
			job.Reservations = []string{"class"}
		}
		usable, reserved := offers.UsableBy(job).String(), offers.ReservedFrom(job).String()
		if usable != c.usable || reserved != c.reserved {
			t.Errorf("%s: it can use %q, and %q is reserved for others", name, usable, reserved)
		}
	}
}

func TestNamedNodesLimitAJobOnlyIfTheyAreAllThatItNeeds(t *testing.T) {
	offers, job := NewOffers([]Offer{{Partition: "all", Nodes: set("n[1-3]")}}, nil, nil), pendingJob()
	job.Required = set("n2")
	for count, want := range map[int]string{1: "n2", 2: "n[1-3]"} {
		job.NodeCount = count
		if got := offers.UsableBy(job).String(); got != want {
			t.Errorf("for %d nodes it can use %s", count, got)
		}
	}
}

// BenchmarkUsableBy has one job as its baseline.
func BenchmarkUsableBy(b *testing.B) {
	all := []Offer{
		{Partition: "all", Nodes: set("cpu[1-4000]"), MemoryMB: 4000, Features: []string{"cpu"}},
		{Partition: "all", Nodes: set("gpu[1-1000]"), MemoryMB: 4000, Features: []string{"gpu"}, Gres: "gpu:1"},
	}
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint(count, " jobs"), func(b *testing.B) {
			job := pendingJob()
			job.Needs = Needs{Constraint: "cpu|gpu", MemoryMB: 256}
			for b.Loop() {
				offers := NewOffers(all, nil, nil)
				for range count {
					offers.UsableBy(job)
				}
			}
		})
	}
}
