package step

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	// MaxTries is how many runs a node gets when errors are transient.
	MaxTries = 3
	// MaxRetryWait is the longest wait between two tries.
	MaxRetryWait = 15 * time.Minute
)

// Result is what a run did to one node.
type Result int

// The results of a run.
const (
	Undecided    Result = iota // only the resource list can tell, now or later
	Succeeded                  // its VM was built, or destroyed
	ProbablyDone               // it has a VM, which may be the remains of a failure
	Absent                     // it was to be destroyed, and is not listed, but no log says that this run did it
	Vanished                   // it is listed, but Terraform finds no VM to destroy
	Unchanged                  // the run succeeded, and left the old VM as it was
	Again                      // the run ended for no fault of this node's
	Unblamed                   // the run failed, and blamed no node
	Lost                       // the workspace has no trace of the run
	Joined                     // a run for other nodes is confirmed, and destroys this VM too
	Failed
)

// Outcome is a result, with the error of the node or else of the run.
type Outcome struct {
	Result  Result
	Cause   *fault.Cause
	Run     terraform.RunID
	Suspect Group                  // the nodes that it may share its next run with, if that changes
	Mark    terraform.Mark         // of a run that it has joined
	Sent    time.Time              // of a run that is lost
	Version terraform.StateVersion // of a VM that is probably built
	Times   boots.BuildTimes       // of the run
	Unsaved bool                   // the run failed in a way that may have kept it from saving the state
	Hung    bool                   // the run was cancelled while it worked on this node
}

// RunEnded moves the work on by what its run did.
func (n *Node) RunEnded(o Outcome) {
	if o.Result != Lost && o.Result != Joined {
		n.LastRun = o.Run
	}
	switch o.Result {
	case Undecided:
	case Joined:
		n.Attempt.Mark = o.Mark
	case Lost:
		n.runLost(o.Sent)
	case Unblamed:
		n.LastError, n.Attempt.NotBefore = o.Cause, n.Now
		fallthrough
	case Again:
		n.leaveRun()
		n.NoteCause(event.Retried, o.Run, o.Cause)
	default:
		n.stage.runEnded(n, o)
	}
	n.Suspect = cmp.Or(o.Suspect, n.Suspect)
}

// leaveRun frees the node for another run.
func (n *Node) leaveRun() {
	n.Attempt.Mark = ""
	n.Hear(leftRun)
}

var errLost = fault.New(fault.Outage, "its run did not reach the workspace").
	WithNext("if this continues, check the service's status")

// runLost frees the node from a run, sent at that time, of which the workspace has no trace.
func (n *Node) runLost(sent time.Time) {
	n.leaveRun()
	n.Stalled, n.LastError = cmp.Or(n.Stalled, sent), errLost
	if n.Attempt.Lost > 0 {
		n.Attempt.NotBefore = n.Now.Add(n.RetryWait())
	}
	n.Attempt.Lost++
	n.NoteCause(event.Retried, "", errLost)
}

func (n *Node) retry(cause *fault.Cause) {
	n.leaveRun()
	n.Attempt.Failures++
	n.LastError = cause
	n.NoteCause(event.Retried, n.LastRun, cause)
}

// LastTry reports whether the node gets no other run if this one fails.
func (n *Node) LastTry() bool { return n.Attempt.Failures+1 >= MaxTries }

// RetryWait returns the wait before the next try, which grows fourfold with each.
func (n *Node) RetryWait() time.Duration {
	tries := n.Attempt.Failures + n.Attempt.Lost
	return backoff.Backoff{Count: 2*tries - 1}.Wait(n.PollInterval, MaxRetryWait)
}
