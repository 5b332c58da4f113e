package agent_test

import (
	"context"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// compare compares with a saved copy of the resource list, which has those VMs too.
func compare(t *testing.T, w sim.Story, more ...hostlist.Name) agent.Comparison {
	saved, _ := w.Cloud.Inventory(t.Context())
	saved.VMs = saved.VMs.Union(hostlist.Of(more...))
	w.Forget()
	return w.Agent().Compare(t.Context(), &w.Journal, func() {}, agent.CompareOptions{
		SavedList: func(context.Context) (terraform.Inventory, bool) { return saved, true },
	})
}

func TestAComparisonFreesThePoolLock(t *testing.T) {
	w := sim.Tell(t, "n1")
	compare(t, w)
	w.WantCalls(1, "LockPool")
	w.WantCalls(1, "UnlockPool")
}

func TestTheResourceListIsReadOnceForEachThingThatItsCopyShows(t *testing.T) {
	for name, drift := range map[string]func(sim.Story){
		"an orphan": func(w sim.Story) { w.Cloud.Give("n2") },
		"a stray":   func(w sim.Story) { w.Cloud.Give("old1") },
		"an orphan that is gone": func(w sim.Story) {
			w.Journal.State.Orphans = map[hostlist.Name]time.Time{"n2": w.Now}
		},
		"a vanished VM that is gone": func(w sim.Story) { w.Journal.State.VanishedVMs = hostlist.Of("n2") },
		"a renamed module":           func(w sim.Story) { w.Journal.State.Addresses.Instance = `old.vm["{name}"]` },
		"a VM with no record":        func(w sim.Story) { w.Journal.State.Records = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "n[1-2]")
			w.BringUp("n1")
			w.Wait(time.Minute)
			drift(w)
			for _, reads := range []int{1, 0} {
				c := compare(t, w)
				if c.Failure != nil || !c.VMs.Value.Has("n1") || c.Seen.Inventory.Asked != (reads > 0) {
					t.Errorf("got %+v", c)
				}
				w.WantCalls(reads, "Inventory")
				w.WantCalls(1, "ReadPool")
			}
		})
	}
}

func TestNothingIsRecordedOnTheWordOfTheCopy(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.BringUp("n1")
	if c := compare(t, w, "n2"); len(c.Events)+len(w.Journal.State.Orphans) > 0 || c.VMs.Value.Has("n2") {
		t.Errorf("got %+v", c.Answer)
	}
}

func TestAWarmNodesUpkeepDoesNotReadTheResourceList(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("n1")}, 24*time.Hour)
	w.Until("its clock is restarted", func() bool { return w.Slurm.ClockRestarts > 0 })
	w.Wait(45 * time.Minute)
	restarts := w.Slurm.ClockRestarts
	compare(t, w)
	w.WantCalls(0, "Inventory")
	if w.Slurm.ClockRestarts != restarts+1 {
		t.Error("its clock was not restarted")
	}
}

func TestAComparisonThatLacksASourceChangesNothingUnlessTheClustersTokenIsRejected(t *testing.T) {
	for name, test := range map[string]struct {
		kind       fault.Kind
		own, holds bool
	}{
		"an outage":             {kind: fault.Outage},
		"the cluster's token":   {kind: fault.Token, holds: true},
		"a command's own token": {kind: fault.Token, own: true},
	} {
		w := sim.Tell(t, "n1")
		w.Fault = &sim.Fault{Method: "ReadPool", Err: fault.New(test.kind, "no")}
		saved := false
		c := w.Agent().Compare(t.Context(), &w.Journal, func() { saved = true },
			agent.CompareOptions{OwnSettings: test.own})
		if c.Failure.Kind != test.kind || saved != test.holds || (w.Journal.State.ClusterHold != nil) != test.holds {
			t.Errorf("%s: got %+v, and the state %+v", name, c.Answer, w.Journal.State)
		}
	}
}
