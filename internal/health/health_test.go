package health

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

var (
	noQuota = fault.New(fault.Capacity, "no quota")
	stuck   = fault.New(fault.Stuck, "run-1 stays pending")
)

// A site is checked by reconcile every minute. It starts with node[1-2] powered down, which need 5 minutes.
type site struct {
	Facts
	Report Report
}

func newSite() *site {
	s := &site{Facts: Facts{
		Now: time.Date(2027, 1, 12, 9, 0, 0, 0, time.UTC), State: pool.State{}.Clone(), Reconciled: true,
		Policy: pool.Policy{
			GiveUpAfter: 10 * time.Minute, OrphanGrace: time.Hour,
			SuspendTime: func(hostlist.Name) (time.Duration, bool) { return 20 * time.Minute, true },
		},
		Nodes: snapshot.Learn(cluster.Nodes{}, nil), Jobs: snapshot.Learn([]cluster.JobRecord{}, nil),
		Pool:      snapshot.Learn(hostlist.Set{}, nil),
		Inventory: snapshot.Learn(terraform.Inventory{VMs: hostlist.Set{}}, nil),
		Offers: cluster.NewOffers(
			[]cluster.Offer{{Partition: "all", Nodes: hostlist.Of("node1", "node2")}}, nil, nil),
	}}
	s.State.TimeToReady["node"] = 5 * time.Minute
	s.shows("node1", "powered_down", "")
	s.shows("node2", "powered_down", "")
	return s
}

func (s *site) shows(name hostlist.Name, state, reason string) {
	s.Nodes.Value[name] = cluster.Node{Flags: cluster.ParseFlags(state + "+cloud"), Reason: reason}
}

// runs gives node1 a VM.
func (s *site) runs(state, reason string) {
	s.shows("node1", state, reason)
	s.Pool.Value.Add("node1")
	s.Inventory.Value.VMs.Add("node1")
}

// boots has node1 waiting for its slurmd.
func (s *site) boots() {
	s.runs("powering_up", "")
	s.State.Work["node1"] = step.Work{
		Intent:   step.Intent{Since: s.Now},
		Progress: step.Progress{Step: step.Boot, Built: boots.BuildTimes{Ended: s.Now}},
	}
}

func (s *site) job(state cluster.JobState, reason string, nodes ...hostlist.Name) {
	s.Jobs.Value = []cluster.JobRecord{{End: s.Now, Job: cluster.Job{
		ID: "7", State: state, Reason: reason, Nodes: hostlist.Of(nodes...), NodeCount: 1, Submitted: s.Now,
		Partitions: []string{"all"},
	}}}
}

func (s *site) holds(h holds.Hold) {
	s.State.Holds["node2"] = h
	s.shows("node2", "drain+powered_down", h.String())
}

func (s *site) order(o orders.Order) {
	o.Nodes, o.Begun = hostlist.Of("node1"), hostlist.Of("node1")
	s.State.Orders = append(s.State.Orders, o)
}

func (s *site) pass(minutes int) {
	for range minutes {
		s.Report = Check(s.Facts, s.Report.Record)
		s.Now = s.Now.Add(time.Minute)
	}
}

func (s *site) find(code Code) *Problem {
	if i := slices.IndexFunc(s.Report.Problems, func(p Problem) bool { return p.Code == code }); i >= 0 {
		return &s.Report.Problems[i]
	}
	return nil
}

func TestEachResultIsAProblemFromItsMinuteOn(t *testing.T) {
	const never = 600
	byHand := holds.Hold{Reason: reason.Reason{Cause: noQuota, Ends: reason.ByHand}}
	waits := func(s *site) { s.boots(); s.job(cluster.Configuring, "", "node1") }
	class := func(s *site, in time.Duration) {
		s.boots()
		s.order(orders.Order{Kind: orders.Warm, From: s.Now.Add(in)})
	}
	for code, cases := range map[Code]map[string]struct {
		set    func(*site)
		minute int
	}{
		JobsWaiting: {
			"a job":                       {waits, 16},
			"a kind that was never timed": {func(s *site) { waits(s); clear(s.State.TimeToReady) }, 26},
			"a requeue": {func(s *site) {
				waits(s)
				s.pass(10)
				s.job(cluster.Pending, "BeginTime")
				s.pass(3)
				waits(s)
			}, 3},
			"a requeue, and then its turn on a busy cluster": {func(s *site) {
				waits(s)
				s.pass(10)
				s.job(cluster.Pending, "Priority")
			}, never},
			"held nodes": {func(s *site) {
				s.holds(byHand)
				s.job(cluster.Pending, "ReqNodeNotAvail")
			}, 16},
			"a held node that it cannot use": {func(s *site) {
				s.holds(byHand)
				s.Offers = cluster.NewOffers([]cluster.Offer{
					{Partition: "all", Nodes: hostlist.Of("node1"), Features: []string{"cpu"}},
					{Partition: "all", Nodes: hostlist.Of("node2"), Features: []string{"gpu"}},
				}, nil, nil)
				s.job(cluster.Pending, "ReqNodeNotAvail")
				s.Jobs.Value[0].Needs.Constraint = "cpu"
			}, never},
			"busy and held nodes": {func(s *site) { s.holds(byHand); s.job(cluster.Pending, "Resources") }, never},
			"a held cluster": {func(s *site) {
				s.State.ClusterHold = &holds.ClusterHold{Cause: stuck, Since: s.Now}
				s.holds(holds.Hold{Reason: reason.Reason{Cause: stuck, Ends: reason.WhenFixed}})
				s.job(cluster.Pending, "Priority")
			}, 16},
			"a dependency": {func(s *site) { s.holds(byHand); s.job(cluster.Pending, "Dependency") }, never},
			"a person's drain": {func(s *site) {
				s.shows("node2", "drain", "DIMM")
				s.job(cluster.Pending, "ReqNodeNotAvail")
			}, never},
			"a pause": {func(s *site) { waits(s); s.order(orders.Order{Kind: orders.Pause}) }, never},
		},
		IdleVM: {
			"an idle node": {func(s *site) { s.runs("idle", "") }, 31},
			"an epilog": {func(s *site) {
				s.runs("idle+completing", "")
				s.job("COMPLETING", "", "node1")
			}, 31},
			"a suspended job":      {func(s *site) { s.runs("idle", ""); s.job("SUSPENDED", "", "node1") }, never},
			"a job that is hidden": {func(s *site) { s.runs("mixed", "") }, never},
			"a job between two checks": {func(s *site) {
				s.runs("idle", "")
				s.LastBusy = map[hostlist.Name]time.Time{"node1": s.Now.Add(9 * time.Minute)}
			}, 40},
			"a person's drain": {func(s *site) { s.runs("drain", "DIMM") }, never},
			"a warm order": {func(s *site) {
				s.runs("idle", "")
				s.order(orders.Order{Kind: orders.Warm})
			}, never},
			"the keep setting": {func(s *site) {
				s.runs("idle", "")
				s.Policy.Keep = hostlist.Of("node1")
			}, never},
			"an exclusion": {func(s *site) {
				s.runs("idle", "")
				s.Policy.Excluded = hostlist.Of("node1")
			}, never},
			"one with a count": {func(s *site) { s.runs("idle", ""); s.Policy.KeptUp = hostlist.Of("node1") }, never},
			"an excluded state": {func(s *site) {
				s.runs("idle+reserved", "")
				s.Policy.ExcludedStates = cluster.Reserved
			}, never},
			"a boot with no job": {(*site).boots, never},
			"an orphan": {func(s *site) {
				s.runs("powered_down", "")
				s.State.Orphans["node1"] = s.Now
			}, 90},
		},
		UnmetOrder: {
			"a class":         {func(s *site) { class(s, 7*time.Minute) }, 8},
			"at short notice": {func(s *site) { class(s, 0) }, 16},
			"a boot that cannot end in time": {func(s *site) {
				class(s, 7*time.Minute)
				s.State.Work["node1"] = step.Work{Progress: step.Progress{Step: step.Build}}
				s.State.Boots["node"] = boots.Boots{Took: []time.Duration{4 * time.Minute, 3 * time.Minute}}
			}, 5},
			"a node that is ready": {func(s *site) { class(s, 0); s.runs("idle", "") }, never},
		},
		JobsLost: {
			"a node of ours": {func(s *site) { s.job("NODE_FAIL", "", "node1") }, 0},
			"a static node": {func(s *site) {
				s.job("NODE_FAIL", "", "node1")
				s.Policy.Excluded = hostlist.Of("node1")
			}, never},
			"its own error": {func(s *site) { s.job("FAILED", "", "node1") }, never},
		},
	} {
		for name, c := range cases {
			s, minute := newSite(), 0
			c.set(s)
			for s.pass(1); s.find(code) == nil && minute < never; s.pass(1) {
				minute++
			}
			if minute != c.minute {
				t.Errorf("%s, %s: it begins at minute %d, want %d", code, name, minute, c.minute)
			}
		}
	}
}

func TestAKnownCauseIsAttachedToItsResultAndNotToldTwice(t *testing.T) {
	s := newSite()
	s.boots()
	s.job(cluster.Configuring, "", "node1")
	s.State.ClusterHold = &holds.ClusterHold{Cause: stuck, Since: s.Now}
	s.pass(20)
	first, hold := s.Report.Problems[0], s.find(ClusterHold)
	if first.Text() != "job 7 has waited too long for a node: run-1 stays pending" || hold.ToldBy != JobsWaiting {
		t.Errorf("got %+v", s.Report.Problems)
	}
	if n := s.Report.Notices; len(n) != 1 || n[0].Topic != Stopped {
		t.Errorf("got %+v", n)
	}
}

func TestNeitherTheStartNorTheRecordMovesWhileAProblemLasts(t *testing.T) {
	s := newSite()
	began := s.Now
	s.boots()
	s.job(cluster.Configuring, "", "node1")
	s.State.ClusterHold = &holds.ClusterHold{Cause: stuck, Since: s.Now}
	s.pass(20)
	s.State.ClusterHold, s.History = nil, []event.Event{{Kind: event.Restarted, At: s.Now}}
	s.pass(20)
	s.State.ClusterHold = &holds.ClusterHold{Cause: stuck, Since: s.Now}
	s.pass(1)
	before := s.Report.Record
	s.pass(60)
	if !s.find(ClusterHold).Since.Equal(began) || !s.find(JobsWaiting).Since.Equal(began) {
		t.Errorf("got %+v", s.Report.Problems)
	}
	if !reflect.DeepEqual(before, s.Report.Record) {
		t.Errorf("the record was %+v, and is %+v", before, s.Report.Record)
	}
}

func TestALostJobIsRememberedForADay(t *testing.T) {
	s := newSite()
	s.job("NODE_FAIL", "", "node1")
	s.pass(1)
	s.Jobs.Value = nil
	s.pass(24*60 - 1)
	remembered := s.find(JobsLost) != nil
	s.pass(1)
	if !remembered || s.find(JobsLost) != nil {
		t.Errorf("remembered: %t; after a day: %+v", remembered, s.Report.Problems)
	}
}

func TestOthersLearnFromTheRecordThatReconcileKeepsFailing(t *testing.T) {
	s := newSite()
	asStatus := func() []Problem {
		facts := s.Facts
		facts.Reconciled, facts.Failure = false, nil
		return Check(facts, s.Report.Record).Problems
	}
	s.Failure = fault.New(fault.Unknown, "cannot write metrics_file")
	s.pass(9)
	early := asStatus()
	s.pass(1)
	if late := asStatus(); len(early) > 0 || len(late) != 1 || late[0].Code != ReconcileFailing {
		t.Errorf("got %+v, and then %+v", early, late)
	}
}

func TestWhatOnlyAPersonCanEndIsNotified(t *testing.T) {
	s := newSite()
	s.holds(holds.Hold{Reason: reason.Reason{Cause: noQuota, Ends: reason.ByHand}})
	s.Pool.Value.Add("old1")
	s.Inventory.Value.VMs.Add("old1")
	s.shows("node1", "powering_up", "") // reconcile repairs that
	s.pass(1)
	var got []string
	for _, n := range s.Report.Notices {
		got = append(got, fmt.Sprint(n.Topic, " ", n.Nodes))
	}
	if want := []string{"held node2", "stray old1"}; !slices.Equal(got, want) || s.find(Unserved) == nil {
		t.Errorf("got %q, of %+v", got, s.Report.Problems)
	}
}

func TestNoAlertFiresForAProblemThatIsNotNotified(t *testing.T) {
	rules := golden.Read(t, "../../packaging/prometheus/slurm-tfe.rules.yml")
	for _, code := range Codes() {
		if !code.isSent() && !regexp.MustCompile(`code!~".*\b`+string(code)+`\b`).MatchString(rules) {
			t.Errorf("an alert fires for %s", code)
		}
	}
}

func TestTheReferenceHasEveryProblem(t *testing.T) {
	sent, notSent := golden.NewTable("code", "the message says", "it is sent"), golden.NewTable("not sent", "because")
	for _, code := range Codes() {
		name := "`" + string(code) + "`"
		switch row := code.Row(); {
		case !code.isSent():
			notSent.Row(name, row.NotSent)
		case row.Patient:
			sent.Row(name, row.Title, "after `give_up_after`")
		default:
			sent.Row(name, row.Title, "at once")
		}
	}
	golden.Section(t, "../../docs/reference/problems.md", "problems", sent.String()+"\n"+notSent.String())
}
