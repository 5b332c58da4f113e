package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// A command has given or cancelled an order in a simulated cluster.
type command struct {
	sim.Story
	t       *testing.T
	request pool.Request
}

func give(t *testing.T, w sim.Story, verb pool.Verb, kind orders.Kind, nodes ...hostlist.Name) command {
	o := &orders.Order{Kind: kind, Nodes: hostlist.Of(nodes...), From: w.Now, Until: w.Now.Add(time.Hour), Who: "alice"}
	r := pool.Request{Verb: verb, At: w.Now, Order: o}
	w.Request(r)
	w.Turns(1)
	for _, e := range w.Events {
		if e.Order == kind && e.Request != "" {
			r.ID = e.Request
		}
	}
	return command{w, t, r}
}

func (c command) outcome() request.OrderOutcome {
	return request.OutcomeOfOrder(c.request, c.Journal.State, c.Events)
}

// settled lets the follower work for as long as the command would wait.
func (c command) settled() command {
	for range 5 {
		if len(c.outcome().Nodes[request.Pending]) > 0 {
			c.Turns(1)
		}
	}
	return c
}

func (c command) exits(code int, pattern string) {
	c.t.Helper()
	var page strings.Builder
	a := &app{program: Tool, out: &screen{Writer: &page}, errOut: &screen{Writer: &page}}
	a.printOrderOutcome(c.request, c.outcome())
	got := a.exit(reportedIf(c.outcome().Failed()))
	if got != code || !regexp.MustCompile(pattern).MatchString(page.String()) {
		c.t.Errorf("want exit %d and %s, got exit %d and:\n%s", code, pattern, got, &page)
	}
}

func TestKeepSaysThatAVMIsKeptOnlyOnceItsNodeIsDrained(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Slurm.Silent = true
	keep := give(t, w, pool.GiveOrder, orders.Keep, "n1")
	keep.settled().exits(1, `^The keep order for n1 is recorded, but has not taken effect yet.*\n$`)
	w.Slurm.Silent = false
	keep.settled().exits(0, `^The VM of n1 is kept until .*\n$`)
	w.Wait(time.Second)
	give(t, w, pool.CancelOrder, orders.Keep, "n1").settled().exits(0, `^The keep order for n1 has ended.\n$`)
}

func TestKeepDoesNotWaitForAVMThatIsBeingBuilt(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.StartBuild("n1")
	give(t, w, pool.GiveOrder, orders.Keep, "n1").exits(0, `^n1 is still starting.*\n$`)
}

func TestWarmPromisesNothingDuringAPauseAndIsMetStraightAfterIt(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	pause := give(t, w, pool.GiveOrder, orders.Pause)
	pause.exits(0, `^Scaling is paused until .*\nSlurm does not show n\[1-2\] as drained yet`)
	pause.settled().exits(0, `^Scaling is paused until .*\n$`)
	give(t, w, pool.GiveOrder, orders.Warm, "n1").
		exits(0, `^The warm order for n1 cannot be met now.*\n.*alice has paused scaling`)
	w.Slurm.Silent = true
	unpause := give(t, w, pool.CancelOrder, orders.Pause)
	unpause.exits(0, `^The pause has ended.\nSlurm still shows n\[1-2\] as drained`)
	w.Slurm.Silent = false
	unpause.settled().exits(0, `^The pause has ended.\n$`)
	w.Forget()
	give(t, w, pool.CancelOrder, orders.Pause).exits(0, `^Scaling was not paused.\n$`)
	give(t, w, pool.GiveOrder, orders.Warm, "n2").exits(0, `^n2 will be up from .*\n$`)
}

func TestUnpauseSaysIfScalingIsStoppedAllTheSame(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.Cloud.Broken = fault.New(fault.Configuration, "bad code")
	w.StartBuild("n1")
	w.Until("scaling stops", func() bool { return w.Journal.State.ClusterHold != nil })
	give(t, w, pool.GiveOrder, orders.Pause).settled()
	give(t, w, pool.CancelOrder, orders.Pause).settled().exits(0, `^The pause has ended.\n.*scaling has stopped: `)
}

func TestSuspendWhenIdleSaysWhatBecomesOfEachNode(t *testing.T) {
	w := sim.Tell(t, "n[1-4]")
	w.BringUp("n1", "n2", "n4")
	w.Slurm.Land("n1")
	give(t, w, pool.GiveOrder, orders.Keep, "n4").settled()
	w.Wait(time.Second)
	give(t, w, pool.GiveOrder, orders.WhenIdle, "n1", "n2", "n3", "n4").exits(1,
		`^n1 will be suspended when idle.*\nn2 is being suspended now.\n`+
			`n3 is already powered down.\n.*n4: its VM is kept`)
}

func TestKeepSaysThatANodeHasNoVM(t *testing.T) {
	w := sim.Tell(t, "n[1-2]")
	w.BringUp("n1")
	give(t, w, pool.GiveOrder, orders.Keep, "n1", "n2").settled().
		exits(0, `^The VM of n1 is kept .*\nn2 has no VM to keep.* keep --cancel n2.\n$`)
}

func TestKeepDoesNotTakeTheDrainOfAPauseForItsOwn(t *testing.T) {
	w := sim.Tell(t, "n1")
	give(t, w, pool.GiveOrder, orders.Pause).settled()
	w.Slurm.Silent = true
	give(t, w, pool.GiveOrder, orders.Keep, "n1").exits(1, "has not taken effect yet")
}

func TestKeepFailsForAVMThatIsBeingDestroyed(t *testing.T) {
	w := sim.Tell(t, "n1")
	w.BringUp("n1")
	w.Slurm.Idle("n1")
	w.Until("its run applies", func() bool {
		run := w.Journal.State.InFlight()
		return run != nil && run.Confirmed
	})
	give(t, w, pool.GiveOrder, orders.Keep, "n1").settled().
		exits(1, `^slurm-tfe: n1: it is too late`)
}
