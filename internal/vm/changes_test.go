package vm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func noteBuilt(state *vm.State, run int, nodes string) {
	built, _ := hostlist.Expand(nodes)
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, time.Unix(int64(run), 0), time.Second)
	vm.NewKeeper(state, read, nil, nil).NoteChange(vm.Change{Run: terraform.RunID(fmt.Sprint(run)), Built: built})
}

func TestARunsChangeToAVMIsNotedOnce(t *testing.T) {
	var state vm.State
	for _, nodes := range []string{"cpu1", "cpu1", "cpu[1-2]"} {
		noteBuilt(&state, 1, nodes)
	}
	if c := state.Changes; len(c) != 2 || c[1].Built.String() != "cpu2" {
		t.Errorf("the changes are %+v", c)
	}
}

func TestOnlyTheLatestChangesAreKept(t *testing.T) {
	for nodes, want := range map[string]int{"cpu1": 100, "cpu[1-1000]": 10} {
		var state vm.State
		for run := range 120 {
			noteBuilt(&state, run, nodes)
		}
		if c := state.Changes; len(c) != want || c[want-1].Run != "119" {
			t.Errorf("%d changes of %s are kept", len(c), nodes)
		}
	}
}

func TestAFailedRunHasBuiltAVMThatALaterOneDestroys(t *testing.T) {
	ended := time.Unix(1, 0)
	state := vm.State{Changes: []vm.Change{
		{Run: "failed", At: ended, Tried: hostlist.Of("cpu1", "cpu2", "cpu3")},
		{Run: "later", Built: hostlist.Of("cpu2")},
	}}
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, time.Unix(9, 0), time.Second)
	vm.NewKeeper(&state, read, nil, nil).NoteExisted(hostlist.Of("cpu1", "cpu2"))
	if c := state.Changes[2:]; len(c) != 1 || c[0].Built.String() != "cpu1" || !c[0].At.Equal(ended) {
		t.Errorf("the new changes are %+v", c)
	}
}
