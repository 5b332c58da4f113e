package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// checkNodes compares the workspace's resources with the nodes that Slurm has.
func (e *exam) checkNodes(ctx context.Context, inPool hostlist.Set, inventory terraform.Inventory) {
	nodes, _ := e.Slurm.Nodes(ctx) // checkSlurm reports that
	known := e.Policy.Declared.Union(hostlist.Keys(nodes))
	poolNodes := known.Filter(func(name hostlist.Name) bool {
		return !e.Policy.Static(name, inPool.Has(name), inventory.VMs.Has(name))
	})
	e.add(volumeFindings(inventory, poolNodes, e.Policy.ExtraTargets)...)
}

// volumeFindings reports volumes on pool nodes. No instance depends on its
// attachment, so a run attaches a volume only if it targets the attachment too.
func volumeFindings(
	inventory terraform.Inventory, poolNodes hostlist.Set, extraTargets []terraform.Address,
) []diagnose.Finding {
	owners, needed := inventory.VolumesOf(poolNodes)
	if len(owners) == 0 {
		return nil
	}
	missing := slices.DeleteFunc(needed, func(template terraform.Address) bool {
		return slices.Contains(extraTargets, template)
	})
	f := passed("volumes", "extra_targets attaches the volumes of %s", owners)
	if len(missing) > 0 {
		var quoted []string
		for _, template := range slices.Concat(extraTargets, missing) {
			quoted = append(quoted, "'"+strings.ReplaceAll(string(template), "'", "''")+"'")
		}
		f = warning("volumes", "a resume does not attach the volumes of %s", owners).
			With("extra_targets: [" + strings.Join(quoted, ", ") + "]").
			WithNext("put that line in slurm-tfe.yaml")
	}
	f.Nodes, f.NamesNodes = owners, true
	return []diagnose.Finding{f}
}
