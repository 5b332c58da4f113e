package audit

import (
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// brokenByAction checks a request to confirm, discard or cancel a run.
func (a auditor) brokenByAction(action runs.Action) pool.Refusal {
	ours := a.plan.State.Runs
	i := slices.IndexFunc(ours, func(r runs.Run) bool { return r.ID == action.Run.ID })
	isLeftover := action.Run.ID != "" && action.Run.ID == a.seen.Queue.Value.Waiting
	switch {
	case action.Kind == runs.Confirm && (i < 0 || ours[i].Ending != nil):
		return pool.Refusal{Rule: pool.ConfirmsUnsafe}
	case action.Kind == runs.Confirm:
		return a.brokenByConfirming(ours[i].Run)
	case i < 0 && action.Kind == runs.Discard && isLeftover, i >= 0 && mayEnd(ours[i], action.Kind):
		return pool.Refusal{}
	}
	return pool.Refusal{Rule: pool.EndsRun}
}

// mayEnd lets an apply be cut short only if it does not move: that can leave VMs that Terraform does not know.
func mayEnd(run runs.Run, by runs.ActionKind) bool {
	if run.Ending == nil {
		return false
	}
	stuck := run.Ending.Why == runs.Hanging || run.Stuck != nil || run.Blocker.Blocks()
	return by == runs.Discard || !run.Status.Applying() || stuck
}

// brokenByConfirming checks a plan that has waited against Slurm as it is now.
func (a auditor) brokenByConfirming(run terraform.Run) pool.Refusal {
	work := a.plan.State.Work
	for _, name := range run.Destroy.Union(a.seen.Plans[run.Mark].Value.Destroys(run.Addresses.Instance)).Sorted() {
		unasked := !run.Has(name) && !work[name].Step.Destroys() // only allow_changes lets that pass
		if rule := a.brokenByDestroying(name, unasked); rule != "" {
			return pool.Refusal{Node: name, Rule: rule}
		}
	}
	leaving := hostlist.Keys(work).Filter(func(name hostlist.Name) bool {
		return work[name].Step.Destroys() && a.brokenByDestroying(name, false) == ""
	})
	if a.policy.Review(run, leaving, run.Build.Filter(a.givenUp), a.seen).Verdict != terraform.Safe {
		return pool.Refusal{Rule: pool.ConfirmsUnsafe}
	}
	return pool.Refusal{}
}
