package agent

import (
	"context"
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// inCharge reports whether this controller may act on what it has seen. Slurm's commands work on every
// controller, so an answer of theirs counts only where slurmctld is known to be in charge. While none
// answers, the primary goes on as a lone controller would, and a backup only for --no-slurm.
func (c *Connection) inCharge(ctx context.Context, state pool.State, seen snapshot.Snapshot) bool {
	host, _ := os.Hostname()
	controller, self, err := c.slurm.InCharge(ctx, host)
	if err != nil {
		self = !seen.Nodes.Known() && (self || state.WorksWithoutSlurm())
	}
	if !self {
		c.Log.Info().Err(err).Msgf("%s is in charge, so this controller does nothing", controller)
	}
	return self
}
