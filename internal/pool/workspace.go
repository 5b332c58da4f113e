package pool

import (
	"fmt"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// syncWorkspace brings the pool variable in line with the work, and queues one
// run for all that waits, unless one of ours is in flight.
func (d *decider) syncWorkspace() []Action {
	mayQueue := d.InFlight() == nil || d.seen.Closing
	in, out := hostlist.Set{}, hostlist.Set{}
	build, destroy := hostlist.Set{}, hostlist.Set{}
	unsynced := false
	for name, w := range d.Work {
		runnable := mayQueue && w.Mark == "" && (d.seen.Closing || d.due(w.NotBefore))
		switch w.Step {
		case Retain:
			if !w.Synced {
				in.Add(name)
			}
		case Build, Boot:
			in.Add(name)
			if w.Step == Build && runnable && d.mayBuild(w) {
				build.Add(name)
			}
		case Destroy:
			if w.Mark != "" || w.Synced && !runnable || !d.mayDestroy(name, w) {
				continue
			}
			out.Add(name)
			if runnable {
				destroy.Add(name)
			}
		case Check, Release:
			continue
		}
		unsynced = unsynced || !w.Synced
	}
	if !unsynced && len(build)+len(destroy) == 0 {
		return nil
	}

	old, ok := d.pool()
	if !ok {
		return nil
	}
	// A pool that no run can act on is left as it is.
	if d.Addresses.Instance == "" && len(build)+len(destroy) > 0 {
		if _, ok := d.inventory(); !ok {
			return nil
		}
	}
	pool := old.Union(in).Without(out)
	actions := d.writePool(old, pool, in.Union(out))
	if len(build)+len(destroy) > 0 {
		actions = append(actions, d.queueRun(pool, build, destroy))
	}
	return actions
}

// mayBuild reports whether the node is safe to target. One that already has a
// VM may have a job by now, so it needs Slurm's word that it is still booting.
func (d *decider) mayBuild(w Work) bool {
	return w.NoSlurm || d.seen.Nodes.Known() || !w.Offered || !w.Rerun
}

// mayDestroy is the last check before a name leaves the pool, after which
// anyone's run destroys its VM.
func (d *decider) mayDestroy(name hostlist.Name, w Work) bool {
	if !w.Fenced || d.Keep.Has(name) {
		return false
	}
	if w.NoSlurm {
		return true
	}
	if !d.seen.Jobs.Asked {
		d.pool() // it will be needed next, and can be fetched beside the jobs
	}
	busy, known := d.busy()
	return known && !busy.Has(name)
}

func (d *decider) writePool(old, pool, covered hostlist.Set) []Action {
	add, remove := pool.Without(old), old.Without(pool)
	for name := range covered {
		w := d.Work[name]
		w.Synced = !add.Has(name) && !remove.Has(name)
		w.Offered = w.Offered || w.Step == Build
		d.Work[name] = w
		if w.Step == Retain {
			d.wakeIn(0)
		}
	}
	if len(add)+len(remove) == 0 {
		return nil
	}
	return []Action{{Kind: WritePool, Pool: pool, Add: add, Remove: remove, Reason: describe("add", add, "remove", remove)}}
}

func (d *decider) queueRun(pool, build, destroy hostlist.Set) Action {
	run := Run{Mark: d.seen.NextMark, Build: build, Destroy: destroy, Addresses: d.Addresses, Sent: d.now, Looked: d.now}
	d.Runs = append(d.Runs, run)
	d.wakeIn(d.pace(&run))
	nodes := run.Nodes()
	targets := make([]Address, 0, len(nodes)+len(d.Addresses.Provisioners))
	for _, name := range nodes.Sorted() {
		w := d.Work[name]
		w.Mark = run.Mark
		d.Work[name] = w
		targets = append(targets, d.Addresses.Instance.For(name))
		for _, extra := range d.ExtraTargets {
			targets = append(targets, extra.For(name))
		}
	}
	return Action{
		Kind: QueueRun, Mark: run.Mark, Nodes: nodes, Pool: pool, Add: build, Remove: destroy,
		Targets: append(targets, d.Addresses.Provisioners...),
		Reason:  describe("resume", build, "suspend", destroy),
	}
}

func describe(upVerb string, up hostlist.Set, downVerb string, down hostlist.Set) string {
	const width = 150
	var parts []string
	if len(up) > 0 {
		parts = append(parts, fmt.Sprintf("%s %s", upVerb, text.Clip(up.String(), width)))
	}
	if len(down) > 0 {
		parts = append(parts, fmt.Sprintf("%s %s", downVerb, text.Clip(down.String(), width)))
	}
	return strings.Join(parts, ", ")
}

// PoolWritten records that a WritePool action was done.
func (s *State) PoolWritten(a Action) {
	for name := range a.Add.Union(a.Remove) {
		w := s.Work[name]
		w.Synced = true
		s.Work[name] = w
	}
	s.Trouble = nil
}

// RunCreated records that a QueueRun action was done.
func (s *State) RunCreated(a Action, id RunID, now time.Time) Event {
	run := s.run(a.Mark)
	run.ID, run.Status = id, RunPending
	s.Trouble = nil
	return Event{At: now, Kind: RunQueued, Nodes: a.Nodes, Text: a.Reason, Run: id}
}

// NotDone records that an action was left out, because a vital one before it
// failed. All others are derived again from what the next step sees.
func (s *State) NotDone(a Action) {
	if a.Kind != QueueRun {
		return
	}
	s.eachCarried(a.Mark, a.Nodes, func(_ hostlist.Name, w *Work) { w.Mark = "" })
	s.Runs = s.Runs[:len(s.Runs)-1]
}

// WriteFailed records the failure of a WritePool or QueueRun action. After an
// outage the run may exist all the same, so it stays, to be looked for.
func (s *State) WriteFailed(a Action, cause *fault.Cause, now time.Time) []Event {
	if cause.Kind != fault.Outage {
		s.NotDone(a)
		for name := range a.Add {
			if w := s.Work[name]; a.Kind == WritePool && !w.Rerun { // it was refused, so the name never got there
				w.Offered = false
				s.Work[name] = w
			}
		}
	}
	if !s.setTrouble(cause, now) {
		return nil
	}
	return []Event{{At: now, Kind: Waiting, Nodes: a.Add.Union(a.Remove), Text: cause.Text, Cause: cause.Kind, Next: cause.Next}}
}
