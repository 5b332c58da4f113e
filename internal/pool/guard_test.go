package pool_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The resource list lags, and a pool node's volume comes and goes with it. A static node's has been lost.
func TestAPlanMayCreateAVolumeThatIsStillListedOnlyForAPoolNode(t *testing.T) {
	var p pool.Policy
	p.Declared, p.Excluded = hostlist.Of("cpu1", "cpu2", "static1"), hostlist.Of("static1")
	run := terraform.Run{Mark: "m", Build: hostlist.Of("cpu1")}
	run.Addresses.Instance = `vm.a["{node}"]`
	for volume, want := range map[terraform.Address]terraform.Verdict{
		`disk.a["cpu2-scratch"]`: terraform.Safe, `disk.a["static1-scratch"]`: terraform.Unsafe,
	} {
		plan := terraform.Plan{
			Changes: []terraform.Change{{Address: volume, Action: terraform.Create}},
			Counts:  terraform.Counts{Add: 1}, Whole: true, Counted: true,
		}
		seen := snapshot.Snapshot{
			Plans:     map[terraform.Mark]snapshot.Fact[terraform.Plan]{run.Mark: snapshot.Learn(plan, nil)},
			Inventory: snapshot.Learn(terraform.Inventory{Resources: []terraform.Address{volume}}, nil),
		}
		if got := p.Review(run, nil, nil, seen); got.Verdict != want {
			t.Errorf("%s: got %+v", volume, got)
		}
	}
}
