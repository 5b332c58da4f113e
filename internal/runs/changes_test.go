package runs_test

import (
	"fmt"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestWhatARunHasDoneIsPassedOnThoughItsLogCannotBeRead(t *testing.T) {
	applied, errored := becomes(terraform.Applied), becomes(terraform.Errored)
	destroys, nobodyWaits := carries(step.Destroy, n1), func(s *scene) { delete(s.work, n1) }
	for name, r := range map[string]struct {
		given given
		want  string // the VMs that are built, gone, and perhaps built
	}{
		"a build":                     {given{applied, followed, after(m), noLog, lists(n1)}, "n1||"},
		"a destroy":                   {given{destroys, applied, followed, after(m), noLog, lists()}, "|n1|"},
		"a build that was dropped":    {given{nobodyWaits, applied}, "n1||"},
		"a destroy that was dropped":  {given{destroys, nobodyWaits, applied}, "|n1|"},
		"a dropped build that failed": {given{nobodyWaits, errored}, "||n1"},
	} {
		s := newScene(r.given...)
		changes := s.Follow().Changes
		if len(changes) != 1 || fmt.Sprintf("%s|%s|%s", changes[0].Built, changes[0].Gone, changes[0].Tried) != r.want {
			t.Errorf("%s: got %+v", name, changes)
		}
	}
}
