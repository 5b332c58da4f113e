package workspace

import (
	"context"
	"fmt"
	"strings"
)

// Shape is what the workspace's Terraform code declares.
type Shape struct {
	Module       string   // the name of the top module
	InstanceType string   // such as openstack_compute_instance_v2
	Static       []string // instances that always exist; the first is the Puppet server
	Pool         []string // instances that exist while the pool names them
}

// Instance returns the address of an instance.
func (s Shape) Instance(name string) string { return fmt.Sprintf("%s[%q]", s.instances(), name) }

func (s Shape) instances() string { return "module." + s.Module + "." + s.InstanceType + ".instances" }

// Provisioner returns the address of the resource that sends the inventory.
func (s Shape) Provisioner() string {
	return "module." + s.Module + ".module.provision.terraform_data.deploy_puppetserver_files"
}

// instanceName returns the name in an instance's address.
func (s Shape) instanceName(address string) (string, bool) {
	rest, ok := strings.CutPrefix(address, s.instances()+`["`)
	return strings.TrimSuffix(rest, `"]`), ok
}

// An Engine does what Terraform does in a run.
type Engine interface {
	Apply(ctx context.Context, job Job) (Result, error)
}

// Job is the input of one run.
type Job struct {
	Shape   Shape
	Pool    []string
	Targets []string // none for all
	// Commit counts the commits that change the static instances' flavor.
	Commit int
	Broken bool // the code does not parse
	// Errors is what the cloud, or the Puppet server, answers in this run.
	Errors map[Operation]Failure
}

// Operation is something that can fail in a run.
type Operation string

// Create is the creation of an instance.
func Create(name string) Operation { return Operation("create-" + name) }

// Destroy is the destruction of an instance.
func Destroy(name string) Operation { return Operation("destroy-" + name) }

// Provision is the run of the provisioner.
const Provision Operation = "provision"

// Failure is how an operation fails.
type Failure struct {
	Message string
	Tainted bool // a failed instance stays in the state
	Times   int  // 0 for always
}

// Result is the outcome of one run.
type Result struct {
	Log       []string // JSON lines
	Changed   bool
	Failed    bool
	Resources map[string]Resource // by address
}

// Resource is one resource in the state.
type Resource struct {
	ID      string
	Tainted bool
}
