package diagnose

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

// The tests of package cli print these files, so its screens have the real words.
func TestStatusOfAHealthyAndATroubledCluster(t *testing.T) {
	for name, set := range map[string]func(*survey, *scene){
		"healthy": func(v *survey, s *scene) {
			s.keeps("node4")
			s.built("node2")
			s.shows("node2", "allocated+cloud", "")
			s.builds("node3", "applying")
			v.facts.Month = health.Month{Name: "2027-01", Cost: 612.4, Budget: 2000}
		},
		"troubled": func(v *survey, s *scene) {
			s.stopsScaling()
			s.built("node1")
			delete(s.Holds, "node1")
			s.shows("node1", "idle+cloud+completing", "")
			s.Orders = []orders.Order{{
				Kind: orders.Warm, Nodes: hostlist.Of("node4"), Who: "ana", Unmet: unsafe, UnmetSince: minute(-5),
			}}
			s.policy.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return time.Hour, true }
			s.job("7", cluster.Pending, "Resources", "")
			v.facts.Jobs = snapshot.Learn(s.jobs, nil)
			v.facts.Offers = s.offers()
			s.record.Waiting = map[cluster.JobID]health.Wait{"7": {Since: minute(-40), Kind: "node"}}
			s.record.Idle = map[hostlist.Name]time.Time{"node1": minute(-180)}
		},
	} {
		var v survey
		s := newScene()
		set(&v, s)
		v.view = s.view
		page, err := json.MarshalIndent(v.status(), "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden.Check(t, "status-"+name+".json", string(page)+"\n")
	}
}
