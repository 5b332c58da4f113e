package pool

import (
	"iter"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// A task is one node in one decision.
type task struct {
	step.Node
	d      *decider
	policy Policy

	reopenedFor string // why a person has it returned to service in this decision, whatever holds it
}

// advance takes the work through as many steps as it can go now.
func (t *task) advance() {
	delete(t.d.state.Orphans, t.Name)
	t.Advance()
	if t.Goal() == step.Up && t.Shown && !t.NoSlurm { // a person has powered it up
		t.d.holds.Drop(t.Name)
	}
}

// suspendNow does what a suspend by hand does.
func (t *task) suspendNow() {
	t.Suspend()
	t.advance()
}

// tasks has the nodes that a decision has looked at. Its exported methods answer the runs and the orders.
type tasks struct {
	d      *decider
	parts  step.Parts
	byName map[hostlist.Name]*task
}

func (ts *tasks) get(name hostlist.Name) *task {
	if t := ts.byName[name]; t != nil {
		return t
	}
	d := ts.d
	t := &task{d: d, policy: d.policy.Of(name)}
	node, shown := d.read.Seen.Nodes.Value[name]
	t.Node = step.NewNode(d.state.Work[name], step.Given{
		Name: name, Now: d.read.Now, Slurm: node, Shown: shown,
		Excluded: d.policy.Excluded.Has(name), Declared: d.policy.Declared.Has(name),
		PollInterval: t.policy.PollInterval, GiveUpAfter: t.policy.GiveUpAfter, ResumeTimeout: t.policy.ResumeTimeout,
	}, &ts.parts)
	ts.byName[name] = t
	return t
}

func (ts *tasks) names() []hostlist.Name { return hostlist.Keys(ts.byName).Sorted() }

// withWork returns the tasks that have work, in order.
func (ts *tasks) withWork() (found []*task) {
	for name := range ts.Working() {
		found = append(found, ts.byName[name])
	}
	slices.SortFunc(found, func(a, b *task) int { return hostlist.Compare(a.Name, b.Name) })
	return found
}

func (ts *tasks) Working() iter.Seq2[hostlist.Name, step.Work] {
	return func(yield func(hostlist.Name, step.Work) bool) {
		for name, t := range ts.byName {
			if t.Step != step.Done && !yield(name, t.Work) {
				return
			}
		}
	}
}

func (ts *tasks) Work(name hostlist.Name) step.Work          { return ts.get(name).Work }
func (ts *tasks) ClosedBy(name hostlist.Name) cluster.Author { return ts.get(name).ClosedBy() }
func (ts *tasks) Static(name hostlist.Name) (bool, bool)     { return ts.get(name).Static() }
func (ts *tasks) HasVM(name hostlist.Name) (bool, bool)      { return ts.get(name).HasVM() }
func (ts *tasks) Reversible(name hostlist.Name) bool         { return ts.get(name).Reversible() }
func (ts *tasks) Kept(name hostlist.Name) bool               { return ts.get(name).Kept() }
func (ts *tasks) SafeToDestroy(name hostlist.Name) bool      { return ts.get(name).SafeToDestroy() }
