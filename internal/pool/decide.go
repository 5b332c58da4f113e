// Package pool decides how to keep the pool variable in step with Slurm.
//
// Decide is a pure function of the journal's State, a snapshot of the world and the time. It returns a Plan,
// which package audit then checks. Nothing here does I/O or reads a clock.
//
// Packages step, vm, runs, orders, holds, boots, room and tell each own a part of the decision. This one joins them,
// takes in the requests, and settles the drains and the workspace.
package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/room"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/tell"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Decide returns what to do now. It changes none of its arguments, and the same
// arguments give the same plan.
func Decide(state State, seen snapshot.Snapshot, policy Policy, now time.Time) Plan {
	d := newDecider(state, seen, policy, now)
	d.noteSilence()
	d.holds.Begin()
	d.weighEvidence()
	d.serveRuns(d.runs.Follow())
	d.admitRequests()
	for _, t := range d.tasks.withWork() {
		t.advance()
	}
	d.boots.Finish()
	d.endTrials()
	d.followOrders()
	d.serveRuns(d.runs.Steer())
	d.watchClusterHold()
	d.tellOfLosses()
	d.reviewHolds()
	d.noteNodesThatAreUp()
	d.noteServedInPause()
	d.checkLaunches()
	d.settleDrains()
	d.room.Finish()
	d.syncWorkspace()
	return d.finish()
}

// A decider is one decision in the making.
type decider struct {
	state  State // the next one, but for the work, which is in tasks
	policy Policy
	wiped  hostlist.Set // the nodes whose reasons Slurm has wiped; the snapshot has them put back
	plan   Plan

	compared bool // Slurm, the pool and the VMs have been, for a reconcile

	read  *snapshot.Reader
	log   *event.Log
	slurm *cluster.Changes
	tasks *tasks

	jobs   *tell.Teller
	vms    *vm.Keeper
	boots  *boots.Keeper
	runs   *runs.Keeper
	orders *orders.Keeper
	holds  *holds.Keeper
	room   *room.Keeper
}

// newDecider gives each part its state and its facts. The orders come first, as a pause or a keep concerns the others.
func newDecider(state State, seen snapshot.Snapshot, policy Policy, now time.Time) *decider {
	d := &decider{state: state.Clone(), log: event.NewLog(now), slurm: &cluster.Changes{}}
	seen.Nodes.Value, d.wiped = state.WithReasons(seen.Nodes.Value)
	if _, err := seen.WorkspaceCalls(); err != nil {
		for _, e := range d.state.called(nil, err, now) {
			d.log.Add(nil, e)
		}
	}
	d.read = snapshot.NewReader(seen, d.state.Trouble, now, policy.PollInterval)
	d.tasks = &tasks{d: d, byName: map[hostlist.Name]*task{}}

	d.orders = orders.NewKeeper(&d.state.OrderState, d.read, d.log, policy.forOrders(&d.state.BootState, d.tasks))
	d.vms = vm.NewKeeper(&d.state.VMState, d.read, d.log, d.orders.Kept)
	if !d.state.Restored {
		d.restore()
	}
	d.orders.Renew()
	d.policy = policy.WithOrders(d.state)

	d.jobs = tell.NewTeller(d.read, policy.RequeueOnResumeFailure)
	d.boots = boots.NewKeeper(&d.state.BootState, d.policy.forBoots(now))
	mayMerge := !d.orders.Paused() && d.state.ClusterHold == nil && len(d.state.Room.For) == 0
	d.runs = runs.NewKeeper(&d.state.RunState, d.read, d.log, d.policy.forRuns(seen, mayMerge, d.tasks, d.vms))
	d.holds = holds.NewKeeper(&d.state.HoldState, d.read, d.log,
		d.policy.forHolds(d.orders.PauseReason(), state.Busy()))
	d.room = room.NewKeeper(&d.state.RoomState, d.read, d.log,
		room.Given{Kinds: policy.Kinds, Patience: policy.GiveUpAfter, Nodes: d.tasks})
	d.tasks.parts = step.Parts{
		Seen: d.read, Log: d.log, Slurm: d.slurm,
		Jobs: d.jobs, VMs: d.vms, Boots: d.boots, Runs: d.runs, Orders: d.orders, Holds: d.holds, Room: d.room,
	}
	for name := range hostlist.Keys(state.Work).Union(d.wiped) {
		d.tasks.get(name)
	}
	return d
}

// restore gives a new journal what our reasons in Slurm still show.
func (d *decider) restore() {
	if d.state.WorksWithoutSlurm() && !d.read.Seen.Nodes.Asked {
		return // that work must not wait for an answer
	}
	if nodes, known := d.read.Nodes(); known {
		d.orders.Restore(nodes)
		d.vms.Restore(nodes)
		d.state.Restored = true
	}
}

// slurmReacts is how soon we look whether Slurm's power saving has missed a change. It counts whole seconds.
const slurmReacts = 1500 * time.Millisecond

func (d *decider) finish() Plan {
	for _, name := range d.tasks.names() {
		t := d.tasks.get(name)
		t.DropUnserved()
		delete(d.state.Work, name)
		if t.Step != step.Done {
			t.Verified = t.Verified || d.policy.isPoolNode(name, t.NoSlurm, d.read.Seen)
			d.state.Work[name] = t.Work
		}
		if t.BadMove {
			d.plan.Refused = append(d.plan.Refused, Refusal{name, UnknownMove})
		}
	}
	// If the plan writes, the outcome of that shows whether the trouble is over.
	if asked, err := d.read.Seen.WorkspaceCalls(); asked && err == nil && !d.plan.Writes() {
		d.state.Trouble = nil
	}
	if d.state.Working() {
		d.read.WakeIn(d.policy.PollInterval)
	}
	d.plan.Nodes, d.plan.Probe = d.slurm.InOrder(), d.slurm.Probes()
	d.plan.Jobs, d.plan.Release = d.jobs.Messages(), d.jobs.Released()
	if slices.ContainsFunc(d.plan.Nodes, func(c cluster.Change) bool { return c.Update.MayLeadToHook() }) {
		d.read.WakeIn(min(d.policy.PollInterval, slurmReacts))
	}
	d.state.rememberReasons(d.read.Seen.Nodes, d.plan.Nodes)
	d.plan.State, d.plan.Events = d.state, d.log.Events()
	d.plan.Needs, d.plan.Sleep = d.read.Needs(), d.read.Sleep()
	return d.plan
}
