package orders_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

func TestWarmOrdersAddUpAndAnyOtherReplacesTheLast(t *testing.T) {
	standing := giving(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(n1), Standing: true})
	cancel := func(s *scene) { s.state.Cancel(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(n1)}) }
	warm, keep, pause := ordered(orders.Warm), ordered(orders.Keep), giving(orders.Order{Kind: orders.Pause})
	for name, r := range map[string]struct {
		given given
		left  int
	}{
		"warm": {given{warm, warm}, 2}, "keep": {given{keep, keep}, 1}, "pause": {given{pause, pause}, 1},
		"cancelled": {given{warm, warm, cancel}, 0}, "another kind": {given{keep, cancel}, 1},
		"standing": {given{standing, cancel}, 1},
	} {
		if got := newScene(r.given...).state.Orders; len(got) != r.left {
			t.Errorf("%s: the orders are %v", name, got)
		}
	}
}

func TestAnOrderEndsAtItsTimeOrWithItsLastNode(t *testing.T) {
	for name, r := range map[string]struct {
		order orders.Order
		told  event.Kind
		sleep time.Duration
	}{
		"no end":   {orders.Order{Kind: orders.Pause}, "", 10 * time.Second},
		"soon":     {orders.Order{Kind: orders.Pause, Until: noon.Add(time.Second)}, "", time.Second},
		"now":      {orders.Order{Kind: orders.Pause, Until: noon}, event.OrderEnded, 10 * time.Second},
		"no nodes": {orders.Order{Kind: orders.Keep}, event.OrderEnded, 10 * time.Second},
	} {
		s := newScene(giving(r.order))
		s.Renew()
		if s.told() != r.told || s.ConcernNodes() != (r.told == "") || s.read.Sleep() != r.sleep {
			t.Errorf("%s: it told %q, left %v, and sleeps for %s", name, s.told(), s.state.Orders, s.read.Sleep())
		}
	}
}

func TestAnOrderFollowsItsReservation(t *testing.T) {
	class := func(s *scene) {
		s.given.Standing = orders.Entries{{Reservation: "class*", Where: "yaml:1"}}
		s.seen.Reservations = snapshot.Learn([]cluster.Reservation{
			{Name: "class1", Nodes: hostlist.Of("n1", "n2"), Start: noon, End: noon.Add(time.Hour)},
		}, nil)
		s.decide()
		s.Renew()
	}
	edit := func(change func(*cluster.Reservation)) fact {
		return func(s *scene) { change(&s.seen.Reservations.Value[0]) }
	}
	starts := func(wait time.Duration) fact { return edit(func(r *cluster.Reservation) { r.Start = noon.Add(wait) }) }
	silent := func(s *scene) { s.seen.Reservations = snapshot.Learn([]cluster.Reservation{}, errQuota) }
	const ends, anew = event.OrderEnded, event.OrderEnded + event.Ordered
	for name, r := range map[string]struct {
		given given
		told  event.Kind
		nodes string
	}{
		"it stays":           {nil, "", "n[1-2]"},
		"the lead shrinks":   {given{after(-time.Hour)}, "", "n[1-2]"},
		"a node is excluded": {given{excluded}, anew, "n2"},
		"it moves a little":  {given{starts(12 * m)}, anew, "n[1-2]"},
		"it moves far":       {given{starts(13 * m)}, ends, ""},
		"it is longer":       {given{edit(func(r *cluster.Reservation) { r.End = r.End.Add(m) })}, anew, "n[1-2]"},
		"its twin":           {given{edit(func(r *cluster.Reservation) { r.Name = "class2" })}, anew, "n[1-2]"},
		"another name":       {given{edit(func(r *cluster.Reservation) { r.Name = "exam" })}, ends, ""},
		"maintenance":        {given{edit(func(r *cluster.Reservation) { r.Maintenance = true })}, ends, ""},
		"another entry":      {given{func(s *scene) { s.given.Standing[0].Where = "yaml:2" }}, anew, "n[1-2]"},
		"it has spares":      {given{func(s *scene) { s.given.Standing[0].Spare = 1 }}, anew, "n[1-2]"},
		"out of term":        {given{func(s *scene) { s.given.Standing[0].Term.From = noon }}, ends, ""},
		"it is gone":         {given{func(s *scene) { s.seen.Reservations.Value = nil }}, ends, ""},
		"it is over":         {given{after(time.Hour)}, ends, ""},
		"Slurm is silent":    {given{silent}, "", "n[1-2]"},
		"until it is over":   {given{silent, after(time.Hour)}, ends, ""},
	} {
		s := newScene(append(given{class}, r.given...)...)
		s.Renew()
		if s.told() != r.told || s.state.Ordered(orders.Warm).String() != r.nodes {
			t.Errorf("%s: it told %q, and left %v", name, s.told(), s.state.Orders)
		}
	}
}

func TestAPauseSparesTheNodesThatJobsHaveAndSaysSoOnce(t *testing.T) {
	s := newScene(giving(orders.Order{Kind: orders.Pause, Who: "ann", Why: "upgrade"}))
	for _, want := range []event.Kind{event.Spared, ""} {
		s.NoteServed(hostlist.Of(n1))
		if s.told() != want || s.state.PauseFor(n1) != nil {
			t.Errorf("it told %q, and n1 waits for %v", s.told(), s.state.PauseFor(n1))
		}
		s.decide()
	}
	if cause := s.state.PauseFor("n2"); cause == nil || cause.Text != "ann has paused scaling: upgrade" {
		t.Errorf("n2 waits for %v", cause)
	}
}

func TestOnlyAPauseWithNoEndIsForgottenAfterTwoHours(t *testing.T) {
	for name, r := range map[string]struct {
		order orders.Order
		want  bool
	}{
		"it is":       {orders.Order{Kind: orders.Pause, From: noon}, true},
		"newer":       {orders.Order{Kind: orders.Pause, From: noon.Add(m)}, false},
		"with an end": {orders.Order{Kind: orders.Pause, From: noon, Until: noon.Add(9 * time.Hour)}, false},
		"a keep":      {orders.Order{Kind: orders.Keep, From: noon}, false},
	} {
		if r.order.Forgotten(noon.Add(2*time.Hour)) != r.want {
			t.Errorf("%s: it is not %t", name, r.want)
		}
	}
}

func TestANewJournalReadsKeepsAndThePauseBackOnce(t *testing.T) {
	end := noon.Add(time.Hour)
	old := newScene(giving(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of(n1), Until: end}),
		giving(orders.Order{Kind: orders.Pause, Until: end}))
	keep, pause := old.KeptReason(n1).String(), old.PauseReason().String()
	s := newScene(shown("n1", cluster.Drain, keep), shown("n2", cluster.Drain, keep), shown("n3", 0, keep),
		shown("n4", cluster.Drain, old.KeptReason("n4").String()), // by the setting
		shown("n5", cluster.Drain, pause), shown("n6", cluster.Drain, pause),
		shown("n7", cluster.Drain, cluster.ReasonPrefix))
	s.Restore(s.seen.Nodes.Value)
	s.Restore(s.seen.Nodes.Value)
	got := s.state.Orders
	if len(got) != 2 || !s.Paused() || s.state.Ordered(orders.Keep).String() != "n[1-2]" {
		t.Fatalf("the orders are %v", got)
	}
	if !got[0].Until.Equal(end) || !got[1].Until.Equal(end) || !got[0].From.Equal(noon) || s.told() == "" {
		t.Errorf("the orders are %v, and it told %q", got, s.told())
	}
}
