package holds_test

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	n1 hostlist.Name = "n1"
	m                = time.Minute
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// A scene has n1, n2 and gpu1, all off, with a hold_off of five minutes.
type scene struct {
	*holds.Keeper
	now   time.Time
	state holds.State
	given holds.Given
	seen  snapshot.Snapshot
	node  holds.Node // n1, for a review
	read  *snapshot.Reader
	log   *event.Log
}

type (
	fact  func(*scene)
	given []fact
)

func newScene(facts ...fact) *scene {
	off := cluster.Node{Flags: cluster.PoweredDown}
	s := &scene{now: noon, state: holds.State{}.Clone(), node: holds.Node{Name: n1, Slurm: off, Shown: true}}
	s.given = holds.Given{HoldOff: 5 * m, HoldOffOf: func(hostlist.Name) time.Duration { return s.given.HoldOff }}
	s.seen.Nodes = snapshot.Learn(cluster.Nodes{"n1": off, "n2": off, "gpu1": off}, nil)
	s.decideAfter(0)
	for _, f := range facts {
		f(s)
		s.decideAfter(0)
	}
	return s
}

// decideAfter begins the next decision.
func (s *scene) decideAfter(wait time.Duration) {
	s.now = s.now.Add(wait)
	s.read, s.log = snapshot.NewReader(s.seen, nil, s.now, time.Second), event.NewLog(s.now)
	s.Keeper = holds.NewKeeper(&s.state, s.read, s.log, s.given)
}

// told returns the kinds of the decision's events, as one word.
func (s *scene) told() (kinds event.Kind) {
	for _, e := range s.log.Events() {
		kinds += e.Kind
	}
	return kinds
}

func (s *scene) awaits() holds.Awaited {
	if s.state.ClusterHold == nil {
		return ""
	}
	return s.state.ClusterHold.Awaits
}

// heldFor is zero for a node that has no hold with a time.
func (s *scene) heldFor(name hostlist.Name) time.Duration {
	return max(s.state.Holds[name].Until.Sub(s.now), 0)
}

func cause(kind fault.Kind) *fault.Cause { return fault.New(kind, "a test") }

func after(wait time.Duration) fact { return func(s *scene) { s.now = s.now.Add(wait) } }

func failed(name hostlist.Name, kind fault.Kind) fact {
	return func(s *scene) {
		s.decideAfter(time.Second)
		s.CountFailure(name, time.Time{}, cause(kind))
	}
}

func clusterHeld(awaits holds.Awaited, kind fault.Kind) fact {
	return func(s *scene) { s.HoldCluster(awaits, cause(kind), "run-1") }
}

func queued(q terraform.Queue) fact { return func(s *scene) { s.seen.Queue = snapshot.Learn(q, nil) } }

func noHoldOff(s *scene) { s.given.HoldOff = 0 }
func excluded(s *scene)  { s.given.Excluded = hostlist.Of(n1) }
func paused(s *scene) {
	s.given.Pause = &reason.Reason{Cause: cause(fault.Paused), Ends: reason.WhenFixed}
}

var badCode = clusterHeld(holds.GoodPlan, fault.Configuration)
