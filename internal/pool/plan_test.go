package pool_test

import (
	"reflect"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestLeavingANodeOutKeepsTheActionsThatDoNotDestroyIt(t *testing.T) {
	n1, n2 := terraform.Run{Destroy: hostlist.Of("n1")}, terraform.Run{Destroy: hostlist.Of("n2")}
	kept := []runs.Action{{Kind: runs.Discard, Run: n1}, {Kind: runs.Confirm, Run: n2}}
	plan := pool.Plan{Actions: append([]runs.Action{{Kind: runs.Confirm, Run: n1}}, kept...)}
	plan.LeaveOut(hostlist.Of("n1"), pool.Policy{})
	if !reflect.DeepEqual(plan.Actions, kept) {
		t.Errorf("the actions are %+v", plan.Actions)
	}
}

func TestAPlanActsIfItChangesSlurmOrTheWorkspace(t *testing.T) {
	for _, test := range []struct {
		plan         pool.Plan
		acts, writes bool
	}{
		{pool.Plan{}, false, false},
		{pool.Plan{Probe: hostlist.Of("n1")}, true, false},
		{pool.Plan{Run: &pool.NewRun{}}, true, true},
		{pool.Plan{Pool: pool.Change{New: hostlist.Of("n1")}}, true, true},
	} {
		if test.plan.Acts() != test.acts || test.plan.Writes() != test.writes {
			t.Errorf("%+v: got otherwise", test)
		}
	}
}
