package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The sizes of cluster that are compared.
var sizes = [2]int{1000, 10_000}

// A decision is one method's way to choose a run, whose targets it returns.
type decision func(pool.State, pool.Snapshot) []terraform.Address

func ourDecision(state pool.State, seen pool.Snapshot) []terraform.Address {
	plan := pool.Decide(state, seen, pool.Policy{PollInterval: 3 * time.Second}, time.Now())
	if !plan.Needs.None() || len(plan.Actions) == 0 {
		return nil
	}
	return plan.Actions[len(plan.Actions)-1].Targets
}

// plainDecision is linear by construction: it changes the pool and lists the
// targets, with no check and no sort. What it costs beyond ten times is the machine's.
func plainDecision(state pool.State, seen pool.Snapshot) (targets []terraform.Address) {
	coming, going := state.Requests[0].Nodes, state.Requests[1].Nodes
	for _, names := range []hostlist.Set{seen.Pool.Value.Union(coming).Without(going), going} {
		for name := range names {
			targets = append(targets, seen.Inventory.Value.Addresses.Instance.For(name))
		}
	}
	return targets
}

var decisions = map[string]decision{"ours": ourDecision, "plain": plainDecision}

// A growth is what a decision costs at each of the sizes.
type growth [2]float64

func (g growth) factor() float64 { return g[1] / g[0] }

func (g growth) in(unit string) string {
	return fmt.Sprintf("%.1f, then %.1f %s: %.1f times", g[0], g[1], unit, g.factor())
}

// deciding measures the decision where it has most to do: a reconcile, with half of
// the nodes coming up and half going down.
func (b *bench) deciding() error {
	const name = "deciding for 1,000 nodes, then 10,000: "
	ours, plain, err := timeDecisions()
	if err != nil {
		return err
	}
	b.rows = append(b.rows, row{
		name + "time", ours.in("ms"), plain.in("ms"), "about 10 times, or the plain method's factor", ours.factor() > max(13, plain.factor()),
	})
	for i, size := range sizes {
		if ours[i], err = b.countDecision("ours", size); err != nil {
			return err
		}
		if plain[i], err = b.countDecision("plain", size); err != nil {
			return err
		}
	}
	b.rows = append(b.rows, row{name + "instructions", ours.in("million"), plain.in("million"), "about 10 times", ours.factor() > 11})
	return nil
}

// timeDecisions returns milliseconds. Sizes and methods take turns, so that a busy
// spell of the machine slows them all.
func timeDecisions() (ours, plain growth, err error) {
	const turns, perTurn = 9, 9
	var samples [2][2][]float64
	for range turns {
		for method, decide := range []decision{ourDecision, plainDecision} {
			for i, size := range sizes {
				took, err := repeat(decide, size, perTurn)
				if err != nil {
					return ours, plain, err
				}
				samples[method][i] = append(samples[method][i], took...)
			}
		}
	}
	for i := range sizes {
		ours[i], plain[i] = median(samples[0][i]), median(samples[1][i])
	}
	return ours, plain, nil
}

// repeat decides for one cluster several times, and returns the milliseconds of each.
func repeat(decide decision, size, times int) (took []float64, err error) {
	state, seen := busyCluster(size)
	for range times {
		start := time.Now()
		if len(decide(state, seen)) != size {
			return nil, errors.New("the decision did not target every node")
		}
		took = append(took, time.Since(start).Seconds()*1000)
	}
	return took, nil
}

var instructionCount = regexp.MustCompile(`I\s+refs:\s+([\d,]+)`)

// countDecision returns the millions of instructions in one decision, which no cache
// and no neighbour changes. It counts this program with and without some decisions.
// The garbage collector is off, as its share depends on timing.
func (b *bench) countDecision(method string, size int) (float64, error) {
	const times = 10
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	var counts [2]float64
	for i := range counts {
		cmd := exec.CommandContext(b.ctx, "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file="+os.DevNull,
			self, "-decide", fmt.Sprint(method, " ", size, " ", i*times))
		cmd.Env = append(os.Environ(), "GOGC=off", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1")
		out, err := cmd.CombinedOutput()
		count := instructionCount.FindSubmatch(out)
		if err != nil || count == nil {
			return 0, fmt.Errorf("%s: %w: %s", cmd, cmp.Or(err, errors.New("no count")), out)
		}
		if counts[i], err = strconv.ParseFloat(strings.ReplaceAll(string(count[1]), ",", ""), 64); err != nil {
			return 0, err
		}
	}
	return (counts[1] - counts[0]) / times / 1e6, nil
}

// decideOnly is the process that countDecision counts.
func decideOnly(task string) error {
	var method string
	var size, times int
	if _, err := fmt.Sscan(task, &method, &size, &times); err != nil || decisions[method] == nil {
		return fmt.Errorf("-decide %q is not ours or plain, a size, and a count", task)
	}
	_, err := repeat(decisions[method], size, times)
	return err
}

func busyCluster(size int) (pool.State, pool.Snapshot) {
	nodes, coming, going := cluster.Nodes{}, hostlist.Set{}, hostlist.Set{}
	for i := range size / 2 {
		up, down := hostlist.Name(fmt.Sprint("up", i)), hostlist.Name(fmt.Sprint("down", i))
		nodes[up], nodes[down] = cluster.Node{Flags: cluster.PoweringUp}, cluster.Node{Flags: cluster.PoweringDown}
		coming.Add(up)
		going.Add(down)
	}
	state := pool.State{Requests: []pool.Request{{Verb: pool.Resume, Nodes: coming}, {Verb: pool.Suspend, Nodes: going}, {Verb: pool.Reconcile}}}
	return state, pool.Snapshot{
		Nodes: pool.Learn(nodes, nil), Jobs: pool.Learn([]cluster.Job{}, nil), Pool: pool.Learn(going, nil), NextMark: "mark",
		Inventory: pool.Learn(terraform.Inventory{Addresses: terraform.Addresses{Instance: `vm.instances["{node}"]`}, VMs: going}, nil),
	}
}
