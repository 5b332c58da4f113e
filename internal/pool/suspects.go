package pool

import (
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// When a run fails and blames no node, one node may be failing all the others. So the
// batch is halved until that node stands alone, or both halves fail alike. A suspect
// shares a run only with its own group.

// Group names the suspects that may share a run. Other nodes have none.
type Group string

// blamed is the group of the nodes whose own destroy has failed.
const blamed Group = "blamed"

// Unblamed is the last run that failed and blamed no node, if none has succeeded since.
type Unblamed struct {
	Nodes hostlist.Set
	Kind  fault.Kind
}

// findCulprit handles the nodes that a run failed, for a cause that names none of them.
func (d *decider) findCulprit(run *Run, failing []*task, cause *fault.Cause, hasLog bool) {
	last, nodes := d.state.Unblamed, run.Nodes()
	d.state.Unblamed = &Unblamed{nodes, cause.Kind}
	alike := last != nil && last.Kind == cause.Kind && len(last.Nodes.Filter(nodes.Has)) == 0
	// With no log, nodes that were not built have most likely failed by themselves.
	ownFault := !hasLog && !slices.ContainsFunc(failing, func(t *task) bool { return t.Step != Build })
	if len(nodes) > 1 && !alike && !ownFault {
		d.halve(run, cause)
		return
	}
	if cause.Kind.Scope() == fault.ClusterScope && (alike || failing[0].Suspect == "") {
		d.holdCluster(cause, run.ID)
	}
	if alike && !ownFault { // no one node is at fault, so the search is off until the next try
		for _, t := range d.sortedTasks() {
			if t.Suspect != "" && t.Suspect != blamed && t.Step.NeedsRun() && t.Attempt.Mark == "" {
				failing = append(failing, t)
			}
		}
	}
	for _, t := range failing {
		if t.runEnded(run, outcome{result: failed, cause: cause}); !ownFault {
			t.Suspect = Group(run.Mark)
		}
	}
}

// halve parts builds from destroys, or else cuts the batch in two.
func (d *decider) halve(run *Run, cause *fault.Cause) {
	tasks := d.carried(run)
	slices.SortStableFunc(tasks, func(a, b *task) int { return strings.Compare(string(a.Step), string(b.Step)) })
	cut := slices.IndexFunc(tasks, func(t *task) bool { return t.Step != Build })
	mixed := cut > 0
	if !mixed {
		// Each search cuts elsewhere, so that two bad nodes are not always in different halves.
		round := tasks[0].Attempt.Failures
		tasks = slices.Concat(tasks[round/2%len(tasks):], tasks[:round/2%len(tasks)])
		cut = max(len(tasks)/2-round%2, 1)
	}
	for i, t := range tasks {
		t.leaveRun()
		t.Suspect, t.LastError, t.Attempt.NotBefore = Group(run.Mark)+"/2", cause, d.now
		if i < cut {
			t.Suspect = Group(run.Mark) + "/1"
		}
		t.noteCause(Retried, run.ID, cause)
	}
}

// firstGroup returns those of the nodes that go in the next run. Nodes that Slurm waits
// for come first, then new suspends, then suspects, unless those have waited long.
func (d *decider) firstGroup(nodes hostlist.Set) hostlist.Set {
	turn := func(name hostlist.Name) time.Time {
		switch t := d.task(name); {
		case t.Suspect == "":
			return d.now
		case d.state.ClusterHold != nil: // its failure would say nothing of the cluster
			return d.now.Add(time.Second)
		case t.goal() == Up:
			return t.Attempt.NotBefore
		default:
			return t.Attempt.NotBefore.Add(maxRetryWait)
		}
	}
	first := slices.MinFunc(nodes.Sorted(), func(a, b hostlist.Name) int { return turn(a).Compare(turn(b)) })
	return nodes.Filter(func(name hostlist.Name) bool { return d.task(name).Suspect == d.task(first).Suspect })
}
