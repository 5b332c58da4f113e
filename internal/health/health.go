// Package health works out what is wrong. Status, why, doctor, the notifications and the metrics
// only word and deliver its list, so they cannot disagree.
//
// It judges by results first: a job that waits too long, or a VM that is billed for nothing, is a
// problem even if no cause is known. Nothing here does I/O or reads a clock.
package health

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Facts is what the caller knows at one moment. What depends on a fact that it lacks is not judged.
type Facts struct {
	Now     time.Time
	Policy  pool.Policy
	State   pool.State
	History []event.Event

	Nodes    snapshot.Fact[cluster.Nodes]
	Jobs     snapshot.Fact[[]cluster.JobRecord]
	Offers   cluster.Offers              // only needed if NeedsOffers says so
	LastBusy map[hostlist.Name]time.Time // only needed for the nodes that LongIdle returns

	Pool      snapshot.Fact[hostlist.Set]
	Inventory snapshot.Fact[terraform.Inventory]
	Occupant  *fault.Cause // what someone else has done to the workspace, if only a person can end it

	FrozenFollower int                       // its process id
	NoFollower     bool                      // it is surely not running
	OtherWorkspace *fault.Cause              // the settings name another than the journal's
	StateFolder    *fault.Cause              // why it cannot be written, or a file in it cannot be used
	BadPrograms    []*fault.Cause            // slurm.conf does not lead to our hooks
	Mistakes       map[string][]*fault.Cause // by setting, in those that scaling does not need
	Month          Month
	Expiry         terraform.Expiry

	// Reconciled is set by reconcile, which looks at everything. Failure is why it could not finish.
	Reconciled bool
	Failure    *fault.Cause
}

// Report is the result of a check.
type Report struct {
	At       time.Time
	Problems []Problem // the results come before their causes
	Notices  []Notice  // what of that an administrator is to be sent
	Record   Record    // for the next check; only reconcile stores it

	Blind bool // reconcile could not read one of its sources
	// Unproven is set if the cluster's hold has ended, but nodes are wanted and none has come up since.
	// Under a lasting fault, the hold will soon be back.
	Unproven bool

	history []event.Event
	doubted hostlist.Set // the last new VM of their kind could not be reached
}

// CameUp reports whether one of the nodes has become ready since that time, and nothing puts that in doubt.
func (r Report) CameUp(nodes hostlist.Set, since time.Time) bool {
	nodes = nodes.Without(r.doubted)
	return slices.ContainsFunc(r.history, func(e event.Event) bool {
		return e.Kind == event.Ready && e.At.After(since) && e.Nodes.Any(nodes.Has)
	})
}

// A check is one report in the making.
type check struct {
	Facts
	last, next Record
	vms        hostlist.Set
	status     map[hostlist.Name]pool.Status
	stops      []event.Event // see lastStops; the newest comes first
	causes     []Problem
}

// causeFinders has the functions that find the known causes. A result takes the first cause that fits it.
var causeFinders = []func(*check) []Problem{
	(*check).stoppages, (*check).delays, (*check).holds, (*check).retries,
	(*check).recordedVMs, (*check).drift, (*check).notShown, (*check).emptiedPool,
	(*check).forgottenPause, (*check).mistakes, (*check).budget, (*check).expiring, (*check).stateFolder,
}

// Check returns the problems. It changes none of its arguments.
func Check(facts Facts, last Record) Report {
	c := &check{Facts: facts, last: last, next: last, vms: facts.State.VMs(facts.Inventory.Value)}
	c.Policy, c.stops = c.Policy.WithOrders(c.State), lastStops(c.History)
	c.status = c.State.Statuses()
	for _, find := range causeFinders {
		c.causes = append(c.causes, completed(find(c))...)
	}
	problems := completed(slices.Concat(c.jobsWaiting(), c.unmetOrders(), c.idleVMs(), c.unreachableKinds(),
		c.causes, c.reconcileFailing(), c.jobsLost()))
	ended := c.endedWaits()
	c.measure(ended)
	problems = append(problems, completed(c.jobsGaveUp(ended))...)
	unproven := c.unproven()
	c.allowCatchingUp(problems)
	c.date(problems, unproven)
	c.weigh(problems)
	c.recordStops(problems)
	markRepeats(problems)
	return Report{
		At: c.Now, Problems: problems, Notices: c.notices(problems), Record: c.next,
		Blind: c.blind(), Unproven: unproven, history: c.History,
		doubted: hostlist.Keys(c.Nodes.Value).Filter(c.hasUnreachableKind),
	}
}

// weigh settles the effects that depend on a problem's age, or on the other problems.
func (c *check) weigh(problems []Problem) {
	allHeld := c.everyKindIsHeld(problems)
	for i, p := range problems {
		switch {
		case p.effectNow() == StopsIfItLasts && c.isDue(p): // as its notification then says
			problems[i].effect = Stops
		case p.Code == Held && allHeld:
			problems[i].effect = Delays
		}
	}
}

func (c *check) unproven() bool {
	for _, e := range slices.Backward(c.History) {
		if e.Kind == event.Restarted || e.Kind == event.Ready {
			return e.Kind == event.Restarted && len(c.next.Waiting)+len(c.next.Warming) > 0
		}
	}
	return false
}
