package event_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestNodesShareAnEventThoughItEndsDifferentRequests(t *testing.T) {
	log, ready := event.NewLog(time.Time{}), event.Event{Kind: event.Ready}
	log.Add(hostlist.Of("n1"), ready.Ending("a", nil).Ending("b", nil))
	log.Add(hostlist.Of("n2", "n3"), ready.Ending("a", nil).Ending("c", hostlist.Of("n3")))
	events := log.Events()
	got := fmt.Sprint(events[0].Ends)
	if len(events) != 1 || got != "[{a succeeded } {b succeeded n1} {c succeeded n3}]" {
		t.Errorf("%d events, of which the first ends %s", len(events), got)
	}
	for id, want := range map[event.RequestID]string{"a": "n[1-3]", "b": "n1"} {
		if got := event.EndsOf(id, events)[0].Nodes.String(); got != want {
			t.Errorf("request %s has ended for %s, want %s", id, got, want)
		}
	}
}
