package journal

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func TestANewJournalAcceptsAnyWorkspaceWhileItsFirstRequestWaits(t *testing.T) {
	j := Journal{State: pool.State{Requests: []pool.Request{{Verb: pool.Resume, Nodes: hostlist.Of("node1")}}}}
	for _, w := range []Workspace{{ID: "ws-A", Route: "a"}, {ID: "ws-A", Route: "a", Own: true}} {
		if err := j.Accepts(w); err != nil {
			t.Error(err)
		}
	}
}
