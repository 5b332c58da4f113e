package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// deciding times the decision where it has most to do: a reconcile, with half of
// the nodes coming up and half going down.
func (b *bench) deciding() error {
	// The sizes take turns, so that a busy spell of the machine slows both.
	const turns, perTurn = 9, 9
	var samples [2][]float64
	for range turns {
		for i, size := range []int{1000, 10_000} {
			state, seen := busyCluster(size)
			for range perTurn {
				start := time.Now()
				plan := pool.Decide(state, seen, pool.Policy{PollInterval: 3 * time.Second}, start)
				samples[i] = append(samples[i], time.Since(start).Seconds()*1000)
				if !plan.Needs.None() || len(plan.Actions[len(plan.Actions)-1].Targets) != size {
					return errors.New("the decision did not target every node")
				}
			}
		}
	}
	took := [2]float64{median(samples[0]), median(samples[1])}
	ratio := took[1] / took[0]
	b.rows = append(b.rows, row{
		"deciding for 1,000 nodes, then 10,000", fmt.Sprintf("%.1f ms, %.0f ms: %.1f times", took[0], took[1], ratio), "", "about 10 times", ratio > 13,
	})
	return nil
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
		Inventory: pool.Learn(pool.Inventory{Addresses: pool.Addresses{Instance: `vm.instances["{node}"]`}, VMs: going}, nil),
	}
}
