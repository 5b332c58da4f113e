package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// extraTarget is how an address begins that a test may name in extra_targets.
const extraTarget = "disk."

var errLost = fault.New(fault.Outage, "no reply")

// LockPool implements agent.Workspace.
func (c *Cloud) LockPool(context.Context) (func(), error) {
	c.w.called(Call{Name: "LockPool"})
	return func() { c.w.called(Call{Name: "UnlockPool"}) }, nil
}

// ReadPool implements agent.Workspace.
func (c *Cloud) ReadPool(context.Context) (hostlist.Set, error) {
	c.w.called(Call{Name: "ReadPool"})
	if c.Err != nil {
		return nil, c.Err
	}
	return maps.Clone(c.Pool), nil
}

// WritePool implements agent.Workspace.
func (c *Cloud) WritePool(_ context.Context, names hostlist.Set) error {
	c.w.called(Call{Name: "WritePool"})
	c.w.effect()
	c.w.tracef("  write the pool: %s", names)
	if c.Err != nil {
		return c.Err
	}
	c.checkGuardIsOff()
	for name := range names.Without(c.Pool) {
		if name == Static || name == Management {
			c.w.violate("%s is put in the pool", name)
		}
	}
	for name := range c.Pool.Without(names) {
		c.checkDestroy(name)
	}
	c.Pool = names
	return nil
}

// checkDestroy checks a node that leaves the pool, or that a run is to destroy.
func (c *Cloud) checkDestroy(name hostlist.Name) {
	n, vm := c.w.Slurm.Node(name), c.VMs[name]
	jobsUnseen := c.w.Slurm.Silent || c.w.Slurm.SqueueSilent || c.w.follower.mishap.Meanwhile != nil
	switch {
	case n == nil:
		c.w.violate("%s, which someone else put in the pool, is taken out", name)
	case c.w.Policy.Keep.Has(name) || c.w.ordered(orders.Keep, name):
		c.w.violate("%s is to be destroyed, though it is kept", name)
	case vm != nil && vm.precious:
		c.w.violate("%s is to be destroyed, though nobody has given it up", name)
	case n.withoutSlurm && (n.forced || !n.Busy() || jobsUnseen):
	case n.Busy() && (vm == nil || !vm.excused()):
		c.w.violate("%s is to be destroyed, though it has a job", name)
	case n.Is(cluster.Rebooting):
		c.w.violate("%s is to be destroyed while it reboots", name)
	case vm != nil && !n.Is(cluster.Drain|cluster.Down):
		vm.doomed = true
		if !n.Is(cluster.PoweringUp) && !c.w.Slurm.IgnoresDrains && !vm.forgotten {
			c.w.violate("%s is to be destroyed before it is drained", name)
		}
	}
}

// checkDestroyBy does the same for a run. After --no-slurm nothing keeps a job off the node meanwhile.
func (c *Cloud) checkDestroyBy(run *Run, name hostlist.Name) {
	c.checkDestroy(name)
	if c.w.Slurm.Node(name).withoutSlurm {
		run.allowed.Add(name)
	}
}

// Inventory implements agent.Workspace.
func (c *Cloud) Inventory(context.Context) (terraform.Inventory, error) {
	c.w.called(Call{Name: "Inventory"})
	if c.Err != nil {
		return terraform.Inventory{}, c.Err
	}
	inventory := c.listed()
	if len(inventory.VMs) == 0 {
		return inventory, fault.New(fault.Outage, "the workspace lists no resources")
	}
	return inventory, nil
}

// listed returns the resource list as the service shows it now.
func (c *Cloud) listed() (inventory terraform.Inventory) {
	for _, l := range c.lists {
		if c.ListLag == 0 || c.w.Now.Sub(l.from) >= c.ListLag {
			inventory = l.inventory
			inventory.Addresses = c.Addresses
		}
	}
	return inventory
}

// CreateRun implements agent.Workspace.
func (c *Cloud) CreateRun(_ context.Context, ours terraform.Run, targets []terraform.Address,
	names hostlist.Set) (terraform.RunID, error) {
	c.w.called(Call{Name: "CreateRun"})
	c.w.effect()
	c.w.tracef("  queue a run: %s", ours)
	m := c.w.follower.mishap
	if m.LoseRequest {
		return "", errLost
	}
	if c.Err != nil {
		return "", c.Err
	}
	run := &Run{Run: ours, Targets: targets, pool: names, allowed: hostlist.Set{}}
	run.ID, run.Status = terraform.RunID(fmt.Sprint("run-", len(c.Runs)+1)), terraform.Pending
	c.checkRun(run)
	c.Runs, c.hubRunIsCurrent = append(c.Runs, run), false
	if m.LoseReply {
		return "", errLost
	}
	c.w.effect()
	return run.ID, nil
}

func (c *Cloud) checkRun(run *Run) {
	inFlight := slices.ContainsFunc(c.Runs, func(r *Run) bool { return !r.Status.Final() && !r.forgotten })
	if inFlight && !c.w.follower.mishap.Closing {
		c.w.violate("a second run is queued")
	}
	hasNoJob := func(name hostlist.Name) bool { return !c.w.Slurm.Node(name).shownWithJob }
	if c.w.ordered(orders.Pause, "") && run.Nodes().Any(hasNoJob) {
		c.w.violate("a run is queued during a pause")
	}
	if c.queue.Destroying != "" || len(c.VMs) == 0 {
		c.w.violate("a run is queued behind a destroy run")
	}
	c.checkGuardIsOff()
	if c.w.Policy.Proxy && c.hubRunIsUnapplied() {
		c.w.violate("a run is queued, and would apply the change of %s", c.hubRun.ID)
	}
	others := slices.DeleteFunc(slices.Clone(run.Targets), func(t terraform.Address) bool {
		return slices.Contains(run.Addresses.Provisioners, t) || strings.HasPrefix(string(t), extraTarget)
	})
	if len(others) == 0 {
		c.w.violate("a run targets no instance")
	}
	for _, target := range others {
		i := slices.IndexFunc(c.w.names, func(name hostlist.Name) bool {
			return run.Addresses.Instance.For(name) == target
		})
		if i < 0 || c.w.names[i] == Static {
			c.w.violate("a run targets %s", target)
		} else if name := c.w.names[i]; !run.pool.Has(name) {
			c.checkDestroyBy(run, name)
		}
	}
}

// FindRun implements agent.Workspace.
func (c *Cloud) FindRun(_ context.Context, ours terraform.Run) (seen terraform.RunState, err error) {
	c.w.called(Call{Name: "FindRun"})
	if c.Err != nil {
		return seen, c.Err
	}
	if ours.ID != "" && ours.ID == c.hubRun.ID {
		return terraform.RunState{ID: ours.ID, Status: c.hubRun.Status}, nil
	}
	active := c.Active()
	run := c.find(ours)
	if run != nil && (ours.ID != "" || !c.w.Policy.Proxy || run.Status != terraform.Pending ||
		run == active && !c.Locked) {
		seen = terraform.RunState{
			ID: run.ID, Status: run.Status, PlanOnly: run.planOnly, Ended: run.ended,
			Confirmable: run.Status == planned, Discardable: run.Status == planned, Cancelable: cancelable(run),
		}
	}
	seen.Status = cmp.Or(c.Frozen[seen.Status], seen.Status)
	if seen.Status.Final() && c.ForgetsRuns {
		seen = terraform.RunState{}
		// With no status and no log, a tainted VM looks like a good one until ResumeTimeout.
		c.w.needsTimer = c.w.needsTimer || len(run.report.Failed) > 0
	}
	switch {
	case seen.Status.AwaitsWorker():
		seen.Blocker = terraform.Blocker{Kind: terraform.NoWorker, By: string(run.ID)}
	case !seen.Status.Queued():
	case c.queue.Destroying != "":
		seen.Blocker = terraform.Blocker{Kind: terraform.DestroyRun, By: string(c.queue.Destroying)}
	case active != nil && active != run && active.Status == planned:
		seen.Blocker = terraform.Blocker{Kind: terraform.OtherWaits, By: string(active.ID)}
	case c.Locked:
		seen.Blocker = terraform.Blocker{Kind: terraform.Locked, By: "user-1"}
	case active != nil && active != run:
		seen.Blocker = terraform.Blocker{Kind: terraform.OtherRun, By: string(active.ID)}
	}
	return seen, nil
}

func (c *Cloud) find(ours terraform.Run) *Run {
	if i := slices.IndexFunc(c.Runs, func(r *Run) bool { return r.Mark == ours.Mark }); i >= 0 {
		return c.Runs[i]
	}
	return nil
}

// Report implements agent.Workspace.
func (c *Cloud) Report(_ context.Context, ours terraform.Run) (terraform.Report, error) {
	c.w.called(Call{Name: "Report"})
	if c.w.Policy.Proxy || c.Err != nil {
		return terraform.Report{}, fault.New(fault.Forbidden, "hidden")
	}
	return c.find(ours).report, nil
}
