package runs

import (
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A guarded run stops after its plan. We confirm it only if the plan does what was
// asked, and all that was asked is still wanted and still safe.

// confirm confirms a run that waits for us, or ends it, or leaves it for a later turn.
func (k *Keeper) confirm(run *Run) {
	plan := k.read.Seen.Plans[run.Mark]
	if !plan.Asked && k.given.Guarded {
		k.read.Plan(run.Run)
		return
	}
	if plan.Err != nil {
		return
	}
	review := k.review(run, k.leaving(run))
	if review.NeedsList {
		k.read.Inventory()
	}
	if review.Verdict == terraform.Unreadable && run.Doubt == nil {
		k.log.Add(run.Nodes(), event.For(event.Waiting, review.Cause(), run.ID))
	}
	run.Doubt = nil
	switch review.Verdict {
	case terraform.Unsafe:
		k.refuse(run, review.Cause())
	case terraform.Unreadable:
		run.Doubt = review.Cause()
	case terraform.Safe:
		k.confirmIfSafe(run, plan.Value.Destroys(run.Addresses.Instance), review)
	}
}

func (k *Keeper) refuse(run *Run, cause *fault.Cause) {
	k.end(run, Refusing, cause)
	k.stop(cause, run.ID)
}

// leaving returns the other nodes that the run's pool may lack. A run converges all that its
// targets depend on, so it can take their volumes and their VMs too.
func (k *Keeper) leaving(run *Run) hostlist.Set {
	outOfPool := hostlist.Set{}
	for name, w := range k.given.Nodes.Working() {
		if w.Step.Destroys() && w.InSync {
			outOfPool.Add(name)
		}
	}
	return run.Leaving.Union(outOfPool).Without(run.Nodes())
}

// confirmIfSafe looks at Slurm again for each node that would lose its VM, or anything else.
func (k *Keeper) confirmIfSafe(run *Run, destroyed hostlist.Set, review terraform.Review) {
	losing, leaving := run.Destroy.Union(destroyed), k.leaving(run)
	staying, unsure, inUse := hostlist.Set{}, hostlist.Set{}, hostlist.Set{}
	for name := range losing.Union(leaving) {
		expected := run.Has(name) || leaving.Has(name) // else allow_changes names it
		switch {
		case !expected && k.inUse(name):
			inUse.Add(name)
		case expected && k.mustStay(name, run):
			staying.Add(name)
		case !k.mayLoseVM(name, expected):
			unsure.Add(name)
		}
	}
	touches := func(nodes hostlist.Set) bool {
		return nodes.Any(losing.Has) ||
			len(nodes) > 0 && k.review(run, leaving.Without(nodes)).Verdict != terraform.Safe
	}
	switch {
	case len(inUse) > 0:
		k.refuse(run, fault.New(fault.UnsafePlan, "the plan would destroy the VM of %s, which is in use", inUse).
			WithNext("take that VM out of allow_changes, or wait until it has no job and is not kept"))
	case touches(staying):
		k.end(run, Unwanted, fault.New(fault.Abandoned, "it would destroy the VM of %s, which must now stay", staying))
	case !touches(unsure):
		k.approve(run, destroyed.Filter(leaving.Has), review)
	case k.read.Due(run.Moved.Add(k.patience() / 2)): // before the follower gives up on Slurm
		k.end(run, Unwanted, fault.New(fault.Abandoned, "Slurm does not show that its nodes are safe to destroy"))
	}
}

func (k *Keeper) inUse(name hostlist.Name) bool {
	busy, _ := k.read.Busy(name)
	return busy || k.given.Nodes.Kept(name)
}

// mustStay reports whether the run may no longer destroy anything of the node's.
func (k *Keeper) mustStay(name hostlist.Name, run *Run) bool {
	w := k.work(name)
	carried := w.Attempt.Mark == run.Mark
	leaving := !run.Has(name) && w.Step.Destroys()
	busy, _ := k.read.Busy(name)
	forced := w.NoSlurm && w.Force
	return !carried && !leaving || k.given.Nodes.Kept(name) && w.Step != step.Build || busy && !forced
}

func (k *Keeper) mayLoseVM(name hostlist.Name, expected bool) bool {
	_, jobsKnown := k.read.Jobs()
	switch w := k.work(name); {
	case !expected:
		_, nodesKnown := k.read.Nodes()
		return jobsKnown && nodesKnown
	case w.Step == step.Build: // the remains of a failed try are replaced
		_, shown := k.read.Seen.Nodes.Value[name]
		return w.NoSlurm || shown && jobsKnown
	}
	return k.given.Nodes.SafeToDestroy(name)
}

// approve confirms the run. It carries the other nodes whose VMs it destroys from then on.
func (k *Keeper) approve(run *Run, others hostlist.Set, review terraform.Review) {
	joining := others.Filter(func(name hostlist.Name) bool { return k.work(name).Attempt.Mark == "" })
	run.Destroy = run.Destroy.Union(joining)
	for _, name := range joining.Sorted() {
		k.give(name, run, step.Outcome{Result: step.Joined, Mark: run.Mark})
	}
	if !run.Confirmed && review.Summary != "" {
		words := "the plan also has changes that were not asked for: " + review.Summary
		k.log.Add(run.Nodes(), event.Event{Kind: event.Changed, Text: words, Run: run.ID})
	}
	run.Confirmed = true
	k.act(run, Confirm, "slurm-tfe has checked this plan.")
}

// review lets the guard pass the VM of a node that has left the run, as confirmIfSafe ends the run for that.
func (k *Keeper) review(run *Run, leaving hostlist.Set) terraform.Review {
	replaceable := run.Build.Filter(func(name hostlist.Name) bool {
		w := k.work(name)
		spared := k.given.Nodes.Kept(name) && !w.HasOnlyRemains()
		return w.Attempt.Mark != run.Mark || k.given.VMs.Of(name).MayBeDestroyed() && !spared
	})
	return k.given.Review(run.Run, leaving, replaceable)
}
