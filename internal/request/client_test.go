package request

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func TestARequestSaysWhetherSettingsFollowItThroughThePipe(t *testing.T) {
	for _, own := range []bool{false, true} {
		client := Client{Config: &config.Config{}, OwnSettings: own, Store: journal.NewStore(t.TempDir())}
		follower, err := client.Store.Listen()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(follower.Close)
		r := journal.NewRequest(pool.Resume, time.Now())
		r.Nodes = hostlist.Of("n1")
		if _, err := client.Submit(r); err != nil {
			t.Fatal(err)
		}

		stored, _ := client.Store.Requests()
		if len(stored) != 1 || stored[0].OwnSettings != own {
			t.Errorf("with own settings %t, it has stored %+v", own, stored)
		}
		var h agent.Handoff
		err = json.Unmarshal(<-follower.Messages, &h)
		if sentThem := h.Config != nil && h.Nodes.Has("n1"); err != nil || sentThem != own {
			t.Errorf("with own settings %t, it has sent %+v (%v)", own, h, err)
		}
	}
}
