package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	// hookDelay is the longest that a hook takes from Slurm's call to its request.
	hookDelay = 10 * time.Second
	// bootDelay is the longest that a new VM takes to start its kernel.
	bootDelay = 2 * time.Minute
	// slurmPatience is the least that a request by hand waits for Slurm to comply.
	slurmPatience = 10 * time.Minute
)

var errRebooting = fault.New(fault.Slurm, "it is rebooting").WithNext("try again when it is back")

// admitRequests turns requests into work, in order, as Slurm confirms them.
func (d *decider) admitRequests() {
	var waiting []Request
	recovering := hostlist.Set{} // a rebuild's resume must not overtake its recover
	for _, r := range d.state.Requests {
		if r.Verb == Reconcile {
			d.reconcile()
			continue
		}
		left := hostlist.Set{}
		for _, name := range r.Nodes.Sorted() {
			finished := false
			if !r.Rebuild || !recovering.Has(name) {
				t := d.tasks.get(name)
				finished = t.TakeIn(r.Served(), func() bool { return t.admit(r) })
			}
			if !finished {
				left.Add(name)
			}
		}
		r.Nodes = left
		if len(left) > 0 {
			waiting = append(waiting, r)
		}
		if r.Verb == Recover {
			recovering = recovering.Union(left)
		}
	}
	d.state.Requests = waiting
}

func (t *task) refuse(cause *fault.Cause) { t.NoteCause(event.Refused, "", cause) }

// admit handles one node of a request. It reports, as all that it calls do,
// whether the request is finished with the node.
func (t *task) admit(r Request) bool {
	if r.NoSlurm {
		if t.Goal() != GoalOf(r.Verb) || t.Step == step.Keep {
			t.HeadFor(GoalOf(r.Verb))
		}
		t.NoSlurm, t.Force, t.Attempt.NotBefore = true, r.Force, time.Time{}
		if t.Goal() == step.Down {
			t.d.vms.GiveUp(t.Name, vm.Command)
		}
		return true
	}
	switch _, ok := t.d.read.Nodes(); {
	case !ok:
		return false
	case r.Verb == Recover && t.d.vms.Untracked(t.Name) && !r.Rebuild && !t.needsRecovery():
		t.d.vms.NoteLookedFor(t.Name)
		t.Note(event.Spared, "a person has dealt with its untracked VM")
		return true
	case !t.Shown:
		t.refuse(fault.New(fault.Usage, "Slurm does not know this node"))
		return true
	case r.Verb == Recover:
		return t.admitRecover(r)
	case r.Verb == Resume:
		return t.admitResume(r)
	}
	return t.admitSuspend(r)
}

func (t *task) admitResume(r Request) bool {
	switch n := t.Slurm; {
	case r.Rebuild && t.Goal() == step.Down: // recover is still clearing its old VM away
		return false
	case n.Is(cluster.PoweringUp):
		t.admitPoweringUp(r)
	case n.Registered() && !n.Is(cluster.PowerDownAsked) && t.Goal() != step.Down:
		if t.Step == step.Done || t.Step == step.Retain {
			t.Note(event.Ready, "already up")
		}
	case r.Ask.Has(t.Name):
		return t.askPowerUp(r)
	case t.Goal() != step.Up:
		t.Note(event.Dropped, "Slurm is not powering it up")
	}
	return true
}

// admitPoweringUp starts the work on a node that Slurm waits for. A repeat by hand changes
// nothing. But a second call from Slurm is a new request, and Slurm then rejects a VM that
// booted before it.
func (t *task) admitPoweringUp(r Request) {
	adopted, built := t.VM().Adopted, t.Built
	// Reconcile can beat the hook to a node, and adopt a VM that is older than Slurm's request.
	outrun := adopted && r.At.Sub(t.Since) < hookDelay
	calledAgain := r.FromSlurm && (t.Called || adopted) && !t.Slurm.Is(cluster.Rebooting)
	renewed := calledAgain && r.At.After(built.Started) && t.d.runs.MayHaveBuilt(t.Work)
	startsAgain := t.Goal() == step.Up && (t.Superseded || outrun || renewed)

	if t.Step == step.Done || t.NoSlurm || startsAgain {
		if renewed && !outrun {
			t.Note(event.Rebuilt, "Slurm was asked to power it up again, and so would reject its VM")
		}
		finished := !built.Ended.IsZero() && !t.d.runs.Builds(t.Name) // another try may build a new VM
		surelyBooted := outrun || renewed && finished && r.At.Sub(built.Ended) > bootDelay
		t.HeadFor(step.Up)
		t.NeverRegistered = t.NeverRegistered && !surelyBooted
		if _, orphan := t.d.state.Orphans[t.Name]; orphan {
			t.Hear(step.OldVMSeen)
		}
	}
	t.Called = t.Called || r.FromSlurm
}

// askPowerUp serves a resume by hand. The pool changes only once Slurm shows
// the node powering up, because Slurm rejects a VM that booted before that.
func (t *task) askPowerUp(r Request) bool {
	switch n := t.Slurm; {
	case n.Is(cluster.PowerUpAsked): // ResumeRate can delay it for long, but it will come
		return false
	case t.expired(r):
		t.refuseExpired(r)
		return true
	case t.d.state.Pause() != nil:
		t.refuse(t.d.state.Pause())
		return true
	case t.policy.GuardObstacle() != nil: // a job could land on it, only to be handed back
		t.refuse(t.policy.GuardObstacle())
		return true
	case t.d.state.OrderFor(orders.Keep, t.Name) != nil:
		t.refuse(step.ErrKept)
		return true
	case t.d.vms.Unknown(t.Name) && !t.Kept():
		t.refuse(vm.ErrUnknown)
		return true
	case t.Step != step.Done || n.Is(cluster.PoweringDown|cluster.PowerDownAsked): // Slurm would drop the request
		return false
	case n.On():
		t.refuse(fault.New(fault.Slurm, "Slurm shows it as up, but it is not healthy").
			WithNext("slurm-tfe recover %s", t.Name))
		return true
	}
	static, known := t.Static()
	if _, readable := t.d.read.Pool(); !known || !readable {
		return t.refuseIfStuck(r)
	}
	if static {
		t.Note(event.Spared, "it is a static node, and already has its VM")
		return true
	}
	t.reopenedFor = "resumed by hand"
	t.d.slurm.Update(t.Name, cluster.SetPowerUp, "resumed by hand")
	return false
}

// expired reports whether a request by hand is so old that nobody expects it any more.
func (t *task) expired(r Request) bool { return t.Now.Sub(r.At) > t.patience() }

func (t *task) patience() time.Duration { return max(t.GiveUpAfter, slurmPatience) }

func (t *task) refuseExpired(r Request) {
	waited := text.Duration(t.patience())
	t.refuse(fault.New(fault.Slurm, "Slurm has not powered it %s after %s", GoalOf(r.Verb), waited).
		WithNext("slurm-tfe why %s", t.Name))
}

// refuseIfStuck ends a request that has changed nothing yet, if waiting for the
// workspace cannot help.
func (t *task) refuseIfStuck(r Request) bool {
	cause := t.Obstacle()
	if cause == nil || cause.Kind.Passes() && !t.d.read.Due(r.At.Add(t.policy.GiveUpAfter)) {
		return false
	}
	t.refuse(cause)
	return true
}

func (t *task) admitSuspend(r Request) bool {
	if !r.IsSuspendHook() && t.Slurm.Unwanted() {
		if t.Step == step.Release && t.d.vms.Unknown(t.Name) { // it is too late to turn that work round
			return false
		}
		t.d.vms.GiveUp(t.Name, vm.Command)
	}
	switch n := t.Slurm; {
	case !n.Unwanted() && r.Ask.Has(t.Name):
		return t.askPowerDown(r)
	case !n.Unwanted():
		t.lateSuspend(r)
	case t.Step != step.Done && !t.NoSlurm: // it is going, or followSlurm turns it round
		if t.Step == step.Destroy && t.Attempt.Failures > 0 && !r.FromSlurm { // a person asks again, so try again now
			t.d.state.TryAgain()
			t.Attempt.NotBefore = time.Time{}
		}
	case r.IsSuspendHook() && t.echoesOurPowerDown():
		t.Note(event.Off, "already has no VM")
		if _, known := t.InPool(); known {
			t.d.vms.NoteNone(t.Name)
		}
	default:
		t.Stop()
	}
	return true
}

// echoesOurPowerDown reports whether a suspend is for a node that we have already finished with.
// A hold alone does not show that: one for the whole cluster or kind can reach a node before its hook does.
func (t *task) echoesOurPowerDown() bool {
	_, orphan := t.d.state.Orphans[t.Name]
	if !t.d.holds.Held(t.Name) || !t.Slurm.Is(cluster.PoweringDown) || t.Paused() || orphan {
		return false
	}
	inPool, _ := t.InPool() // if the pool cannot be read, reconcile finds any VM later
	return !inPool
}

// lateSuspend handles a suspend that Slurm has gone back on since.
func (t *task) lateSuspend(r Request) {
	switch {
	case t.Goal() == step.Down:
		return
	case t.Goal() == step.Up:
		t.Superseded = t.Superseded || r.At.After(t.Since)
		t.Hear(step.OldVMSeen) // nothing has destroyed the VM that Slurm gave up
	case !t.Slurm.On(): // Slurm wants it again, but its old VM is still to go
		t.HeadFor(step.Down)
		return
	}
	t.Note(event.Dropped, "Slurm is not powering it down")
}

// askPowerDown serves a suspend by hand.
func (t *task) askPowerDown(r Request) bool {
	static, known := t.Static()
	if !known {
		return t.refuseIfStuck(r)
	}
	switch busy, ok := t.Busy(); {
	case t.expired(r):
		t.refuseExpired(r)
	case !ok:
		return false
	case static:
		t.refuse(step.ErrStatic)
	case t.Kept():
		t.refuse(step.ErrKept)
	case t.Slurm.Is(cluster.Rebooting):
		t.refuse(errRebooting)
	case !r.Force && (busy || t.Slurm.Is(cluster.Allocated|cluster.Completing)):
		t.refuse(step.ErrBusy)
	default:
		if t.Goal() != step.Down || t.NoSlurm {
			t.HeadFor(step.Down)
		}
		t.PowerDown, t.Force = true, r.Force
		t.d.vms.GiveUp(t.Name, vm.Command)
	}
	return true
}
