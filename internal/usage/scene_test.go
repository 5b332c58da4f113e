package usage_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	day = 24 * time.Hour

	off     = "idle+cloud+powered_down"
	booting = "allocated+cloud+powering_up"
	busy    = "allocated+cloud"
	idle    = "idle+cloud"
)

var (
	noon       = time.Date(2030, 1, 10, 12, 0, 0, 0, time.UTC)
	toronto, _ = time.LoadLocation("America/Toronto")
)

type (
	prices = map[hostlist.Name]float64
	costs  = map[string]float64
)

func priced(p prices) usage.Cluster {
	c := usage.Cluster{HasPrices: true, Policy: pool.Policy{
		Declared: hostlist.Of("cpu1", "cpu2", "gpu1", "static1"), Excluded: hostlist.Of("static1"),
		SuspendTime: func(name hostlist.Name) (time.Duration, bool) { return 10 * time.Minute, name != "static1" },
	}}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		c.Prices = append(c.Prices, config.Rate{Nodes: hostlist.Of(name), Hourly: p[name]})
	}
	return c
}

// A scene is a cluster that a test changes by hand. Each change is recorded at once, as by the follower.
type scene struct {
	t *testing.T
	usage.Cluster
	store usage.Store
	usage.Look
	states map[hostlist.Name]string
	vms    hostlist.Set
}

// newScene has no VMs in the pool yet. An hour costs 60, so a cost counts minutes.
func newScene(t *testing.T, start time.Time) *scene {
	s := &scene{
		t: t, Cluster: priced(prices{"cpu1": 60, "cpu2": 60, "gpu1": 60}), store: usage.Store(t.TempDir()),
		Look:   usage.Look{At: start},
		states: map[hostlist.Name]string{"cpu1": off, "cpu2": off, "gpu1": off, "static1": busy},
		vms:    hostlist.Of("static1", "mgmt1"),
	}
	s.compare()
	return s
}

func (s *scene) look() usage.Look {
	look, nodes := s.Look, cluster.Nodes{}
	for name, state := range s.states {
		nodes[name] = cluster.Node{Flags: cluster.ParseFlags(state)}
	}
	look.Seen.Nodes = snapshot.Learn(nodes, nil)
	return look
}

func (s *scene) turn() {
	s.t.Helper()
	must(s.t, s.store.Record(usage.Cluster{Policy: s.Policy}, s.look()))
}

func (s *scene) compare() {
	s.t.Helper()
	look := s.look()
	look.Listed = snapshot.Learn(s.vms, nil)
	must(s.t, s.store.Record(s.Cluster, look))
}

// wait lets minutes pass with no look.
func (s *scene) wait(minutes time.Duration) { s.At = s.At.Add(minutes * time.Minute) }

func (s *scene) noteRun(built, gone hostlist.Set) {
	s.vms = s.vms.Without(gone).Union(built)
	n := len(s.State.Changes)
	s.State.Changes = append(s.State.Changes, vm.Change{
		Run: terraform.RunID(fmt.Sprint(n)), At: s.At, Noted: s.At.Add(time.Duration(n)), Built: built, Gone: gone,
	})
}

func (s *scene) noteEvent(kind event.Kind, name hostlist.Name, took float64) {
	s.History = append(s.History, event.Event{
		At: s.At.Add(time.Duration(len(s.History))), Kind: kind, Nodes: hostlist.Of(name),
		Timing: event.Timing{Boot: took},
	})
}

func (s *scene) build(name hostlist.Name) {
	s.noteRun(hostlist.Of(name), nil)
	s.states[name] = booting
	s.turn()
}

// spend has the node in a state for some minutes. Slurm knows when it was last busy.
func (s *scene) spend(name hostlist.Name, state string, minutes time.Duration) {
	if s.states[name] == idle && state == busy { // the timer sees a job half a minute after its start
		s.At = s.At.Add(30 * time.Second)
		defer func() { s.At = s.At.Add(-30 * time.Second) }()
	}
	s.states[name] = state
	s.turn()
	s.wait(minutes)
}

func (s *scene) destroy(name hostlist.Name) {
	s.noteRun(nil, hostlist.Of(name))
	s.states[name] = off
	s.turn()
}

// live plays a VM that boots for 3 minutes, is busy for a while, idles for 10, and takes 2 to destroy.
func (s *scene) live(name hostlist.Name, minutes time.Duration) {
	s.build(name)
	s.wait(3)
	s.noteEvent(event.Ready, name, 240)
	s.spend(name, busy, minutes)
	s.spend(name, idle, 10)
	s.spend(name, off, 2)
	s.destroy(name)
}

func (s *scene) load(span usage.Span) *usage.Ledger {
	s.t.Helper()
	l, err := s.store.Load(span)
	must(s.t, err)
	return l
}

func (s *scene) reportOn(span usage.Span) usage.Report {
	s.t.Helper()
	return s.load(span).Report(s.Cluster, span, s.At)
}

func (s *scene) report() usage.Report { return s.reportOn(usage.Since(30*day, s.At)) }

func (s *scene) bill(jobs ...slurm.Allocation) costs {
	return s.billOf(s.report(), usage.Account, jobs)
}

func (s *scene) billOf(r usage.Report, by usage.Payer, jobs []slurm.Allocation) costs {
	span := r.JobSpan()
	r.ShareOut(s.Cluster, slices.DeleteFunc(slices.Clone(jobs), func(job slurm.Allocation) bool {
		return job.Start.After(span.To) || !job.End.IsZero() && job.End.Before(span.From) // sacct would not show it
	}), by)
	all := costs{}
	for _, share := range r.Shares {
		if *share.Cost > 0 {
			all[share.Name] = *share.Cost
		}
	}
	return all
}

// job has its times in minutes after noon, and runs to its own end.
func job(account, nodes string, weight float64, from, to time.Duration) slurm.Allocation {
	set, _ := hostlist.Expand(nodes)
	return slurm.Allocation{
		Account: account, User: "ada", Nodes: set, Weight: weight, Finished: true,
		Start: noon.Add(from * time.Minute), End: noon.Add(to * time.Minute),
	}
}

func cancelled(a slurm.Allocation) slurm.Allocation {
	a.Finished = false
	return a
}

func monthOf(t time.Time) usage.Span { return usage.Dates(usage.MonthOf(t), t.Location()) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
