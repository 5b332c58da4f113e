package step

import (
	"testing"
)

func TestRetainLastsUntilTheNodeIsInThePoolAndFreeOfOurDrain(t *testing.T) {
	advance(t, []row{
		{"it is", Retain, given{inSync}, Done, nil},
		{"not in the pool", Retain, nil, Retain, nil},
		{"drained by us", Retain, given{inSync, ourDrain}, Retain, want{undrain}},
		{"for a keep", Retain, given{inSync, ourDrain, keptFromJobs}, Done, nil},
		{"drained by a person", Retain, given{inSync, personsDrain}, Done, nil},
		{"down", Retain, given{inSync, ourDown}, Done, nil},
	})
	play(t, (*Node).LeaveRunning, []row{
		{"a kept VM may have left the pool", Keep, nil, Retain, nil},
		{"one that was only checked may be static", CheckDown, nil, Retain, want{gains(inSync)}},
		{"a pool node may have left it in earlier work", CheckDown, given{verified}, Retain, nil},
		{"one that has just booted is in it", Boot, given{verified}, Retain, want{gains(inSync)}},
	})
}
