package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A task is one node in one decision: its work, and how Slurm shows it.
type task struct {
	*decider
	Work
	name   hostlist.Name
	node   cluster.Node
	shown  bool // Slurm has answered, and has the node
	policy Policy

	reopened bool // this step returns it to service
}

func (t *task) goal() Goal { return t.Step.Goal() }

func (t *task) kind() hostlist.Kind { return t.policy.Kinds.Of(t.name) }

func (t *task) kept() bool {
	return t.policy.Keep.Has(t.name) || t.state.OrderFor(KeepOrder, t.name) != nil
}

// closedBy returns who has taken the node out of service. An administrator who
// recovers it with --force has made the drain ours.
func (t *task) closedBy() cluster.Author {
	if t.Override {
		return cluster.Us
	}
	return t.node.ClosedBy()
}

// end ends the work, and says why.
func (t *task) end(kind EventKind, text string) {
	t.note(kind, text)
	t.enter(Done)
}

// advance takes the work through as many steps as it can go now.
func (t *task) advance() {
	delete(t.state.Orphans, t.name)
	if t.NoSlurm {
		t.advanceWithoutSlurm()
		return
	}
	if _, ok := t.nodes(); ok && !t.shown {
		t.advanceHidden()
		return
	}
	if t.Destroying.Safe = false; !t.shown {
		return
	}
	t.Override = t.Override && t.node.ClosedBy() == cluster.Person
	t.Called = t.Called && !t.node.Off()
	t.rememberAdminDrain()
	t.followSlurm()
	for last := Done; t.Step != last && t.Step != Done; {
		last = t.Step
		if t.goal() == Up && t.stillComing() || last.Goal() == Down && t.stillGoing() {
			steps[t.Step].do(t)
		}
	}
}

// followSlurm turns the work round when Slurm has changed its mind, without
// waiting for the hook that says so.
func (t *task) followSlurm() {
	switch n := t.node; {
	case t.goal() == Up && n.Off():
		if t.Step != Retain && !n.TimedOut() {
			t.note(Dropped, "Slurm powered it down before it was ready")
		}
		t.stop()
	case t.goal() == Up || t.PowerDown:
	case n.Is(cluster.PoweringUp):
		t.note(Dropped, "Slurm wants it again")
		t.turn(Up)
	case n.On() && !n.Is(cluster.PowerDownAsked) && t.reversible():
		// Its slurmd has registered. If that was before our drain, SuspendTime
		// applies again.
		if busy, _ := t.busy(); t.closedBy() != cluster.Us || busy.Has(t.name) {
			t.note(Dropped, "Slurm shows it as up again")
			t.restoreAdminDrain()
			t.leaveRunning()
		}
	}
}

// reversible reports whether no run has destroyed the node's VM, and none can without our word.
func (s State) reversible(w Work) bool {
	run := s.RunOf(w)
	return !w.Releasing.Destroyed && (run == nil || run.Guarded && !run.mayHaveApplied())
}

func (t *task) reversible() bool { return t.state.reversible(t.Work) }

// stillComing is what all steps up have in common. It reports whether the step
// goes on.
func (t *task) stillComing() bool {
	delete(t.state.Holds, t.name)
	switch n := t.node; {
	case t.Step == Retain:
		return true
	case t.Step == CheckUp && n.Is(cluster.Rebooting):
		t.end(Spared, "it is rebooting")
	case n.Is(cluster.InvalidReg):
		cause := fault.New(fault.Registration, "invalid registration: %s", n.Reason).WithNext("make the node's line in slurm.conf match what the VM has")
		t.keepFailed(cause)
		t.fail(cause)
	case n.On() && n.Is(cluster.NotResponding) && n.Is(cluster.PowerDownAsked):
		t.note(Dropped, "Slurm powered it down before it was ready")
		t.turn(Down)
	case n.On():
		t.registered()
	default:
		return true
	}
	return false
}

// stillGoing is what all steps down have in common. It reports whether the step
// goes on.
func (t *task) stillGoing() bool {
	switch n := t.node; {
	case n.Is(cluster.Rebooting), t.PowerDown && !t.powerDown():
		return false
	case n.Off() && n.Is(cluster.Allocated) && !t.PowerDown:
		return false // a job has landed, and a drain would requeue it; Slurm turns the work round
	}
	t.restoreAdminDrain()
	return true
}

// advanceHidden handles a node that has left Slurm's answer: it was taken out of
// slurm.conf, or Slurm hides it while it is powered down.
func (t *task) advanceHidden() {
	switch {
	case t.Step == Destroy && t.Destroying.Safe: // Slurm knew it when it gave it up
	case t.Releasing.Destroyed:
		t.update(cluster.SetIdle, "its VM is gone")
		t.end(Off, "powered down")
	default:
		t.end(Dropped, "Slurm no longer shows it")
	}
}

// advanceWithoutSlurm does only the workspace's part of each step.
func (t *task) advanceWithoutSlurm() {
	if t.Step.Checks() {
		t.check()
	}
	if t.Step.Destroys() && t.Attempt.Mark == "" {
		// If Slurm does answer, what it says about jobs still counts.
		switch busy, _ := t.busy(); {
		case t.kept():
			t.refuse(errKept)
			t.leaveRunning()
		case busy.Has(t.name) && !t.Force:
			t.refuse(errBusy)
			t.leaveRunning()
		default:
			t.Destroying.Safe = t.seen.Jobs.Asked
		}
		t.NoSlurm = true
	}
	switch {
	case t.Step == Retain && t.InSync:
		t.enter(Done)
	case t.Step == Boot:
		t.end(Ready, "it has its VM; Slurm was not asked")
	case t.Step == Release:
		t.end(Off, "it has no VM; Slurm was not asked")
	case t.goal() == Up && t.Step != Retain:
		t.failIfStuck()
	}
}
