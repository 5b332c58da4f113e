package sim

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Run is a run inside the service.
type Run struct {
	terraform.Run
	Targets []terraform.Address
	Comment string // of the last action

	ended     time.Time // if it has applied anything
	pool      hostlist.Set
	changes   []terraform.Change
	report    terraform.Report
	hung      hostlist.Set
	deletes   hostlist.Set // the VMs that its plan deletes
	planOnly  bool
	forgotten bool         // the journal has lost it
	allowed   hostlist.Set // a person has said to destroy these, whatever they do
}

const (
	planning terraform.Status = "planning"
	planned  terraform.Status = "planned"
	applying terraform.Status = "applying"

	homeVolume terraform.Address = `vm.volumes["home"]`
)

// Active returns the oldest run that has not ended, if any.
func (c *Cloud) Active() *Run {
	if i := slices.IndexFunc(c.Runs, func(r *Run) bool { return !r.Status.Final() }); i >= 0 {
		return c.Runs[i]
	}
	return nil
}

func (c *Cloud) destroying(name hostlist.Name) bool {
	return name != Static && !c.Pool.Has(name) || slices.ContainsFunc(c.Runs, func(r *Run) bool {
		return !r.Status.Final() && r.Destroy.Has(name)
	})
}

// Advance takes the run at the head of the queue one stage further.
func (c *Cloud) Advance() {
	switch run := c.Active(); {
	case run == nil || run.Status == terraform.Pending && (c.Locked || c.queue.Destroying != ""):
	case c.Frozen[run.Status] != "":
	case run.Status.Queued() && c.FailsOutside:
		run.Status = terraform.Errored
		run.report.Outside, run.report.Other = true, fault.New(fault.Workspace, "runs fail before Terraform starts")
	case run.Status.Queued() && c.NoWorker:
		run.Status = "plan_queued"
	case run.Status.Queued():
		run.Status = planning
	case run.Status == planning:
		c.plan(run)
	case run.Status == applying:
		c.apply(run)
	}
}

// PersonConfirms confirms the run that waits, before the follower does.
func (c *Cloud) PersonConfirms() {
	if run := c.Active(); run != nil && run.Status == planned {
		run.Status, run.allowed, c.Pending, c.w.needsTimer = applying, run.Nodes().Union(run.deletes), "", true
	}
}

// PersonDiscards discards the run at the head of the queue, unless it is at work.
func (c *Cloud) PersonDiscards() {
	if run := c.Active(); run != nil && (run.Status == terraform.Pending || run.Status == planned) {
		run.Status = "discarded"
	}
}

func (c *Cloud) plan(run *Run) {
	run.report = terraform.Report{
		Created: hostlist.Set{}, Destroyed: hostlist.Set{}, Failed: map[hostlist.Name]*fault.Cause{}, Other: c.Broken,
	}
	run.changes = slices.Clone(c.Extra)
	if c.Pending != "" {
		run.changes = append(run.changes, terraform.Change{Address: homeVolume, Action: c.Pending})
	}
	run.deletes = hostlist.Set{}
	for _, name := range c.w.names {
		change := terraform.Change{Address: c.Addresses.Instance.For(name)}
		targeted := slices.Contains(run.Targets, change.Address)
		switch vm, wanted := c.VMs[name], run.pool.Has(name); {
		case !targeted && (wanted || name == Static || !c.Module.DeletesUntargeted):
		case targeted && c.Errors[name].InPlan:
			run.report.Other = c.Errors[name].Cause
		case wanted && vm == nil:
			change.Action = terraform.Create
		case wanted && vm.tainted:
			change.Action = terraform.Replace
		case !wanted && vm != nil:
			change.Action = terraform.Delete
			run.deletes.Add(name)
		}
		if change.Action != "" {
			run.changes = append(run.changes, change)
		}
	}
	run.changes = append(run.changes, c.sharedChanges(run)...)
	run.planOnly = c.PlanOnly
	switch {
	case run.report.Other != nil:
		run.Status = terraform.Errored
	case len(run.changes) == 0 || run.planOnly:
		run.Status = terraform.NoChanges
	case run.Guarded:
		run.Status = planned
	default:
		run.Status = applying
	}
	c.w.tracef("%s is %s", run.ID, run.Status)
}

func (c *Cloud) apply(run *Run) {
	r := &run.report
	run.hung, c.shared = hostlist.Set{}, run.pool
	for _, name := range c.w.names {
		planned := slices.ContainsFunc(run.changes, func(ch terraform.Change) bool {
			return ch.Address == c.Addresses.Instance.For(name)
		})
		switch {
		case !planned || r.Created.Has(name) || r.Destroyed.Has(name) || r.Failed[name] != nil:
		case c.Errors[name].Hangs:
			run.hung.Add(name)
		default:
			c.converge(run, name)
		}
	}
	if len(run.hung) > 0 {
		return
	}
	run.Status, run.ended = terraform.Applied, c.w.Now
	if len(r.Failed) == 0 {
		r.Provisioner, c.Provisioner = c.Provisioner, nil
	}
	if c.LosesState {
		r.Other = fault.New(fault.Unknown, "Failed to save state")
		for name := range r.Created {
			c.Forget(name)
		}
	}
	if r.HasErrors() {
		run.Status = terraform.Errored
	}
	c.w.tracef("%s is %s: created %s, destroyed %s", run.ID, run.Status, r.Created, r.Destroyed)
	c.ghosts = c.ghosts.Without(run.Nodes().Filter(func(name hostlist.Name) bool {
		return !run.pool.Has(name) || r.Failed[name] != nil // it does not look again at a VM that it found or built
	}))
	c.list(c.w.Now)
}

func (c *Cloud) converge(run *Run, name hostlist.Name) {
	vm, wanted := c.VMs[name], run.pool.Has(name)
	fresh := &VM{booted: c.w.Now, version: terraform.StateVersion(run.ID), forgotten: run.forgotten, oneWay: c.OneWay}
	fresh.doomed = c.destroying(name) && !c.w.Slurm.Node(name).Is(cluster.Drain|cluster.Down)
	const others = 2 // Static and Management
	switch failure, fails := c.Errors[name]; {
	case failure.Stands:
	case fails && !failure.InPlan:
		run.report.Failed[name] = failure.Cause
		if wanted && failure.Tainted {
			fresh.tainted, c.VMs[name] = true, fresh
		}
		if failure.Once {
			delete(c.Errors, name)
		}
	case wanted && vm == nil && c.Quota > 0 && len(c.VMs) >= c.Quota+others:
		run.report.Failed[name] = fault.OverQuota("no quota")
	case wanted:
		fresh.Stuck, c.BadVMs = c.BadVMs > 0, max(c.BadVMs-1, 0)
		c.VMs[name] = fresh
		delete(c.ghosts, name)
		run.report.Created.Add(name)
	default:
		excused := vm == nil || vm.excused() || vm.recalled && run.forgotten || run.allowed.Has(name)
		if c.w.Slurm.Node(name).Busy() && !excused {
			c.w.violate("%s is destroyed under its job", name)
		}
		delete(c.VMs, name)
		run.report.Destroyed.Add(name)
		c.allowForUnseenDestroy(run, name)
	}
}

// allowForUnseenDestroy is for a VM whose destruction the follower may not learn of.
func (c *Cloud) allowForUnseenDestroy(run *Run, name hostlist.Name) {
	n := c.w.Slurm.Node(name)
	mayBeLeftUp := n.On() && n.ClosedBy() == cluster.Person
	c.w.needsTimer = c.w.needsTimer || mayBeLeftUp
	nothingShowsIt := c.w.Policy.Proxy && c.ListLag > 0 // if the run fails: there is no log, and the list is old
	if run.forgotten || run.allowed.Has(name) || mayBeLeftUp && nothingShowsIt {
		c.untracked = c.untracked.Union(hostlist.Of(name))
	}
}
