package pool_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The simulation drives the real decision through random histories of requests,
// faults and crashes. It is seeded, so that it is never flaky; to explore, run
//
//	go test ./internal/pool -run Simulation -rapid.seed=0 -rapid.checks=20000
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1500")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// Without the timer or ResumeTimeout to fall back on, each request must be served
// by the follower alone.
func TestSimulationLosesNoRequest(t *testing.T) { simulate(t, everyday) }

func TestSimulationMendsAllAfterLostHooksAndJournals(t *testing.T) {
	simulate(t, append(everyday[:len(everyday):len(everyday)], losses...))
}

func simulate(t *testing.T, kinds []moveKind) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.Bool().Draw(t, "proxy"))
		if w.play(histories(kinds).Draw(t, "history")); w.violation != "" {
			t.Fatalf("%s\n%s", w.violation, strings.Join(w.trace, "\n"))
		}
	})
}

// The simulation proves something only if it can fail. Here the drain of a
// suspended node is left out on purpose.
func TestSimulationCatchesASuspendedNodeThatIsNotDrained(t *testing.T) {
	t.Parallel()
	for seed := range 20_000 {
		w := newWorld(false)
		w.neverDrain = true
		for _, m := range histories(everyday).Example(seed) {
			w.move(m)
		}
		if strings.Contains(w.violation, "destroyed under its job") {
			return
		}
	}
	t.Fatal("no history destroyed a node under its job")
}

const static hostlist.Name = "static1"

var (
	simNames  = []hostlist.Name{"cpu1", "cpu2", "gpu1", static}
	simPolicy = pool.Policy{
		PollInterval: 3 * time.Second, GiveUpAfter: 10 * time.Minute, HoldOff: 5 * time.Minute, OrphanGrace: time.Hour,
		Excluded: hostlist.Of(static),
	}
)

type world struct {
	now   time.Time
	nodes map[hostlist.Name]*simNode
	vms   map[hostlist.Name]*simVM
	pool  hostlist.Set
	runs  []*simRun
	state pool.State
	inbox []pool.Request

	proxy, locked, loseNextHook, neverDrain bool
	apiError, slurmError                    error

	looked        time.Time // when the follower last saw Slurm's nodes
	lossy         bool      // a hook, the journal or the pool has been lost or tampered with
	forgottenRuns int
	personsDrains hostlist.Set
	forcedByUs    map[hostlist.Name]bool
	serial        int
	trace         []string
	violation     string
}

func newWorld(proxy bool) *world {
	w := &world{
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), proxy: proxy, pool: hostlist.Set{},
		nodes: map[hostlist.Name]*simNode{}, vms: map[hostlist.Name]*simVM{static: {registered: true}},
		personsDrains: hostlist.Set{}, forcedByUs: map[hostlist.Name]bool{},
	}
	for _, name := range simNames {
		w.nodes[name] = &simNode{Node: cluster.Node{Flags: cluster.Cloud | cluster.PoweredDown}}
	}
	w.nodes[static].Flags = cluster.Cloud
	return w
}

func (w *world) tracef(format string, args ...any) {
	if w.violation == "" && len(w.trace) < 400 {
		w.trace = append(w.trace, w.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...)
	}
}

type moveKind string

// A kind that is listed more often happens more often.
var (
	everyday = []moveKind{
		"job", "job", "job ends", "job is suspended", "power save", "power save", "power save", "idle", "idle", "register", "register",
		"step", "step", "step", "step", "run", "run", "run", "wait", "wait", "long wait", "all goes well", "all goes well", "all goes well",
		"resume by hand", "suspend by hand", "recover", "person drains", "person forces down",
		"run fails", "run is discarded", "lock", "outage", "token expires", "slurm is silent", "all mended", "all mended",
		"kill", "sigterm", "lost reply", "lost request",
	}
	losses = []moveKind{"reconcile", "reconcile", "lost hook", "lost journal", "pool edited"}
)

type move struct {
	Kind moveKind
	Node hostlist.Name
	N    int
}

func histories(kinds []moveKind) *rapid.Generator[[]move] {
	// Rapid favours the ends of a range, so its numbers are scattered first.
	return rapid.SliceOfN(rapid.Map(rapid.Uint64(), func(n uint64) move {
		n = n * 0x9E3779B97F4A7C15 >> 20
		nodes := []hostlist.Name{"cpu1", "cpu1", "cpu1", "cpu1", "cpu2", "gpu1", static}
		return move{kinds[n%uint64(len(kinds))], nodes[n/1000%uint64(len(nodes))], int(n / 100_000 % 12)}
	}), 60, 150)
}

var (
	smoothly    = mishap{killAfter: -1}
	cloudErrors = []*fault.Cause{fault.New(fault.Capacity, "no quota"), fault.New(fault.Transient, "a 503"), fault.New(fault.Unknown, "who knows")}
)

func (w *world) move(m move) {
	w.now = w.now.Add(100 * time.Millisecond)
	n := w.nodes[m.Node]
	w.tracef("%s %s %d", m.Kind, m.Node, m.N)
	switch m.Kind {
	case "job":
		w.submitJob(m.Node)
	case "job ends":
		n.endJob()
	case "job is suspended":
		w.suspendJob(n)
	case "power save", "idle":
		w.powerSave(m.Node, m.Kind == "idle", true)
	case "register":
		w.register(m.Node)
	case "step", "kill", "sigterm", "lost reply", "lost request":
		w.step(map[moveKind]mishap{
			"step": smoothly, "kill": {killAfter: m.N % 4}, "sigterm": {killAfter: -1, closing: true},
			"lost reply": {killAfter: -1, loseReply: true}, "lost request": {killAfter: -1, loseRequest: true},
		}[m.Kind])
	case "run":
		w.advanceRun("", nil, false)
	case "run fails":
		w.advanceRun(m.Node, cloudErrors[m.N%3], m.N%2 == 0)
	case "run is discarded":
		if run := w.activeRun(); run != nil && run.status == terraform.Pending {
			run.status = "discarded"
		}
	case "wait":
		w.now = w.now.Add(time.Duration(m.N) * 5 * time.Second)
	case "long wait":
		w.now = w.now.Add(time.Duration(m.N) * 7 * time.Minute)
	case "all goes well":
		for range m.N / 2 {
			w.round(false)
		}
	default:
		w.meddle(m)
	}
}

// meddle makes the moves of people, and of failing services.
func (w *world) meddle(m move) {
	switch n := w.nodes[m.Node]; m.Kind {
	case "resume by hand":
		w.byHand(pool.Resume, m.Node)
	case "suspend by hand":
		w.byHand(pool.Suspend, m.Node)
	case "recover":
		w.byHand(pool.Recover, m.Node)
	case "person drains":
		if m.N < 4 && !n.Is(cluster.PowerDownAsked) { // Slurm might clear it before anyone sees it
			w.scontrol(pool.Drain, m.Node, "bad DIMM")
			w.personsDrains.Add(m.Node)
		}
	case "person forces down":
		if m.Node != static && n.ClosedBy() == cluster.Nobody {
			w.scontrol(pool.ForceDown, m.Node, "")
		}
	case "lock":
		w.locked = true
	case "outage":
		w.apiError = fault.New(fault.Outage, "503")
	case "token expires":
		w.apiError = fault.New(fault.Token, "401")
	case "slurm is silent":
		w.slurmError = fault.New(fault.Slurm, "no answer")
	case "all mended":
		w.locked, w.apiError, w.slurmError = false, nil, nil
	case "reconcile":
		w.request(pool.Request{Verb: pool.Reconcile})
	case "lost hook":
		w.lossy, w.loseNextHook = true, true
	case "lost journal":
		w.lossy, w.state, w.inbox, w.personsDrains = true, pool.State{}, nil, hostlist.Set{}
		w.forget()
	case "pool edited":
		if w.lossy = true; m.N%2 == 0 {
			w.pool = w.pool.Without(hostlist.Of(m.Node))
		} else if m.Node != static {
			w.pool = w.pool.Union(hostlist.Of(m.Node))
		}
	}
}

// round lets every part of the world take one turn.
func (w *world) round(mayTimeOut bool) {
	for _, name := range simNames {
		w.powerSave(name, false, mayTimeOut)
	}
	w.now = w.now.Add(100 * time.Millisecond)
	sleep := w.step(smoothly)
	w.now = w.now.Add(max(sleep, time.Second))
	w.advanceRun("", nil, false)
	for name, machine := range w.vms {
		if !machine.registered && w.now.After(machine.booted) {
			w.register(name)
		}
	}
}

// play plays the history, then stops the faults and lets the cluster settle.
func (w *world) play(history []move) {
	for _, m := range history {
		w.move(m)
	}
	w.tracef("the faults stop")
	w.locked, w.apiError, w.slurmError, w.loseNextHook = false, nil, nil, false
	for range 12 {
		if w.lossy {
			w.request(pool.Request{Verb: pool.Reconcile})
		}
		for range 12 {
			w.round(w.lossy)
		}
		if w.unsettled() == "" {
			return
		}
		w.now = w.now.Add(31 * time.Minute)
		for name, n := range w.nodes {
			if w.lossy && n.On() && w.vms[name] == nil { // Slurm notices, and powers it down
				w.scontrol(pool.ForceDown, name, "")
			}
		}
	}
	w.violate("the cluster never settles: %s", w.unsettled())
}

// unsettled says how the VMs differ from those that Slurm wants.
func (w *world) unsettled() string {
	for _, name := range simNames {
		n, hasVM := w.nodes[name], w.vms[name] != nil
		switch {
		case n.Is(cluster.PoweringUp|cluster.PowerUpAsked|cluster.PowerDownAsked) || n.job == cluster.Configuring:
			return fmt.Sprintf("Slurm still waits for %s", name)
		case hasVM != n.On():
			return fmt.Sprintf("%s: has a VM: %t; wanted: %t", name, hasVM, n.On())
		case name != static && w.pool.Has(name) != hasVM:
			return fmt.Sprintf("%s: has a VM: %t; in the pool: %t", name, hasVM, !hasVM)
		case n.ClosedBy() == cluster.Us || n.ClosedBy() == cluster.Slurm:
			return fmt.Sprintf("%s is left out of service: %s", name, n.Reason)
		case w.personsDrains.Has(name) && n.ClosedBy() != cluster.Person:
			return fmt.Sprintf("a person's drain of %s is gone", name)
		}
	}
	if !w.state.Idle() || len(w.inbox) > 0 || w.activeRun() != nil {
		return fmt.Sprintf("the follower still has work: %+v", w.state)
	}
	return ""
}
