package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Needs is what a job asks of each of its nodes. The zero value asks for nothing.
type Needs struct {
	CPUs, MemoryMB int
	Constraint     Constraint
	Gres           Gres
	SpreadGres     Gres // of all its nodes together, each of which must have some
}

// Offer is the nodes of a partition that are alike, and what each of them has.
type Offer struct {
	Partition      string
	Nodes          hostlist.Set
	CPUs, MemoryMB int
	Features       []string
	Gres           Gres
}

func (o Offer) meets(needs Needs, nodeCount int) bool {
	return o.CPUs >= needs.CPUs && o.MemoryMB >= needs.MemoryMB &&
		o.Gres.hasAll(needs.Gres) && o.Gres.hasOneOfEach(needs.SpreadGres) &&
		needs.Constraint.allows(o.Features, nodeCount)
}

// Offers tells which nodes a job could use, whatever their states. Where it cannot tell, a node counts
// as usable. It remembers its answers, so it is for one goroutine. The zero value has no nodes.
type Offers struct {
	offers       []Offer
	reservations []Reservation
	excluded     map[JobID]string

	closing []bool // for each reservation, whether it keeps other jobs off its nodes now
	met     map[demand]choice
	usable  map[Fit]hostlist.Set
}

// NewOffers returns the offers of a cluster. Excluded has the hostlist of each job's --exclude, by its Number.
func NewOffers(offers []Offer, reservations []Reservation, excluded map[JobID]string) Offers {
	o := Offers{
		offers: offers, reservations: reservations, excluded: excluded,
		met: map[demand]choice{}, usable: map[Fit]hostlist.Set{},
	}
	for _, r := range reservations {
		o.closing = append(o.closing, r.Active && r.CPUs >= o.cpusOf(r.Nodes))
	}
	return o
}

func (o Offers) cpusOf(nodes hostlist.Set) (sum int) {
	for name := range nodes {
		if i := slices.IndexFunc(o.offers, func(offer Offer) bool { return offer.Nodes.Has(name) }); i >= 0 {
			sum += o.offers[i].CPUs
		}
	}
	return sum
}

// IsZero reports whether the offers have not been read.
func (o Offers) IsZero() bool { return o.met == nil }

// Fit is a map's key for what follows from a job's usable nodes: jobs with equal fits have the same.
type Fit struct {
	offers          choice
	within, barred  choice // of the reservations
	named, excluded string
}

// demand is all that decides which offers suit a job.
type demand struct {
	Needs
	partitions string
	nodeCount  int
}

// A choice marks some elements of a slice, with a byte for each. Unlike a slice, it can be compared.
type choice string

func choose(count int, chosen func(i int) bool) choice {
	marks := make([]byte, count)
	for i := range marks {
		if chosen(i) {
			marks[i] = 1
		}
	}
	return choice(marks)
}

func (c choice) has(i int) bool { return i < len(c) && c[i] == 1 }

func (c choice) isEmpty() bool { return !strings.ContainsRune(string(c), 1) }

// FitOf returns the job's fit.
func (o Offers) FitOf(job JobRecord) Fit {
	if o.IsZero() {
		return Fit{}
	}
	fit := Fit{offers: o.suiting(job), excluded: o.excluded[job.Number]}
	if len(job.Required) >= max(job.NodeCount, 1) {
		fit.named = job.Required.String()
	}
	fit.within = choose(len(o.reservations), func(i int) bool {
		r := o.reservations[i]
		return job.inside(r) && len(r.Nodes) > 0 && !r.Flexible
	})
	if fit.within.isEmpty() {
		fit.barred = choose(len(o.reservations), func(i int) bool {
			r := o.reservations[i]
			return o.closing[i] && !job.inside(r) && !r.mayAttract(job.User)
		})
	}
	return fit
}

func (o Offers) suiting(job JobRecord) choice {
	key := demand{job.Needs, strings.Join(job.Partitions, ","), job.NodeCount}
	if _, known := o.met[key]; !known {
		o.met[key] = choose(len(o.offers), func(i int) bool {
			offer := o.offers[i]
			return slices.Contains(job.Partitions, offer.Partition) && offer.meets(job.Needs, job.NodeCount)
		})
	}
	return o.met[key]
}

// UsableBy returns the nodes that the job could use. Jobs share the set, so it must not be changed.
func (o Offers) UsableBy(job JobRecord) hostlist.Set {
	fit := o.FitOf(job)
	if _, known := o.usable[fit]; !known && !fit.offers.isEmpty() {
		o.usable[fit] = o.nodesOf(fit)
	}
	return o.usable[fit]
}

// ReservedFrom returns the nodes that the job could use too, if they were not reserved for others.
func (o Offers) ReservedFrom(job JobRecord) hostlist.Set {
	fit := o.FitOf(job)
	fit.barred = ""
	return o.nodesOf(fit).Without(o.UsableBy(job))
}

func (o Offers) nodesOf(fit Fit) hostlist.Set {
	nodes := hostlist.Set{}
	for i, offer := range o.offers {
		if fit.offers.has(i) {
			maps.Copy(nodes, offer.Nodes)
		}
	}
	if named, _ := hostlist.Expand(fit.named); len(named) > 0 {
		nodes = named.Filter(nodes.Has)
	}
	within, barred := hostlist.Set{}, hostlist.Set{}
	for i, r := range o.reservations {
		switch {
		case fit.within.has(i):
			maps.Copy(within, r.Nodes)
		case fit.barred.has(i):
			maps.Copy(barred, r.Nodes)
		}
	}
	if len(within) > 0 {
		nodes = within.Filter(nodes.Has)
	}
	excluded, _ := hostlist.Expand(fit.excluded) // a list that we cannot read excludes nothing
	return nodes.Without(barred.Union(excluded))
}
