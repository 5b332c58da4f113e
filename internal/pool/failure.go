package pool

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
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
	Node  hostlist.Name // the last that failed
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
	if t.state.Pause() != nil && t.Attempt.Mark == "" { // a person's own run may build it meanwhile
		t.Stalled, t.Building.MayExist = time.Time{}, t.Building.MayExist || t.Building.Offered
		return nil
	}
	cause := t.obstacle()
	// A run that is under way builds the node whether or not we can watch it.
	if cause != nil && !cause.Kind.Passes() && t.Attempt.Mark == "" {
		return cause
	}
	if t.Attempt.Lost > 0 && t.Attempt.Mark == "" {
		cause = cmp.Or(cause, errLost)
	}
	if cause = cmp.Or(cause, t.blocker()); cause == nil {
		return nil
	}
	if t.Stalled = cmp.Or(t.Stalled, t.now); !t.due(t.Stalled.Add(t.policy.GiveUpAfter)) || t.worthWaiting(cause) {
		return nil
	}
	gaveUp, waited := *cause, t.policy.GiveUpAfter
	if t.Told {
		waited = t.now.Sub(t.Stalled).Round(time.Second)
	}
	gaveUp.Text = "gave up after " + text.Duration(waited) + ": " + cause.Text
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
		t.keepFailed(errTimeout)
		t.strike(errTimeout)
	}
	if t.turn(Down); timedOut {
		t.Cause = errTimeout
	}
}

// strike counts a failure, and holds the node or its kind for as long as their
// record calls for.
func (t *task) strike(cause *fault.Cause) {
	switch all := t.state.ClusterHold; {
	case cause.Kind == fault.OldVM: // the next VM will do
		return
	case all != nil && all.Cause.Kind == cause.Kind: // it is no fault of this node's
		t.joinClusterHold()
		return
	case cause.Kind == fault.Exists: // every try would fail alike
		t.hold(Hold{Reason: Reason{Cause: cause, Ends: ByHand}})
		return
	}
	own, kind := t.count(StrikeKey(t.name)), t.strikeKind(cause)
	if cause.Kind == fault.Timeout {
		own-- // one timeout can be bad luck
	}
	if max(own, kind) == 0 || t.policy.HoldOff == 0 {
		return
	}
	h := t.newHold(max(own, kind), cause)
	if kind > 0 {
		all := t.newHold(kind, cause)
		all.Kind, h.Kind = t.kind(), t.kind()
		t.heldKinds[t.kind()] = all
	}
	t.hold(h)
}

// strikeKind counts a failure that may be the whole kind's, and returns how many holds
// in a row the kind has earned.
func (t *task) strikeKind(cause *fault.Cause) int {
	key := kindKey(t.kind())
	switch {
	case cause.Kind.Scope() == fault.KindScope:
		return t.count(key)
	case cause.Kind == fault.Timeout || cause.Kind == fault.Registration:
		if n := t.count(key); n >= brokenImage {
			return n - 1
		}
	case cause.Kind == fault.Unknown: // we cannot know every wording, so two nodes in a row will do
		last := t.recentStrikes(key)
		repeated := last.Node != "" && last.Node != t.name
		if n := t.count(key); repeated {
			return max(n-1, 1)
		}
	}
	return 0
}

// recentStrikes returns the key's strikes, unless they are old enough to be forgiven.
func (d *decider) recentStrikes(key StrikeKey) Strike {
	if s := d.state.Strikes[key]; d.now.Sub(s.At) <= forgiveAfter {
		return s
	}
	return Strike{}
}

// count adds a strike. Requests that were in flight together count as one.
func (t *task) count(key StrikeKey) int {
	s := t.recentStrikes(key)
	if cmp.Or(t.Since, t.now).After(s.At) {
		s.Count++
	}
	t.state.Strikes[key] = Strike{s.Count, t.now, t.name}
	return s.Count
}

func (t *task) forgive() {
	delete(t.state.Strikes, StrikeKey(t.name))
	delete(t.state.Strikes, kindKey(t.kind()))
}

// doubling returns first for n = 1, twice that for n = 2, and so on up to limit.
func doubling(first time.Duration, n int, limit time.Duration) time.Duration {
	wait := first
	for ; n > 1 && wait < limit; n-- {
		wait *= 2
	}
	return max(min(wait, limit), first)
}
