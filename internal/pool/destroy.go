package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// maxRetryWait is the longest wait between two tries at destroying a VM.
const maxRetryWait = 15 * time.Minute

// Destroying is what Destroy and Replace know.
type Destroying struct {
	Safe     bool // no job can start on it
	NoSlurmd bool // its run failed to build it, so no slurmd can start
}

func (t *task) destroy() {
	if t.kept() && t.Attempt.Mark == "" {
		t.note(Spared, "the keep setting protects its VM")
		t.enter(Keep)
		return
	}
	t.Destroying.Safe = t.drain()
}

// drain keeps jobs off a node until its VM is gone, and reports whether that
// holds now. Slurm alone would use the node again after SuspendTimeout, while our
// run still waits.
func (t *task) drain() (safe bool) {
	n, want := t.node, Reason{Cause: t.Cause}.String()
	noSlurmd := t.Destroying.NoSlurmd && !n.Registered()
	// Slurm clears a drain as it starts to power a node down. Until that is past,
	// only a node that cannot register is safe.
	lasting := noSlurmd || !t.PowerDown && !n.Is(cluster.PowerDownAsked)
	if t.AdminDrain != nil {
		return lasting
	}
	drained := n.Is(cluster.Drain) && t.closedBy() == cluster.Us
	if !drained || n.Reason != want {
		t.update(cluster.SetDrain, want)
	}
	// In other states a job can start between our look and our drain.
	safe = lasting && (drained || n.Is(cluster.PoweringDown) || noSlurmd)
	if !safe && t.state.Reasons[t.name] != want {
		t.wakeIn(0) // to see the drain, once
	}
	return safe
}

// askDestroy makes the last check before a name leaves the pool, after which
// anyone's run destroys its VM.
func (t *task) askDestroy(b *batch) {
	runs := t.mayRun()
	if !runs && t.InSync || t.Attempt.Mark != "" || !t.Destroying.Safe || t.kept() {
		return
	}
	if !t.NoSlurm {
		if busy, known := t.busy(); !known || busy.Has(t.name) {
			return
		}
	}
	if b.out.Add(t.name); runs {
		b.destroy.Add(t.name)
	}
}

// destroyEnded moves the work on by what its run did.
func (t *task) destroyEnded(run *Run, o outcome) {
	switch o.result {
	case failed:
		if t.Step == Replace && (o.cause.Kind != fault.Transient || t.Attempt.Failures+1 >= MaxTries) {
			t.fail(o.cause)
		}
		t.retry(run, o.cause)
		t.Attempt.NotBefore = t.now.Add(t.retryWait())
	case unchanged: // more runs would not destroy it, but might replace it
		cause := fault.New(fault.Configuration, "its VM exists though it is not in the pool").
			WithNext("tag it pool in main.tf, or list it in SuspendExcNodes")
		if t.Step == Replace {
			t.fail(cause)
		} else {
			t.noteCause(Refused, run.ID, cause)
		}
		t.enter(Release)
	default:
		t.record(Event{Kind: Destroyed, Text: "its VM is gone", Run: run.ID})
		if t.NeverRegistered = false; t.Step == Replace {
			t.enter(Build)
			return
		}
		t.enter(Release)
		t.Releasing.Destroyed = true
	}
}

func (t *task) retryWait() time.Duration {
	return doubling(t.policy.PollInterval, 2*t.Attempt.Failures-1, maxRetryWait)
}
