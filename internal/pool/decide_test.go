package pool

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

var sameWork = cmp.Comparer(func(a, b step.Work) bool { return reflect.DeepEqual(a, b) })

func TestTheSameInputGivesTheSamePlanAndIsLeftAsItWas(t *testing.T) {
	// Nodes of one kind fail in different words, any of which could go in the kind's hold.
	input := func() (State, snapshot.Snapshot) {
		run := runs.Run{
			Run: terraform.Run{Mark: "m", ID: "run-1", Status: terraform.Errored, Build: hostlist.Set{}}, Ended: noon,
		}
		nodes, work := cluster.Nodes{"n0": {Flags: cluster.PoweredDown}}, map[hostlist.Name]step.Work{}
		report := terraform.Report{Failed: map[hostlist.Name]*fault.Cause{}}
		for i := range 9 {
			name := hostlist.Name(fmt.Sprint("n", i+1))
			run.Build.Add(name)
			nodes[name], report.Failed[name] = cluster.Node{Flags: cluster.PoweringUp}, fault.New(fault.Capacity,
				"no room for %s", name)
			work[name] = step.Work{Progress: step.Progress{Step: step.Build, Attempt: step.Attempt{Mark: "m"}}}
		}
		return State{Work: work, RunState: RunState{Runs: []runs.Run{run}}}, snapshot.Snapshot{
			Nodes: snapshot.Learn(nodes, nil), Jobs: snapshot.Learn([]cluster.Job{}, nil),
			Reports: map[terraform.Mark]snapshot.Fact[terraform.Report]{"m": snapshot.Learn(report, nil)},
		}
	}
	policy := Policy{PollInterval: time.Second, HoldOff: time.Minute}
	state, seen := input()
	first := Decide(state, seen, policy, noon)
	for range 30 {
		if diff := cmp.Diff(first, Decide(state, seen, policy, noon), sameWork); diff != "" ||
			first.State.Holds["n0"].Cause == nil {
			t.Fatal(diff, first)
		}
	}
	wantState, wantSeen := input()
	anyOffers := cmp.AllowUnexported(cluster.Offers{})
	if diff := cmp.Diff(wantState, state, sameWork) + cmp.Diff(wantSeen, seen, anyOffers); diff != "" {
		t.Error(diff)
	}
}
