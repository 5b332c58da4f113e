package step

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Parts is the rest of the decision, as the steps may use it. Each part can change only its own state.
type Parts struct {
	Seen   Seen
	Log    Log
	Slurm  Slurm
	Jobs   Jobs
	VMs    VMs
	Boots  Boots
	Runs   Runs
	Orders Orders
	Holds  Holds
	Room   Room
}

// Seen is what this step has seen. A fact that is not at hand is reported as not known. The decision then
// fetches it, and starts again.
type Seen interface {
	Nodes() (_ cluster.Nodes, known bool)
	// Busy reports whether a job has started on the node.
	Busy(hostlist.Name) (busy, known bool)
	Pool() (_ hostlist.Set, known bool)
	Inventory() (_ terraform.Inventory, known bool)
	InventoryAtHand() bool
	// Obstacle returns why the workspace cannot be asked anything.
	Obstacle() *fault.Cause
	QueuesAtOnce() bool
	// Due reports whether the time has come. If not, the decision is made again then.
	Due(time.Time) bool
	WakeIn(time.Duration)
}

// Log takes the events.
type Log interface {
	Add(hostlist.Set, event.Event)
}

// Slurm takes what is to be done to a node.
type Slurm interface {
	Update(name hostlist.Name, update cluster.Update, reason string)
	Probe(hostlist.Name)
}

// Jobs knows the jobs that wait for a node.
type Jobs interface {
	// AtStake returns a job that would end if it lost the node.
	AtStake(hostlist.Name) (_ cluster.JobID, known bool)
	NoteLoss(hostlist.Name, *fault.Cause)
}

// VMs keeps the record of each VM.
type VMs interface {
	Of(hostlist.Name) vm.Record
	// GivenUp reports whether the VM may be destroyed. An Unknown one was found not to be.
	GivenUp(hostlist.Name) (givenUp, known bool)
	Unknown(hostlist.Name) bool
	// Vanished reports whether the resource list shows a VM that the cloud no longer has.
	Vanished(hostlist.Name) bool
	NoteBuilding(hostlist.Name)
	NoteRemoval(hostlist.Name)
	NoteUnknown(hostlist.Name)
	NoteNone(hostlist.Name)
	NoteBuilt(name hostlist.Name, doubtful bool)
	NoteDestroyed(hostlist.Name)
	NoteAbsent(hostlist.Name) (untracked bool)
	NoteVanished(name hostlist.Name, vanished bool)
	DoubtPowerDown(hostlist.Name)
}

// Boots knows how long a VM may take to register.
type Boots interface {
	// Limit is zero if that is left to ResumeTimeout.
	Limit(hostlist.Name) time.Duration
	CountLate(name hostlist.Name, bootStart time.Time)
	NoteReady(name hostlist.Name, requested time.Time, built boots.BuildTimes)
}

// Runs knows our runs.
type Runs interface {
	KnowsAddresses() bool
	RestartLooksLikeBoot() bool
	// Free reports whether none is in flight.
	Free() bool
	// Blocker returns what keeps the one in flight waiting, and from when that counts.
	Blocker() (*fault.Cause, time.Time)
	Builds(hostlist.Name) bool
	// Reversible reports whether no run has destroyed the VM, and none can without our word.
	Reversible(Work) bool
	TimesOf(Work) (_ terraform.RunID, _ boots.BuildTimes, carried bool)
	LookAt(Work)
}

// Orders knows what an administrator has asked for.
type Orders interface {
	Paused() bool
	// Kept reports whether the VM must stay, and KeptFromJobs whether its node must also get no job.
	Kept(hostlist.Name) bool
	KeptFromJobs(hostlist.Name) bool
	NoteKeptVM(hostlist.Name)
	// KeepFailedVM keeps a VM that did not join, if keep_failed says so.
	KeepFailedVM(hostlist.Name, *fault.Cause)
}

// Holds keeps jobs off the nodes that would fail.
type Holds interface {
	Held(hostlist.Name) bool
	ClusterHeld() bool
	// Obstacle returns why no new run may be queued, and DestroyRunAhead why ours must wait.
	Obstacle() *fault.Cause
	DestroyRunAhead() *fault.Cause
	MayTryPlan() bool
	CountFailure(name hostlist.Name, requested time.Time, cause *fault.Cause)
	JoinStop(hostlist.Name)
	JoinStreak(hostlist.Name)
	NoteReady(hostlist.Name)
}

// Room makes room for the nodes that the cloud has refused for its quota.
type Room interface {
	IsFor(hostlist.Name) bool
	// Awaits reports whether the node's next run must wait for VMs to be destroyed.
	Awaits(hostlist.Name) bool
}
