package step

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Causes that the decision gives, or tells apart, too.
var (
	ErrKept = fault.New(fault.Usage, "its VM is kept").
		WithNext("run slurm-tfe keep --cancel, or take it out of the keep setting")
	ErrBusy = fault.New(fault.Slurm, "it has a job").
		WithNext("wait for the job, or use slurm-tfe-suspend --force to requeue it")
	ErrStatic = fault.New(fault.Usage, "it is a static node").
			WithNext("remove it in main.tf, if it should be destroyed")
	ErrTimeout = fault.New(fault.Timeout, "slurmd did not register within ResumeTimeout").
			WithNext("slurm-tfe history shows a probe of the VM")
)

// fail gives a node up: it goes back to Slurm with the cause, and what remains
// of its VM is destroyed.
func (n *Node) fail(cause *fault.Cause) {
	n.NoteCause(event.Failed, n.LastRun, cause)
	noSlurm := n.NoSlurm
	if !noSlurm {
		n.parts.Holds.CountFailure(n.Name, n.Since, cause)
	}
	oldVMIsLeft := n.Step == CheckUp && !noSlurm && n.parts.VMs.Of(n.Name).MayBeDestroyed()
	if n.Goal() == Up && n.VM().Untouched && !oldVMIsLeft {
		if n.Step == Build {
			n.parts.VMs.NoteNone(n.Name)
		}
		n.Begin(Release)
		n.NeverRegistered = false
	} else {
		n.HeadFor(Down)
	}
	n.Cause, n.PowerDown, n.NoSlurm = cause, !noSlurm, noSlurm
	n.parts.Seen.WakeIn(0)
}

func (n *Node) failIfStuck() {
	if cause := n.stuck(); cause != nil {
		n.fail(cause)
	}
}

// stuck returns the cause for which a node that is coming up should wait no
// longer. It also keeps the clock of give_up_after.
func (n *Node) stuck() *fault.Cause {
	cause := n.Obstacle()
	if n.Attempt.Mark == "" { // a run that is under way builds the node whether or not we can watch it
		switch {
		case n.Paused():
			n.Stalled = time.Time{}
			return nil
		case cause != nil && !cause.Kind.Passes():
			return cause
		case n.Attempt.Lost > 0:
			cause = cmp.Or(cause, errLost)
		}
	}
	blocker, since := n.blocker()
	cause = cmp.Or(cause, blocker)
	if cause == nil {
		return nil
	}
	if n.Stalled.IsZero() || since.Before(n.Stalled) {
		n.Stalled = since
	}
	if !n.parts.Seen.Due(n.Stalled.Add(n.GiveUpAfter)) {
		return nil
	}
	if n.worthWaiting() {
		n.WaitsOn = true
		return nil
	}
	waited := n.GiveUpAfter
	if n.WaitsOn {
		waited = n.Now.Sub(n.Stalled).Round(time.Second)
	}
	return cause.Wrap("gave up after %s", text.Duration(waited))
}

// lastChance is when a new VM could no longer boot within ResumeTimeout.
func (n *Node) lastChance() time.Time { return n.Since.Add(n.ResumeTimeout * 3 / 4) }

// worthWaiting reports whether a node should wait on, for a cause that may pass, because
// giving it up would end its job.
func (n *Node) worthWaiting() bool {
	if n.NoSlurm || !n.Slurm.Is(cluster.Allocated) || n.parts.Seen.Due(n.lastChance()) {
		return false
	}
	job, known := n.JobAtStake()
	return job != "" || n.WaitsOn && !known
}

// Stop starts the way down of a node that Slurm has powered down, and counts the
// failure if that was for ResumeTimeout.
func (n *Node) Stop() {
	if !n.timedOut() {
		n.HeadFor(Down)
		return
	}
	n.NoteCause(event.Failed, n.LastRun, ErrTimeout)
	n.parts.Slurm.Probe(n.Name)
	n.keepFailedVM(ErrTimeout)
	n.parts.Holds.CountFailure(n.Name, n.Since, ErrTimeout)
	n.HeadFor(Down)
	n.Cause = ErrTimeout
}

func (n *Node) timedOut() bool {
	if !n.Slurm.TimedOut() {
		return false
	}
	static, _ := n.Static()
	return !static
}

// keepFailedVM lets keep_failed keep a VM that did not join, if there is one.
func (n *Node) keepFailedVM(cause *fault.Cause) {
	if n.Step == Boot || n.Step == Done || !n.Built.Ended.IsZero() || n.Slurm.Is(cluster.InvalidReg) {
		n.parts.Orders.KeepFailedVM(n.Name, cause)
	}
}
