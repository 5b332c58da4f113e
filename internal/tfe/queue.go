package tfe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// newQueueLimiter allows 12 listings in any minute. With FindRun's 15, that leaves
// a few of the service's 30 to doctor.
func newQueueLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(10*time.Second), 6) }

// Queue returns what other runs mean for our next one. It lists the runs, in one
// request. When it may not, it makes do with the workspace's current run, in two,
// and cannot see a new destroy run that waits behind another run.
func (c *Client) Queue(ctx context.Context) (terraform.Queue, error) {
	if !c.opts.Strict && c.queueListings.Allow() {
		runs, err := c.RecentRuns(ctx)
		if err == nil {
			c.queue = withRuns(terraform.Queue{}, runs...)
			return c.queue, nil
		}
		if !mayNotList(err) {
			return terraform.Queue{}, err
		}
	}
	ws, err := c.Workspace(ctx)
	if err != nil {
		return terraform.Queue{}, err
	}
	current, err := c.currentRun(ctx, ws)
	if err != nil {
		return terraform.Queue{}, err
	}
	// A destroy run that was seen before may still wait behind a run or a lock.
	running := current.ID != "" && !current.Status.Final()
	if busy := ws.Locked || running; !busy || current.ID == c.queue.Destroying {
		c.queue.Destroying = ""
	}
	c.queue.Waiting, c.queue.Untargeted = "", terraform.UntargetedRun{}
	c.queue = withRuns(c.queue, current)
	return c.queue, nil
}

// interruptedStatuses are those of a run that may have done a part of its work.
var interruptedStatuses = []terraform.Status{terraform.Errored, "canceled", "force_canceled"}

// appliesAll reports whether the run is one that can apply the whole configuration.
func (r Run) appliesAll() bool {
	return r.ID != "" && !r.Targeted && !r.Speculative && !r.Destroy && !r.refreshOnly
}

// withRuns adds runs, newest first, to what is known of older ones.
func withRuns(q terraform.Queue, runs ...Run) terraform.Queue {
	for _, r := range slices.Backward(runs) {
		applied := r.Status == terraform.Applied
		changedState := applied || slices.Contains(interruptedStatuses, r.Status)
		switch {
		case r.destroys() && !r.Status.Final():
			q.Destroying = cmp.Or(q.Destroying, r.ID)
		case r.destroys() && changedState:
			q.Destroyed = r.ID
		case applied:
			q.Destroyed = ""
		}
		if r.Ours() && r.confirmable {
			q.Waiting = r.ID
		}
		if r.appliesAll() {
			q.Untargeted = terraform.UntargetedRun{ID: r.ID, Status: r.Status, Waits: r.NeedsPerson}
		}
		// A commit that fixes or reverts a mistake often leaves nothing to apply.
		nothingToApply := r.Status == terraform.NoChanges && !r.Speculative
		if (applied || nothingToApply) && !r.Ours() {
			q.Applied = r.ID
		}
	}
	return q
}
