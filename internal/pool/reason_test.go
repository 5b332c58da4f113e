package pool_test

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestTheCloudsWordsThatAnEarlierReleaseLeftInAReasonAreReplaced(t *testing.T) {
	for name, prepare := range map[string]func(sim.Story){
		"a hold that only Slurm knows": func(sim.Story) {},
		"a VM that is being destroyed": func(w sim.Story) {
			w.BringUp("cpu1")
			w.Cloud.NoWorker = true
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
			w.Turns(5)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			prepare(w)
			w.Slurm.Scontrol(cluster.SetDrain, "cpu1",
				"slurm-tfe: bad code: "+cloudsWords+" (held until slurm-tfe recover is run)")
			reconcile(w)
			w.Turns(3)
			w.WantDrained("cpu1")
			if why := w.Slurm.Node("cpu1").Reason; strings.Contains(why, "hunter2") {
				t.Errorf("the reason is %q", why)
			}
		})
	}
}

const cloudsWords = "Error: git::https://oauth2:hunter2@git.example/m.git"
