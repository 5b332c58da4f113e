package pool

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A guarded run stops after its plan. We confirm it only if the plan does what was
// asked, and all that was asked is still wanted and still safe.

// confirm confirms a run that waits for us, or ends it, or leaves it for a later step.
func (d *decider) confirm(run *Run) {
	plan := d.seen.Plans[run.Mark]
	if !plan.Asked && d.policy.Guard.Mode != terraform.Off {
		d.plan.Needs.Plans = append(d.plan.Needs.Plans, run.Run)
		return
	}
	if plan.Err != nil {
		return // the workspace is in trouble, which has its own clock
	}
	review := d.policy.review(run.Run, d.state, d.seen)
	if review.Verdict == terraform.Unreadable && run.Doubt == nil {
		d.recordFor(run.Nodes(), causeEvent(Waiting, nil, review.Cause(), d.now).of(run.ID))
	}
	switch run.Doubt = nil; review.Verdict {
	case terraform.Unsafe:
		d.end(run, Refusing, review.Cause())
		d.holdCluster(review.Cause(), run.ID)
	case terraform.Unreadable:
		if run.Doubt = review.Cause(); d.overdue(run, d.policy.GiveUpAfter) {
			d.end(run, Refusing, run.Doubt)
		}
	case terraform.Safe:
		d.confirmIfSafe(run, plan.Value, review)
	}
}

func (d *decider) overdue(run *Run, wait time.Duration) bool {
	return d.due(run.Moved.Add(max(wait, slowest*d.policy.PollInterval)))
}

// confirmIfSafe looks at Slurm again for each node that would lose a VM.
func (d *decider) confirmIfSafe(run *Run, plan terraform.Plan, review terraform.Review) {
	ready := true
	for _, name := range run.Destroy.Union(plan.Destroys(run.Addresses.Instance).Filter(run.Build.Has)).Sorted() {
		t := d.task(name)
		busy, _ := d.busy()
		switch carried := t.Attempt.Mark == run.Mark; {
		case !carried || t.kept() && t.Step != Build || busy.Has(name) && (!t.NoSlurm || !t.Force):
			d.end(run, Unwanted, fault.New(fault.Abandoned, "it would destroy the VM of %s, which must now stay", name))
			return
		case t.Step == Build: // the remains of a failed try are replaced
			ready = ready && (t.NoSlurm || t.shown && d.seen.Jobs.Known())
		default:
			ready = ready && t.safeToDestroy()
		}
	}
	switch {
	case ready:
		if !run.Confirmed && review.Summary != "" {
			d.recordFor(run.Nodes(), Event{Kind: Changed, Text: "the plan also has changes that were not asked for: " + review.Summary, Run: run.ID})
		}
		run.Confirmed = true
		d.act(run, Confirm, "slurm-tfe has checked this plan.")
	case d.overdue(run, d.policy.GiveUpAfter/2): // before the follower gives up on Slurm
		d.end(run, Unwanted, fault.New(fault.Abandoned, "Slurm does not show that its nodes are safe to destroy"))
	}
}

// review judges the plan in the snapshot.
func (p Policy) review(run terraform.Run, state State, seen Snapshot) terraform.Review {
	// Every run converges all volumes, so those of any node that has left the pool go too.
	leaving := hostlist.Keys(state.Work).Filter(func(name hostlist.Name) bool { return state.Work[name].Step.Destroys() && state.Work[name].InSync })
	run.Destroy = run.Destroy.Union(leaving.Without(run.Build))
	guard, extras := p.Guard, p.ExtraTargets
	guard.Machines = p.Declared.Union(hostlist.Keys(seen.Nodes.Value))
	for name := range run.Nodes() {
		if own := p.Own[name]; own != nil {
			extras = slices.Concat(extras, own.ExtraTargets)
		}
	}
	return guard.Review(seen.Plans[run.Mark].Value, run, extras)
}
