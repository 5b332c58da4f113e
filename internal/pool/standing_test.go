package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// class returns a story with a reservation of gpu1 from the first hour to the fourth, which an order follows.
func class(t *testing.T) (sim.Story, *cluster.Reservation) {
	w := sim.Tell(t, "gpu[1-2]")
	w.Policy.PollInterval, w.Slurm.SuspendsIdle = 30*time.Second, true
	w.Policy.Warm = []orders.Standing{{Reservation: "class*", Where: "yaml:1"}}
	w.Slurm.Reserved = []cluster.Reservation{{
		Name: "class1", Nodes: hostlist.Of("gpu1", sim.Static), Start: w.Now.Add(time.Hour),
		End: w.Now.Add(4 * time.Hour),
	}}
	return w, &w.Slurm.Reserved[0]
}

func upAt(w sim.Story, at time.Time) string {
	for w.Now.Before(at) {
		w.Round()
	}
	return hostlist.Of("gpu1", "gpu2").Filter(func(name hostlist.Name) bool {
		return w.Slurm.Node(name).Registered()
	}).String()
}

func TestAReservationsNodesAreReadyFromItsStartToItsEnd(t *testing.T) {
	w, r := class(t)
	for range 2 { // it repeats
		got := []string{
			upAt(w, r.Start.Add(-30*time.Minute)), upAt(w, r.Start), upAt(w, r.End.Add(-10*time.Minute)),
			upAt(w, r.End.Add(10*time.Minute)),
		}
		if !slices.Equal(got, []string{"", "gpu1", "gpu1", ""}) {
			t.Errorf("the nodes that are up: %q", got)
		}
		r.Start, r.End = r.Start.Add(5*time.Hour), r.End.Add(5*time.Hour)
	}
	w.WantRuns(4)
}

func TestANodeInAMaintenanceReservationIsNotStarted(t *testing.T) {
	w, r := class(t)
	r.Start, r.Maintenance = w.Now, true
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("gpu1", "gpu2")}, time.Hour)
	if up := upAt(w, w.Now.Add(20*time.Minute)); up != "gpu2" {
		t.Errorf("%q is up", up)
	}
}
