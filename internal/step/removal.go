package step

import (
	"cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

var errStanding = fault.New(fault.Configuration, "its VM exists though it is not in the pool").
	WithNext("tag it pool in main.tf, or list it in SuspendExcNodes")

// A removal takes a VM away. It is what Destroy and Replace share.
type removal struct {
	Closed   bool `json:"fenced,omitempty"`  // no job can start on it
	NoSlurmd bool `json:"unbuilt,omitempty"` // its run failed to build it, so no slurmd can start
}

func (r *removal) vm() VM { return VM{Closed: r.Closed} }

func (r *removal) hear(news News) {
	r.Closed = r.Closed && news != newLook
	r.NoSlurmd = r.NoSlurmd || news == buildFailed
}

// drain keeps jobs off a node until its VM is gone, and notes whether that holds now.
// Slurm alone would use the node again after SuspendTimeout, while our run still waits.
func (r *removal) drain(n *Node) {
	n.Wish = Wish{For: Drained}
	s := n.Slurm
	cannotRegister := r.NoSlurmd && !s.Registered() && !s.JobLanded()
	// Slurm clears a drain as it starts to power a node down.
	lasting := !n.PowerDown && !s.Is(cluster.PowerDownAsked)
	// In other states a job can start between our look and our drain.
	closed := n.AdminDrain != nil || s.Is(cluster.PoweringDown) || s.Is(cluster.Drain) && n.ClosedBy() == cluster.Us
	r.Closed = cannotRegister || lasting && closed
}

// nobodyGaveUp reports whether it is known that the VM must stay, as nobody has given it up.
func (n *Node) nobodyGaveUp() bool {
	givenUp, known := n.parts.VMs.GivenUp(n.Name)
	if !givenUp && n.parts.VMs.Of(n.Name).Standing == vm.NoRecord { // we may just have taken it out of the pool
		_, known = n.InPool()
	}
	return known && !givenUp
}

// SafeToDestroy is the last check before a name leaves the pool, after which anyone's
// run destroys its VM, and again before our own run is confirmed.
func (n *Node) SafeToDestroy() bool {
	givenUp, _ := n.parts.VMs.GivenUp(n.Name)
	if !givenUp || !n.VM().Closed || n.Kept() {
		return false
	}
	busy, known := n.Busy()
	return n.NoSlurm || known && !busy
}

func (*removal) need(n *Node) Need {
	runs := n.mayRun()
	if n.Attempt.Mark != "" || n.InSync && !runs || !n.SafeToDestroy() {
		return Need{}
	}
	return Need{OutOfPool: true, Run: runs}
}

// actWithoutSlurm still goes by what Slurm says about jobs, if it does answer.
func (r *removal) actWithoutSlurm(n *Node) {
	if n.Attempt.Mark != "" {
		return
	}
	switch busy, _ := n.Busy(); {
	case n.Kept():
		n.NoteCause(event.Refused, "", ErrKept)
		n.LeaveRunning()
	case n.nobodyGaveUp():
		n.NoteCause(event.Refused, "", vm.ErrUnknown)
		n.LeaveRunning()
	case busy && !n.Force:
		n.NoteCause(event.Refused, "", ErrBusy)
		n.LeaveRunning()
	default:
		r.Closed = true
	}
	n.NoSlurm = true
}

func (*removal) runEnded(n *Node, o Outcome) {
	switch {
	case o.Result == Failed:
		n.removalFailed(o)
	case o.Result != Unchanged:
		n.removed(o)
	case n.Step == Replace: // more runs would not destroy it, but might replace it
		n.fail(errStanding)
		n.enter(Release, nil)
	default:
		n.NoteCause(event.Refused, n.LastRun, errStanding)
		n.enter(Release, nil)
	}
}

func (n *Node) removalFailed(o Outcome) {
	cause := o.Cause
	if o.Hung {
		cause = fault.New(fault.Undeletable, "the cloud did not destroy its VM in time, so run %s was cancelled",
			n.LastRun).WithNext("look at the VM in the cloud's console")
	}
	transient := cause.Kind == fault.Transient
	if n.Step == Replace && (!transient || n.LastTry()) {
		n.fail(cause)
	}
	if !transient && cause.Kind != fault.Abandoned && !n.parts.Holds.ClusterHeld() {
		n.Suspect = Blamed
	}
	n.retry(cause)
	n.Attempt.NotBefore = n.Now.Add(n.RetryWait())
}

func (n *Node) removed(o Outcome) {
	if o.Result == Vanished {
		n.parts.VMs.NoteVanished(n.Name, true)
	}
	untracked := false
	if o.Result == Absent {
		untracked = n.parts.VMs.NoteAbsent(n.Name)
	} else {
		n.parts.VMs.NoteDestroyed(n.Name)
	}
	switch {
	case n.Trial && o.Cause == nil, untracked && n.Step == Replace:
	case untracked:
		n.NoteCause(event.Refused, n.LastRun, vm.ErrUntracked)
	default:
		n.NoteCause(event.Destroyed, n.LastRun, cmp.Or(o.Cause, &fault.Cause{Text: "its VM is gone"}))
	}
	n.parts.VMs.NoteNone(n.Name)
	n.NeverRegistered, n.Suspect = false, ""
	if n.Step == Replace {
		n.enterBuild(false)
	} else {
		n.releaseDestroyed()
	}
}
