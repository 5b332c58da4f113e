package diagnose

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestTimesAreTheMedianAndThe95thPercentileOfEachKind(t *testing.T) {
	events := []event.Event{{Kind: event.Ready, Nodes: hostlist.Of("cpu1")}} // already up: it has no times
	for i := range 20 {
		events = append(events, event.Event{
			Kind: event.Ready, Nodes: hostlist.Of("cpu1"),
			Timing: event.Timing{Queue: 1, Apply: 2, Boot: float64(20 - i)},
		})
	}
	events = append(events, event.Event{
		Kind: event.Ready, Nodes: hostlist.Of("gpu1", "gpu2"), Timing: event.Timing{Boot: 300},
	})
	kinds := TimesByKind(events, nil)
	want := KindTimes{
		Kind: "cpu", Count: 20, Queue: Spread{1, 1}, Apply: Spread{2, 2}, Boot: Spread{10.5, 19},
		Total: Spread{13.5, 22},
	}
	if len(kinds) != 2 || kinds[0] != want || kinds[1].Count != 2 || kinds[1].Total.P95 != 300 {
		t.Errorf("got %+v", kinds)
	}
}
