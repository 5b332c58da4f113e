package slurm

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

func TestANodeIsStartingUntilItHasRegistered(t *testing.T) {
	sinfo := scriptfile.Write(t, t.TempDir()+"/sinfo", `#!/bin/sh
echo 'allocated+cloud+powered_down|n[1-2]
mixed+cloud+not_responding+powering_up|n3,gpu1
allocated+cloud|n4
idle+cloud+powering_down|n5
n/a|'`)
	got, err := NewClient(&Conf{}, filepath.Dir(sinfo)).StartingNodes(t.Context())
	if got.String() != "gpu1,n[1-3]" || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARequeuedJobIsReleasedOnlyOnceItsPrologCanHaveEnded(t *testing.T) {
	scontrol := scriptfile.Write(t, t.TempDir()+"/scontrol", "#!/bin/sh\n")
	client, start := NewClient(&Conf{Prologs: []string{"/prolog"}}, filepath.Dir(scontrol)), time.Now()
	if err := client.ReleaseJobs(t.Context(), []cluster.Job{{ID: "1"}}); err != nil || time.Since(start) < time.Second {
		t.Errorf("after %s: %v", time.Since(start), err)
	}
}
