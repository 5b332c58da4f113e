package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	maxHold = time.Hour
	// forgiveAfter is how long a failure counts towards longer holds.
	forgiveAfter = 24 * time.Hour
	// brokenImage is how many failed boots in a row hold a whole kind.
	brokenImage = 3
)

// fail gives a node up: it goes back to Slurm with the cause, and what remains
// of its VM is destroyed.
func (d *decider) fail(name hostlist.Name, w *Work, cause *fault.Cause) {
	d.noteCause(Failed, name, w.LastRun, cause)
	if !w.NoSlurm {
		d.strike(name, w.Since, cause)
	}
	next := d.turn(*w, Down)
	next.Cause, next.Returning, next.NoSlurm = cause, !w.NoSlurm, w.NoSlurm
	// A name that never reached the pool has no VM of our making.
	if w.Step == Check && !w.OldVM || w.Step == Build && !w.Offered {
		next.Step, next.Young = Release, false
	}
	*w = next
	d.wakeIn(0)
}

var errTimeout = fault.New(fault.Timeout, "slurmd did not register within ResumeTimeout").WithNext("slurm-tfe history shows a probe of the VM")

// stopped returns the new work w on a node that Slurm has powered down, with
// the failure counted if that was for ResumeTimeout.
func (d *decider) stopped(name hostlist.Name, n cluster.Node, w Work) Work {
	if !n.TimedOut() {
		return w
	}
	if static, _ := d.static(name); static {
		return w
	}
	since := d.now
	if old, ok := d.Work[name]; ok {
		since = old.Since
	}
	w.Cause = errTimeout
	d.noteCause(Failed, name, w.LastRun, errTimeout)
	d.do(Probe, name, "keep the evidence before its VM is destroyed")
	d.strike(name, since, errTimeout)
	return w
}

// strike counts a failure of a request made at the given time, and holds the
// node or its kind for as long as their record calls for.
func (d *decider) strike(name hostlist.Name, requested time.Time, cause *fault.Cause) {
	if cause.Kind == fault.OldVM {
		return // the next VM will do
	}
	own := d.count(StrikeKey(name), requested)
	switch cause.Kind {
	case fault.Capacity:
		kind := d.count(kindKey(name.Kind()), requested)
		d.heldKinds[name.Kind()] = d.newHold(kind, cause)
		own = max(own, kind)
	case fault.Timeout, fault.Registration:
		if kind := d.count(kindKey(name.Kind()), requested); kind >= brokenImage {
			d.heldKinds[name.Kind()] = d.newHold(kind-1, cause)
			own = max(own, kind)
		}
		if cause.Kind == fault.Timeout {
			own-- // one timeout can be bad luck
		}
	default:
	}
	if own > 0 && d.HoldOff > 0 {
		d.hold(name, d.newHold(own, cause))
	}
}

// count adds a strike. Requests that were in flight together count as one.
func (d *decider) count(key StrikeKey, requested time.Time) int {
	s := d.Strikes[key]
	if d.now.Sub(s.At) > forgiveAfter {
		s = Strike{}
	}
	if requested.After(s.At) {
		s.Count++
	}
	s.At = d.now
	d.Strikes[key] = s
	return s.Count
}

func kindKey(kind hostlist.Kind) StrikeKey { return StrikeKey(kind + "*") }

func (d *decider) newHold(strikes int, cause *fault.Cause) Hold {
	return Hold{Until: d.now.Add(doubling(d.HoldOff, strikes, maxHold)), Cause: cause}
}

// doubling returns first for n = 1, twice that for n = 2, and so on up to limit.
func doubling(first time.Duration, n int, limit time.Duration) time.Duration {
	wait := first
	for ; n > 1 && wait < limit; n-- {
		wait *= 2
	}
	return max(min(wait, limit), first)
}

// tellJobs tells the owners of the jobs that lose a node in this step, and lets
// the jobs look for other nodes at once where that is safe.
func (d *decider) tellJobs() {
	if len(d.returned) == 0 {
		return
	}
	jobs, _ := d.jobs()
	nodes, _ := d.nodes()
	for _, job := range jobs {
		lost := job.Nodes.Filter(func(name hostlist.Name) bool { return d.returned[name] != nil }).Sorted()
		if job.State != cluster.Configuring || len(lost) == 0 {
			continue
		}
		cause := d.returned[lost[0]]
		message := cluster.ReasonPrefix + hostlist.Of(lost...).String() + " could not start: " + text.Clip(text.Line(cause.Text), maxReason)
		gather(d.actions, actionKey{kind: TellJob, job: job.ID, reason: message}, lost...)

		// Slurm's wait guards a credential that a running slurmd has revoked. It
		// also keeps a job from failing on node after node when none can start.
		wasUp := job.Nodes.Filter(func(name hostlist.Name) bool { return nodes[name].On() })
		if len(wasUp) == 0 && !cause.Kind.StopsAll() && d.HoldOff > 0 {
			gather(d.actions, actionKey{kind: ReleaseJob, job: job.ID, reason: "none of its nodes was up, so it need not wait"}, lost...)
		}
	}
}
