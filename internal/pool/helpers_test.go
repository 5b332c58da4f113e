package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

var (
	errOutage = fault.New(fault.Outage, "503")
	errToken  = fault.New(fault.Token, "401")
)

// up returns a story in which cpu1 is up and idle, and nothing has been told or called yet.
func up(t *testing.T) sim.Story {
	w := tell(t)
	w.BringUp("cpu1")
	w.Forget()
	return w
}

// booting returns a story in which cpu1 has its VM, and its job waits for slurmd.
func booting(t *testing.T) (sim.Story, *sim.Job) {
	w := tell(t)
	job := w.StartBuild("cpu1")
	w.FinishRun()
	w.Turns(2)
	w.Forget()
	return w, job
}

// timeOut lets ResumeTimeout pass for a new VM of the node.
func timeOut(w sim.Story) {
	const name = "cpu1"
	w.StartBuild(name)
	w.FinishRun()
	w.Turns(2)
	w.Cloud.VMs[name].Stuck = true
	w.Wait(w.Policy.ResumeTimeout + time.Minute)
	w.Slurm.PowerSave(name)
	w.Turns(1)
	untilNoWork(w)
}

func untilNoWork(w sim.Story) {
	w.Round()
	w.Until("no work is left", func() bool { return !w.Journal.State.Working() })
}

func keep(w sim.Story, length time.Duration, names ...hostlist.Name) {
	w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of(names...)}, length)
}

func pause(w sim.Story) { w.Order(orders.Order{Kind: orders.Pause}, 0) }

func whenIdle(w sim.Story, names ...hostlist.Name) {
	w.Order(orders.Order{Kind: orders.WhenIdle, Nodes: hostlist.Of(names...)}, 0)
}

func reconcile(w sim.Story) {
	w.Request(pool.Request{Verb: pool.Reconcile})
	w.Turns(1)
}

// hook makes the request that Slurm's own call of a program would.
func hook(w sim.Story, verb pool.Verb, name hostlist.Name) {
	w.Request(pool.Request{Verb: verb, Nodes: hostlist.Of(name), FromSlurm: true})
}

// builtByHand gives a node that is powered down a VM that never registers.
func builtByHand(w sim.Story, name hostlist.Name) {
	w.Cloud.Give(name)
	w.Cloud.VMs[name].Stuck = true
}

// orphan gives it such a VM that Slurm has given up.
func orphan(w sim.Story, name hostlist.Name) {
	builtByHand(w, name)
	w.Journal.State = w.Journal.State.Clone()
	w.Journal.State.Records.GiveUp(name, vm.WentDown, w.Now)
}

func wantReason(t *testing.T, w sim.Story, name hostlist.Name, words string) {
	t.Helper()
	if reason := w.Slurm.Node(name).Reason; !strings.Contains(reason, words) {
		t.Errorf("the reason of %s is %q, want %q in it", name, reason, words)
	}
}

func wantNoWork(t *testing.T, w sim.Story) {
	t.Helper()
	if w.Journal.State.Working() {
		t.Errorf("there is still work on %s", w.Journal.State.Busy())
	}
}

// pass plays rounds for that long.
func pass(w sim.Story, d time.Duration) {
	for end := w.Now.Add(d); w.Now.Before(end); {
		w.Round()
	}
}

func warm(w sim.Story, spare int, length time.Duration, names ...hostlist.Name) {
	w.Slurm.SuspendsIdle = true
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(names...), Spare: spare}, length)
}

func running(job *sim.Job) func() bool { return func() bool { return job.State == "RUNNING" } }

func tell(t *testing.T) sim.Story { return sim.Tell(t, "cpu[1-2],gpu1") }

// suspended returns a story in which Slurm has just suspended cpu1.
func suspended(t *testing.T) sim.Story {
	w := tell(t)
	w.BringUp("cpu1")
	w.Slurm.Idle("cpu1")
	return w
}
