package room

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestAsFewVMsAreSuspendedAsAddUpToWhatIsLacking(t *testing.T) {
	size := func(cpus, memory int) cluster.Size { return cluster.Size{CPUs: cpus, MemoryMB: memory} }
	sizes := cluster.Sizes{"a1": size(2, 4), "a2": size(2, 4), "b1": size(8, 16), "m1": size(2, 64)}
	for lacking, want := range map[cluster.Size]string{
		size(0, 0):   "",
		size(1, 1):   "a1",
		size(2, 8):   "m1",
		size(4, 8):   "b1",
		size(10, 8):  "a1,b1",
		size(8, 32):  "b1,m1",
		size(64, 64): "a[1-2],b1,m1",
	} {
		if got := fewest(hostlist.Keys(sizes), sizes, lacking).String(); got != want {
			t.Errorf("for %+v it suspends %q, want %q", lacking, got, want)
		}
	}
}
