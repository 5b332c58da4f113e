package step

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/tell"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// A row starts a node in a step, with some facts. It wants the step that follows, and exactly these effects.
type row struct {
	name  string
	from  Step
	given given
	to    Step
	want  want
}

const n1 hostlist.Name = "n1"

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// A scene is one node, requested half an hour ago, among the real parts. Runs, orders and room are stood in for.
type scene struct {
	work    Work
	given   Given
	seen    snapshot.Snapshot
	trouble *snapshot.Trouble
	timeout boots.Timeout
	vms     vm.State
	boots   boots.State
	holds   holds.State
	runs    someRuns
	orders  someOrders
	room    someRoom

	node       Node
	read       *snapshot.Reader
	log        *event.Log
	slurm      cluster.Changes
	jobs       *tell.Teller
	bootKeeper *boots.Keeper
}

// newScene has a node that is up and idle, in no pool and with no VM, unless the facts say otherwise.
// Any VM that they give it may be destroyed.
func newScene(from Step, facts ...fact) *scene {
	s := &scene{
		work: Work{Intent: Intent{Since: noon.Add(-30 * time.Minute)}, Progress: Progress{Step: from}},
		given: Given{
			Name: n1, Now: noon, Shown: true, Declared: true,
			PollInterval: time.Second, GiveUpAfter: 10 * time.Minute, ResumeTimeout: time.Hour,
		},
		timeout: boots.Auto, vms: vm.State{}.Clone(), boots: boots.State{}.Clone(), holds: holds.State{}.Clone(),
		log: event.NewLog(noon),
	}
	s.work.stage = s.work.ownStage()
	s.seen.Nodes.Asked, s.seen.Jobs.Asked, s.seen.Pool.Asked = true, true, true
	s.vms.Records[n1] = vm.Record{Standing: vm.GivenUp}
	if from.Goal() == Up {
		s.vms.Records[n1] = vm.Record{Standing: vm.Ours}
	}
	for _, f := range facts {
		f.addTo(s)
	}
	if s.given.Shown {
		s.seen.Nodes.Value = cluster.Nodes{n1: s.given.Slurm}
	}
	return s.join()
}

func (s *scene) join() *scene {
	listAtHand := s.seen.Inventory.Asked
	s.seen.Inventory.Asked = true
	s.read = snapshot.NewReader(s.seen, s.trouble, noon, s.given.PollInterval)
	s.jobs = tell.NewTeller(s.read, false)
	s.bootKeeper = boots.NewKeeper(&s.boots, boots.Given{
		Now: noon, Timeout: func(hostlist.Name) boots.Timeout { return s.timeout }, ResumeTimeout: time.Hour,
	})
	holdOff := holds.Given{HoldOffOf: func(hostlist.Name) time.Duration { return time.Minute }}
	s.node = NewNode(s.work, s.given, &Parts{
		Seen: fetching{s.read, listAtHand}, Log: s.log, Slurm: &s.slurm, Jobs: s.jobs, Boots: s.bootKeeper,
		VMs:   vm.NewKeeper(&s.vms, s.read, s.log, s.orders.Kept),
		Holds: holds.NewKeeper(&s.holds, s.read, event.NewLog(noon), holdOff),
		Runs:  &s.runs, Orders: &s.orders, Room: s.room,
	})
	return s
}

// fetching gives the resource list to a step that asks for it, as the next decision would.
type fetching struct {
	*snapshot.Reader
	listAtHand bool
}

func (f fetching) InventoryAtHand() bool { return f.listAtHand }

type someRoom struct{ isFor, awaited bool }

func (r someRoom) IsFor(hostlist.Name) bool  { return r.isFor }
func (r someRoom) Awaits(hostlist.Name) bool { return r.awaited }

type someRuns struct {
	free, irreversible, builds, restartLooksLikeBoot, noAddresses bool
	blocker                                                       *fault.Cause
	times                                                         boots.BuildTimes
	looked                                                        bool
}

func (r *someRuns) KnowsAddresses() bool               { return !r.noAddresses }
func (r *someRuns) RestartLooksLikeBoot() bool         { return r.restartLooksLikeBoot }
func (r *someRuns) Free() bool                         { return r.free }
func (r *someRuns) Blocker() (*fault.Cause, time.Time) { return r.blocker, noon }
func (r *someRuns) Builds(hostlist.Name) bool          { return r.builds }
func (r *someRuns) Reversible(Work) bool               { return !r.irreversible }
func (r *someRuns) LookAt(Work)                        { r.looked = true }

func (r *someRuns) TimesOf(Work) (terraform.RunID, boots.BuildTimes, bool) {
	return "run-2", r.times, !r.times.Started.IsZero()
}

type someOrders struct{ paused, kept, keptFromJobs, noted, offered bool }

func (o *someOrders) Paused() bool                             { return o.paused }
func (o *someOrders) Kept(hostlist.Name) bool                  { return o.kept }
func (o *someOrders) KeptFromJobs(hostlist.Name) bool          { return o.keptFromJobs }
func (o *someOrders) NoteKeptVM(hostlist.Name)                 { o.noted = true }
func (o *someOrders) KeepFailedVM(hostlist.Name, *fault.Cause) { o.offered = true }

// play does the same to the node of each row.
func play(t *testing.T, do func(*Node), rows []row) {
	t.Helper()
	for _, r := range rows {
		before, s := newScene(r.from, r.given...), newScene(r.from, r.given...)
		do(&s.node)
		s.bootKeeper.Finish()
		got, wanted := s.effectsSince(before).String(), r.want.String()
		if s.node.Step != r.to || got != wanted || s.node.BadMove {
			t.Errorf("%s:\n got %q: %s\nwant %q: %s", r.name, s.node.Step, got, r.to, wanted)
		}
	}
}

func advance(t *testing.T, rows []row) {
	t.Helper()
	play(t, (*Node).Advance, rows)
}

// runEnds gives each row's node the result, with a cause of that kind if there is one.
func runEnds(t *testing.T, result Result, kind fault.Kind, rows []row) {
	t.Helper()
	o := Outcome{Result: result, Times: boots.BuildTimes{Ended: noon}}
	if kind != "" {
		o.Cause = fault.New(kind, "a test")
	}
	play(t, func(n *Node) { n.RunEnded(o) }, rows)
}

type needRow struct {
	given given
	want  Need
}

func wantNeeds(t *testing.T, in Step, rows map[string]needRow) {
	t.Helper()
	for name, r := range rows {
		if need := newScene(in, r.given...).node.Need(); need != r.want {
			t.Errorf("%s: it needs %+v", name, need)
		}
	}
}
