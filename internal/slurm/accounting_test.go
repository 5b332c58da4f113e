package slurm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestAllocationsHaveTheirWeightOnEachNode(t *testing.T) {
	all, err := parseAllocations(`1|9|COMPLETED|1798519925|1798519929|node1|billing=3,cpu=3,node=1|ada|physics
2|9|CANCELLED by 0|1798519925|1798519929|gpu1,node[3,7]|billing=6,cpu=6,node=3|ada|a|b
3|9|TIMEOUT|1798519925|1798519929|gpu1|billing=40,cpu=1,gres/gpu=1,node=1|ada|
4|9|RUNNING|1798519932|Unknown|node6|cpu=2,node=1|bob|physics
5|9|PENDING|Unknown|Unknown|None assigned||bob|physics
6|9|CANCELLED by 0|None|1798519932|None assigned||bob|physics
`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, a := range all {
		got = append(got, fmt.Sprintf("%s %g %s %q, running %t, finished %t",
			a.Nodes, a.Weight, a.User, a.Account, a.End.IsZero(), a.Finished))
	}
	want := []string{
		`node1 3 ada "physics", running false, finished true`,
		`gpu1,node[3,7] 2 ada "a|b", running false, finished false`,
		`gpu1 40 ada "", running false, finished true`, `node6 2 bob "physics", running true, finished false`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALineOfSacctThatCannotBeReadIsNotSkipped(t *testing.T) {
	if _, err := parseAllocations("1798519925|17985"); err == nil || !strings.Contains(err.Error(), "cannot read") {
		t.Errorf("it gives %v", err)
	}
}

func TestOnlyAJobThatHasEndedHasItsEndFromSlurmctld(t *testing.T) {
	got := parseEnds("1|9|RUNNING|1798519999\n2|9|COMPLETED|1798519929\n3|9|PENDING|N/A\n")
	want := map[submission]time.Time{{"1", "9"}: {}, {"2", "9"}: time.Unix(1798519929, 0)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
