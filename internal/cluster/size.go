package cluster

import (
	"cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Size is what VMs take of a cloud's quota, as far as Slurm knows.
type Size struct{ CPUs, MemoryMB int }

// Less returns what is left of the size without the other.
func (s Size) Less(other Size) Size {
	return Size{max(s.CPUs-other.CPUs, 0), max(s.MemoryMB-other.MemoryMB, 0)}
}

// Compare puts the smaller first.
func (s Size) Compare(other Size) int {
	return cmp.Or(cmp.Compare(s.CPUs, other.CPUs), cmp.Compare(s.MemoryMB, other.MemoryMB))
}

// Sizes has the size of each node.
type Sizes map[hostlist.Name]Size

// Of adds up those of the nodes.
func (s Sizes) Of(nodes hostlist.Set) (sum Size) {
	for name := range nodes {
		sum.CPUs, sum.MemoryMB = sum.CPUs+s[name].CPUs, sum.MemoryMB+s[name].MemoryMB
	}
	return sum
}

// Sizes returns those of the nodes that are in a partition.
func (o Offers) Sizes() Sizes {
	sizes := Sizes{}
	for _, offer := range o.offers {
		for name := range offer.Nodes {
			sizes[name] = Size{offer.CPUs, offer.MemoryMB}
		}
	}
	return sizes
}
