package runs

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// When a run fails and blames no node, one node may be failing all the others. So the
// batch is halved until that node stands alone, or both halves fail alike. A suspect
// shares a run only with its own group.

// Unblamed is the last run that failed and blamed no node, if none has succeeded since.
type Unblamed struct {
	Nodes hostlist.Set `json:"nodes"`
	Kind  fault.Kind   `json:"kind"`
}

// findCulprit handles the nodes that a run failed, for a cause that names none of them.
func (k *Keeper) findCulprit(run *Run, failing hostlist.Set, cause *fault.Cause, log snapshot.Fact[terraform.Report]) {
	last, nodes := k.state.Unblamed, run.Nodes()
	k.state.Unblamed = &Unblamed{nodes, cause.Kind}
	othersFailedAlike := last != nil && last.Kind == cause.Kind && !last.Nodes.Any(nodes.Has)
	alike := othersFailedAlike || log.Value.Outside
	// With no log, nodes that were not built have most likely failed by themselves.
	ownFault := !log.Known() && !failing.Any(k.destroys)
	if len(nodes) > 1 && !alike && !ownFault {
		k.halve(run, cause)
		return
	}
	if cause.Kind.Scope() == fault.ClusterScope && (alike || k.work(failing.Sorted()[0]).Suspect == "") {
		k.stop(cause, run.ID)
	}
	if alike && !ownFault { // no one node is at fault, so the search is off until the next try
		for name, w := range k.given.Nodes.Working() {
			if w.Suspect != "" && w.Suspect != step.Blamed && w.Step.NeedsRun() && w.Attempt.Mark == "" {
				failing.Add(name)
			}
		}
	}
	failed := step.Outcome{Result: step.Failed, Cause: cause}
	if !ownFault {
		failed.Suspect = step.Group(run.Mark)
	}
	for _, name := range failing.Sorted() {
		k.give(name, run, failed)
	}
}

func (k *Keeper) destroys(name hostlist.Name) bool { return k.work(name).Step != step.Build }

// halve parts builds from destroys, or else cuts the batch in two.
func (k *Keeper) halve(run *Run, cause *fault.Cause) {
	names := k.carried(run).Sorted()
	slices.SortStableFunc(names, func(a, b hostlist.Name) int { return cmp.Compare(k.work(a).Step, k.work(b).Step) })
	cut := slices.IndexFunc(names, k.destroys)
	mixed := cut > 0
	if !mixed {
		// Each search cuts elsewhere, so that two bad nodes are not always in different halves.
		round := k.work(names[0]).Attempt.Failures
		names = slices.Concat(names[round/2%len(names):], names[:round/2%len(names)])
		cut = max(len(names)/2-round%2, 1)
	}
	for i, name := range names {
		half := step.Group(run.Mark) + "/2"
		if i < cut {
			half = step.Group(run.Mark) + "/1"
		}
		k.give(name, run, step.Outcome{Result: step.Unblamed, Cause: cause, Suspect: half})
	}
}

// ForgetSuspicion is for when the cause of the cluster's hold is gone, which explains the last failure.
func (k *Keeper) ForgetSuspicion() { k.state.Unblamed = nil }

// FirstGroup returns those of the nodes that go in the next run. Nodes that Slurm waits
// for come first, then new suspends, then suspects, unless those have waited long.
func (k *Keeper) FirstGroup(nodes hostlist.Set, clusterHeld bool) hostlist.Set {
	turn := func(name hostlist.Name) time.Time {
		switch w := k.work(name); {
		case w.Suspect == "":
			return k.read.Now
		case clusterHeld: // its failure would say nothing of the cluster
			return k.read.Now.Add(time.Second)
		case w.Goal() == step.Up:
			return w.Attempt.NotBefore
		default:
			return w.Attempt.NotBefore.Add(step.MaxRetryWait)
		}
	}
	first := slices.MinFunc(nodes.Sorted(), func(a, b hostlist.Name) int { return turn(a).Compare(turn(b)) })
	return nodes.Filter(func(name hostlist.Name) bool { return k.work(name).Suspect == k.work(first).Suspect })
}
