package request

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
)

func TestACancelSkipsOnlyThePresentOrNextPeriodOfAStandingOrder(t *testing.T) {
	tuesday, both := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), hostlist.Of("n1", "n2")
	at := func(when ...string) (entries orders.Entries) {
		for _, one := range when {
			s, err := schedule.Parse(one)
			if err != nil {
				t.Fatal(err)
			}
			entries = append(entries, orders.Standing{Nodes: both, When: s})
		}
		return entries
	}
	class := cluster.Reservation{
		Name: "stat/101", Nodes: both, Start: tuesday, End: tuesday.Add(time.Hour), Repeats: cluster.Weekly,
	}
	skipped := func(until time.Time) orders.State {
		return orders.State{Skips: orders.Skips{{Nodes: both, Until: until}}}
	}
	for name, r := range map[string]struct {
		warm  orders.Entries
		state orders.State
		want  string
	}{
		"the present one":  {warm: at("Tue 09:00-13:00"), want: "skips n1 Jan 1, returns n1 Jan 8"},
		"the next one":     {warm: at("Tue 09:00-11:00"), want: "skips n1 Jan 8, returns n1 Jan 15"},
		"the first of two": {warm: at("Fri 09:00-11:00", "Thu 09:00-11:00"), want: "skips n1 Jan 3, returns n1 Jan 4"},
		"the only one":     {warm: at("2030-01-03 09:00-11:00"), want: "skips n1 Jan 3"},
		"a reservation's":  {warm: orders.Entries{{Reservation: "stat*"}}, want: "skips n1 Jan 1, returns n1 Jan 8"},
		"no end":           {warm: at("always"), want: "has no period to skip"},
		"no order":         {want: "no command has given a warm order for n1"},
		"all that are on": {warm: at("Tue 09:00-13:00", "08:00-18:00"),
			want: "skips n1 Jan 1, skips n1 Jan 1, returns n1 Jan 2"},
		"not a second": {at("Tue 09:00-13:00"), skipped(tuesday.Add(time.Hour)), "already n1, returns n1 Jan 8"},
		"after a skip has ended": {at("Tue 09:00-11:00"), skipped(tuesday.Add(-time.Hour)),
			"skips n1 Jan 8, returns n1 Jan 15"},
		"a command's order comes first": {at("Tue 09:00-13:00"),
			orders.State{Orders: []orders.Order{{Kind: orders.Warm, Nodes: both}}}, ""},
	} {
		cancel := orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("n1"), From: tuesday}
		s, err := planCancel(cancel, pool.State{OrderState: r.state}, func(s pool.State) []orders.Order {
			return pool.Policy{Warm: r.warm}.StandingOrders(s, tuesday, []cluster.Reservation{class})
		})
		var got []string
		if len(s.Already) > 0 {
			got = append(got, "already "+s.Already.String())
		}
		for _, o := range s.Periods {
			got = append(got, fmt.Sprint("skips ", o.Nodes, o.From.Format(" Jan 2")))
		}
		for _, o := range s.Returns {
			got = append(got, fmt.Sprint("returns ", o.Nodes, o.From.Format(" Jan 2")))
		}
		if err != nil && !strings.HasSuffix(err.Error(), r.want) || err == nil && strings.Join(got, ", ") != r.want {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
