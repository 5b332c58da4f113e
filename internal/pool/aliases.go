package pool

import "github.com/slurm-tfe/slurm-tfe/internal/terraform"

// The workspace's values, by their short names.
type (
	Address      = terraform.Address
	Addresses    = terraform.Addresses
	StateVersion = terraform.StateVersion
	Inventory    = terraform.Inventory
	RunID        = terraform.RunID
	Mark         = terraform.Mark
	Report       = terraform.Report
	RunStatus    = terraform.Status
	Sighting     = terraform.RunState
)

// The statuses that the decision tells apart.
const (
	RunPending   = terraform.Pending
	RunApplied   = terraform.Applied
	RunNoChanges = terraform.NoChanges
	RunErrored   = terraform.Errored
)
