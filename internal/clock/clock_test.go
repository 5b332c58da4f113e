package clock_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestRewindFindsEveryTimeAndLeavesItsArgumentAlone(t *testing.T) {
	type inner struct{ At time.Time }
	type state struct {
		Past      time.Time
		Pointer   *inner
		List      []inner
		Map       map[string]inner
		Fixed     time.Time            `clock:"fixed"`
		Forgotten map[string]time.Time `clock:"forget"`
	}
	past, future := noon.Add(-time.Hour), noon.Add(time.Hour)
	with := func(at, forgotten time.Time) state {
		return state{
			Past: past, Pointer: &inner{at}, List: []inner{{at}}, Map: map[string]inner{"a": {at}}, Fixed: future,
			Forgotten: map[string]time.Time{"a": forgotten, "b": past},
		}
	}
	given := with(future, future)
	rewound := clock.Rewind(given, noon)
	if diff := cmp.Diff(with(noon, time.Time{}), rewound) + cmp.Diff(with(future, future), given); diff != "" {
		t.Error(diff)
	}
}

func TestEarlierIgnoresAZeroTime(t *testing.T) {
	evening := noon.Add(6 * time.Hour)
	for _, pair := range [][2]time.Time{{noon, evening}, {evening, noon}, {noon, {}}, {{}, noon}} {
		if got := clock.Earlier(pair[0], pair[1]); !got.Equal(noon) {
			t.Errorf("the earlier of %v is %v", pair, got)
		}
	}
}
