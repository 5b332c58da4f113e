// Package audit checks a plan a second time, for whatever in it cannot be undone.
//
// It goes by the plan, the state and the snapshot, and knows nothing of how the plan was made.
package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// Check returns the plan without whatever in it would break a rule.
func Check(plan pool.Plan, before pool.State, seen snapshot.Snapshot, policy pool.Policy, now time.Time) pool.Plan {
	seen.Nodes.Value, _ = before.WithReasons(seen.Nodes.Value)
	a := newAuditor(plan, before, seen, policy)
	state, unfounded := a.withoutUnfounded()
	plan.State, a.plan.State = state, state
	refused := slices.Concat(plan.Refused, unfounded)

	plan.Actions = nil
	for _, action := range a.plan.Actions {
		if r := a.brokenByAction(action); r.Rule != "" {
			refused = append(refused, r)
		} else {
			plan.Actions = append(plan.Actions, action)
		}
	}

	offenders := hostlist.Set{}
	for _, name := range a.changed.Union(hostlist.Keys(a.updates)).Sorted() {
		if rule := cmp.Or(a.brokenInSlurm(name), a.brokenInWorkspace(name)); rule != "" {
			refused = append(refused, pool.Refusal{Node: name, Rule: rule})
			offenders.Add(name)
		}
	}
	plan.Nodes = nil
	for _, change := range a.plan.Nodes {
		change.Nodes = change.Nodes.Without(offenders)
		if len(change.Nodes) > 0 {
			plan.Nodes = append(plan.Nodes, change)
		}
	}
	plan.LeaveOut(offenders, policy)

	if rule := a.brokenByRun(plan.Run); rule != "" {
		refused, plan.Run = append(refused, pool.Refusal{Rule: rule}), nil
	}
	for _, r := range refused {
		if !slices.Contains(before.Refusals, r) {
			plan.Events = append(plan.Events, r.Event(now))
		}
	}
	plan.State.Refusals = refused
	return plan
}

type auditor struct {
	plan   pool.Plan
	before pool.State
	seen   snapshot.Snapshot
	policy pool.Policy

	changed hostlist.Set                       // in the workspace
	updates map[hostlist.Name][]cluster.Change // in Slurm
	busy    hostlist.Set                       // a job has started on these
	atStake hostlist.Set                       // a job waits for these, and would end without them
}

func newAuditor(plan pool.Plan, before pool.State, seen snapshot.Snapshot, policy pool.Policy) auditor {
	a := auditor{
		plan: plan, before: before, seen: seen, policy: policy.WithOrders(plan.State),
		changed: plan.Pool.Names(), updates: map[hostlist.Name][]cluster.Change{},
		busy: cluster.Busy(seen.Jobs.Value), atStake: hostlist.Set{},
	}
	if len(a.changed) > 0 { // the write replaces the pool as it is, whatever the plan takes it to be
		a.changed = pool.Change{Old: seen.Pool.Value, New: plan.Pool.New}.Names().Union(a.changed)
	}
	if plan.Run != nil {
		a.changed = a.changed.Union(plan.Run.Nodes())
	}
	for _, change := range plan.Nodes {
		for name := range change.Nodes {
			a.updates[name] = append(a.updates[name], change)
		}
	}
	failed := func(name hostlist.Name) bool { return plan.State.Work[name].Cause != nil }
	for _, job := range cluster.WholeJobs(seen.Jobs.Value) {
		if job.NoRequeue && !job.Started() && !job.Nodes.Any(failed) {
			maps.Copy(a.atStake, job.Nodes)
		}
	}
	return a
}

// sends reports whether the plan sends Slurm one of the updates for the node.
func (a auditor) sends(name hostlist.Name, updates ...cluster.Update) bool {
	return slices.ContainsFunc(a.updates[name], func(c cluster.Change) bool {
		return slices.Contains(updates, c.Update)
	})
}

func (a auditor) opens(name hostlist.Name) bool {
	return slices.ContainsFunc(a.updates[name], func(c cluster.Change) bool { return c.Update.Opens() })
}

// asked reports whether a request for the node has the verb, and passes the test.
func (a auditor) asked(name hostlist.Name, test func(pool.Request) bool) bool {
	return slices.ContainsFunc(a.before.Requests, func(r pool.Request) bool { return r.Nodes.Has(name) && test(r) })
}
