package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// This file carries out what the runs, the orders and the holds want of each other, and of the nodes.

func (d *decider) serveRuns(wants runs.Wants) {
	if wants.Moving {
		for _, t := range d.tasks.byName {
			t.Stalled = time.Time{}
		}
	}
	for _, run := range wants.Succeeded {
		d.holds.NoteRunSucceeded(run)
	}
	d.serveHolds()
	for _, log := range wants.Logs {
		d.holds.WeighDenials(log.Run, log.Carried, log.Report)
		d.vms.NoteExisted(log.Report.Destroyed)
		for name := range log.Report.Vanished.Union(log.Report.Destroyed).Without(log.Report.Created) {
			d.vms.NoteDestroyed(name)
		}
	}
	for _, stop := range wants.Stops {
		awaits := holds.GoodPlan
		if stop.DestroyRun {
			awaits = holds.EndOfDestroyRun
		}
		d.holds.HoldCluster(awaits, stop.Cause, stop.Run)
	}
	d.weighQuota(wants.Outcomes)
	for _, change := range wants.Changes {
		d.vms.NoteChange(change)
	}
	for _, o := range wants.Outcomes {
		d.tasks.get(o.Node).RunEnded(o.Outcome)
	}
	if wants.Stuck {
		for _, t := range d.tasks.withWork() {
			if t.Goal() == step.Up && t.Step.NeedsRun() {
				t.advance()
			}
		}
	}
	d.plan.Actions = append(d.plan.Actions, wants.Actions...)
}

func (d *decider) serveHolds() {
	wants := d.holds.Wants()
	if wants.LookAddresses {
		d.runs.DoubtAddresses()
	}
	if wants.RetryAll {
		d.runs.ForgetSuspicion()
		for _, t := range d.tasks.byName {
			t.Attempt.NotBefore = d.read.Now
		}
	}
}

// endTrials counts the new VMs that cannot be reached. They are then left to SuspendTime, as any dead node is.
func (d *decider) endTrials() {
	if !d.read.Seen.Nodes.Known() {
		return
	}
	working, unreachable := d.boots.EndTrials(d.read.Seen.Nodes.Value)
	for _, name := range unreachable.Sorted() {
		d.log.Add(hostlist.Of(name), event.For(event.Failed, holds.ErrUnreachable, ""))
		d.slurm.Probe(name)
		d.holds.CountUnreachable(name)
	}
	for name := range working {
		d.holds.NoteWorking(name)
	}
}

// watchClusterHold looks whether the cause of the cluster's hold is gone, with a plan if only that can tell.
func (d *decider) watchClusterHold() {
	if d.runs.Free() && d.holds.WantsTrial() {
		d.startTrial()
	}
	d.holds.WatchCause()
	d.holds.ForgetShortfalls()
}

// startTrial finds a plan to try. A suspend that waits will do. Else it suspends a
// node that has no VM, which plans all that nodes share, and costs nothing.
func (d *decider) startTrial() {
	waiting := slices.DeleteFunc(d.tasks.withWork(), func(t *task) bool { return t.Step != step.Destroy })
	if slices.ContainsFunc(waiting, func(t *task) bool { return t.Suspect == "" }) {
		return
	}
	nodes, nodesKnown := d.read.Nodes()
	pool, poolKnown := d.read.Pool()
	list, listKnown := d.read.Inventory()
	if !nodesKnown || !poolKnown || !listKnown {
		return
	}
	for _, name := range hostlist.Keys(nodes).Without(pool).Without(list.VMs).Sorted() {
		if t := d.tasks.get(name); d.holds.MayHold(t.forHolds()) && !t.Kept() && t.Slurm.Is(cluster.Drain) {
			t.Begin(step.Destroy)
			t.Trial, t.Cause = true, d.state.ClusterHold.Cause
			t.Note(event.Retried, "it has no VM, so a plan to destroy it can show whether scaling works again")
			t.advance()
			return
		}
	}
	if len(waiting) == 0 {
		d.holds.EndClusterHold(
			"no node is free to try a plan with, so the run for the next job will show whether scaling works")
	}
}

func (d *decider) reviewHolds() {
	for _, name := range d.holds.ToReview().Sorted() {
		t := d.tasks.get(name)
		if why := d.holds.Review(t.forHolds()); why != "" {
			t.WishInService(why)
		}
	}
	d.serveHolds()
}

func (t *task) forHolds() holds.Node {
	return holds.Node{
		Name: t.Name, Slurm: t.Slurm, Shown: t.Shown, ClosedBy: t.ClosedBy(),
		HasWork: t.Step != step.Done, KeepsVM: t.DrainedForItsVM(), Placed: t.d.state.Placed.Has(t.Name),
	}
}

func (d *decider) followOrders() {
	if !d.orders.ConcernNodes() {
		return
	}
	d.orders.RefuseLateKeeps()
	if _, known := d.read.Nodes(); !known {
		return
	}
	d.serveOrders(d.orders.SuspendWhenIdle())
	d.serveOrders(d.orders.FollowKeeps(d.state.Placed.Without(d.state.Held())))
	var trouble *fault.Cause
	if d.state.Trouble != nil && d.state.Working() { // with no work, nothing has tried since
		trouble = d.state.Trouble.Cause
	}
	d.serveOrders(d.orders.KeepWarm(d.holds, trouble))
}

func (d *decider) serveOrders(wants []orders.Want) {
	for _, want := range wants {
		switch t := d.tasks.get(want.Node); want.Need {
		case orders.PowerUp:
			d.slurm.Update(t.Name, cluster.SetPowerUp, "for a warm order")
		case orders.RestartIdleClock:
			d.slurm.RestartIdleClock(t.Name)
		case orders.Suspend:
			if t.Slurm.On() { // a node that is still starting may have a VM that is not the order's
				d.vms.GiveUp(t.Name, vm.OrderEnded)
			}
			t.suspendNow()
		case orders.EndKeep:
			if !d.vms.Of(t.Name).LostWhileKept {
				d.vms.GiveUp(t.Name, vm.OrderEnded)
			}
			t.HeadFor(step.Down)
			t.advance()
		case orders.FollowSuspend:
			t.HeadFor(step.Down)
		case orders.LeaveRunning:
			t.LeaveRunning()
		case orders.InService:
			t.WishInService("its VM is no longer kept")
		}
	}
}

func (d *decider) noteServedInPause() {
	if !d.orders.Paused() || !d.read.Seen.Nodes.Known() {
		return
	}
	d.orders.NoteServed(hostlist.Keys(d.tasks.byName).Filter(func(name hostlist.Name) bool {
		t := d.tasks.get(name)
		return t.AwaitedByJob() && t.Step != step.Boot
	}))
}
