package pool

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Goal is where a node is going.
type Goal = step.Goal

// The goals.
const (
	Up   = step.Up
	Down = step.Down
)

// ErrResumeTimeout is why a node fails that has passed Slurm's limit on a boot.
var ErrResumeTimeout = step.ErrTimeout

// Wait is what a node waits for.
type Wait string

// The waits that end by themselves.
const (
	ForSlurm    Wait = "slurm"     // to confirm its request, or to take the node back
	ForNewRun   Wait = "new_run"   // no run is in flight, and its own is yet to be queued
	ForRunAhead Wait = "run_ahead" // a run of ours for other nodes
	ForOwnRun   Wait = "own_run"
	ForSlurmd   Wait = "slurmd"
)

// The waits that have a cause.
const (
	ForPause       Wait = "pause"
	ForWorkspace   Wait = "workspace" // the last call to it failed
	ForClusterHold Wait = "cluster_hold"
	ForHold        Wait = "hold"
	ForStuckRun    Wait = "stuck_run"
	ForEndingRun   Wait = "ending_run" // we discard or cancel it
	ForBlockedRun  Wait = "blocked_run"
	ForPlan        Wait = "plan" // it cannot be checked
)

// Obstacle is a cause that keeps work from going on.
type Obstacle struct {
	Cause *fault.Cause
	Since time.Time
	Link  terraform.RunID // the run whose page shows the cause, which may be someone else's
}

// Status is what one node waits for. With the summaries in summary.go, it is all that reporting
// knows of the work, the runs and the holds. It is zero for a node that has no work, request or hold.
type Status struct {
	Phase Phase
	Code  Wait
	// Obstacle is set if no one can say how long the wait will last.
	Obstacle *Obstacle
	Hold     *HoldStatus

	// The rest is zero unless the node has work.
	Goal    Goal
	Since   time.Time  // when the work was asked for
	Run     *RunStatus // its own, or else the one that it waits behind
	OwnRun  bool
	LastRun terraform.RunID // that has built its VM, or has failed
	NextTry time.Time       // the earliest time of its next run
	Setback *Setback
	Failure *fault.Cause // why it could not be started

	Checks   bool // what it needs is not known yet
	Builds   bool // it needs a run that builds its VM
	Destroys bool // it needs a run that destroys its VM; on the way up, that is its old VM
	Trial    bool // it has no VM, and only gives a held cluster a plan to try
	Reached  bool // its request has got to the workspace

	Built     time.Time // when the run that built its VM ended, if one has
	BootStart time.Time // from when boot_timeout counts
}

// Setback is what went wrong last, for work that goes on.
type Setback struct {
	Cause    *fault.Cause
	Outlook  string // how the work goes on, if that takes another run
	Failures int    // of its runs
	Delays   bool   // it costs the node time, unlike an error after its VM was built

	triesLeft bool
	stalled   time.Time
}

// Told returns the cause, with how the work goes on.
func (s *Setback) Told() *fault.Cause {
	if s.Outlook == "" {
		return s.Cause
	}
	return s.Cause.Wrap("%s", s.Outlook)
}

// Working reports whether the node is on its way up or down.
func (s Status) Working() bool { return s.Goal != "" }

// NeedsRun reports whether only a run can take the node further.
func (s Status) NeedsRun() bool { return s.Builds || s.Destroys }

// LosesVM reports whether the node has a VM that is to be destroyed, and not replaced.
func (s Status) LosesVM() bool { return s.Goal == Down && s.Destroys && !s.Trial }

// MayGoOn reports whether the work may soon go on by itself, whatever is in its way now.
func (s Status) MayGoOn(now time.Time, giveUpAfter time.Duration) bool {
	passes := func(c *fault.Cause, since time.Time) bool { return c.Kind.Passes() && now.Sub(since) < giveUpAfter }
	switch {
	case s.Code == ForEndingRun, s.Code == ForClusterHold && s.OwnRun && s.Run.Ending:
		return true
	case s.Obstacle != nil:
		return passes(s.Obstacle.Cause, s.Obstacle.Since)
	case s.Setback != nil && s.Code != ForSlurm && s.Code != ForSlurmd:
		return s.Setback.triesLeft || passes(s.Setback.Cause, cmp.Or(s.Setback.stalled, now))
	}
	return true
}

// Statuses returns the status of every node that has work, a request or a hold.
func (s State) Statuses() map[hostlist.Name]Status {
	all := map[hostlist.Name]Status{}
	for name := range s.Busy().Union(s.Held()) {
		all[name] = s.Status(name)
	}
	return all
}

// Status returns what the node waits for.
func (s State) Status(name hostlist.Name) (status Status) {
	hold := s.holdStatus(name)
	switch w, working := s.Work[name]; {
	case working:
		status = s.statusOfWork(name, w)
	case s.requested(name):
		status = Status{Phase: PhaseRequested, Code: ForSlurm}
		if trouble := s.WorkspaceTrouble(); trouble != nil {
			status.Code, status.Obstacle = ForWorkspace, trouble
		}
	case hold != nil:
		status = Status{Phase: PhaseHeld, Code: ForHold, Obstacle: &Obstacle{Cause: hold.Cause}}
	}
	status.Hold = hold
	return status
}

// StatusIfResumed returns the status of a node on its way up, and for any other what it would be after a resume now.
func (s State) StatusIfResumed(name hostlist.Name) Status {
	w := s.Work[name]
	if w.Goal() != Up {
		w = step.Work{Progress: step.Progress{Step: step.CheckUp}}
	}
	return s.statusOfWork(name, w)
}

func (s State) requested(name hostlist.Name) bool {
	for _, r := range s.Requests {
		if r.Nodes.Has(name) {
			return true
		}
	}
	return false
}

func (s State) statusOfWork(name hostlist.Name, w step.Work) Status {
	own := s.RunOf(w)
	status := Status{
		Phase: s.PhaseOfWork(w), Goal: w.Goal(), Since: w.Since,
		Run: summarize(cmp.Or(own, s.InFlight())), OwnRun: own != nil,
		NextTry: w.Attempt.NotBefore, Setback: s.setbackOf(name, w), Failure: w.Cause,
		Checks: w.Step.Checks(), Builds: w.Step == step.Build, Destroys: w.Step.Destroys(),
		Trial: w.Trial, Built: w.Built.Ended, BootStart: w.BootStart(),
	}
	if w.Goal() == Up || w.LastError != nil { // else it built the VM that is now to go
		status.LastRun = w.LastRun
	}
	pastItsRun := w.Step == step.Boot || w.Step == step.Release || w.LastError != nil
	status.Reached = pastItsRun || w.InSync && status.Run != nil && status.Run.ID != ""
	status.Code, status.Obstacle = s.waitOf(name, w, status)
	return status
}

// waitOf is the one order of precedence among the things that work can wait for.
func (s State) waitOf(name hostlist.Name, w step.Work, status Status) (Wait, *Obstacle) {
	run, pause := status.Run, s.PauseFor(name)
	// A held cluster still builds a node that is powering up, unless the hold bars all runs.
	getsNoRun := !status.OwnRun && (w.Step == step.Destroy || s.ClusterHold.BarsRuns())
	runIsLost := run != nil && (run.Code == ForStuckRun || run.Code == ForEndingRun)
	switch {
	case status.Phase == PhaseBooting:
		return ForSlurmd, nil
	case w.Step == step.Release:
		return ForSlurm, nil
	case pause != nil && !status.OwnRun:
		return ForPause, &Obstacle{Cause: pause, Since: s.CurrentPause().From}
	case s.Trouble != nil && !s.Trouble.Tried.IsZero(): // else it is about to be tried again
		return ForWorkspace, s.WorkspaceTrouble()
	case s.ClusterHold != nil && (getsNoRun || runIsLost):
		return ForClusterHold, s.Stopped()
	case run == nil:
		return ForNewRun, nil
	case run.Obstacle != nil:
		return run.Code, run.Obstacle
	case !status.OwnRun:
		return ForRunAhead, nil
	}
	return ForOwnRun, nil
}

func (s State) setbackOf(name hostlist.Name, w step.Work) *Setback {
	if w.LastError == nil {
		return nil
	}
	setback := &Setback{
		Cause: w.LastError, Failures: w.Attempt.Failures,
		Delays:    w.Step.NeedsRun() && w.Built.Ended.IsZero() || w.LastError.Kind == fault.Timeout,
		triesLeft: w.Attempt.Lost == 0 && w.Attempt.Failures < step.MaxTries, stalled: w.Stalled,
	}
	switch {
	case !w.Step.NeedsRun():
	case s.Room.For.Has(name) && len(s.Room.Suspended) > 0:
		setback.Outlook = fmt.Sprintf("it is tried again with the room from %s, which was idle and has been suspended",
			s.Room.Suspended)
	case s.Room.For.Has(name):
		setback.Outlook = "it is tried again with the room from the VMs that were being destroyed"
	case w.Attempt.Lost > 1 && w.LastError.Kind == fault.Outage:
		setback.Outlook = fmt.Sprintf("%d runs for it did not reach the workspace, so it is tried less often",
			w.Attempt.Lost)
	case w.Suspect != "":
		setback.Outlook = "its last run failed, so it is tried apart from other nodes"
	default:
		setback.Outlook = "its last run failed, so it is tried again"
	}
	return setback
}
