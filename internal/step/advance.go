package step

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// Advance takes the work through as many steps as it can go now.
func (n *Node) Advance() {
	switch {
	case n.NoSlurm:
		n.eachStep(func() { n.stage.actWithoutSlurm(n) })
	case !n.slurmAnswers():
		n.Hear(newLook)
	case !n.Shown:
		n.advanceHidden()
	default:
		n.Hear(newLook)
		n.Override = n.Override && n.Slurm.ClosedBy() == cluster.Person
		n.Called = n.Called && !n.Slurm.Off()
		n.RememberAdminDrain()
		n.followSlurm()
		n.eachStep(n.advanceOnce)
	}
	switch {
	case n.Step == Build:
		n.parts.VMs.NoteBuilding(n.Name)
	case n.Step.Destroys():
		n.parts.VMs.NoteRemoval(n.Name)
	}
}

func (n *Node) slurmAnswers() bool {
	_, known := n.parts.Seen.Nodes()
	return known
}

// eachStep calls act until the work stays in its step.
func (n *Node) eachStep(act func()) {
	for last := Done; n.Step != last && n.Step != Done; {
		last = n.Step
		act()
	}
}

func (n *Node) advanceOnce() {
	if n.Goal() == Up {
		n.advanceUp()
	} else {
		n.advanceDown()
	}
}

const droppedEarly = "Slurm powered it down before it was ready"

// followSlurm turns the work round when Slurm has changed its mind, without
// waiting for the hook that says so.
func (n *Node) followSlurm() {
	switch s := n.Slurm; {
	case n.Goal() == Up && s.Off():
		if n.Step != Retain && !s.TimedOut() {
			n.Note(event.Dropped, droppedEarly)
		}
		n.Stop()
	case n.Goal() == Up || n.PowerDown:
	case s.Is(cluster.PoweringUp):
		n.Note(event.Dropped, "Slurm wants it again")
		n.HeadFor(Up)
	case s.StaysOn() && n.Reversible():
		// Its slurmd has registered. If that was before our drain, SuspendTime applies again.
		if busy, _ := n.Busy(); busy || n.ClosedBy() != cluster.Us {
			n.Note(event.Dropped, "Slurm shows it as up again")
			n.LeaveRunning()
		}
	}
}

// advanceUp is what all steps up have in common.
func (n *Node) advanceUp() {
	switch s := n.Slurm; {
	case n.Step == Retain:
		n.stage.act(n)
	case n.Step == CheckUp && s.Is(cluster.Rebooting):
		n.end(event.Spared, "it is rebooting")
	case s.Is(cluster.InvalidReg):
		cause := fault.New(fault.Registration, "invalid registration: %s", s.Reason).
			WithNext("make the node's line in slurm.conf match what the VM has")
		n.keepFailedVM(cause)
		n.fail(cause)
	case !s.On():
		n.stage.act(n)
	case s.Is(cluster.NotResponding) && s.Is(cluster.PowerDownAsked):
		n.Note(event.Dropped, droppedEarly)
		n.HeadFor(Down)
	default:
		n.registered()
	}
}

// registered moves on a node whose slurmd has joined, at whatever step.
func (n *Node) registered() {
	if n.Step == Replace && !n.Reversible() {
		// The VM that our run is destroying has joined. Let no more jobs on it.
		n.fail(errOldVM)
		n.PowerDown = false
		return
	}
	beatItsRun := n.Step == Build && n.Built.Ended.IsZero() && n.Attempt.Mark != ""
	if beatItsRun && n.Slurm.StaysOn() { // a node that is off also looks up, while it is being forced down
		n.parts.VMs.NoteBuilt(n.Name, false)
	}
	n.noteReady()
	n.LeaveRunning()
}

// noteReady records that slurmd has registered, and how long that took.
func (n *Node) noteReady() {
	ready, times := event.Event{Kind: event.Ready, Text: "slurmd has registered", Run: n.LastRun}, n.Built
	if run, soFar, carried := n.parts.Runs.TimesOf(n.Work); carried { // the VM beat the end of its run
		ready.Run, times = run, soFar
		times.Ended = cmp.Or(soFar.Ended, n.Now)
	}
	if !times.Started.IsZero() {
		ready.Timing = event.Timing{
			Queue: seconds(n.Since, times.Started), Apply: seconds(times.Started, times.Ended),
			Boot: seconds(times.Ended, n.Now),
		}
	}
	n.record(ready)
	n.parts.Boots.NoteReady(n.Name, n.Since, times)
	n.parts.Holds.NoteReady(n.Name)
}

func seconds(from, to time.Time) float64 {
	return max(to.Sub(from), 0).Round(time.Millisecond).Seconds()
}

// advanceDown is what all steps down have in common.
func (n *Node) advanceDown() {
	if n.Slurm.Is(cluster.Rebooting) {
		return
	}
	goesOn := !n.Slurm.JobLanded() // Slurm will turn the work round
	if n.PowerDown {
		goesOn = n.powerDown()
	}
	if goesOn {
		n.stage.act(n)
	}
}

// advanceHidden handles a node that has left Slurm's answer: it was taken out of
// slurm.conf, or Slurm hides it while it is powered down.
func (n *Node) advanceHidden() {
	switch vm := n.VM(); {
	case n.Step == Destroy && vm.Closed: // Slurm knew it when it gave it up
	case vm.Destroyed:
		n.end(event.Off, "powered down")
		n.Wish = Wish{InService, "its VM is gone"}
	default:
		n.end(event.Dropped, "Slurm no longer shows it")
	}
}
