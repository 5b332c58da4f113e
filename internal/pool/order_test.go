package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAnOrderIsToldWhenItBeginsAndEndsOnTime(t *testing.T) {
	w := tell(t)
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("cpu1"), Why: "a test"}, 100*time.Second)
	end := w.Now.Add(100 * time.Second)
	w.UntilIdle()
	const words = "keep the VM of cpu1 until Jan 1 00:01, by alice: a test"
	w.WantEvent(event.Ordered, "cpu1", words)
	if told := w.Told(event.OrderEnded, "cpu1", words); len(told) != 1 || told[0].At.Sub(end).Abs() > 2*time.Second {
		t.Errorf("its end is told as %+v", told)
	}
}

func TestWarmOrdersAddUpAndAnyOtherReplacesTheLast(t *testing.T) {
	for kind, want := range map[orders.Kind]int{orders.Warm: 2, orders.Keep: 1, orders.Pause: 1} {
		var state pool.State
		for range 2 {
			state.Accept(pool.Request{Verb: pool.GiveOrder, Order: &orders.Order{Kind: kind, Nodes: hostlist.Of("n1")}})
		}
		if len(state.Orders) != want {
			t.Errorf("the orders are %v", state.Orders)
		}
	}
}

func TestACancelEndsOnlyCommandsOrdersOfItsKindForItsNodes(t *testing.T) {
	w := tell(t)
	standing(w, "00:00-02:00", "cpu1")
	warm(w, 0, time.Hour, "cpu1", "cpu2")
	keep(w, time.Hour, "gpu1")
	w.Turns(1)
	w.Cancel(orders.Warm, "cpu1", "gpu1")
	w.Turns(1)
	var wishes []string
	for _, o := range w.Journal.State.Orders {
		wishes = append(wishes, o.Wish())
	}
	if want := []string{"warm cpu2", "keep the VM of gpu1", "warm cpu1"}; !slices.Equal(wishes, want) {
		t.Errorf("the orders are %q", wishes)
	}
	w.WantEvents(2, event.Ordered, "cpu1")
}

func standing(w sim.Story, period string, names ...hostlist.Name) {
	when, _ := schedule.Parse(period)
	w.Policy.Warm = []orders.Standing{{Nodes: hostlist.Of(names...), When: when, Where: "slurm-tfe.yaml:3"}}
}

func TestAStandingOrderFollowsAnEditOfItsEntry(t *testing.T) {
	for name, edit := range map[string]func(sim.Story){
		"its nodes":  func(w sim.Story) { standing(w, "00:00-02:00", "cpu2") },
		"its period": func(w sim.Story) { standing(w, "00:00-03:00", "cpu1") },
		"its spares": func(w sim.Story) { w.Policy.Warm[0].Spare = 1 },
		"its line":   func(w sim.Story) { w.Policy.Warm[0].Where = "slurm-tfe.yaml:4" },
	} {
		t.Run(name, func(t *testing.T) {
			w := tell(t)
			standing(w, "00:00-02:00", "cpu1")
			w.Turns(2)
			edit(w)
			w.Turns(2)
			w.WantEvents(1, event.OrderEnded, "")
			w.WantEvents(2, event.Ordered, "")
		})
	}
}
