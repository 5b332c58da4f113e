package pool_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestAStateThatDecideCouldNotHaveMadeIsInvalid(t *testing.T) {
	work := func(name hostlist.Name, s step.Step, mark terraform.Mark) pool.State {
		w := step.Work{Progress: step.Progress{Step: s, Attempt: step.Attempt{Mark: mark}}}
		return pool.State{
			Work:     map[hostlist.Name]step.Work{name: w},
			RunState: pool.RunState{Runs: []runs.Run{{Run: terraform.Run{Mark: "m"}}}},
		}
	}
	if err := work("n1", step.Build, "m").Check(); err != nil {
		t.Fatal(err)
	}
	for name, state := range map[string]pool.State{
		"a bad name":                   work(`n"1`, step.Build, ""),
		"an unknown step":              work("n1", "fly", ""),
		"an unknown run":               work("n1", step.Build, "other"),
		"a run for a boot":             work("n1", step.Boot, "m"),
		"a hold with no cause":         {HoldState: holds.State{Holds: map[hostlist.Name]holds.Hold{"n1": {}}}},
		"trouble with no cause":        {Trouble: &snapshot.Trouble{}},
		"a cluster hold with no cause": {HoldState: holds.State{ClusterHold: &holds.ClusterHold{}}},
		"an ending with no cause":      {RunState: runs.State{Runs: []runs.Run{{Ending: &runs.Ending{}}}}},
	} {
		if state.Check() == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestTheFollowerStaysForAHoldOnTheClusterOrADrainThatIsNotPlaced(t *testing.T) {
	byHand := holds.Hold{Reason: reason.Reason{Ends: reason.ByHand}}
	for _, state := range []pool.State{
		{HoldState: holds.State{ClusterHold: &holds.ClusterHold{}}},
		{HoldState: holds.State{Holds: map[hostlist.Name]holds.Hold{"n1": byHand}}},
	} {
		if state.Idle() {
			t.Errorf("%+v is idle", state)
		}
	}
}

func TestNothingThatWasLearntOfOneWorkspaceIsKeptForAnother(t *testing.T) {
	n1 := hostlist.Of("n1")
	state := pool.State{
		Trouble: &snapshot.Trouble{},
		Orphans: map[hostlist.Name]time.Time{"n1": {}},
		Strays:  n1,
		RunState: pool.RunState{
			Addresses: terraform.Addresses{Instance: "vm"},
			Unblamed:  &runs.Unblamed{},
		},
		HoldState: holds.State{ClusterHold: &holds.ClusterHold{}},
		VMState:   pool.VMState{VanishedVMs: n1},
	}
	state.ForgetWorkspace()
	if !reflect.DeepEqual(state, pool.State{}) {
		t.Errorf("it keeps %+v", state)
	}
}

func TestOnlyANodeWithWorkTakesItsVMsRecordToAnotherWorkspace(t *testing.T) {
	before := pool.State{Work: map[hostlist.Name]step.Work{"n1": {Progress: step.Progress{Step: step.Destroy}}}}.Clone()
	before.Records.Set("n1", vm.Ours, time.Now())
	before.Records.Set("n2", vm.Ours, time.Now())
	after := before
	after.ForgetWorkspace()
	if kept := hostlist.Keys(after.Records); kept.String() != "n1" || len(before.Records) != 2 {
		t.Errorf("it keeps those of %s, and a copy of the state has %v", kept, before.Records)
	}
}
