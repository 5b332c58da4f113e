package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// ClusterHold keeps jobs off every powered-down node, as each would fail alike.
type ClusterHold struct {
	Cause *fault.Cause
	Since time.Time
	Run   terraform.RunID // the run that showed the cause, if any
}
