package cluster

import "testing"

func TestSuspendExcStatesMatchesOnlyNodesInThoseStates(t *testing.T) {
	for _, tc := range []struct {
		excluded, state string
		want            bool
	}{
		{"DOWN,RESERVED", "idle+cloud+reserved", true}, {"planned", "idle+planned", true},
		{"MAINT", "idle+maintenance+reserved", true}, {"MAINT", "idle+reserved", false},
		{"FAIL", "idle+fail", true}, {"FAIL", "idle+drain", false}, {"", "idle+cloud", false},
	} {
		if got := (Node{Flags: ParseFlags(tc.state)}).Is(ParseExcludedStates(tc.excluded)); got != tc.want {
			t.Errorf("%+v gives %t", tc, got)
		}
	}
}
