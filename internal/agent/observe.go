package agent

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/audit"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	// staleAfter is how old Slurm's answer may be when we act on it.
	staleAfter = time.Second
	// optionalCallTimeout bounds a question to Slurm that we can do without.
	optionalCallTimeout = 2 * time.Second
)

// An observer fetches the facts of one turn, as the decision asks for them.
type observer struct {
	*Agent
	seen      snapshot.Snapshot
	slurmRead time.Time
	poolFresh bool   // nothing has been asked since the pool was read
	unlock    func() // frees the pool lock, if it was taken

	askedPowerSaving bool

	savedList func(context.Context) (terraform.Inventory, bool) // if set, it is tried before the resource list
	fromCopy  bool                                              // and it has stood in for that
}

func (a *Agent) newObserver() *observer {
	return &observer{Agent: a, unlock: func() {}, seen: snapshot.Snapshot{
		Runs:     map[terraform.Mark]snapshot.Fact[terraform.RunState]{},
		Reports:  map[terraform.Mark]snapshot.Fact[terraform.Report]{},
		Plans:    map[terraform.Mark]snapshot.Fact[terraform.Plan]{},
		Progress: map[terraform.Mark]snapshot.Fact[terraform.Progress]{},
		NextMark: terraform.Mark(strings.ToLower(rand.Text()[:10])),
	}}
}

// plan returns the audited plan for the state, once the decision lacks no fact. It
// asks one question at a time, as each answer can make the others needless.
func (o *observer) plan(ctx context.Context, state pool.State) pool.Plan {
	for {
		now, policy := o.Now(), o.policy(state)
		plan := pool.Decide(state, o.seen, policy, now)
		hadPool := o.seen.Pool.Asked
		if o.needsPowerSaving(state, plan) {
			o.askPowerSaving(ctx)
		} else if !o.fetch(ctx, plan.Needs) {
			return audit.Check(plan, state, o.seen, policy, now)
		}
		o.poolFresh = o.seen.Pool.Asked && !hadPool
	}
}

// fetch reports whether any fact was needed.
func (o *observer) fetch(ctx context.Context, needs snapshot.Needs) bool {
	switch {
	case needs.Reservations:
		o.seen.Reservations = askSlurm(ctx, o.Slurm.Reservations, o.seen.Closing)
	case needs.Nodes:
		o.seen.NodesAskedAt, o.seen.SlurmStarted = o.Now(), snapshot.Fact[time.Time]{}
		o.seen.Nodes, o.slurmRead = askSlurm(ctx, o.Slurm.Nodes, o.seen.Closing), o.Now()
	case o.askOthers(ctx, needs):
		o.forgetStaleNodes()
	case needs.SlurmStarted:
		o.seen.SlurmStarted = askSlurm(ctx, o.Slurm.Started, o.seen.Closing)
	case needs.Jobs: // only --no-slurm needs the jobs without the nodes
		o.seen.Jobs = askSlurm(ctx, o.Slurm.Jobs, o.seen.Closing || !o.seen.Nodes.Known())
	default:
		return false
	}
	return true
}

// forgetStaleNodes has Slurm asked again if another question has taken long.
func (o *observer) forgetStaleNodes() {
	if !o.seen.Rehearsal && o.seen.Nodes.Known() && o.Now().Sub(o.slurmRead) > staleAfter {
		o.seen.Nodes, o.seen.Jobs = snapshot.Fact[cluster.Nodes]{}, snapshot.Fact[[]cluster.Job]{}
	}
}

func askSlurm[T any](ctx context.Context, ask func(context.Context) (T, error), briefly bool) snapshot.Fact[T] {
	if briefly {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, optionalCallTimeout)
		defer cancel()
	}
	return snapshot.Learn(ask(ctx))
}

// askOthers asks what can take long, and reports whether there was a question.
func (o *observer) askOthers(ctx context.Context, needs snapshot.Needs) bool {
	switch {
	case len(needs.Runs) > 0:
		o.seen.Runs[needs.Runs[0].Mark] = snapshot.Learn(o.Workspace.FindRun(ctx, needs.Runs[0]))
	case len(needs.Plans) > 0:
		o.seen.Plans[needs.Plans[0].Mark] = snapshot.Learn(o.Workspace.Plan(ctx, needs.Plans[0]))
		o.slurmRead = time.Time{} // ask Slurm again after reading the plan, before the run is confirmed
	case len(needs.Progress) > 0:
		o.seen.Progress[needs.Progress[0].Mark] = snapshot.Learn(o.Workspace.Progress(ctx, needs.Progress[0]))
	case len(needs.Reports) > 0:
		o.seen.Reports[needs.Reports[0].Mark] = snapshot.Learn(o.Workspace.Report(ctx, needs.Reports[0]))
	case needs.Pool:
		o.seen.Pool = snapshot.Learn(o.readPool(ctx))
	case needs.Queue:
		o.seen.Queue = snapshot.Learn(o.Workspace.Queue(ctx))
	case len(needs.Silent) > 0:
		o.seen.Silent = snapshot.Learn(o.Slurm.SilentSlurmds(ctx, needs.Silent))
	case needs.Demand:
		o.seen.Demand = askSlurm(ctx, o.demand, o.seen.Closing)
	case needs.Inventory:
		o.seen.Inventory = snapshot.Learn(o.readList(ctx))
	default:
		return false
	}
	return true
}

func (a *Agent) demand(ctx context.Context) (snapshot.Demand, error) {
	jobs, err := a.Slurm.JobRecords(ctx)
	if err != nil {
		return snapshot.Demand{}, err
	}
	offers, err := a.Slurm.Offers(ctx)
	if err != nil {
		return snapshot.Demand{}, err
	}
	return snapshot.Demand{Jobs: jobs, Offers: offers}, nil
}

func (o *observer) readPool(ctx context.Context) (hostlist.Set, error) {
	if !o.seen.Rehearsal {
		unlock, err := o.Workspace.LockPool(ctx)
		if err != nil {
			return nil, err
		}
		o.unlock = unlock
	}
	return o.Workspace.ReadPool(ctx)
}

func (o *observer) readList(ctx context.Context) (terraform.Inventory, error) {
	if o.savedList != nil {
		if list, same := o.savedList(ctx); same {
			o.fromCopy = true
			return list, nil
		}
	}
	return o.Workspace.Inventory(ctx)
}
