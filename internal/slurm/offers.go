package slurm

import (
	"context"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

// Offers returns what decides which nodes a job can use. That takes three queries.
func (c *Client) Offers(ctx context.Context) (cluster.Offers, error) {
	nodes, err := c.run(ctx, "sinfo", "--noheader", "--all", "--local", "--exact",
		"--Format=PartitionName:|,NodeList:|,CPUs:|,Memory:|,Gres:|,Features:")
	if err != nil {
		return cluster.Offers{}, err
	}
	reservations, err := c.Reservations(ctx)
	if err != nil {
		return cluster.Offers{}, err
	}
	// On Slurm 22.05 this field has no long name, so JobRecords cannot ask for it.
	excluded, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--states=PENDING,CONFIGURING",
		"--format=%A|%x")
	if err != nil {
		return cluster.Offers{}, err
	}
	return cluster.NewOffers(parseOffers(nodes), reservations, parseExcluded(excluded)), nil
}

func parseOffers(out string) (offers []cluster.Offer) {
	for line := range strings.Lines(out) {
		f := split(strings.TrimSpace(line), 6)
		offers = append(offers, cluster.Offer{
			Partition: f[0], Nodes: names(f[1]), CPUs: number(f[2]), MemoryMB: number(f[3]),
			Gres: cluster.Gres(given(f[4])), Features: items(f[5]),
		})
	}
	return offers
}

func parseExcluded(out string) map[cluster.JobID]string {
	excluded := map[cluster.JobID]string{}
	for line := range strings.Lines(out) {
		if job, list, _ := strings.Cut(strings.TrimSpace(line), "|"); list != "" {
			excluded[cluster.JobID(job)] = list
		}
	}
	return excluded
}
