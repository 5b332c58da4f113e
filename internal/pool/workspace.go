package pool

import (
	"fmt"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// An order is what the work asks of the workspace.
type order struct {
	in, out        hostlist.Set // names that belong in the pool, and out of it
	build, destroy hostlist.Set // nodes for the next run
	unsynced       bool         // the pool is not known to match
}

// syncWorkspace brings the pool variable in line with the work, and queues one
// run for all that waits, unless one of ours is in flight.
func (d *decider) syncWorkspace() []Action {
	o := d.order()
	needsRun := len(o.build)+len(o.destroy) > 0
	if !o.unsynced && !needsRun {
		return nil
	}
	old, ok := d.pool()
	if ok && needsRun && d.Addresses.Instance == "" { // a pool that no run can act on is left as it is
		_, ok = d.inventory()
	}
	if !ok {
		return nil
	}
	pool := old.Union(o.in).Without(o.out)
	actions := d.writePool(old, pool, o.in.Union(o.out))
	if needsRun {
		actions = append(actions, d.queueRun(pool, o.build, o.destroy))
	}
	return actions
}

func (d *decider) order() order {
	o := order{in: hostlist.Set{}, out: hostlist.Set{}, build: hostlist.Set{}, destroy: hostlist.Set{}}
	mayQueue := d.InFlight() == nil || d.seen.Closing
	for name, w := range d.Work {
		runnable := mayQueue && w.Mark == "" && (d.seen.Closing || d.due(w.NotBefore))
		switch {
		case w.Step == Build || w.Step == Boot || w.Step == Retain && !w.Synced:
			o.in.Add(name)
			if w.Step == Build && runnable && d.mayBuild(w) {
				o.build.Add(name)
			}
		case w.Step == Destroy && w.Mark == "" && (runnable || !w.Synced) && d.mayDestroy(name, w):
			o.out.Add(name)
			if runnable {
				o.destroy.Add(name)
			}
		default:
			continue
		}
		o.unsynced = o.unsynced || !w.Synced
	}
	return o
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
