package holds_test

import (
	"testing"
	"time"
)

func TestTheThirdNewVMInARowThatCannotBeReachedHoldsItsKind(t *testing.T) {
	silent := func(s *scene) { s.CountUnreachable("n2") }
	registers := func(s *scene) { s.NoteReady("n2") }
	for name, r := range map[string]struct {
		before given
		want   time.Duration
	}{
		"the second":                 {given{silent}, 0},
		"the third":                  {given{silent, registers, silent, registers}, 10 * m},
		"the fourth":                 {given{silent, silent, silent}, 20 * m},
		"one has worked in between":  {given{silent, silent, func(s *scene) { s.NoteWorking("n2") }}, 0},
		"one of another kind worked": {given{silent, silent, func(s *scene) { s.NoteWorking("gpu1") }}, 10 * m},
		"a person has recovered it":  {given{silent, silent, func(s *scene) { s.Recover("n2") }}, 0},
		"days have passed":           {given{silent, silent, after(48 * time.Hour)}, 0},
		"holds are off":              {given{noHoldOff, silent, silent}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(r.before...)
			s.CountUnreachable("n2")
			s.Review(s.node)
			if s.Held(n1) != (r.want > 0) || s.Held(n1) && s.heldFor(n1) != r.want {
				t.Errorf("the holds are %+v, want one of %v", s.state.Holds, r.want)
			}
		})
	}
}
