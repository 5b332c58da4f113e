package diagnose

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

var (
	eight   = time.Date(2027, time.January, 12, 8, 0, 0, 0, time.UTC)
	noQuota = fault.New(fault.Capacity, "Quota exceeded").WithNext("raise the quota")
	unsafe  = fault.New(fault.UnsafePlan, "volume.home would be replaced").WithNext("apply a normal run")
)

func minute(n int) time.Time { return eight.Add(time.Duration(n) * time.Minute) }

func set(list string) hostlist.Set {
	nodes, _ := hostlist.Expand(list)
	return nodes
}

// A scene is the inputs of a report. It starts at 08:00, with node[1-4] powered down.
type scene struct {
	view
	*pool.State
	jobs []cluster.JobRecord
}

func newScene() *scene {
	s := &scene{view: view{
		now: eight, policy: pool.Policy{
			ReplaceDeadAfter: 10 * time.Minute, OrphanGrace: time.Hour,
			SuspendTime: func(hostlist.Name) (time.Duration, bool) { return time.Hour, true },
		},
		nodes:   snapshot.Learn(cluster.Nodes{}, nil),
		journal: snapshot.Learn(journal.Journal{State: pool.State{}.Clone()}, nil),
		pool:    snapshot.Learn(hostlist.Set{}, nil),
		listing: snapshot.Learn(terraform.Inventory{VMs: set("mgmt1")}, nil),
		link:    func(id terraform.RunID) string { return strings.TrimSuffix("https://tf/"+string(id), "https://tf/") },
	}}
	s.State = &s.journal.Value.State
	s.shows("node[1-4]", "idle+cloud+powered_down", "")
	return s
}

func (s *scene) shows(nodes, state, reason string) {
	for name := range set(nodes) {
		s.nodes.Value[name] = cluster.Node{Flags: cluster.ParseFlags(state), State: state, Reason: reason, Since: eight}
	}
}

func (s *scene) built(nodes string) {
	s.pool.Value, s.listing.Value.VMs = s.pool.Value.Union(set(nodes)), s.listing.Value.VMs.Union(set(nodes))
}

func (s *scene) holds(nodes string, h holds.Hold) {
	s.shows(nodes, "idle+cloud+drain+powered_down", h.String())
	for name := range set(nodes) {
		s.Holds[name] = h
	}
}

func (s *scene) stopsScaling() {
	s.ClusterHold = &holds.ClusterHold{Cause: unsafe, Since: minute(-5), Run: "run-9"}
	s.holds("node[1-4]", holds.Hold{Reason: reason.Reason{Cause: unsafe, Ends: reason.WhenFixed}})
}

func (s *scene) pauses(from, until time.Time) {
	s.Orders = append(s.Orders, orders.Order{
		Kind: orders.Pause, From: from, Until: until, Who: "ana", Why: "an upgrade",
	})
	s.holds("node[1-4]", holds.Hold{Reason: reason.Reason{Cause: s.Pause(), Ends: reason.WhenFixed}})
}

func (s *scene) keeps(name hostlist.Name) {
	s.built(string(name))
	s.Orders = append(s.Orders, orders.Order{
		Kind: orders.Keep, Nodes: hostlist.Of(name), Until: minute(60), Who: "ana",
	})
	s.Kept[name], s.policy = orders.KeptVM{Since: minute(-30), Ordered: true}, s.policy.WithOrders(*s.State)
	s.shows(string(name), "idle+cloud+drain+powered_down",
		reason.Reason{Cause: fault.New(fault.Usage, "kept"), Ends: reason.WhileKept}.String())
}

// builds puts the nodes in a run that started a minute ago.
func (s *scene) builds(nodes string, status terraform.Status) *runs.Run {
	s.shows(nodes, "allocated+cloud+powering_up", "")
	for name := range set(nodes) {
		s.Work[name] = step.Work{
			Intent:   step.Intent{Since: minute(-1)},
			Progress: step.Progress{Step: step.Build, Attempt: step.Attempt{Mark: "m"}},
		}
	}
	run := terraform.Run{Mark: "m", ID: "run-1", Status: status, Build: set(nodes), Guarded: true}
	s.Runs = []runs.Run{{Run: run, Sent: minute(-1), Started: minute(-1)}}
	return &s.Runs[0]
}

// works changes the work on node1.
func (s *scene) works(change func(*step.Work)) {
	w := s.Work["node1"]
	change(&w)
	s.Work["node1"] = w
}

func (s *scene) happened(events ...event.Event) {
	s.journal.Value.History = append(s.journal.Value.History, events...)
}

// hasHistory makes a node take 1 minute in the queue, 3 to build and 5 to boot.
func (s *scene) hasHistory() {
	s.happened(event.Event{
		Kind: event.Ready, Nodes: set("node4"), Timing: event.Timing{Queue: 60, Apply: 180, Boot: 300},
	})
}

func (s *scene) job(id cluster.JobID, state cluster.JobState, reason, nodes string) *cluster.JobRecord {
	job := cluster.Job{
		ID: id, State: state, Reason: reason, Nodes: set(nodes), Partitions: []string{"all"}, NodeCount: 1,
		Submitted: eight,
	}
	s.jobs = append(s.jobs, cluster.JobRecord{Job: job})
	return &s.jobs[len(s.jobs)-1]
}

func (s *scene) asOrdinaryUser() {
	noToken := fault.New(fault.Settings, "no API token")
	s.ordinaryUser = true
	s.pool, s.listing = snapshot.Learn(hostlist.Set(nil), noToken), snapshot.Learn(terraform.Inventory{}, noToken)
	s.journal = snapshot.Learn(journal.Journal{}, fault.New(fault.Unknown, "permission denied"))
}

func (s *scene) offers() cluster.Offers {
	all := []cluster.Offer{{Partition: "all", Nodes: hostlist.Keys(s.nodes.Value)}}
	return cluster.NewOffers(all, s.reservations.Value, nil)
}

func (s *scene) why(t *testing.T, subjects ...string) Why {
	t.Helper()
	q := &inquiry{view: s.view, offers: s.offers()}
	facts := s.withView(health.Facts{Jobs: snapshot.Learn(s.jobs, nil), Offers: q.offers})
	q.problems, q.aboutAll = health.Check(facts, health.Record{}).Problems, len(subjects) == 0
	q.findTimeouts = func(hostlist.Set) (map[hostlist.Name]slurm.LogLine, error) {
		return map[hostlist.Name]slurm.LogLine{"node1": {File: "log", Text: "an old ResumeTimeout"}}, nil
	}
	jobs, nodes, err := q.choose(subjects, s.jobs)
	if err != nil {
		t.Fatal(err)
	}
	return q.explain("ana", jobs, nodes)
}

func lines(findings []Finding) (all string) {
	for _, f := range findings {
		all += fmt.Sprintf("%s %s: %s | %s | next: %s\n",
			f.Code, f.Nodes, f.Text, strings.Join(f.Evidence, " | "), f.Next)
	}
	return all
}

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("want %s, got:\n%s", pattern, got)
	}
}

func (s *scene) orphan(name hostlist.Name, since time.Time) {
	s.Orphans[name] = since
	s.Records.GiveUp(name, vm.WentDown, since)
}
