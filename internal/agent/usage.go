package agent

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// recordFullUsage adds to the usage what a comparison saw, with the prices in those settings and Slurm's word on
// short jobs. A failure is only logged: scaling does not depend on it.
func (f *follower) recordFullUsage(ctx context.Context, c Comparison, pricing *config.Config) {
	ctx, cancel := context.WithTimeout(ctx, optionalCallTimeout)
	defer cancel()
	cluster, look := usage.NewCluster(pricing, f.conn.policy(f.journal.State)), usage.Look{Seen: c.Seen}
	if c.Failure == nil {
		look.Listed = c.VMs
	}
	look.LastBusy, _ = f.conn.slurm.LastBusy(ctx, cluster.Idle(c.Seen.Nodes.Value)) // the hours do not depend on it
	if err := f.enterUsage(cluster, look); err != nil {
		f.log.Warn().Err(err).Msg("cannot record the usage")
	}
}

// recordUsage adds to the usage what a turn saw. It makes no call.
func (f *follower) recordUsage(seen snapshot.Snapshot) error {
	return f.enterUsage(usage.Cluster{Policy: f.conn.policy(f.journal.State)}, usage.Look{Seen: seen})
}

func (f *follower) enterUsage(cluster usage.Cluster, look usage.Look) error {
	f.changed, f.usageRecorded = false, time.Now()
	if !f.conn.hasUsage(look.Seen) {
		return nil
	}
	look.At, look.State, look.History = f.conn.Now(), f.journal.State, f.journal.History
	return usage.Store(f.conn.cfg.StateDir).Record(cluster, look)
}

// hasUsage reports whether there is anything to record. The record does not begin until the pool has been
// read: a copy of the cluster has no VMs of its own, and must not pass for the cluster that made the claim.
func (c *Connection) hasUsage(seen snapshot.Snapshot) bool {
	return seen.Pool.Known() || c.identity.HasReadPool()
}
