package pool

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

const (
	// forgiveAfter is how long a failure counts towards longer holds.
	forgiveAfter = 24 * time.Hour
	// brokenImage is how many failed boots in a row hold a whole kind.
	brokenImage = 3
)

// StrikeKey is a node's name, or a kind followed by a star.
type StrikeKey string

func kindKey(kind hostlist.Kind) StrikeKey { return StrikeKey(kind + "*") }

// Strike counts failures since the last success.
type Strike struct {
	Count int
	At    time.Time
}

// fail gives a node up: it goes back to Slurm with the cause, and what remains
// of its VM is destroyed.
func (t *task) fail(cause *fault.Cause) {
	t.noteCause(Failed, t.LastRun, cause)
	noSlurm := t.NoSlurm
	if !noSlurm {
		t.strike(cause)
	}
	// A name that never reached the pool has no VM of our making.
	if t.Step == CheckUp && !t.Checking.OldVM || t.Step == Build && !t.Building.Offered {
		t.begin(Release)
		t.NeverRegistered = false
	} else {
		t.turn(Down)
	}
	t.Cause, t.PowerDown, t.NoSlurm = cause, !noSlurm, noSlurm
	t.wakeIn(0)
}

func (t *task) failIfStuck() {
	if cause := t.stuck(); cause != nil {
		t.fail(cause)
	}
}

// stuck returns the cause for which a node that is coming up should wait no
// longer. It also keeps the clock of give_up_after.
func (t *task) stuck() *fault.Cause {
	cause := t.obstacle()
	// A run that is under way builds the node whether or not we can watch it.
	if cause != nil && !cause.Kind.Passes() && t.Attempt.Mark == "" {
		return cause
	}
	if cause = cmp.Or(cause, t.blocker()); cause == nil {
		return nil
	}
	if t.Stalled = cmp.Or(t.Stalled, t.now); !t.due(t.Stalled.Add(t.policy.GiveUpAfter)) {
		return nil
	}
	gaveUp := *cause
	gaveUp.Text = "gave up after " + t.policy.GiveUpAfter.String() + ": " + cause.Text
	return &gaveUp
}

var errTimeout = fault.New(fault.Timeout, "slurmd did not register within ResumeTimeout").WithNext("slurm-tfe history shows a probe of the VM")

// stop starts the way down of a node that Slurm has powered down, and counts the
// failure if that was for ResumeTimeout.
func (t *task) stop() {
	timedOut := t.node.TimedOut()
	if timedOut {
		static, _ := t.static()
		timedOut = !static
	}
	if timedOut {
		t.noteCause(Failed, t.LastRun, errTimeout)
		t.plan.Probe.Add(t.name)
		t.strike(errTimeout)
	}
	if t.turn(Down); timedOut {
		t.Cause = errTimeout
	}
}

// strike counts a failure, and holds the node or its kind for as long as their
// record calls for.
func (t *task) strike(cause *fault.Cause) {
	if cause.Kind == fault.OldVM {
		return // the next VM will do
	}
	own := t.count(StrikeKey(t.name))
	switch cause.Kind {
	case fault.Capacity:
		kind := t.count(kindKey(t.name.Kind()))
		t.holdKind(kind, cause)
		own = max(own, kind)
	case fault.Timeout, fault.Registration:
		if kind := t.count(kindKey(t.name.Kind())); kind >= brokenImage {
			t.holdKind(kind-1, cause)
			own = max(own, kind)
		}
		if cause.Kind == fault.Timeout {
			own-- // one timeout can be bad luck
		}
	default:
	}
	if own > 0 && t.policy.HoldOff > 0 {
		t.hold(t.newHold(own, cause))
	}
}

// count adds a strike. Requests that were in flight together count as one.
func (t *task) count(key StrikeKey) int {
	s := t.state.Strikes[key]
	if t.now.Sub(s.At) > forgiveAfter {
		s = Strike{}
	}
	if cmp.Or(t.Since, t.now).After(s.At) {
		s.Count++
	}
	t.state.Strikes[key] = Strike{s.Count, t.now}
	return s.Count
}

func (t *task) forgive() {
	delete(t.state.Strikes, StrikeKey(t.name))
	delete(t.state.Strikes, kindKey(t.name.Kind()))
}

// doubling returns first for n = 1, twice that for n = 2, and so on up to limit.
func doubling(first time.Duration, n int, limit time.Duration) time.Duration {
	wait := first
	for ; n > 1 && wait < limit; n-- {
		wait *= 2
	}
	return max(min(wait, limit), first)
}
