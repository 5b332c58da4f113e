package pool_test

import (
	"maps"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

func TestOnlyLeavesOutAllThatConcernsOtherNodes(t *testing.T) {
	w := held(t)
	untilNoWork(w)
	warm(w, 0, time.Hour, "gpu1")
	w.Until("a run builds gpu1", func() bool { return w.Journal.State.InFlight() != nil })
	w.Journal.State.Accept(pool.Request{Verb: pool.Resume, Nodes: hostlist.Of("cpu1", "gpu1")})

	s := w.Journal.State.Only(hostlist.Of("cpu1"))
	if s.Busy().String() != "cpu1" || hostlist.Keys(s.Holds).String() != "cpu1" || len(s.Runs)+len(s.Warmed) > 0 {
		t.Errorf("it leaves %+v", s)
	}
	if s := w.Journal.State.Only(hostlist.Of("gpu1")); len(s.Work) != 1 || len(s.Runs) != 1 || len(s.Warmed) != 1 {
		t.Errorf("of gpu1 it leaves %+v", s)
	}
}

func TestARehearsalTakesSlurmToComply(t *testing.T) {
	const closed = cluster.Drain | cluster.Down
	for _, test := range []struct {
		update        cluster.Update
		before, after cluster.Flags
	}{
		{cluster.SetDrain, 0, cluster.Drain},
		{cluster.SetDown, 0, cluster.Down},
		{cluster.SetIdle, closed, 0},
		{cluster.SetPowerUp, cluster.PoweredDown, cluster.PoweringUp},
		{cluster.SetPowerDown, cluster.NotResponding, 0},
		{cluster.SetPowerDownForce, closed | cluster.Allocated, cluster.PoweringDown},
	} {
		seen := snapshot.Snapshot{
			Nodes: snapshot.Learn(cluster.Nodes{"n1": {Flags: test.before}}, nil),
			Jobs:  snapshot.Learn([]cluster.Job{{Nodes: hostlist.Of("n1")}}, nil),
		}
		after := pool.After(seen, cluster.Change{Update: test.update, Nodes: hostlist.Of("n1", "unknown")})
		if !maps.Equal(after.Nodes.Value, cluster.Nodes{"n1": {Flags: test.after}}) {
			t.Errorf("after %s the nodes are %v", test.update, after.Nodes.Value)
		}
		if requeued := len(after.Jobs.Value) == 0; requeued != (test.update == cluster.SetPowerDownForce) {
			t.Errorf("after %s the jobs are %v", test.update, after.Jobs.Value)
		}
		if seen.Nodes.Value["n1"].Flags != test.before {
			t.Errorf("%s changes the snapshot that it was given", test.update)
		}
	}
}
