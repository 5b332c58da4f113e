package pool_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// This file is the simulation's hooks and follower: the thin shell that
// internal/agent puts around the real decision.

func (w *world) hook(verb pool.Verb, name hostlist.Name) {
	if w.loseNextHook {
		w.loseNextHook = false
		w.forget()
		return
	}
	w.request(pool.Request{Verb: verb, Nodes: hostlist.Of(name)})
}

func (w *world) byHand(verb pool.Verb, name hostlist.Name) {
	r := pool.Request{Verb: verb, Nodes: hostlist.Of(name)}
	if verb != pool.Recover && !verb.UnderWay(w.nodes[name].Node) {
		r.Ask = r.Nodes
	}
	w.request(r)
}

func (w *world) request(r pool.Request) {
	w.serial++
	r.ID, r.At = pool.RequestID(fmt.Sprint(w.serial)), w.now
	w.tracef("request %s %s ask=%s", r.Verb, r.Nodes, r.Ask)
	w.inbox = append(w.inbox, r)
}

// forget marks the VMs that nothing but the lost record kept from taking a job.
func (w *world) forget() {
	w.forgottenRuns = len(w.runs)
	for name, machine := range w.vms {
		machine.forgotten = machine.forgotten || !machine.registered || w.rebuilding(name)
	}
}

// rebuilding reports whether the node's VM is being destroyed with no drain on it.
func (w *world) rebuilding(name hostlist.Name) bool {
	return !w.pool.Has(name) && !w.nodes[name].Is(cluster.Drain)
}

func (w *world) decide(closing bool) pool.Plan {
	w.serial++
	seen := pool.Snapshot{
		Runs: map[terraform.Mark]pool.Fact[terraform.RunState]{}, Reports: map[terraform.Mark]pool.Fact[terraform.Report]{},
		NextMark: terraform.Mark(fmt.Sprint("mark", w.serial)), Closing: closing,
	}
	for range 20 {
		plan := pool.Decide(w.state, seen, simPolicy, w.now)
		switch needs := plan.Needs; {
		case needs.None():
			return plan
		case needs.Nodes:
			seen.Nodes = pool.Learn(w.sinfo(), w.slurmError)
			if w.slurmError == nil {
				w.looked = w.now
			}
		case needs.Jobs:
			seen.Jobs = pool.Learn(w.squeue(), w.slurmError)
		case len(needs.Runs) > 0:
			seen.Runs[needs.Runs[0].Mark] = pool.Learn(w.sight(needs.Runs[0].Mark), w.apiError)
		case len(needs.Reports) > 0:
			report, err := w.report(needs.Reports[0].Mark)
			seen.Reports[needs.Reports[0].Mark] = pool.Learn(report, cmp.Or(err, w.apiError))
		case needs.Pool:
			seen.Pool = pool.Learn(maps.Clone(w.pool), w.apiError)
		case needs.Inventory:
			seen.Inventory = pool.Learn(w.inventory(), w.apiError)
		}
		if w.slurmError != nil {
			seen.Nodes.Value, seen.Jobs.Value = nil, nil
		}
		if w.apiError != nil {
			seen.Pool.Value, seen.Inventory.Value = nil, terraform.Inventory{}
		}
	}
	w.violate("the decision never has enough facts")
	return pool.Plan{State: w.state}
}

// A mishap is what goes wrong in one step.
type mishap struct {
	killAfter   int  // SIGKILL after this many actions; negative for never
	loseReply   bool // the run is created, and the reply is lost
	loseRequest bool // the run is not created, and we cannot tell
	closing     bool // SIGTERM
}

// step is one step of the follower. It returns how long the follower would sleep.
func (w *world) step(m mishap) time.Duration {
	for _, r := range w.inbox {
		w.state.Accept(r)
	}
	w.inbox = nil
	plan := w.decide(m.closing)
	w.state = plan.State
	for _, e := range plan.Events {
		w.tracef("  event %s %s: %s", e.Kind, e.Nodes, e.Text)
	}
	if err := w.state.Check(); err != nil {
		w.violate("%v", err)
	}
	ahead, _ := json.Marshal(w.state)
	ok := true
	for i, a := range plan.Actions {
		switch {
		case i == m.killAfter:
		case ok:
			ok = w.act(a, m) || !a.Kind.Vital()
			continue
		default:
			w.state.NotDone(a)
			continue
		}
		break
	}
	if m.killAfter >= 0 && m.killAfter <= len(plan.Actions) {
		w.tracef("  killed")
		w.state = pool.State{}
		if err := json.Unmarshal(ahead, &w.state); err != nil {
			w.violate("%v", err)
		}
	}
	return plan.Sleep
}

func (w *world) act(a pool.Action, m mishap) bool {
	w.tracef("  do %s %s: %s", a.Kind, a.Nodes, a.Reason)
	lost := fault.New(fault.Outage, "no reply")
	switch a.Kind {
	case pool.WritePool:
		if a.Add.Has(static) {
			w.violate("the static node is put in the pool")
		}
		w.pool = a.Pool
		w.state.PoolWritten(a)
	case pool.QueueRun:
		var id terraform.RunID
		if !m.loseRequest {
			id = w.createRun(a)
		}
		if m.loseRequest || m.loseReply {
			w.state.WriteFailed(a, lost, w.now)
			return false
		}
		w.state.RunCreated(a, id, w.now)
	default:
		for name := range a.Nodes {
			if a.Kind == pool.ForceDown && w.nodes[name].started() && w.vms[name] != nil && !w.vms[name].forgotten {
				w.violate("the job on %s is killed", name)
			}
			if a.Kind != pool.Drain || !w.neverDrain {
				w.scontrol(a.Kind, name, a.Reason)
			}
			w.forcedByUs[name] = a.Kind == pool.ForceDown
		}
	}
	return true
}
