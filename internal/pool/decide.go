// Package pool decides how to keep the pool variable in step with Slurm.
package pool

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Decide returns what to do now. It changes none of its arguments.
func Decide(state State, seen Snapshot, policy Policy, now time.Time) Plan {
	d := &decider{
		State: state.Clone(), Policy: policy, seen: seen, now: now,
		draft:     draft{actions: map[actionKey]hostlist.Set{}, events: map[eventKey]hostlist.Set{}},
		heldKinds: map[hostlist.Kind]Hold{},
		returned:  map[hostlist.Name]*fault.Cause{},
		sleep:     policy.PollInterval * slowest,
	}
	d.noteTrouble()
	d.recallReasons()
	d.followRuns()
	d.admitRequests()
	for name, w := range d.Work {
		if d.tend(name, &w) {
			d.Work[name] = w
		} else {
			delete(d.Work, name)
		}
	}
	d.tellJobs()
	d.tendHolds()
	d.rememberReasons()
	writes := d.syncWorkspace()
	if len(writes) == 0 { // else their outcome tells
		d.clearTrouble()
	}

	if len(d.Requests)+len(d.Work) > 0 {
		d.wakeIn(d.PollInterval)
	}
	return Plan{
		Needs: d.needs, State: d.State, Sleep: d.sleep,
		Actions: append(d.sortedActions(), writes...), Events: d.sortedEvents(now),
	}
}

// slowest is the longest wait between two looks, in polls.
const slowest = 10

// A decider is one decision in the making. Its State is the next one.
type decider struct {
	State
	Policy
	draft

	seen  Snapshot
	now   time.Time
	needs Needs
	sleep time.Duration

	busyNodes hostlist.Set                   // cache of busy
	heldKinds map[hostlist.Kind]Hold         // kinds to hold in this step
	returned  map[hostlist.Name]*fault.Cause // nodes handed back in this step
}

func (d *decider) wakeIn(wait time.Duration) { d.sleep = max(min(d.sleep, wait), 0) }

// due reports whether the time has come, and otherwise wakes the follower then.
func (d *decider) due(at time.Time) bool {
	if d.now.Before(at) {
		d.wakeIn(at.Sub(d.now))
		return false
	}
	return true
}

// backoff is the wait between looks at something that has been wrong since
// the given time: the longer it lasts, the less often we ask.
func (d *decider) backoff(since, lastLook time.Time) time.Duration {
	return min(max(lastLook.Sub(since)/4, d.PollInterval), d.PollInterval*slowest)
}

func (d *decider) nodes() (cluster.Nodes, bool) {
	d.needs.Nodes = !d.seen.Nodes.Asked
	return d.seen.Nodes.Value, d.seen.Nodes.Known()
}

func (d *decider) jobs() ([]cluster.Job, bool) {
	d.needs.Jobs = !d.seen.Jobs.Asked
	return d.seen.Jobs.Value, d.seen.Jobs.Known()
}

// busy returns the nodes on which a job has started. A node's state cannot
// tell: with a suspended job it is idle.
func (d *decider) busy() (hostlist.Set, bool) {
	jobs, ok := d.jobs()
	if ok && d.busyNodes == nil {
		d.busyNodes = cluster.Busy(jobs)
	}
	return d.busyNodes, ok
}

func (d *decider) pool() (hostlist.Set, bool) {
	d.needs.Pool = !d.seen.Pool.Asked && d.mayCall()
	return d.seen.Pool.Value, d.seen.Pool.Known()
}

func (d *decider) inventory() (Inventory, bool) {
	d.needs.Inventory = !d.seen.Inventory.Asked && d.mayCall()
	if d.seen.Inventory.Known() {
		d.Addresses = d.seen.Inventory.Value.Addresses
	}
	return d.seen.Inventory.Value, d.seen.Inventory.Known()
}

// mayCall reports whether the workspace may be asked anything now.
func (d *decider) mayCall() bool {
	t := d.Trouble
	return t == nil || t.Tried.IsZero() || d.due(t.Tried.Add(d.backoff(t.Since, t.Tried)))
}

// failure returns the first error that the workspace gave in this step. A log
// that cannot be read is none: the resource list stands in for it.
func (s Snapshot) failure() *fault.Cause {
	err := cmp.Or(s.Pool.Err, s.Inventory.Err)
	for _, sighting := range s.Runs {
		err = cmp.Or(err, sighting.Err)
	}
	return err
}

func (d *decider) noteTrouble() {
	if err := d.seen.failure(); err != nil && d.setTrouble(err, d.now) {
		gather(d.events, eventKey{kind: Waiting, text: err.Text, cause: err.Kind, next: err.Next})
	}
}

// setTrouble records a failed call, and reports whether its kind is news.
func (s *State) setTrouble(cause *fault.Cause, now time.Time) bool {
	old := s.Trouble
	s.Trouble = &Trouble{Cause: cause, Since: now, Tried: now}
	if old != nil {
		s.Trouble.Since = old.Since
	}
	return old == nil || old.Cause.Kind != cause.Kind
}

func (d *decider) clearTrouble() {
	asked := d.seen.Pool.Asked || d.seen.Inventory.Asked || len(d.seen.Runs) > 0
	if asked && d.seen.failure() == nil {
		d.Trouble = nil
	}
}

// obstacle returns why the workspace cannot be used, if a call has failed in
// this step or the next try is not due.
func (d *decider) obstacle() *fault.Cause {
	if d.mayCall() {
		return nil
	}
	return d.Trouble.Cause
}
