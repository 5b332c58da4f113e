// Package pool decides how to keep the pool variable in step with Slurm.
//
// Decide is a pure function of the journal's State, a Snapshot of the world and
// the time. It returns a Plan, which Audit then checks. Nothing here does I/O or
// reads a clock. step.go has the table of a node's life.
package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Decide returns what to do now. It changes none of its arguments, and the same
// arguments give the same plan.
func Decide(state State, seen Snapshot, policy Policy, now time.Time) Plan {
	var wiped hostlist.Set
	seen.Nodes.Value, wiped = state.withReasons(seen.Nodes.Value)
	d := &decider{
		state: state.Clone(), seen: seen, policy: policy, now: now,
		plan:  Plan{Sleep: policy.PollInterval * slowest, Probe: hostlist.Set{}},
		tasks: map[hostlist.Name]*task{}, events: map[eventKey]hostlist.Set{},
		heldKinds: map[hostlist.Kind]Hold{}, returned: map[hostlist.Name]*task{},
	}
	d.renewOrders()
	for name := range state.Work {
		d.task(name)
	}
	d.rewind()
	asked, err := seen.workspaceCalls()
	if err != nil {
		d.plan.Events = d.state.called(nil, err, now)
	}
	d.restoreReasons(wiped)
	d.holdForToken()
	d.followRuns()
	d.admitRequests()
	for _, t := range d.sortedTasks() {
		t.advance()
	}
	d.followOrders()
	d.steerRuns()
	d.discardLeftover()
	d.keepClusterHold()
	d.forgetShortfalls()
	d.tellJobs()
	d.keepHolds()
	d.syncWorkspace()
	if asked && err == nil && !d.plan.Writes() { // else the write tells
		d.state.Trouble = nil
	}
	return d.finish()
}

// slowest is the longest wait between two looks, in polls.
const slowest = 10

// A decider is one decision in the making.
type decider struct {
	state  State // the next one, but for the work, which is in tasks
	seen   Snapshot
	policy Policy
	now    time.Time

	plan   Plan
	tasks  map[hostlist.Name]*task
	events map[eventKey]hostlist.Set

	busyNodes hostlist.Set            // cache of busy
	heldKinds map[hostlist.Kind]Hold  // kinds to hold in this step
	returned  map[hostlist.Name]*task // nodes that go back to Slurm in this step, after a failure
}

func (d *decider) task(name hostlist.Name) *task {
	if d.tasks[name] == nil {
		n, shown := d.seen.Nodes.Value[name]
		d.tasks[name] = &task{decider: d, Work: d.state.Work[name], name: name, node: n, shown: shown, policy: d.policy.of(name)}
	}
	return d.tasks[name]
}

// sortedTasks returns the nodes that have work.
func (d *decider) sortedTasks() (tasks []*task) {
	for _, name := range hostlist.Keys(d.tasks).Sorted() {
		if t := d.tasks[name]; t.Step != Done {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (d *decider) finish() Plan {
	for name, t := range d.tasks {
		if delete(d.state.Work, name); t.Step != Done {
			t.Verified = t.Verified || d.policy.isPoolNode(name, t.NoSlurm, d.seen)
			d.state.Work[name] = t.Work
		}
	}
	if d.rememberReasons(); d.state.Working() {
		d.wakeIn(d.policy.PollInterval)
	}
	slices.SortStableFunc(d.plan.Nodes, func(a, b NodeChange) int {
		return slices.Index(cluster.Updates, a.Update) - slices.Index(cluster.Updates, b.Update)
	})
	slices.SortStableFunc(d.plan.Events, func(a, b Event) int { return slices.Index(eventOrder, a.Kind) - slices.Index(eventOrder, b.Kind) })
	d.plan.State = d.state
	return d.plan
}

func (d *decider) wakeIn(wait time.Duration) { d.plan.Sleep = max(min(d.plan.Sleep, wait), 0) }

// due reports whether the time has come, and otherwise wakes the follower then.
func (d *decider) due(at time.Time) bool {
	if d.now.Before(at) {
		d.wakeIn(at.Sub(d.now))
		return false
	}
	return true
}

// These methods return a fact, and ask for it if the snapshot lacks it.

func (d *decider) nodes() (cluster.Nodes, bool) {
	d.plan.Needs.Nodes = !d.seen.Nodes.Asked
	return d.seen.Nodes.Value, d.seen.Nodes.Known()
}

// busy returns the nodes on which a job has started. A node's state cannot
// tell: with a suspended job it is idle.
func (d *decider) busy() (hostlist.Set, bool) {
	if d.plan.Needs.Jobs = !d.seen.Jobs.Asked; d.busyNodes == nil {
		d.busyNodes = cluster.Busy(d.seen.Jobs.Value)
	}
	return d.busyNodes, d.seen.Jobs.Known()
}

func (d *decider) pool() (hostlist.Set, bool) {
	d.plan.Needs.Pool = !d.seen.Pool.Asked && d.mayCall()
	return d.seen.Pool.Value, d.seen.Pool.Known()
}

func (d *decider) queue() (terraform.Queue, bool) {
	d.plan.Needs.Queue = !d.seen.Queue.Asked && d.mayCall()
	return d.seen.Queue.Value, d.seen.Queue.Known()
}

func (d *decider) knowsAddresses() bool {
	return d.state.Addresses.Instance != "" && !d.state.StaleAddresses
}

func (d *decider) inventory() (terraform.Inventory, bool) {
	d.plan.Needs.Inventory = !d.seen.Inventory.Asked && d.mayCall()
	if list := d.seen.Inventory.Value; d.seen.Inventory.Known() {
		d.state.Addresses, d.state.StaleAddresses = list.Addresses.Merge(d.state.Addresses), false
		d.state.Ghosts = d.state.Ghosts.Filter(list.VMs.Has)
	}
	return d.seen.Inventory.Value, d.seen.Inventory.Known()
}
