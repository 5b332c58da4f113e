package vm_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestAVMThatWasBuiltIsUntrackedUnlessSomethingShowsThatItIsGone(t *testing.T) {
	type move func(*vm.Keeper)
	look := func(at vm.Whereabouts) move { return func(k *vm.Keeper) { k.Track("n1", at, 3*time.Minute) } }
	var (
		built     move = func(k *vm.Keeper) { k.NoteBuilt("n1", false) }
		unsaved   move = func(k *vm.Keeper) { k.NoteBuilt("n1", true) }
		destroyed move = func(k *vm.Keeper) { k.NoteDestroyed("n1") }
		notFound  move = func(k *vm.Keeper) { k.NoteAbsent("n1") }
		vanished  move = func(k *vm.Keeper) { k.NoteVanished("n1", true) }
		lookedFor move = func(k *vm.Keeper) { k.NoteLookedFor("n1") }

		listed    = look(vm.Whereabouts{IsNode: true, Registered: true, InPool: true, HasVM: true})
		lagging   = look(vm.Whereabouts{IsNode: true, InPool: true, HasVM: true})
		missing   = look(vm.Whereabouts{IsNode: true, InPool: true})
		takenAway = look(vm.Whereabouts{IsNode: true})
		noNode    = look(vm.Whereabouts{InPool: true})
	)
	for name, r := range map[string]struct {
		moves []move // a minute apart
		want  bool
	}{
		"it never had a VM":                  {[]move{missing, missing, missing, missing, notFound}, false},
		"only a late list showed one":        {[]move{lagging, missing, missing, missing, missing}, false},
		"the list may lag":                   {[]move{unsaved, missing}, false},
		"its state was never saved":          {[]move{unsaved, missing, missing}, true},
		"and its name has left the pool":     {[]move{unsaved, takenAway, takenAway}, true},
		"and our destroy does not find it":   {[]move{unsaved, notFound}, true},
		"it was saved after all":             {[]move{unsaved, missing, listed, notFound}, false},
		"our run destroys it":                {[]move{unsaved, destroyed, missing, missing}, false},
		"someone else's run was first":       {[]move{built, notFound}, false},
		"someone takes it away":              {[]move{listed, takenAway, missing, missing, missing, missing}, false},
		"it may have left the code":          {[]move{listed, missing, missing, missing}, false},
		"it has left the code":               {[]move{listed, missing, noNode, noNode, noNode}, false},
		"it has left the state":              {[]move{listed, missing, missing, missing, missing}, true},
		"and is suspended before that shows": {[]move{built, missing, missing, notFound}, true},
		"the list lagged before its suspend": {[]move{built, missing, notFound}, false},
		"the cloud has shown it vanished":    {[]move{unsaved, vanished, missing, missing}, false},
		"it gets another VM":                 {[]move{unsaved, notFound, built, listed, destroyed}, true},
		"a person has looked":                {[]move{unsaved, notFound, lookedFor, missing, missing}, false},
		"and it is not missed again":         {[]move{unsaved, missing, missing, lookedFor, missing}, false},
	} {
		t.Run(name, func(t *testing.T) {
			state, now, told := vm.State{}.Clone(), noon, false
			for _, do := range r.moves {
				now = now.Add(time.Minute)
				log, read := event.NewLog(now), snapshot.NewReader(snapshot.Snapshot{}, nil, now, time.Second)
				do(vm.NewKeeper(&state, read, log, hostlist.Set{}.Has))
				told = told || len(log.Events()) > 0
			}
			if got := len(state.Untracked) > 0; got != r.want || got && !told {
				t.Errorf("it is untracked: %t; that was told: %t", got, told)
			}
		})
	}
}
