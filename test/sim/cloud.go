package sim

import (
	"fmt"
	"time"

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
	Module    Module

	Locked      bool
	NoWorker    bool // runs do not start
	ForgetsRuns bool // a run that has ended answers 404
	Unreadable  bool // the logs of runs in progress
	PlanOnly    bool // runs end after their plan
	// Frozen maps a status that runs do not leave to the status that they show meanwhile.
	Frozen       map[terraform.Status]terraform.Status
	Deaf         bool  // requests to confirm or end a run have no effect
	ActionErr    error // and this is the answer to them
	BadVMs       int   // how many of the next VMs never start slurmd
	OneWay       bool  // new VMs can register, but the controller cannot reach them
	LosesState   bool  // an apply cannot save its state
	FailsOutside bool  // runs end before their plan
	BootTime     time.Duration
	Quota        int // the most pool VMs; 0 for any number
	// Pending is what every plan does to the home volume, until a person applies it.
	Pending terraform.Action
	// Extra is what every plan also says that it will do.
	Extra []terraform.Change
	// Broken is the error, with no address, of every plan.
	Broken  *fault.Cause
	ListLag time.Duration
	Err     error // of every request
	// Errors is how the cloud answers for a node, until it is deleted here.
	Errors map[hostlist.Name]Failure
	// Provisioner is the error of the next run that changes anything.
	Provisioner *fault.Cause

	w         *World
	lists     []listing
	queue     terraform.Queue
	shared    hostlist.Set // the nodes that have a volume and a port
	untracked hostlist.Set // have had a VM that left the state unseen
	ghosts    hostlist.Set // in the state, and deleted in the cloud

	hubRun          terraform.UntargetedRun
	hubRunIsCurrent bool
}

// Failure is how the cloud fails to build or destroy a VM.
type Failure struct {
	Cause   *fault.Cause
	Tainted bool // what failed to be built stays in the state
	Once    bool
	InPlan  bool // any plan that targets the node fails, with no address
	Hangs   bool // the apply never ends
	Stands  bool // the run applies, and leaves the VM
}

// VM is an instance in the state.
type VM struct {
	Stuck      bool // its slurmd does not start
	AnswersSSH bool // all the same

	oneWay     bool
	booted     time.Time
	version    terraform.StateVersion
	tainted    bool
	registered bool
	doomed     bool // it is to be destroyed, though its node has been without a drain since
	precious   bool // Slurm does not know of it, and nobody has given it up
	forgotten  bool // see World.lose
	recalled   bool // a person has put its node back in the pool, or in service, while a run was to destroy it
}

// excused reports whether the VM is in one of the cases in docs/reference/limits.md, in which
// a job can start on it under our run.
func (vm *VM) excused() bool { return vm.doomed && vm.forgotten }

// loseDrain excuses a VM that is being destroyed, as its node is open to jobs before any follower can know.
func (c *Cloud) loseDrain(name hostlist.Name) {
	if vm := c.VMs[name]; vm != nil && c.destroying(name) {
		vm.doomed, vm.forgotten = true, true
	}
}

// recall is for a person's word that a node is wanted. Only the journal can tell that it comes too late.
func (c *Cloud) recall(name hostlist.Name) {
	if vm := c.VMs[name]; vm != nil && c.destroying(name) {
		vm.recalled = true
	}
}

// A listing is the resource list from some time on.
type listing struct {
	from      time.Time
	inventory terraform.Inventory
}

func newCloud(w *World) Cloud {
	c := Cloud{
		w: w, Pool: hostlist.Of(Foreign), Errors: map[hostlist.Name]Failure{}, ghosts: hostlist.Set{},
		VMs: map[hostlist.Name]*VM{Static: {registered: true}, Management: {}},
		Addresses: terraform.Addresses{
			Instance: `vm.instances["{node}"]`, Provisioners: []terraform.Address{"provision.files"},
		},
	}
	c.list(time.Time{})
	return c
}

func (c *Cloud) list(from time.Time) {
	inventory := terraform.Inventory{
		VMs: hostlist.Keys(c.VMs).Union(c.ghosts), Versions: map[hostlist.Name]terraform.StateVersion{},
	}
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

// Delete deletes a VM in the cloud's console. The state does not know.
func (c *Cloud) Delete(name hostlist.Name) {
	if c.VMs[name] != nil && name != Static {
		delete(c.VMs, name)
		c.ghosts.Add(name)
		c.w.needsTimer = true
		c.w.Slurm.Crash(name)
	}
}

// Forget takes a node's VM out of the state, as terraform state rm does. The VM runs on.
func (c *Cloud) Forget(name hostlist.Name) {
	if c.VMs[name] != nil && name != Static {
		delete(c.VMs, name)
		c.untracked, c.w.needsTimer = c.untracked.Union(hostlist.Of(name)), true
		c.list(c.w.Now)
	}
}

// ApplyPending is a person's plain run, which applies or repairs whatever was pending.
func (c *Cloud) ApplyPending() {
	c.w.follower.serial++
	c.Pending, c.Broken = "", nil
	c.queue = terraform.Queue{
		Destroying: c.queue.Destroying, Applied: terraform.RunID(fmt.Sprint("theirs-", c.w.follower.serial)),
	}
}

// QueueDestroyRun puts a destroy run at the head of the queue, or with no id discards it.
func (c *Cloud) QueueDestroyRun(id terraform.RunID) {
	if run := c.Active(); id == "" || run == nil || run.Status == terraform.Pending {
		c.queue.Destroying = id
	}
}

// TearDown applies the destroy run.
func (c *Cloud) TearDown() {
	c.queue.Destroying, c.queue.Destroyed = "", c.queue.Destroying
	clear(c.VMs)
	c.list(c.w.Now)
}

// Holds gives the service a run that an earlier follower queued.
func (c *Cloud) Holds(ours terraform.Run) {
	run := &Run{Run: ours, pool: c.Pool, allowed: hostlist.Set{}}
	for name := range ours.Nodes() {
		run.Targets = append(run.Targets, ours.Addresses.Instance.For(name))
	}
	c.Runs = append(c.Runs, run)
}

// Take destroys a node's VM and takes it out of the pool, as a person's own run would.
func (c *Cloud) Take(name hostlist.Name) {
	c.Pool = c.Pool.Without(hostlist.Of(name))
	delete(c.VMs, name)
	c.list(time.Time{})
}

// ForgetApplies lets other people's runs drop off the list of recent ones.
func (c *Cloud) ForgetApplies() { c.queue.Applied = "" }
