// Package terraform holds the workspace's view of resources and runs as plain
// values, and the rules for reading them. Nothing here does I/O.
package terraform

import (
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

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
	Instance     Address // a template
	Provisioners []Address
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
