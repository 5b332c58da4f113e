package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Shape is what the workspace's Terraform code declares.
type Shape struct {
	Module       string   // the name of the top module
	InstanceType string   // such as openstack_compute_instance_v2
	Static       []string // instances that always exist; the first is the Puppet server
	Pool         []string // instances that exist while the pool names them
	NodeVolumes  bool     // each pool instance has a volume and an attachment, keyed NODE-scratch
}

// Instance returns the address of an instance.
func (s Shape) Instance(name string) string { return fmt.Sprintf("%s[%q]", s.instances(), name) }

func (s Shape) instances() string { return "module." + s.Module + "." + s.InstanceType + ".instances" }

// Provisioner returns the address of the resource that sends the inventory.
func (s Shape) Provisioner() string {
	return "module." + s.Module + ".module.provision.terraform_data.deploy_puppetserver_files"
}

// HomeVolume is the key of the volume that holds the home folders.
const HomeVolume = "home"

// A volume is known by its type, so these have OpenStack's.
const (
	volumes     = "openstack_blockstorage_volume_v3.volumes"
	attachments = "openstack_compute_volume_attach_v2.attachments"
)

// Volume returns the address of a volume.
func (s Shape) Volume(key string) string { return s.resource(volumes, key) }

// Attachment returns the address of what attaches a node's volume.
func (s Shape) Attachment(key string) string { return s.resource(attachments, key) }

// Port returns the address of an instance's network port.
func (s Shape) Port(name string) string { return s.resource("terraform_data.ports", name) }

func (s Shape) resource(resource, key string) string {
	return fmt.Sprintf("module.%s.%s[%q]", s.Module, resource, key)
}

// instanceName returns the name in an instance's address.
func (s Shape) instanceName(address string) (string, bool) {
	rest, ok := strings.CutPrefix(address, s.instances()+`["`)
	return strings.TrimSuffix(rest, `"]`), ok
}

// An Engine does what Terraform does in a run.
type Engine interface {
	// Plan makes a plan, and saves it in place of the last.
	Plan(ctx context.Context, job Job) (Result, error)
	// Apply applies the saved plan if the job is Planned, and else a new one.
	Apply(ctx context.Context, job Job) (Result, error)
}

// Job is the input of one run.
type Job struct {
	LosesState bool // see Settings

	Shape   Shape
	Pool    []string
	Targets []string // none for all
	Destroy bool     // everything
	Planned bool     // see Engine
	// Commit counts the commits that change the static instances' flavor,
	// VolumeCommit those that replace the home volume, and PortCommit those that
	// update the Puppet server's port in place.
	Commit, VolumeCommit, PortCommit int
	Broken                           bool     // the code does not parse
	Standing                         []string // instances that the code keeps, whatever the pool says
	Gone                             []string // addresses of resources that the cloud no longer has
	// Errors is what the cloud, or the Puppet server, answers in this run.
	Errors map[Operation]Failure
	// Canceled is closed to end the operations that hang.
	Canceled <-chan struct{}
	// Print, if set, gets each line of the log as it is written.
	Print func(line string)
}

// targets reports whether the job names the address, or has no targets.
func (j Job) targets(address string) bool {
	return len(j.Targets) == 0 || slices.Contains(j.Targets, address)
}

// print adds a line to the log of a result.
func (j Job) print(result *Result, line string) {
	result.Log = append(result.Log, line)
	if j.Print != nil {
		j.Print(line)
	}
}

// Operation is something that can fail in a run.
type Operation string

// Create is the creation of an instance.
func Create(name string) Operation { return Operation("create-" + name) }

// Destroy is the destruction of an instance.
func Destroy(name string) Operation { return Operation("destroy-" + name) }

// PlanFor is the making of any plan that targets an instance. Its error has no address.
func PlanFor(name string) Operation { return Operation(planPrefix + name) }

const planPrefix = "plan-"

// Provision is the run of the provisioner.
const Provision Operation = "provision"

// Failure is how an operation fails.
type Failure struct {
	Message string
	Tainted bool // a failed instance stays in the state
	Times   int  // 0 for always
	// Hangs makes a create go on until its run is cancelled. It needs no Message.
	Hangs bool
	// NoAddress leaves the address out of the diagnostic, as a real failed delete does.
	NoAddress bool
}

func (f Failure) message() string {
	if f.Hangs {
		return "context canceled"
	}
	return f.Message
}

// Result is the outcome of a plan or an apply.
type Result struct {
	Log       []string // JSON lines
	Failed    bool
	Resources map[string]Resource // by address, after an apply
}

// Resource is one resource in the state.
type Resource struct {
	ID      string
	Tainted bool
}
