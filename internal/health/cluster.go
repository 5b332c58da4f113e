package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// This file has the known causes that concern the whole cluster.

// stoppages returns what keeps every node from being built, until a person acts.
func (c *check) stoppages() (found []Problem) {
	err := cmp.Or(c.Pool.Err, c.Inventory.Err)
	if err != nil && err.Kind.Scope() == fault.ClusterScope && !err.Kind.Passes() && !c.heldFor(err) {
		found = append(found, ofCluster(Workspace, err))
	}
	if h := c.Policy.Stopped(c.State); h != nil {
		p := ofCluster(ClusterHold, h.Cause)
		p.What, p.Since, p.Run = scalingStopped, h.Since, h.Link
		if run := c.State.CurrentRun(); run != nil && run.Cancelling {
			p.Detail = "force-cancel the run if it still goes on in " + text.Duration(c.Policy.GiveUpAfter)
		}
		found = append(found, p)
	}
	if c.FrozenFollower != 0 {
		words := fmt.Sprintf("the follower (process %d) makes no progress, so nothing scales", c.FrozenFollower)
		found = append(found, ofCluster(FollowerFrozen, plain(words)))
	}
	if c.OtherWorkspace != nil {
		found = append(found, ofCluster(WorkspaceChanged, c.OtherWorkspace))
	}
	for _, cause := range c.BadPrograms {
		found = append(found, ofCluster(Programs, cause))
	}
	return append(found, c.refusals()...)
}

func (c *check) refusals() (found []Problem) {
	byNode := map[hostlist.Name]*Problem{}
	for _, r := range c.State.Refusals {
		if r.Node == "" {
			found = append(found, ofCluster(Audit, r.Cause()))
		} else {
			byNode[r.Node] = &Problem{Code: Audit, Cause: r.Cause()}
		}
	}
	return append(found, perNode(hostlist.Keys(byNode), func(name hostlist.Name) *Problem { return byNode[name] })...)
}

// heldFor reports whether the cluster is held for a cause of this kind, which one repair would end too.
func (c *check) heldFor(cause *fault.Cause) bool {
	hold := c.State.Stopped()
	return hold != nil && hold.Cause.Kind == cause.Kind
}

// delays returns what keeps every run waiting.
func (c *check) delays() (found []Problem) {
	if c.NoFollower && !c.State.Idle() {
		found = append(found, ofCluster(NoFollower, nil))
	}
	// With no work, nothing has tried since.
	if t := c.State.WorkspaceTrouble(); t != nil && c.State.Working() && !c.heldFor(t.Cause) {
		p := ofCluster(Waiting, t.Cause)
		p.Since = t.Since
		found = append(found, p)
	}
	if run := c.State.CurrentRun(); c.isBlocked(run) && !c.heldFor(run.Blocked.Cause) {
		p := ofCluster(Blocked, run.Blocked.Cause)
		p.What, p.Since, p.Run = "our run cannot go on", clock.Later(run.Sent, run.Moved), run.Blocked.Link
		found = append(found, p)
	}
	if c.Occupant != nil && !c.heldFor(c.Occupant) {
		p := ofCluster(Blocked, c.Occupant)
		p.What = "no new run can start"
		found = append(found, p)
	}
	return found
}

// isBlocked reports whether something keeps the run from going on. To wait a while for someone else's run is normal.
func (c *check) isBlocked(run *pool.RunStatus) bool {
	if run == nil || run.Blocked == nil || run.Ending && !run.Blocker.Blocks() {
		return false
	}
	return run.Blocker.Kind != terraform.OtherRun || c.Now.Sub(run.Sent) >= c.Policy.GiveUpAfter
}

// stateFolder needs no clock, as it is the reason why the clocks cannot be kept.
func (c *check) stateFolder() []Problem {
	if c.StateFolder == nil {
		return nil
	}
	p := ofCluster(StateFolder, c.StateFolder)
	p.What = "the state cannot be kept"
	return []Problem{p}
}

func (c *check) mistakes() (found []Problem) {
	for _, setting := range slices.Sorted(maps.Keys(c.Mistakes)) {
		for _, cause := range c.Mistakes[setting] {
			p := ofCluster(Mistake, cause)
			p.filing.topic = Topic(Mistake) + "/" + Topic(setting)
			found = append(found, p)
		}
	}
	return found
}
