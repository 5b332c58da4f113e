package slurm

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// addHidden adds the cloud nodes that are in no partition. sinfo hides those, but Slurm still suspends them.
// Any other node without a partition, such as a login node, is none of our business.
func (c *Client) addHidden(ctx context.Context, nodes cluster.Nodes) error {
	hidden := c.conf.CloudNodes.Filter(func(name hostlist.Name) bool { _, shown := nodes[name]; return !shown })
	if len(hidden) == 0 {
		return nil
	}
	out, err := c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "node", hidden.String())
	// It fails for a name that slurmctld lacks, and still shows the others.
	if errors.Is(err, ErrSilent) || err != nil && !strings.Contains(out, " not found") {
		return err
	}
	for line := range strings.Lines(out) {
		if name := hostlist.Name(field(line, "NodeName")); hidden.Has(name) {
			nodes[name] = parseShownNode(line)
		}
	}
	return nil
}

// shownReason matches a reason, which scontrol ends with its author and its time.
var shownReason = regexp.MustCompile(` Reason=(.*?)(?: \[[^ @]+@(\d+)\](?: \w+=|\s*$)|\s*$)`)

func parseShownNode(line string) cluster.Node {
	state := strings.ToLower(field(line, "State"))
	node := cluster.Node{Flags: cluster.ParseFlags(state), State: state}
	if m := shownReason.FindStringSubmatch(line); m != nil {
		node.Reason, node.Since = strings.TrimSpace(text.Printable(m[1])), parseTime(m[2])
	}
	return node
}
