package sim

import (
	"context"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// Offers has one partition, with every node but the static one. Each job excludes the nodes that it
// was not submitted for.
func (s *Slurm) Offers(context.Context) (cluster.Offers, error) {
	if s.Silent {
		return cluster.Offers{}, slurm.ErrSilent
	}
	nodes, excluded := hostlist.Of(s.w.names...).Without(hostlist.Of(Static)), map[cluster.JobID]string{}
	for _, job := range s.Queue {
		excluded[job.Number] = nodes.Without(hostlist.Of(job.among...)).String()
	}
	return cluster.NewOffers([]cluster.Offer{{Partition: "all", Nodes: nodes, CPUs: 1}}, s.Reserved, excluded), nil
}
