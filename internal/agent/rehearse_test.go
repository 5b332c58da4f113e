package agent_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestARehearsalSeesAsFarAsTheRunAndChangesNothing(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.BringUp("n1")
	j := w.Journal
	j.State = j.State.Only(hostlist.Of("n1", "n2"))
	for verb, want := range map[pool.Verb]string{pool.Suspend: "suspend n1", pool.Resume: "resume n2"} {
		both := hostlist.Of("n1", "n2")
		r := w.Agent().Rehearse(t.Context(), j, pool.Request{Verb: verb, At: w.Now, Nodes: both, Ask: both})
		if r.Run == nil || r.Run.String() != want || len(r.Nodes) == 0 {
			t.Errorf("%s leads to %+v", verb, r.Plan)
		}
	}
	w.WantRuns(1)
	if w.Slurm.Node("n1").Flags != cluster.Cloud || !w.Journal.State.Idle() {
		t.Error("the rehearsal changed something")
	}
}

func TestARehearsalListsEachChangeOnceAndKeepsWhatItFirstSaw(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Forget()
	w.OnCall = func(sim.Call) { w.Wait(2 * time.Second) } // a slow workspace must not undo the make-believe
	n1 := hostlist.Of("n1")
	r := w.Agent().Rehearse(t.Context(), w.Journal, pool.Request{Verb: pool.Suspend, At: w.Now, Nodes: n1, Ask: n1})
	var updates []cluster.Update
	for _, change := range r.Nodes {
		updates = append(updates, change.Update)
	}
	if want := []cluster.Update{cluster.SetDrain, cluster.SetPowerDownForce}; !slices.Equal(updates, want) {
		t.Errorf("the updates are %v", updates)
	}
	if r.Pool.String() != "remove n1" || !r.Seen.Nodes.Value["n1"].Registered() {
		t.Errorf("it would %s, and saw %v", r.Pool, r.Seen.Nodes)
	}
	w.WantCalls(0, "LockPool")
}

func TestARehearsalTellsOfARefusalAndLeavesTheJournalAsItWas(t *testing.T) {
	w := sim.Tell(t, "n1")
	static := hostlist.Of(sim.Static)
	w.Journal.State.Accept(pool.Request{Verb: pool.Resume, At: w.Now, Nodes: static, Ask: static})
	r := w.Agent().Rehearse(t.Context(), w.Journal, pool.Request{
		Verb: pool.Suspend, At: w.Now, Nodes: static, Ask: static,
	})
	if len(r.Events) != 1 || r.Events[0].Kind != event.Refused || !w.Journal.State.Busy().Has(sim.Static) {
		t.Errorf("the events are %+v, and the journal has %+v", r.Events, w.Journal.State.Requests)
	}
}

// slowSlurm answers only a caller that would wait for 2.5 seconds.
type slowSlurm struct{ agent.Slurm }

func (s slowSlurm) Nodes(ctx context.Context) (cluster.Nodes, error) {
	if end, limited := ctx.Deadline(); limited && time.Until(end) < 2500*time.Millisecond {
		return nil, slurm.ErrSilent
	}
	return s.Slurm.Nodes(ctx)
}

func TestARehearsalWaitsForASlowSlurm(t *testing.T) {
	w := sim.Tell(t, "n1")
	a, n1 := w.Agent(), hostlist.Of("n1")
	a.Slurm = slowSlurm{a.Slurm}
	r := a.Rehearse(context.WithoutCancel(t.Context()), w.Journal,
		pool.Request{Verb: pool.Resume, At: w.Now, Nodes: n1, Ask: n1})
	if r.Unseen() != nil || r.Run == nil {
		t.Errorf("it would queue %v, and could not see: %v", r.Run, r.Unseen())
	}
}

func TestARehearsalShowsTheRunThatWouldFollowTheOneInFlight(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.StartBuild("n1")
	n2 := hostlist.Of("n2")
	r := w.Agent().Rehearse(t.Context(), w.Journal, pool.Request{Verb: pool.Resume, At: w.Now, Nodes: n2, Ask: n2})
	if r.Run == nil || r.Run.String() != "resume n2" {
		t.Errorf("it leads to %+v", r.Plan)
	}
}

func TestARehearsalNamesTheVMThatWouldBeProbed(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	w.Wait(w.Policy.ResumeTimeout + time.Second)
	w.Slurm.PowerSave("n1")
	w.Forget()
	r := w.Agent().Rehearse(t.Context(), w.Journal,
		pool.Request{Verb: pool.ResumeFail, At: w.Now, Nodes: hostlist.Of("n1"), FromSlurm: true})
	if r.Probe.String() != "n1" {
		t.Errorf("it leads to %+v", r.Plan)
	}
	w.WantCalls(0, "Probe")
}
