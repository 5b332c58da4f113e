package runs_test

import (
	"iter"
	"maps"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	n1   hostlist.Name = "n1"
	poll               = time.Second
	m                  = time.Minute
)

var (
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	addresses = terraform.Addresses{Instance: `vm["{node}"]`}
	errOutage = fault.New(fault.Outage, "503")
)

// A scene has one guarded run, which builds n1 and has just begun to plan. Patience is ten minutes, and
// run_timeout is fifteen.
type scene struct {
	*runs.Keeper
	now   time.Time
	state runs.State
	given runs.Given
	seen  snapshot.Snapshot
	shown terraform.RunState
	read  *snapshot.Reader
	log   *event.Log

	work         map[hostlist.Name]step.Work
	kept, unsafe hostlist.Set
	vms          vm.State
}

type (
	fact  func(*scene)
	given []fact
)

func newScene(facts ...fact) *scene {
	s := &scene{now: noon, work: map[hostlist.Name]step.Work{}, vms: vm.State{}.Clone()}
	s.given = runs.Given{GiveUpAfter: 10 * m, RunTimeout: 15 * m, ResumeTimeout: time.Hour, Guarded: true, Nodes: s}
	s.state.Runs = []runs.Run{{Sent: noon, Moved: noon, Run: terraform.Run{
		Mark: "m", ID: "run-1", Status: "planning", Addresses: addresses, Guarded: true,
	}}}
	s.shown = terraform.RunState{ID: "run-1", Status: "planning"}
	s.seen.Nodes, s.seen.Jobs.Asked = snapshot.Learn(cluster.Nodes{n1: {Flags: cluster.PoweringUp}}, nil), true
	for _, f := range append(given{carries(step.Build, n1)}, facts...) {
		f(s)
		s.decide()
	}
	return s
}

// decide begins the next decision.
func (s *scene) decide() {
	seen := s.seen
	if seen.Runs == nil {
		seen.Runs = ofRun(s.shown, nil)
	}
	s.read, s.log = snapshot.NewReader(seen, nil, s.now, poll), event.NewLog(s.now)
	s.given.VMs = vm.NewKeeper(&s.vms, s.read, s.log, s.Kept)
	s.Keeper = runs.NewKeeper(&s.state, s.read, s.log, s.given)
}

func (s *scene) Work(name hostlist.Name) step.Work            { return s.work[name] }
func (s *scene) Working() iter.Seq2[hostlist.Name, step.Work] { return maps.All(s.work) }
func (s *scene) Kept(name hostlist.Name) bool                 { return s.kept.Has(name) }
func (s *scene) SafeToDestroy(name hostlist.Name) bool        { return !s.unsafe.Has(name) }
func (s *scene) run() *runs.Run                               { return &s.state.Runs[0] }

// told returns the kinds of the decision's events, as one word.
func (s *scene) told() (kinds event.Kind) {
	for _, e := range s.log.Events() {
		kinds += e.Kind
	}
	return kinds
}

func ofRun[T any](value T, err error) map[terraform.Mark]snapshot.Fact[T] {
	return map[terraform.Mark]snapshot.Fact[T]{"m": snapshot.Learn(value, err)}
}

// carries puts the nodes in the run, for that step.
func carries(in step.Step, names ...hostlist.Name) fact {
	return func(s *scene) {
		run, nodes := s.run(), hostlist.Of(names...)
		run.Build, run.Destroy = run.Build.Without(nodes), run.Destroy.Union(nodes)
		if in == step.Build {
			run.Build, run.Destroy = run.Build.Union(nodes), run.Destroy.Without(nodes)
		}
		for name := range nodes {
			s.work[name] = step.Work{Progress: step.Progress{Step: in, Attempt: step.Attempt{Mark: run.Mark}}}
			s.vms.Records.Set(name, vm.Ours, noon)
		}
	}
}

// outside gives a node work that no run carries.
func outside(in step.Step, name hostlist.Name) fact {
	return func(s *scene) { s.work[name] = step.Work{Progress: step.Progress{Step: in}} }
}

func working(name hostlist.Name, change func(*step.Work)) fact {
	return func(s *scene) {
		w := s.work[name]
		change(&w)
		s.work[name] = w
	}
}

// status is the run's, as both we and the service have it.
func status(is terraform.Status) fact {
	return func(s *scene) { s.run().Status, s.shown.Status = is, is }
}

// becomes is a status that we have yet to see.
func becomes(is terraform.Status) fact { return func(s *scene) { s.shown.Status = is } }

func blockedBy(kind terraform.BlockerKind, by string) fact {
	return func(s *scene) { s.shown.Blocker = terraform.Blocker{Kind: kind, By: by} }
}

func after(wait time.Duration) fact { return func(s *scene) { s.now = s.now.Add(wait) } }

func followed(s *scene)    { s.Follow() }
func steered(s *scene)     { s.Steer() }
func proxy(s *scene)       { s.given.Proxy = true }
func unguarded(s *scene)   { s.run().Guarded = false }
func replyLost(s *scene)   { s.run().ID, s.run().Status = "", "" }
func notFound(s *scene)    { s.shown = terraform.RunState{} }
func notLookedAt(s *scene) { s.seen.Runs = map[terraform.Mark]snapshot.Fact[terraform.RunState]{} }
func lookFails(s *scene)   { s.seen.Runs = ofRun(terraform.RunState{}, errOutage) }
func confirmable(s *scene) { s.shown.Confirmable, s.shown.Discardable = true, true }
func cancelable(s *scene)  { s.shown.Cancelable = true }

var locked = blockedBy(terraform.Locked, "user-1")
