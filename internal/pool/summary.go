package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// This file has what reporting knows of the runs and the holds, beside each node's Status.

// RunStatus is how far a run of ours has come, and what it waits for.
type RunStatus struct {
	ID             terraform.RunID // empty until the service is known to have it
	Status         terraform.Status
	Build, Destroy hostlist.Set

	Sent, Started, Ended time.Time
	Moved                time.Time // when it last made progress

	Code     Wait // empty if it has no obstacle
	Obstacle *Obstacle
	Blocker  terraform.Blocker
	// Blocked is the blocker, or else why its plan cannot be checked, even if the run is also stuck or ending.
	Blocked *Obstacle

	Ending      bool // we discard or cancel it
	Cancelling  bool // it hangs, and it is still open whether it will end when it is asked to
	AwaitsCheck bool // it has its plan, and waits for no one but us
}

// CurrentRun returns the oldest run of ours that has not ended, if any.
func (s State) CurrentRun() *RunStatus { return summarize(s.InFlight()) }

// OpenRuns returns the runs of ours that have not ended, the oldest first.
func (s State) OpenRuns() (open []RunStatus) {
	for _, r := range s.Runs {
		if r.Ended.IsZero() {
			open = append(open, *summarize(&r))
		}
	}
	return open
}

func summarize(r *runs.Run) *RunStatus {
	if r == nil {
		return nil
	}
	s := &RunStatus{
		ID: r.ID, Status: r.Status, Build: r.Build, Destroy: r.Destroy,
		Sent: r.Sent, Started: r.Started, Ended: r.Ended, Moved: r.Moved, Blocker: r.Blocker,
		Ending: r.Ending != nil, Cancelling: r.Ending != nil && r.Ending.Why == runs.Hanging && r.Stuck == nil,
	}
	if cause := cmp.Or(r.Blocker.Cause(), r.Doubt); cause != nil {
		s.Blocked = &Obstacle{cause, r.Sent, cmp.Or(blockingRun(r.Blocker), r.ID)}
	}
	switch {
	case r.Stuck != nil:
		s.Code, s.Obstacle = ForStuckRun, &Obstacle{r.Stuck, r.Sent, r.ID}
	case r.Ending != nil:
		s.Code, s.Obstacle = ForEndingRun, &Obstacle{r.Ending.Cause.Wrap("slurm-tfe is stopping the run"), r.Sent, r.ID}
	case r.Blocker.Blocks():
		s.Code, s.Obstacle = ForBlockedRun, s.Blocked
	case r.Doubt != nil:
		s.Code, s.Obstacle = ForPlan, s.Blocked
	default:
		planned := []terraform.Status{"planned", "cost_estimated", "policy_checked", "post_plan_completed"}
		s.AwaitsCheck = r.Guarded && slices.Contains(planned, r.Status)
	}
	return s
}

// blockingRun returns the run that the blocker names, if it names one.
func blockingRun(b terraform.Blocker) terraform.RunID {
	if b.Kind == terraform.Locked || b.Kind == terraform.Unspecified {
		return ""
	}
	return terraform.RunID(b.By)
}

// Stopped returns why the whole cluster is held, or nil if it is not.
func (s State) Stopped() *Obstacle {
	if h := s.ClusterHold; h != nil {
		return &Obstacle{h.Cause, h.Since, h.Run}
	}
	return nil
}

// Stopped returns why the cluster is held, or why the next turn will hold it for the guard.
func (p Policy) Stopped(s State) *Obstacle {
	if cause := p.GuardObstacle(); cause != nil && (s.ClusterHold == nil || s.ClusterHold.Awaits != holds.GuardOff) {
		return &Obstacle{Cause: cause}
	}
	return s.Stopped()
}

// WithHoldShownBy adds the hold on the cluster that our reasons in Slurm show, for a reader without the journal.
func (s State) WithHoldShownBy(nodes cluster.Nodes) State {
	for _, name := range hostlist.Keys(nodes).Sorted() {
		r, _ := reason.Parse(nodes[name].Reason)
		if nodes[name].ClosedBy() == cluster.Us && r.Ends == reason.WhenFixed && !r.Paused() {
			s.ClusterHold = &holds.ClusterHold{Cause: r.Cause}
			break
		}
	}
	return s
}

// WorkspaceTrouble returns why the last call to the workspace failed, or nil if it did not.
func (s State) WorkspaceTrouble() *Obstacle {
	if t := s.Trouble; t != nil {
		return &Obstacle{Cause: t.Cause, Since: t.Since}
	}
	return nil
}

// HoldStatus is why jobs are kept off a node, and until when.
type HoldStatus struct {
	reason.Reason
	Kind hostlist.Kind // set if its whole kind is held
	Job  cluster.JobID // set if it ends sooner, once this job no longer waits
}

func (s State) holdStatus(name hostlist.Name) *HoldStatus {
	if h, held := s.Holds[name]; held {
		return &HoldStatus{h.Reason, h.Kind, h.Job}
	}
	return nil
}

// Held returns the nodes that have a hold.
func (s State) Held() hostlist.Set { return hostlist.Keys(s.Holds) }

// TooFewNodes returns why the job waits, if it needs more nodes than the cloud gave. Since is its last try.
func (s State) TooFewNodes(job cluster.JobID) *Obstacle {
	short, found := s.Shortfalls[job]
	if !found {
		return nil
	}
	cause := fault.New(fault.Capacity, "job %s needs %d nodes, but the cloud gave only %d",
		job, short.Needed, short.Got).
		WithNext("ask for fewer nodes, or have the cloud's quota raised")
	return &Obstacle{Cause: cause, Since: short.At}
}

// JobsWithTooFewNodes returns those jobs, in order.
func (s State) JobsWithTooFewNodes() []cluster.JobID { return slices.Sorted(maps.Keys(s.Shortfalls)) }

// Streak is a kind's new VMs that have failed in a row.
type Streak struct {
	Cause *fault.Cause
	Count int
	Since time.Time
	Nodes hostlist.Set
}

// Unreachable returns the kinds of which too many new VMs in a row could not be reached.
func (s State) Unreachable(now time.Time) map[hostlist.Kind]Streak {
	found := map[hostlist.Kind]Streak{}
	for kind, streak := range s.Failures.Unreachable {
		if streak.TooLong(now) {
			found[kind] = Streak{holds.ErrUnreachable, streak.Count, streak.Since, streak.Nodes}
		}
	}
	return found
}

// MayBeUnreachable reports whether the kind's last new VM could not be reached.
func (s State) MayBeUnreachable(kind hostlist.Kind) bool {
	return s.Failures.Unreachable[kind].Count > 0
}

// WhyUnmet returns why an order cannot be met, if that is known. Nodes is empty if Slurm has not answered.
func (p Policy) WhyUnmet(o orders.Order, nodes cluster.Nodes) *fault.Cause {
	gone := o.Nodes.Without(p.Declared).Filter(func(name hostlist.Name) bool {
		_, shown := nodes[name]
		return !shown
	})
	if o.Kind != orders.Warm || len(nodes) == 0 || len(gone) == 0 {
		return o.Unmet
	}
	next := "run slurm-tfe warm --cancel " + gone.String()
	if o.Standing {
		next = "correct or remove the entry at " + o.Who
	}
	return fault.New(fault.Usage, "Slurm does not know %s", gone).WithNext("%s", next)
}

// AllOrders returns those of the state, and the next period of each standing order that it lacks.
func (p Policy) AllOrders(s State, now time.Time, reservations []cluster.Reservation) []orders.Order {
	all := slices.Clone(s.Orders)
	for _, next := range p.StandingOrders(s, now, reservations) {
		if !slices.ContainsFunc(all, next.SameAs) {
			all = append(all, next)
		}
	}
	return all
}

// Changing returns the nodes whose VMs a run of ours may be changing, or was seen to change after that time.
func (s State) Changing(since time.Time) hostlist.Set {
	nodes := s.ChangedSince(since)
	for _, run := range s.Runs {
		nodes = nodes.Union(run.Nodes())
	}
	return nodes
}
