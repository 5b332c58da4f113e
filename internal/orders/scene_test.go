package orders_test

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

const (
	n1 hostlist.Name = "n1"
	m                = time.Minute
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errQuota = fault.New(fault.Capacity, "no quota")
)

// A scene has n1 and n2 up and idle, with a SuspendTime of an hour and a lead of ten minutes.
type scene struct {
	*orders.Keeper
	now     time.Time
	state   orders.State
	given   orders.Given
	seen    snapshot.Snapshot
	holds   holds.State
	pause   *reason.Reason
	trouble *fault.Cause
	read    *snapshot.Reader
	log     *event.Log

	// What the nodes say of n1.
	step                                                  step.Step
	keepSetting, static, hasVM, listUnknown, irreversible bool
}

type (
	fact  func(*scene)
	given []fact
)

func newScene(facts ...fact) *scene {
	s := &scene{now: noon, state: orders.State{}.Clone(), holds: holds.State{}.Clone()}
	s.seen.Nodes, s.seen.Jobs.Asked = snapshot.Learn(cluster.Nodes{"n1": {}, "n2": {}}, nil), true
	s.given = orders.Given{
		KeepSetting: func(name hostlist.Name) bool { return s.keepSetting && name == n1 },
		KeepFailed:  func(hostlist.Name) time.Duration { return time.Hour },
		SuspendTime: func(hostlist.Name) (time.Duration, bool) { return time.Hour, true },
		Lead:        func(hostlist.Name, int) time.Duration { return 10 * m },
		Nodes:       s,
	}
	s.decide()
	for _, f := range facts {
		f(s)
		s.decide()
	}
	return s
}

// decide begins the next decision.
func (s *scene) decide() {
	s.read, s.log = snapshot.NewReader(s.seen, nil, s.now, time.Second), event.NewLog(s.now)
	s.Keeper = orders.NewKeeper(&s.state, s.read, s.log, s.given)
}

func (s *scene) Work(name hostlist.Name) (w step.Work) {
	if name == n1 {
		w.Step = s.step
	}
	return w
}

func (s *scene) ClosedBy(name hostlist.Name) cluster.Author {
	return s.seen.Nodes.Value[name].ClosedBy()
}
func (s *scene) Static(hostlist.Name) (static, known bool) { return s.static, !s.listUnknown }
func (s *scene) HasVM(hostlist.Name) (hasVM, known bool)   { return s.hasVM, !s.listUnknown }
func (s *scene) Reversible(hostlist.Name) bool             { return !s.irreversible }

// told returns the kinds of the decision's events, as one word.
func (s *scene) told() (kinds event.Kind) {
	for _, e := range s.log.Events() {
		kinds += e.Kind
	}
	return kinds
}

func shown(name hostlist.Name, flags cluster.Flags, why string) fact {
	return func(s *scene) {
		n := s.seen.Nodes.Value[name]
		s.seen.Nodes.Value[name] = cluster.Node{Flags: n.Flags | flags, Reason: n.Reason + why}
	}
}

func is(flags cluster.Flags) fact     { return shown(n1, flags, "") }
func drainedFor(r reason.Reason) fact { return shown(n1, cluster.Drain, r.String()) }
func in(st step.Step) fact            { return func(s *scene) { s.step = st } }
func after(wait time.Duration) fact   { return func(s *scene) { s.now = s.now.Add(wait) } }
func giving(o orders.Order) fact      { return func(s *scene) { s.state.Give(o) } }

func ordered(kind orders.Kind) fact {
	return giving(orders.Order{Kind: kind, Nodes: hostlist.Of(n1), From: noon})
}

func cancelled(s *scene)   { s.state.Orders = nil }
func hidden(s *scene)      { delete(s.seen.Nodes.Value, n1) }
func excluded(s *scene)    { s.given.Excluded = hostlist.Of(n1) }
func keepSetting(s *scene) { s.keepSetting = true }
func hasVM(s *scene)       { s.hasVM = true }
func listUnknown(s *scene) { s.listUnknown = true }
func jobsUnknown(s *scene) { s.seen.Jobs.Asked = false }
func busy(s *scene)        { s.seen.Jobs.Value = []cluster.Job{{State: "SUSPENDED", Nodes: hostlist.Of(n1)}} }

var (
	off          = is(cluster.PoweredDown)
	allocated    = is(cluster.Allocated)
	ourDrain     = drainedFor(reason.Reason{})
	personsDrain = shown(n1, cluster.Drain, "bad DIMM")
)

func needs(need orders.Need) []orders.Want { return []orders.Want{{Node: n1, Need: need}} }
