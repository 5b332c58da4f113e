package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Policy is what the settings and slurm.conf say.
type Policy struct {
	PollInterval time.Duration
	GiveUpAfter  time.Duration
	HoldOff      time.Duration
	OrphanGrace  time.Duration
	Keep         hostlist.Set        // never destroyed
	Excluded     hostlist.Set        // in SuspendExcNodes with no count
	ExtraTargets []terraform.Address // templates
	// NodesDeclared is set if a slurm.conf lists the nodes. Without it or Slurm, a
	// node with a VM cannot be told from mgmt1.
	NodesDeclared bool
	// Own has the nodes whose command was given settings of its own.
	Own map[hostlist.Name]*Policy
}

func (p Policy) of(name hostlist.Name) Policy {
	if own := p.Own[name]; own != nil {
		return *own
	}
	return p
}

// Static reports whether the node's VM exists whatever the pool says.
func (p Policy) Static(name hostlist.Name, inPool, hasVM bool) bool {
	return p.Excluded.Has(name) && hasVM && !inPool
}

func (p Policy) mayBeStatic(name hostlist.Name, noSlurm bool) bool {
	return p.Excluded.Has(name) || noSlurm && !p.NodesDeclared
}

// isPoolNode reports whether the snapshot proves that a run may target the node.
func (p Policy) isPoolNode(name hostlist.Name, noSlurm bool, seen Snapshot) bool {
	_, shown := seen.Nodes.Value[name]
	noVM := seen.Inventory.Known() && !seen.Inventory.Value.VMs.Has(name)
	return (shown || noSlurm) && (!p.mayBeStatic(name, noSlurm) || seen.Pool.Value.Has(name) || noVM)
}
