package step

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// powerDown makes Slurm power the node down, which requeues the job that waits
// for it. It reports whether the step can go on meanwhile. By hand it cannot: the
// pool changes only once Slurm shows the node powering down.
func (n *Node) powerDown() bool {
	s, failure := n.Slurm, n.Cause != nil
	if s.Unwanted() {
		n.PowerDown = false
		return true
	}
	// A job on a dead node never stops completing, unless Slurm is told a second time.
	stuckJob := n.Force && s.Is(cluster.Completing)
	underWay := s.Is(cluster.PowerDownAsked) && !s.Is(cluster.Allocated|cluster.PoweringUp)
	if underWay && !stuckJob {
		return failure
	}
	busy, known := n.Busy()
	atStake, _ := n.JobAtStake()
	landedSince := !n.Force && (!failure || s.Off()) // a job that met the failure has lost its node by now
	switch {
	case !known:
	case busy && !n.Force && n.Reversible():
		n.Note(event.Dropped, "a job has started on it")
		n.LeaveRunning()
	case landedSince && atStake != "": // Slurm turns the work round
		n.PowerDown = false
	case !n.Force && s.On() && !s.Is(cluster.Drain|cluster.Down):
		n.Wish = Wish{For: Drained} // and look again, so that a job that starts just now is safe
	default:
		n.forcePowerDown()
		return failure
	}
	return false
}

// forcePowerDown takes the node from its job.
func (n *Node) forcePowerDown() {
	why := reason.Reason{Cause: n.Cause}.String()
	if n.AdminDrain != nil {
		why = n.AdminDrain.Reason
	}
	n.parts.Slurm.Update(n.Name, cluster.SetPowerDownForce, why)
	n.parts.VMs.DoubtPowerDown(n.Name)
	if n.Cause != nil {
		n.parts.Jobs.NoteLoss(n.Name, n.Cause)
	}
}

// Suspend starts what a suspend by hand does.
func (n *Node) Suspend() {
	n.HeadFor(Down)
	n.PowerDown = true
}

// ClearOut sends a node down the path of any suspend, which destroys what VM it
// has and ends by lifting every drain.
func (n *Node) ClearOut() {
	if n.Goal() != Down {
		n.HeadFor(Down)
	}
	n.AdminDrain, n.Cause, n.NoSlurm, n.Attempt.NotBefore = nil, nil, false, time.Time{}
	n.PowerDown = !n.Slurm.Off() || n.Slurm.Is(cluster.Allocated)
	n.Override = n.Slurm.ClosedBy() == cluster.Person
}
