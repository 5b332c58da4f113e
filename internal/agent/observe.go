package agent

import (
	"context"
	"sync"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	// staleAfter is how old Slurm's answer may be when we act on it.
	staleAfter = time.Second
	// briefWait bounds a question to Slurm that we can do without.
	briefWait = 2 * time.Second
)

// An observer fetches the facts of one step, as the decision asks for them.
type observer struct {
	*Agent
	seen      pool.Snapshot
	slurmRead time.Time
	locking   bool   // the step may write the pool
	unlock    func() // set once the pool lock is held
}

func (a *Agent) newObserver(locking bool) *observer {
	return &observer{Agent: a, locking: locking, seen: pool.Snapshot{
		Runs: map[terraform.Mark]pool.Fact[terraform.RunState]{}, Reports: map[terraform.Mark]pool.Fact[terraform.Report]{}, NextMark: newMark(),
	}}
}

func (o *observer) close() {
	if o.unlock != nil {
		o.unlock()
	}
}

// decide returns the plan for the state, once it lacks no fact.
func (o *observer) decide(ctx context.Context, state pool.State) pool.Plan {
	for {
		plan := pool.Decide(state, o.seen, o.policy, time.Now())
		needs := plan.Needs
		if needs.None() {
			return plan
		}
		if needs.Nodes { // what else is needed depends on the answer
			o.askSlurm(ctx, needs)
			continue
		}
		var both sync.WaitGroup
		both.Go(func() { o.askSlurm(ctx, needs) })
		asked := o.askWorkspace(ctx, needs)
		both.Wait()
		if asked && o.locking && o.seen.Nodes.Known() && time.Since(o.slurmRead) > staleAfter {
			o.seen.Nodes, o.seen.Jobs = pool.Fact[cluster.Nodes]{}, pool.Fact[[]cluster.Job]{}
		}
	}
}

func (o *observer) askSlurm(ctx context.Context, needs pool.Needs) {
	// Jobs without nodes are asked for only under --no-slurm.
	if o.seen.Closing || !needs.Nodes && !o.seen.Nodes.Known() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, briefWait)
		defer cancel()
	}
	if needs.Nodes {
		o.seen.Nodes, o.slurmRead = pool.Learn(o.slurm.Nodes(ctx)), time.Now()
	}
	if needs.Jobs {
		o.seen.Jobs = pool.Learn(o.slurm.Jobs(ctx))
	}
}

// askWorkspace asks one question, as its answer can make the others needless. It
// reports whether there was any.
func (o *observer) askWorkspace(ctx context.Context, needs pool.Needs) bool {
	switch {
	case len(needs.Runs) > 0:
		o.seen.Runs[needs.Runs[0].Mark] = pool.Learn(o.cloud.FindRun(ctx, terraform.Run{Mark: needs.Runs[0].Mark, ID: needs.Runs[0].ID}))
	case len(needs.Reports) > 0:
		o.seen.Reports[needs.Reports[0].Mark] = pool.Learn(o.cloud.Report(ctx, terraform.Run{ID: needs.Reports[0].ID, Status: needs.Reports[0].Status, Addresses: needs.Reports[0].Addresses}))
	case needs.Pool:
		o.seen.Pool = pool.Learn(o.readPool(ctx))
	case needs.Inventory:
		o.seen.Inventory = pool.Learn(o.cloud.Inventory(ctx))
	default:
		return false
	}
	return true
}

func (o *observer) readPool(ctx context.Context) (hostlist.Set, error) {
	if o.locking {
		var err error
		if o.unlock, err = journal.LockPool(ctx, o.cfg.PoolLock()); err != nil {
			return nil, err
		}
	}
	return o.cloud.ReadPool(ctx)
}
