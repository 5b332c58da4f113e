package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Stranded returns the nodes that power saving has left out of service, or
// waiting for a VM that nobody is building.
func Stranded(state State, nodes cluster.Nodes) hostlist.Set {
	stranded := hostlist.Set{}
	for name, n := range nodes {
		_, working := state.Work[name]
		by := n.ClosedBy()
		managed := n.Is(cluster.Cloud) || !n.On() || by == cluster.Us
		closed := by != cluster.Nobody && by != cluster.Person
		why, _ := reason.Parse(n.Reason)
		paused := why.Ends == reason.WhenFixed && state.Pause() != nil
		ordered := by == cluster.Us && (why.Ends == reason.WhileKept || why.Ends == reason.WhenIdle || paused)
		unserved := n.Is(cluster.PoweringUp) && !working
		leftToPerson := ordered || state.IsUntracked(name) || state.Records[name].Standing == vm.Unknown
		if managed && !leftToPerson && !n.Is(cluster.Rebooting) && (closed || unserved) {
			stranded.Add(name)
		}
	}
	return stranded
}

func (t *task) admitRecover(r Request) bool {
	static, known := t.Static()
	if _, readable := t.d.read.Pool(); !known || !readable {
		return t.refuseIfStuck(r)
	}
	busy, ok := t.Busy()
	if !ok {
		return false
	}
	t.RememberAdminDrain() // which powering down may just have cleared
	protected := static || t.Kept()
	refusal := t.whyNotRecover(r, protected)
	if refusal == nil {
		refusal = t.recover(r, protected, busy)
	}
	if refusal != nil {
		t.refuse(refusal)
		return true
	}
	t.d.vms.NoteLookedFor(t.Name)
	t.d.holds.Recover(t.Name)
	return true
}

// needsRecovery reports whether Slurm shows the node as out of service.
func (t *task) needsRecovery() bool { return t.Shown && t.Slurm.ClosedBy() != cluster.Nobody }

func (t *task) whyNotRecover(r Request, protected bool) *fault.Cause {
	switch {
	case t.AdminDrain != nil && !r.Force:
		return fault.New(fault.Slurm, "an administrator took it out of service: %s", t.AdminDrain.Reason).
			WithNext("slurm-tfe recover --force %s", t.Name)
	case t.Slurm.Is(cluster.Rebooting):
		return errRebooting
	case protected && r.Rebuild:
		return fault.New(fault.Usage, "it is static or kept, so its VM is never destroyed")
	case t.d.orders.KeptFromJobs(t.Name):
		return step.ErrKept
	case !protected && !r.Force && !r.Rebuild && t.mayHaveUnknownVM():
		return vm.ErrUnknown
	}
	return nil
}

// mayHaveUnknownVM is false for a node that Slurm asked for and then gave up, though no hook told us.
func (t *task) mayHaveUnknownVM() bool {
	givenUp, _ := t.d.vms.GivenUp(t.Name)
	record := t.d.vms.Of(t.Name)
	timedOut := t.Slurm.TimedOut() && record.Standing == vm.NoRecord
	soonOff := record.StrangeToSlurm() && !t.Slurm.Registered() // we are taking it from a job
	return (t.Slurm.Off() || soonOff) && !givenUp && !timedOut
}

// recover returns an error if a job is in the way.
func (t *task) recover(r Request, protected, busy bool) *fault.Cause {
	n := t.Slurm
	atStake, _ := t.JobAtStake()
	switch healthy := n.Registered() && n.ClosedBy() != cluster.Us; {
	case t.d.state.OrderFor(orders.WhenIdle, t.Name) != nil && !r.Rebuild && n.Registered():
		t.d.orders.CancelWhenIdle(t.Name)
		t.reopen()
		if t.Step == step.Done {
			t.LeaveRunning() // which lasts until Slurm shows the drain lifted
		}
	case protected || healthy && !r.Rebuild:
		t.reopen()
	case busy && (!r.Force || !n.Is(cluster.NotResponding)): // --force takes a dead node from its job
		return step.ErrBusy
	case n.Is(cluster.PoweringUp) && !r.Rebuild:
		t.recoverPoweringUp()
	case atStake != "" && !r.Force:
		return fault.New(fault.Slurm, "job %s waits for it, cannot be requeued, and would end", atStake).
			WithNext("wait for the job, or add --force to end it")
	default:
		t.ClearOut()
		t.d.vms.GiveUp(t.Name, vm.Command)
		t.Force = busy || atStake != ""
	}
	return nil
}

// recoverPoweringUp lets a node go on booting, and builds it if nobody does.
func (t *task) recoverPoweringUp() {
	by := t.Slurm.ClosedBy()
	workLiftsIt := by == cluster.Us && t.Step != step.Done
	if by != cluster.Nobody && !workLiftsIt {
		t.reopen()
	}
	if t.Step == step.Done {
		t.Adopt(false)
	}
}

// reopen puts a node back in service as it is.
func (t *task) reopen() {
	if t.Slurm.ClosedBy() == cluster.Nobody {
		t.Note(event.Spared, "already in service")
		return
	}
	t.AdminDrain, t.Override = nil, t.Slurm.ClosedBy() == cluster.Person
	t.reopenedFor = "recovered by hand"
	t.Note(event.Lifted, "back in service")
}
