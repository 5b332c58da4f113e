package sim

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Cloud is the workspace and the VMs that it manages. It implements agent.Workspace.
type Cloud struct {
	Pool      hostlist.Set
	VMs       map[hostlist.Name]*VM
	Runs      []*Run
	Addresses terraform.Addresses

	Proxy   bool // it hides logs, and the runs that wait in the queue
	Locked  bool
	ListLag time.Duration
	Err     error // of every request
	// Errors is how the cloud answers for a node, until it is deleted here.
	Errors map[hostlist.Name]Failure
	// Provisioner is the error of the next run that changes anything.
	Provisioner *fault.Cause

	w     *World
	lists []listing
}

// Failure is how the cloud fails to build or destroy a VM.
type Failure struct {
	Cause   *fault.Cause
	Tainted bool // what failed to be built stays in the state
	Once    bool
}

// VM is an instance in the state.
type VM struct {
	Stuck bool // its slurmd does not start

	booted     time.Time
	version    terraform.StateVersion
	tainted    bool
	registered bool
	doomed     bool // a run to destroy it was queued while a job waited for its node, so with no drain
	forgotten  bool // see World.lose
}

// excused reports whether the VM is in one of the two cases in docs/limits.md, in which
// a job can start on it under our run.
func (vm *VM) excused() bool { return vm.doomed && vm.forgotten }

// Run is a run inside the service.
type Run struct {
	terraform.Run
	Targets []terraform.Address

	pool      hostlist.Set
	report    terraform.Report
	forgotten bool         // the journal has lost it
	allowed   hostlist.Set // a person said --no-slurm for these
}

// A listing is the resource list from some time on.
type listing struct {
	from      time.Time
	inventory terraform.Inventory
}

func newCloud(w *World) Cloud {
	c := Cloud{
		w: w, Pool: hostlist.Of(Foreign), Errors: map[hostlist.Name]Failure{},
		VMs:       map[hostlist.Name]*VM{Static: {registered: true}, Management: {}},
		Addresses: terraform.Addresses{Instance: `vm.instances["{node}"]`, Provisioners: []terraform.Address{"provision.files"}},
	}
	c.list(time.Time{})
	return c
}

func (c *Cloud) list(from time.Time) {
	inventory := terraform.Inventory{VMs: hostlist.Keys(c.VMs), Versions: map[hostlist.Name]terraform.StateVersion{}}
	for name, vm := range c.VMs {
		inventory.Versions[name] = vm.version
	}
	c.lists = append(c.lists, listing{from, inventory})
}

// Give puts a node in the pool with a VM, as a person's own run would.
func (c *Cloud) Give(name hostlist.Name) {
	c.Pool, c.VMs[name] = c.Pool.Union(hostlist.Of(name)), &VM{booted: c.w.Now}
	c.list(time.Time{})
}

// Active returns the oldest run that has not ended, if any.
func (c *Cloud) Active() *Run {
	if i := slices.IndexFunc(c.Runs, func(r *Run) bool { return !r.Status.Final() }); i >= 0 {
		return c.Runs[i]
	}
	return nil
}

func (c *Cloud) destroying(name hostlist.Name) bool {
	return name != Static && !c.Pool.Has(name) || slices.ContainsFunc(c.Runs, func(r *Run) bool { return !r.Status.Final() && r.Destroy.Has(name) })
}

// Advance starts or ends the run at the head of the queue.
func (c *Cloud) Advance() {
	switch run := c.Active(); {
	case run == nil || run.Status == terraform.Pending && c.Locked:
	case run.Status == terraform.Pending:
		run.Status = "applying"
	default:
		c.apply(run)
	}
}

func (c *Cloud) apply(run *Run) {
	r := &run.report
	*r = terraform.Report{Created: hostlist.Set{}, Destroyed: hostlist.Set{}, Failed: map[hostlist.Name]*fault.Cause{}}
	for _, name := range c.w.names {
		if slices.Contains(run.Targets, c.Addresses.Instance.For(name)) {
			c.converge(run, name)
		}
	}
	changed := len(r.Created)+len(r.Destroyed) > 0
	if changed && len(r.Failed) == 0 {
		r.Provisioner, c.Provisioner = c.Provisioner, nil
	}
	switch {
	case len(r.Failed) > 0 || r.Provisioner != nil:
		run.Status = terraform.Errored
	case changed:
		run.Status = terraform.Applied
	default:
		run.Status = terraform.NoChanges
	}
	c.w.tracef("%s is %s: created %s, destroyed %s", run.ID, run.Status, r.Created, r.Destroyed)
	c.list(c.w.Now)
}

func (c *Cloud) converge(run *Run, name hostlist.Name) {
	vm, wanted := c.VMs[name], run.pool.Has(name)
	fresh := &VM{booted: c.w.Now, version: terraform.StateVersion(run.ID), forgotten: run.forgotten}
	fresh.doomed = c.destroying(name) && !c.w.Slurm.Node(name).Is(cluster.Drain|cluster.Down)
	switch failure, fails := c.Errors[name]; {
	case wanted && vm != nil && !vm.tainted || !wanted && vm == nil:
	case fails:
		if run.report.Failed[name] = failure.Cause; wanted && failure.Tainted {
			fresh.tainted, c.VMs[name] = true, fresh
		}
		if failure.Once {
			delete(c.Errors, name)
		}
	case wanted:
		c.VMs[name] = fresh
		run.report.Created.Add(name)
	default:
		if c.w.Slurm.Node(name).Busy() && !vm.excused() && !run.allowed.Has(name) {
			c.w.violate("%s is destroyed under its job", name)
		}
		delete(c.VMs, name)
		run.report.Destroyed.Add(name)
	}
}

// Holds gives the service a run that an earlier follower queued.
func (c *Cloud) Holds(ours terraform.Run) {
	run := &Run{Run: ours, pool: c.Pool}
	for name := range ours.Nodes() {
		run.Targets = append(run.Targets, ours.Addresses.Instance.For(name))
	}
	c.Runs = append(c.Runs, run)
}
