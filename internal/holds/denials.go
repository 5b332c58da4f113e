package holds

import (
	"maps"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// An error's wording may hold a node or its kind. Only evidence holds the cluster: a cloud that refuses
// one instance type can use the words that it has for wrong credentials.

// WeighDenials holds the cluster for the nodes' own errors of credentials, if the run did nothing for
// any node, and a second kind has been denied too or there is only one.
func (k *Keeper) WeighDenials(run terraform.RunID, carried hostlist.Set, log terraform.Report) {
	denied := k.state.Failures.Denied
	if len(log.Created)+len(log.Destroyed) > 0 {
		clear(denied)
		return
	}
	var cause *fault.Cause
	for _, name := range carried.Sorted() {
		if own := log.Failed[name]; own != nil && own.Kind == fault.Credentials {
			denied[k.given.Kinds.Of(name)], cause = k.read.Now, own
		}
	}
	if cause == nil {
		return
	}
	maps.DeleteFunc(denied, func(_ hostlist.Kind, at time.Time) bool { return k.read.Now.Sub(at) > deniedLately })
	nodes, _ := k.read.Nodes()
	untried := hostlist.Keys(nodes).Union(k.given.Declared).Without(k.given.Excluded).
		Any(func(name hostlist.Name) bool { return denied[k.given.Kinds.Of(name)].IsZero() })
	if len(denied) > 1 || !untried {
		k.HoldCluster(GoodPlan, cause, run)
	}
}

// deniedLately outlasts a kind's longest hold.
const deniedLately = 2 * MaxHold
