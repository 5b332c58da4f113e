package orders

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// Restore gives a new journal the keeps and the pause that our drains still show. A journal that is lost
// or damaged must not end them.
func (k *Keeper) Restore(nodes cluster.Nodes) {
	kept := map[time.Time]hostlist.Set{} // by the end of their order
	for _, name := range hostlist.Keys(nodes).Sorted() {
		switch r, _ := reason.Parse(nodes[name].Reason); {
		case nodes[name].ClosedBy() != cluster.Us:
		case r.Paused() && k.state.CurrentPause() == nil:
			k.restore(Order{Kind: Pause, Until: r.OrderEnds})
		case keptByOrder(r) && k.state.OrderFor(Keep, name) == nil:
			kept[r.OrderEnds] = kept[r.OrderEnds].Union(hostlist.Of(name))
		}
	}
	for _, until := range slices.SortedFunc(maps.Keys(kept), time.Time.Compare) {
		k.restore(Order{Kind: Keep, Nodes: kept[until], Until: until})
	}
}

func (k *Keeper) restore(o Order) {
	o.From, o.Who, o.Why = k.read.Now, "an administrator", "the order was read back from Slurm, as the journal was lost"
	k.give(o)
}
