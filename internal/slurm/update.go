package slurm

import (
	"context"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// namesPerCall keeps a hostlist under the kernel's limit on one argument.
const namesPerCall = 500

// SetState sets the state of the nodes. The reason goes only with the states
// that keep one.
func (c *Client) SetState(ctx context.Context, nodes hostlist.Set, state cluster.Update, reason string) error {
	for chunk := range slices.Chunk(nodes.Sorted(), namesPerCall) {
		for _, name := range chunk {
			if err := name.Check(); err != nil {
				return fault.New(fault.Usage, "node %q: %v", name, err)
			}
		}
		args := []string{"update", "nodename=" + hostlist.Of(chunk...).String(), "state=" + string(state)}
		if state.Closes() {
			// scontrol strips one quote from each end, so these protect any in the text.
			args = append(args, `reason="`+text.Printable(reason)+`"`)
		}
		if _, err := c.run(ctx, "scontrol", args...); err != nil {
			return err
		}
	}
	return nil
}

// WakePowerSaving has Slurm begin a round of power saving within a second. Any update of a node does
// that, and setting its weight to what it is changes nothing else.
func (c *Client) WakePowerSaving(ctx context.Context, name hostlist.Name) error {
	out, err := c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "node", string(name))
	if err == nil {
		_, err = c.run(ctx, "scontrol", "update", "nodename="+string(name), "weight="+field(out, "Weight"))
	}
	return err
}
