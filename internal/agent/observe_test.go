package agent_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestAStepLeavesOutWhatTheAuditRefuses(t *testing.T) {
	w := sim.New("n1")
	// No decision leads here: the work is to build the static node, and has skipped its check.
	var err error
	w.Journal, err = journal.Decode([]byte(`{"version":2,"state":{"work":{"static1":{"goal":"up","step":"build"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	w.Slurm.Node(sim.Static).Flags |= cluster.PoweringUp
	w.Turn(sim.Mishap{})
	if !strings.Contains(w.Violation, "the audit had to refuse static1") || len(w.Cloud.Runs) > 0 {
		t.Errorf("there are %d runs, and the world says %q", len(w.Cloud.Runs), w.Violation)
	}
}

func TestSlurmIsAskedAgainBetweenReadingAPlanAndConfirmingIt(t *testing.T) {
	w := suspendAll(t)
	w.Turns(2)
	w.Cloud.Advance()
	w.Cloud.Advance()
	w.OnCall = func(c sim.Call) {
		if c.Name == "Plan" { // n1 returns to service while the plan is being read
			w.Slurm.Node("n1").Node = cluster.Node{Flags: cluster.Cloud}
		}
	}
	w.Forget()
	w.Turns(1)
	w.WantCalls(0, "Confirm")
	w.WantCalls(1, "Discard")
}

func TestSlurmIsAskedAgainOnlyIfTheWorkspaceWasSlow(t *testing.T) {
	for delay, want := range map[time.Duration]int{0: 1, 2 * time.Second: 2} {
		w := suspendAll(t)
		w.Forget()
		w.OnCall = func(c sim.Call) {
			if c.Name == "Queue" {
				w.Wait(delay)
			}
		}
		w.Turn(sim.Mishap{})
		w.WantCalls(want, "Nodes")
		w.WantCalls(want, "Jobs")
	}
}

func TestASilentSlurmIsNotAskedTwiceInATurn(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	w.Cloud.Advance()
	w.Slurm.Silent = true
	w.Forget()
	w.Turns(1)
	w.WantCalls(1, "Nodes")
}

func TestWhileNodesBootAStepAsksOnlyForTheNodes(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	w.FinishRun()
	w.Turns(2)
	w.Forget()
	w.Turns(1)
	if len(w.Calls) != 1 || w.Calls[0].Name != "Nodes" {
		t.Errorf("the calls are %v", w.Calls)
	}
}

func TestThePoolIsLockedFromBeforeItIsReadUntilTheStepEnds(t *testing.T) {
	w := suspendAll(t)
	w.Forget()
	w.Turns(1)
	order := `LockPool .*ReadPool .*WritePool .*UnlockPool`
	if calls := fmt.Sprint(w.Calls); !regexp.MustCompile(order).MatchString(calls) {
		t.Errorf("the calls are %s", calls)
	}
}

// deadlines notes which questions to Slurm come with a deadline.
type deadlines struct {
	agent.Slurm
	nodes, jobs bool
}

func (d *deadlines) Nodes(ctx context.Context) (cluster.Nodes, error) {
	_, d.nodes = ctx.Deadline()
	return d.Slurm.Nodes(ctx)
}

func (d *deadlines) Jobs(ctx context.Context) ([]cluster.Job, error) {
	_, d.jobs = ctx.Deadline()
	return d.Slurm.Jobs(ctx)
}

func TestSlurmGetsOnlyAMomentAfterSIGTERMOrWhenItWasNotToBeAsked(t *testing.T) {
	for name, test := range map[string]struct{ closing, noSlurm, nodes, jobs bool }{
		"as usual":   {},
		"SIGTERM":    {closing: true, nodes: true, jobs: true},
		"--no-slurm": {noSlurm: true, jobs: true},
	} {
		w := sim.Tell(t, "n1")
		w.BringUp("n1")
		a, slurm, n1 := w.Agent(), &deadlines{Slurm: &w.Slurm}, hostlist.Of("n1")
		a.Slurm, w.Slurm.Node("n1").Flags = slurm, cluster.PoweringDown|cluster.Drain
		a.Take(&w.Journal, pool.Request{Verb: pool.Suspend, Nodes: n1, NoSlurm: test.noSlurm})
		a.Turn(t.Context(), &w.Journal, func() {}, test.closing)
		if slurm.nodes != test.nodes || slurm.jobs != test.jobs {
			t.Errorf("%s: the nodes had a deadline: %t; the jobs: %t", name, slurm.nodes, slurm.jobs)
		}
	}
}
