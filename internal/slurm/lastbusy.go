package slurm

import (
	"context"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// LastBusy returns when Slurm last started the idle clock of each node. sinfo cannot show that.
func (c *Client) LastBusy(ctx context.Context, nodes hostlist.Set) (map[hostlist.Name]time.Time, error) {
	if len(nodes) == 0 { // scontrol would show them all
		return nil, nil
	}
	out, err := c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "node", nodes.String())
	times := map[hostlist.Name]time.Time{}
	for line := range strings.Lines(out) {
		if at := parseTime(field(line, "LastBusyTime")); !at.IsZero() {
			times[hostlist.Name(field(line, "NodeName"))] = at
		}
	}
	return times, err
}
