package pool

import (
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Policy is what the settings and slurm.conf say.
type Policy struct {
	PollInterval time.Duration
	GiveUpAfter  time.Duration
	HoldOff      time.Duration
	OrphanGrace  time.Duration
	Keep         hostlist.Set // never destroyed
	Excluded     hostlist.Set // in SuspendExcNodes with no count
	ExtraTargets []Address    // templates
	// NodesDeclared is set if a slurm.conf lists the nodes. Without it or Slurm, a
	// node with a VM cannot be told from mgmt1.
	NodesDeclared bool
}

// Fact is the answer to one question. Its zero value is a question that has
// not been asked; silence is an Err, never an empty Value.
type Fact[T any] struct {
	Asked bool
	Value T
	Err   *fault.Cause
}

// Learn returns the fact that a call yielded.
func Learn[T any](value T, err error) Fact[T] {
	return Fact[T]{Asked: true, Value: value, Err: fault.Of(err)}
}

// Known reports whether the question was asked and answered.
func (f Fact[T]) Known() bool { return f.Asked && f.Err == nil }

// Snapshot is what has been seen of the world in one step.
type Snapshot struct {
	Nodes     Fact[cluster.Nodes]
	Jobs      Fact[[]cluster.Job]
	Pool      Fact[hostlist.Set]
	Inventory Fact[Inventory]
	Runs      map[Mark]Fact[Sighting]
	Reports   map[Mark]Fact[Report]

	// NextMark is the mark for a run that this step queues.
	NextMark Mark
	// Closing is set in the follower's last steps, after SIGTERM: what waits
	// is queued without waiting for the run in flight.
	Closing bool
}

// Needs lists the facts that a decision lacked. The caller fetches them and
// decides again, so a step asks only what it has a use for.
type Needs struct {
	Nodes, Jobs, Pool, Inventory bool
	Runs, Reports                []Run
}

// None reports whether the decision had all that it wanted.
func (n Needs) None() bool {
	return !n.Nodes && !n.Jobs && !n.Pool && !n.Inventory && len(n.Runs)+len(n.Reports) == 0
}

// Address is the address of a Terraform resource, or a template for one.
type Address string

// NodePlaceholder stands for the node's name in an address template.
const NodePlaceholder = "{node}"

// For fills in a template.
func (a Address) For(name hostlist.Name) Address {
	return Address(strings.ReplaceAll(string(a), NodePlaceholder, string(name)))
}

// Addresses is what a run targets. It is only ever taken from the workspace's
// resource list, which proves that the instance resource exists.
type Addresses struct {
	Instance     Address   `json:"instance"` // a template
	Provisioners []Address `json:"provisioners,omitempty"`
}

// Equal reports whether both give the same targets.
func (a Addresses) Equal(b Addresses) bool {
	return a.Instance == b.Instance && slices.Equal(a.Provisioners, b.Provisioners)
}

// StateVersion names the Terraform state that last changed a resource.
type StateVersion string

// Inventory is what the workspace's resource list says. It can lag.
type Inventory struct {
	Addresses Addresses
	VMs       hostlist.Set
	Versions  map[hostlist.Name]StateVersion // where they tell VMs apart
}

// Sighting is a run as the service shows it.
type Sighting struct {
	ID     RunID // empty if no run with the mark was found
	Status RunStatus
	// Blocker says who else has the workspace, or whom the run waits for. It is
	// empty when the run can go on; with no ID, when the workspace is idle.
	Blocker string
}

// Report is what the log of a finished run says.
type Report struct {
	Created   hostlist.Set
	Destroyed hostlist.Set
	Failed    map[hostlist.Name]*fault.Cause
	// Provisioner is the error of a provisioner, and Other the first error that
	// belongs to neither a node nor a provisioner.
	Provisioner, Other *fault.Cause
}
