package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The sizes of cluster that are compared.
var sizes = [2]int{1000, 10_000}

// A decision is one method's way to choose a run, whose targets it returns.
type decision func(pool.State, snapshot.Snapshot) []terraform.Address

func ourDecision(state pool.State, seen snapshot.Snapshot) []terraform.Address {
	plan := pool.Decide(state, seen, pool.Policy{PollInterval: 3 * time.Second}, time.Now())
	if plan.Run == nil {
		return nil
	}
	return plan.Run.Targets
}

// plainDecision is linear by construction: it changes the pool and lists the
// targets, with no check and no sort. Its factor shows what linear growth is on this machine.
func plainDecision(state pool.State, seen snapshot.Snapshot) (targets []terraform.Address) {
	coming, going := state.Requests[0].Nodes, state.Requests[1].Nodes
	for _, names := range []hostlist.Set{seen.Pool.Value.Union(coming).Without(going), going} {
		for name := range names {
			targets = append(targets, seen.Inventory.Value.Addresses.Instance.For(name))
		}
	}
	return targets
}

// A growth is the milliseconds that a decision takes at each of the sizes.
type growth [2]float64

func (g growth) factor() float64 { return g[1] / g[0] }

func (g growth) String() string {
	return fmt.Sprintf("%.1f, then %.1f ms: %.1f times", g[0], g[1], g.factor())
}

// deciding measures the decision where it has most to do: a reconcile, with half of
// the nodes coming up and half going down.
func (b *bench) deciding() error {
	ours, plain, err := timeDecisions()
	if err != nil {
		return err
	}
	// The margin allows for sorting and for noise. Quadratic work would be far beyond it.
	b.rows = append(b.rows, row{
		"time to decide for 1,000 nodes, then 10,000", ours.String(), plain.String(), "about linear",
		ours.factor() > 2*plain.factor(),
	})
	return nil
}

// timeDecisions lets the sizes and the methods take turns, so that a busy spell of
// the machine slows them all.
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

func busyCluster(size int) (pool.State, snapshot.Snapshot) {
	nodes, coming, going := cluster.Nodes{}, hostlist.Set{}, hostlist.Set{}
	for i := range size / 2 {
		up, down := hostlist.Name(fmt.Sprint("up", i)), hostlist.Name(fmt.Sprint("down", i))
		nodes[up], nodes[down] = cluster.Node{Flags: cluster.PoweringUp}, cluster.Node{Flags: cluster.PoweringDown}
		coming.Add(up)
		going.Add(down)
	}
	state := pool.State{Requests: []pool.Request{
		{Verb: pool.Resume, Nodes: coming}, {Verb: pool.Suspend, Nodes: going}, {Verb: pool.Reconcile},
	}}
	return state, snapshot.Snapshot{
		Nodes: snapshot.Learn(nodes, nil), Jobs: snapshot.Learn([]cluster.Job{}, nil), Pool: snapshot.Learn(going, nil),
		Queue: snapshot.Learn(terraform.Queue{}, nil), NextMark: "mark",
		Inventory: snapshot.Learn(terraform.Inventory{
			Addresses: terraform.Addresses{Instance: `vm.instances["{node}"]`}, VMs: going,
		}, nil),
	}
}
