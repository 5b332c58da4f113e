package tfe

import (
	"context"
	"net/http"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// ResourceList is the workspace's resource list, line for line.
type ResourceList []terraform.Listing

// Long reports whether the list takes more than one request to read.
func (l ResourceList) Long() bool { return len(l) > pageSize }

// Inventory lists the workspace's resources, and finds the VMs and the addresses
// among them.
func (c *Client) Inventory(ctx context.Context) (terraform.Inventory, error) {
	var list ResourceList
	err := eachPage(ctx, c, c.workspacePath("/resources"), func(r resource[terraform.Listing]) {
		list = append(list, r.Attributes)
	})
	switch {
	case err == nil:
		c.Listed = list
		return terraform.NewInventory(list, c.opts.InstanceAddress)
	case !isStatus(err, http.StatusNotFound):
		return terraform.Inventory{}, err
	case len(list) > 0: // the VMs on the later pages would count as gone
		return terraform.Inventory{}, c.outage("the resource list ended in the middle (404)")
	}
	if _, err := c.Workspace(ctx); err != nil {
		return terraform.Inventory{}, err
	}
	return terraform.Inventory{}, errNoList
}

// InventoryIfSame returns the inventory of a known long list, if one request shows that the list is still as long,
// and that a page of it is the same. Each turn takes the next page, so any change is seen within one turn for each.
func (c *Client) InventoryIfSame(ctx context.Context, known ResourceList, turn int) (_ terraform.Inventory, same bool) {
	if !known.Long() {
		return terraform.Inventory{}, false
	}
	pages := slices.Collect(slices.Chunk(known, pageSize))
	i := turn % len(pages)
	doc, err := getPage[resource[terraform.Listing]](ctx, c, c.workspacePath("/resources"), i+1, pageSize)
	equal := func(r resource[terraform.Listing], line terraform.Listing) bool { return r.Attributes == line }
	if err != nil || doc.Meta.Pagination.TotalCount != len(known) || !slices.EqualFunc(*doc.Data, pages[i], equal) {
		return terraform.Inventory{}, false
	}
	inventory, err := terraform.NewInventory(known, c.opts.InstanceAddress)
	return inventory, err == nil
}

var errNoList = fault.New(fault.Outage, "the workspace exists, but its resource list is not available (404)").
	WithEvidence("other servers for this API, such as OTF, have no resource list and are not supported").
	WithNext("if this continues, check that the token has permission to read the workspace's resources, " +
		"and that the cluster has been applied")
