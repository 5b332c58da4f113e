package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestWorkTurnsRoundFromWhereItHasCome(t *testing.T) {
	play(t, func(n *Node) { n.HeadFor(Up) }, []row{
		{"a destroy keeps its run", Destroy, given{inRun, inSync, closed, force}, Replace, want{loses(closed, force)}},
		{"a VM that is gone needs no check", Release, given{destroyed}, Build, want{loses(destroyed)}},
		{"a kept VM is old", Keep, nil, CheckUp, want{gains(oldVM)}},
		{"so is one that was to be checked", CheckDown, nil, CheckUp, want{gains(oldVM)}},
		{"nothing is known", Release, nil, CheckUp, nil},
	})
	play(t, func(n *Node) { n.HeadFor(Down) }, []row{
		{"a VM that is being built may yet register", Build, given{inRun},
			Destroy, want{runLookedAt, gains(unregistered), loses(inRun)}},
		{"it is ours, even if its build began in this turn", Build, given{noRecord},
			Destroy, want{runLookedAt, gains(unregistered), records(vm.Ours)}},
		{"a record that it has stays", Build, given{standing(vm.GivenUp)},
			Destroy, want{runLookedAt, gains(unregistered)}},
		{"a VM that is gone stays gone", Release, given{destroyed, force}, Release, want{loses(force)}},
	})
}
