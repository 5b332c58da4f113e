package usage_test

import (
	"context"
	"flag"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// The histories are seeded, so that they are never flaky; to explore, run
//
//	go test ./internal/usage -run Simulation -rapid.seed=0 -rapid.checks=5000
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = flag.Set("rapid.shrinktime", "5s")
	m.Run()
}

// A month ends an hour into each history, and daylight saving two hours later.
var endOfOctober = time.Date(2037, 11, 1, 0, 0, 0, 0, toronto)

// A site runs the real turn in the simulation, and records the usage as the follower does. Beside that it
// keeps the simulated cloud's own bill.
type site struct {
	*sim.World
	t     *rapid.T
	store usage.Store
	names []hostlist.Name

	prices, inForce prices // those of the settings are in force from the next comparison
	followerIsDown  bool
	watched         bool // the follower can always see which nodes are up

	months  map[time.Month]*trueBill
	running map[*sim.Job]*slurm.Allocation
	jobs    []*slurm.Allocation
}

type trueBill struct {
	hours, cost float64
	vms         map[*sim.VM]bool
}

// The accounts say whether a job ever started.
const ran, waited = "ran", "waited"

type move struct {
	Name string
	Node hostlist.Name
	N    int
}

var moves = map[string]func(s *site, name hostlist.Name, n int){
	"job":          func(s *site, name hostlist.Name, _ int) { s.Slurm.Land(name) },
	"wide job":     func(s *site, _ hostlist.Name, n int) { s.Slurm.Land(s.names[:2+n%2]...) },
	"job ends":     func(s *site, name hostlist.Name, _ int) { s.Slurm.End(s.Slurm.Node(name).Job) },
	"idle":         func(s *site, name hostlist.Name, _ int) { s.Slurm.Idle(name) },
	"long wait":    func(s *site, _ hostlist.Name, n int) { s.pass(time.Duration(n) * 5 * time.Minute) },
	"reconcile":    func(s *site, _ hostlist.Name, _ int) { s.compare() },
	"new price":    func(s *site, name hostlist.Name, n int) { s.prices[name] = float64(n) },
	"kill":         func(s *site, _ hostlist.Name, n int) { s.Turn(sim.Mishap{KillAt: 1 + n%7}) },
	"lost reply":   func(s *site, _ hostlist.Name, _ int) { s.turn(sim.Mishap{LoseReply: true}) },
	"no follower":  func(s *site, _ hostlist.Name, _ int) { s.followerIsDown = !s.watched },
	"outage":       func(s *site, _ hostlist.Name, _ int) { s.Cloud.Err = fault.New(fault.Outage, "503") },
	"silent Slurm": func(s *site, _ hostlist.Name, _ int) { s.Slurm.Silent = !s.watched },
	"no capacity": func(s *site, name hostlist.Name, _ int) {
		if !s.Policy.Proxy { // there, nothing tells what a run that failed has done
			s.Cloud.Errors[name] = sim.Failure{Cause: fault.New(fault.Capacity, "no quota"), Once: true}
		}
	},
	"a VM never joins": func(s *site, _ hostlist.Name, _ int) { s.Cloud.BadVMs = 1 },
	"suspend by hand": func(s *site, name hostlist.Name, n int) {
		s.ByHand(name, pool.Request{Verb: pool.Suspend, Force: n < 3})
	},
	"warm": func(s *site, name hostlist.Name, n int) {
		s.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(name)}, time.Duration(1+n)*5*time.Minute)
	},
	"repair":       (*site).repair,
	"repair again": (*site).repair,
	"repair more":  (*site).repair,
}

func (s *site) repair(hostlist.Name, int) {
	s.followerIsDown, s.Cloud.Err, s.Slurm.Silent = false, nil, false
}

// pass lets time go by, in which the cloud charges for its VMs.
func (s *site) pass(d time.Duration) {
	s.noteJobs()
	for end := s.Now.Add(d); s.Now.Before(end); {
		step, bill := end.Sub(s.Now), s.months[s.Now.In(toronto).Month()]
		if s.Now.Before(endOfOctober) {
			step = min(step, endOfOctober.Sub(s.Now))
		}
		for _, name := range s.names {
			if vm := s.Cloud.VMs[name]; vm != nil {
				bill.vms[vm], bill.hours = true, bill.hours+step.Hours()
				bill.cost += step.Hours() * s.inForce[name]
			}
		}
		s.Wait(step)
	}
}

// noteJobs is the accounting.
func (s *site) noteJobs() {
	for job, a := range s.running {
		if len(job.Nodes) == 0 {
			a.End = s.Now
			delete(s.running, job)
		}
	}
	for _, job := range s.Slurm.Queue {
		if s.running[job] == nil && len(job.Nodes) > 0 {
			s.running[job] = &slurm.Allocation{Start: s.Now, Nodes: job.Nodes, Weight: 1, Account: waited}
			s.jobs = append(s.jobs, s.running[job])
		}
		if job.Started() {
			s.running[job].Account = ran
		}
	}
}

// round lets every part of the world move, and a poll go by.
func (s *site) round() {
	for _, name := range s.names {
		s.Slurm.PowerSave(name)
		if s.Slurm.Node(name).Is(cluster.PoweringUp) {
			s.Slurm.Register(name)
		}
	}
	s.turn(sim.Mishap{})
	s.Cloud.Advance()
	s.pass(s.Policy.PollInterval)
}

func (s *site) turn(m sim.Mishap) {
	if !s.followerIsDown {
		s.Turn(m)
		s.record(usage.Cluster{Policy: s.Policy}, usage.Look{})
	}
}

func (s *site) compare() {
	if s.followerIsDown {
		return
	}
	s.Request(pool.Request{Verb: pool.Reconcile})
	s.Turn(sim.Mishap{})
	list, err := s.Cloud.Inventory(context.Background())
	s.inForce = maps.Clone(s.prices)
	s.record(s.cluster(), usage.Look{Listed: snapshot.Learn(list.VMs, err)})
}

func (s *site) cluster() usage.Cluster {
	c := priced(s.inForce)
	c.Policy = s.Policy
	return c
}

func (s *site) record(c usage.Cluster, look usage.Look) {
	look.At, look.State, look.History = s.Now, s.Journal.State, s.Events
	look.Seen.Nodes = snapshot.Learn(s.Slurm.Nodes(context.Background()))
	if err := s.store.Record(c, look); err != nil {
		s.t.Fatal(err)
	}
}

func TestSimulationBillsWhatTheCloudDoes(t *testing.T) {
	names := []hostlist.Name{"cpu1", "cpu2", "gpu1"}
	history := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
		return move{
			rapid.SampledFrom(slices.Sorted(maps.Keys(moves))).Draw(t, "move"),
			rapid.SampledFrom(names).Draw(t, "node"), rapid.IntRange(0, 11).Draw(t, "n"),
		}
	}), 60, 120)
	newFolder := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		s := &site{
			World: sim.New("cpu[1-2],gpu1"), t: t, store: usage.Store(newFolder()), names: names,
			prices: prices{"cpu1": 1, "cpu2": 10, "gpu1": 3}, running: map[*sim.Job]*slurm.Allocation{},
			months: map[time.Month]*trueBill{
				time.October: {vms: map[*sim.VM]bool{}}, time.November: {vms: map[*sim.VM]bool{}},
			},
		}
		s.Now, s.Cloud.ListLag = endOfOctober.Add(-time.Hour), 5*time.Second
		if rapid.Bool().Draw(t, "proxy") {
			s.UseProxy(true)
		}
		s.watched = rapid.Bool().Draw(t, "watched")
		s.compare()
		for _, m := range history.Draw(t, "history") {
			moves[m.Name](s, m.Node, m.N)
			s.noteJobs()
			for _, name := range names { // Slurm asks for a job's nodes, however soon that is cancelled
				s.Slurm.PowerSave(name)
			}
			for range m.N % 4 {
				s.round()
			}
		}
		s.repair("", 0)
		for range 5 {
			s.pass(time.Hour)
			s.compare()
			for range 8 {
				s.round()
			}
		}
		s.check(endOfOctober.Add(-time.Hour))
		s.check(endOfOctober)
	})
}

func (s *site) check(month time.Time) {
	span, want := monthOf(month), s.months[month.Month()]
	ledger, err := s.store.Load(span)
	if err != nil {
		s.t.Fatal(err)
	}
	r := ledger.Report(s.cluster(), span, s.Now.In(toronto))
	var all []slurm.Allocation
	for _, a := range s.jobs {
		all = append(all, *a)
	}
	r.ShareOut(s.cluster(), all, usage.Account)

	const highestPrice, rounding = 11, 0.0003
	var cost, sharedCost, sharedHours float64
	for _, share := range r.Shares {
		cost, sharedCost, sharedHours = *r.Cost, sharedCost+*share.Cost, sharedHours+share.Hours
	}
	margin := float64(len(want.vms))*2*s.Policy.PollInterval.Hours() + rounding
	if math.Abs(r.Hours.Total-want.hours) > margin || math.Abs(cost-want.cost) > margin*highestPrice {
		s.t.Fatalf("%s has %g hours for %g, but the cloud has %g for %g\n%s",
			month.Month(), r.Hours.Total, cost, want.hours, want.cost, s.Trace())
	}
	if math.Abs(sharedCost-cost) > 1e-7 || math.Abs(sharedHours-r.Hours.Total) > 1e-7 {
		s.t.Fatalf("%+v do not add up to %g hours for %g", r.Shares, r.Hours.Total, cost)
	}
	if s.watched && slices.ContainsFunc(r.Shares, func(share usage.Share) bool { return share.Name == waited }) {
		s.t.Fatalf("a job that never started pays: %+v\n%s", r.Shares, s.Trace())
	}
}
