package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// CompareOptions are the circumstances of a comparison.
type CompareOptions struct {
	// OwnSettings is set if the settings are a command's. A token that only it has says nothing of the cluster.
	OwnSettings bool
	// SavedList, if set, returns the saved copy of the resource list, if that still seems to be right.
	SavedList func(context.Context) (terraform.Inventory, bool)
}

// A Comparison is what came of a turn that compared Slurm, the pool and the VMs.
type Comparison struct {
	journal.Answer
	Seen    snapshot.Snapshot // it lacks the resource list if the saved copy stood in for that
	Sleep   time.Duration
	Dropped bool // it could not see everything, so it has changed nothing
}

// Compare takes a Turn that also compares Slurm, the pool and the VMs.
func (a *Agent) Compare(ctx context.Context, j *journal.Journal, save func(), opts CompareOptions) Comparison {
	o := a.newObserver()
	defer func() { o.unlock() }()
	j.FitClock(a.Now())
	state := j.State.Clone()
	if !state.Working() {
		o.savedList = opts.SavedList
	}
	if !slices.ContainsFunc(state.Requests, isReconcile) {
		state.Accept(pool.Request{Verb: pool.Reconcile, At: a.Now()})
	}
	plan := o.plan(ctx, state)
	if o.fromCopy && o.comparingMatters(state) {
		o.savedList, o.fromCopy, o.seen.Inventory = nil, false, snapshot.Fact[terraform.Inventory]{}
		plan = o.plan(ctx, state)
	}

	list := o.seen.Inventory
	c := Comparison{Seen: o.seen, Answer: journal.Answer{
		Failure: whyNotCompared(o.seen, plan.State),
		Pool:    o.seen.Pool, VMs: snapshot.Fact[hostlist.Set]{Asked: list.Asked, Value: list.Value.VMs, Err: list.Err},
	}}
	if o.fromCopy {
		c.Seen.Inventory = snapshot.Fact[terraform.Inventory]{}
	}
	stopsScaling := plan.State.ClusterHold != nil && state.ClusterHold == nil && !opts.OwnSettings
	c.Dropped = c.Failure != nil && !stopsScaling
	if !c.Dropped {
		c.Sleep = a.carryOut(ctx, j, plan, o, save)
		c.Events, c.Working = a.recorded, j.State.Working()
	}
	return c
}

func isReconcile(r pool.Request) bool { return r.Verb == pool.Reconcile }

// comparingMatters reports whether the plan would be any different without the comparison and the resource list.
// If not, nothing in it rests on the list.
func (o *observer) comparingMatters(state pool.State) bool {
	now, seen := o.Now(), o.seen
	with := pool.Decide(state, seen, o.policy(state), now)
	state.Requests = slices.DeleteFunc(slices.Clone(state.Requests), isReconcile)
	seen.Inventory = snapshot.Fact[terraform.Inventory]{}
	without := pool.Decide(state, seen, o.policy(state), now)
	// As in the journal, an empty table is the same as none. None of a plan's types can fail.
	a, _ := json.Marshal(with)
	b, _ := json.Marshal(without)
	return !bytes.Equal(a, b)
}

// unseen returns the error of the first source that could not be read, if any.
func unseen(seen snapshot.Snapshot) *fault.Cause {
	return cmp.Or(seen.Nodes.Err, seen.Pool.Err, seen.Inventory.Err)
}

// whyNotCompared returns why a decision could not compare Slurm, the pool and the VMs, if it could not.
func whyNotCompared(seen snapshot.Snapshot, next pool.State) *fault.Cause {
	if putOff := !seen.Inventory.Known() && next.Trouble != nil; putOff { // another call has just failed
		return cmp.Or(unseen(seen), next.Trouble.Cause)
	}
	return unseen(seen)
}
