package slurm

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// CheckKnown returns an error that names those of the names that are not among
// the nodes.
func CheckKnown(names hostlist.Set, nodes cluster.Nodes, conf *Conf) error {
	unknown := names.Filter(func(name hostlist.Name) bool {
		_, known := nodes[name]
		return !known
	})
	if len(unknown) == 0 {
		return nil
	}
	cause := fault.New(fault.Usage, "Slurm does not know %s", text.Clip(unknown.String(), 200))
	if len(unknown.Filter(conf.Nodes.Has)) > 0 {
		return cause.WithEvidence("slurm.conf declares it, but slurmctld does not show it").WithNext(HiddenHint)
	}
	return cause.WithNext("sinfo lists the nodes")
}
