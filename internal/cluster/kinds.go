package cluster

import "github.com/slurm-tfe/slurm-tfe/internal/hostlist"

// Kinds holds the kind of each node whose name alone does not give it. It may be nil.
type Kinds map[hostlist.Name]hostlist.Kind

// Of returns the kind of any node.
func (k Kinds) Of(name hostlist.Name) hostlist.Kind {
	if kind, ok := k[name]; ok {
		return kind
	}
	return name.Kind()
}
