package pool_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// The simulation drives the real turn through random histories of requests, faults
// and crashes. It is seeded, so that it is never flaky; to explore, run
//
//	go test ./internal/pool -run Simulation -rapid.seed=0 -rapid.checks=20000
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = flag.Set("rapid.shrinktime", "5s")
	m.Run()
}

func TestSimulationLosesNoRequest(t *testing.T) { simulate(t, sim.Everyday) }

func TestSimulationRepairsAllAfterLosses(t *testing.T) {
	simulate(t, slices.Concat(sim.Everyday, sim.Losses))
}

func simulate(t *testing.T, moves []sim.Move) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w, moves := sim.New("cpu[1-2],gpu1"), moves
		switch rapid.SampledFrom([]string{"guarded", "proxy", "unguarded", "incus"}).Draw(t, "site") {
		case "proxy":
			w.UseProxy(true)
			moves = slices.Concat(moves, sim.HubMoves)
		case "unguarded":
			w.Policy.Guard.Mode = terraform.Off
		case "incus":
			w.Cloud.Addresses.Instance = `module.incus.incus_instance.instances["{node}"]`
		}
		guarded := w.Policy.Guard.Mode != terraform.Off
		w.Cloud.Module = sim.Module{
			ReplacesProvisioner: rapid.Bool().Draw(t, "replaces the provisioner"),
			SharesResources:     rapid.Bool().Draw(t, "shares resources"),
			// only a guard can stop that
			DeletesUntargeted: guarded && rapid.Bool().Draw(t, "deletes untargeted VMs"),
		}
		w.Cloud.ListLag = rapid.SampledFrom([]time.Duration{0, 2 * time.Second, 10 * time.Second}).Draw(t, "lag")
		w.Policy.HasProlog = rapid.Bool().Draw(t, "prolog")
		play(w, moves, histories.Draw(t, "history"))
		w.Settle()
		if w.Violation != "" {
			t.Fatalf("%s\n%s", w.Violation, w.Trace())
		}
	})
}

// The simulation proves something only if it can fail.
func TestSimulationCatchesASuspendedNodeThatIsNotDrained(t *testing.T) {
	t.Parallel()
	for seed := range 20_000 {
		w := sim.New("cpu[1-2],gpu1")
		w.UseProxy(true)
		w.Slurm.IgnoresDrains = true
		play(w, sim.Everyday, histories.Example(seed))
		if strings.Contains(w.Violation, "destroyed under its job") {
			return
		}
	}
	t.Fatal("no history destroyed a node under its job")
}

// A choice picks a move, its node and its number.
type choice uint64

// Rapid favours the ends of a range, so its numbers are scattered first.
var histories = rapid.SliceOfN(rapid.Map(rapid.Uint64(), func(n uint64) choice {
	return choice(n * 0x9E3779B97F4A7C15 >> 20)
}), 60, 150)

func play(w *sim.World, moves []sim.Move, history []choice) {
	var weighted []sim.Move
	for _, m := range moves {
		weighted = append(weighted, slices.Repeat([]sim.Move{m}, m.Weight)...)
	}
	nodes := []hostlist.Name{"cpu1", "cpu1", "cpu1", "cpu1", "cpu2", "gpu1", sim.Static}
	for _, c := range history {
		w.Play(weighted[int(c)%len(weighted)], nodes[int(c/1000)%len(nodes)], int(c/100_000%12))
	}
}
