package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/tell"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Plan is the result of a decision. It stands only if Needs is empty.
type Plan struct {
	Needs  snapshot.Needs
	State  State
	Events []event.Event
	Sleep  time.Duration // until the next turn, unless a request comes first

	Probe   hostlist.Set   // nodes to look at before their VMs are destroyed
	Jobs    []tell.Message // for those that end
	Release []cluster.Job  // requeued, and free to start again at once
	Nodes   []cluster.Change
	Actions []runs.Action
	Pool    Change
	Run     *NewRun

	Refused []Refusal // what the decision itself has found wrong
}

// Change is the pool as it was read, and as it should be.
type Change struct{ Old, New hostlist.Set }

// Added returns the names that the change adds.
func (c Change) Added() hostlist.Set { return c.New.Without(c.Old) }

// Removed returns the names that the change removes.
func (c Change) Removed() hostlist.Set { return c.Old.Without(c.New) }

// Names returns the names that the change adds or removes.
func (c Change) Names() hostlist.Set { return c.Added().Union(c.Removed()) }

func (c Change) String() string {
	return terraform.Describe("add", c.Added(), "remove", c.Removed())
}

// NewRun is a run to queue, with the new pool.
type NewRun struct {
	terraform.Run
	Targets []terraform.Address
	Leaving hostlist.Set
}

// Writes reports whether the plan changes the workspace.
func (p *Plan) Writes() bool { return p.Run != nil || len(p.Actions)+len(p.Pool.Names()) > 0 }

// Acts reports whether the plan changes anything.
func (p *Plan) Acts() bool { return p.Writes() || len(p.Nodes)+len(p.Jobs)+len(p.Probe) > 0 }

// LeaveOut takes the nodes out of what the plan does in the workspace.
func (p *Plan) LeaveOut(nodes hostlist.Set, policy Policy) {
	if len(nodes) == 0 {
		return
	}
	p.Actions = slices.DeleteFunc(slices.Clone(p.Actions), func(a runs.Action) bool {
		return a.Kind == runs.Confirm && a.Run.Destroy.Any(nodes.Has)
	})
	p.Pool.New = p.Pool.New.Without(nodes).Union(p.Pool.Old.Filter(nodes.Has))
	if p.Run == nil {
		return
	}
	run, leaving := p.Run.Run, p.Run.Leaving.Without(nodes)
	run.Build, run.Destroy = run.Build.Without(nodes), run.Destroy.Without(nodes)
	p.Run = nil
	if len(run.Nodes()) > 0 {
		p.Run = &NewRun{Run: run, Targets: policy.Targets(run), Leaving: leaving}
	}
}
