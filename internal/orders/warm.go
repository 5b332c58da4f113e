package orders

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

// A warm node goes through Slurm like any other. We power it up, then restart its idle
// clock before SuspendTime is over.

// timerGap is the longest that the timer takes to come round, and start a follower.
const timerGap = 2 * time.Minute

// Holds is what a warm order can learn of the failures.
type Holds interface {
	Held(hostlist.Name) bool
	Current(hostlist.Name) (_ reason.Reason, held bool)
	// Stop returns why every node that is off is held, if they are.
	Stop() *reason.Reason
	FailuresOf(hostlist.Name) int
	// Resting returns the kinds that are left alone for now, as those of the nodes keep failing.
	Resting(hostlist.Set) map[hostlist.Kind]bool
}

// begun reports whether it is time to power the node up for the order, or will be soon.
func (k *Keeper) begun(o Order, name hostlist.Name, soon time.Duration) bool {
	return o.Begun.Has(name) || k.read.Due(o.From.Add(-k.given.Lead(name, k.together[o.From.Unix()])-soon))
}

// countTogether adds up the orders that start at the same time, as their nodes wait for each other.
func (k *Keeper) countTogether(standing []Order) {
	k.together = map[int64]int{}
	given := slices.DeleteFunc(slices.Clone(k.state.Orders), func(o Order) bool { return o.Standing || o.Kind != Warm })
	for _, o := range slices.Concat(given, standing) {
		k.together[o.From.Unix()] += cmp.Or(o.Spare, len(o.Nodes))
	}
}

// WantsWarm reports whether an order keeps the node up, or soon will.
func (k *Keeper) WantsWarm(name hostlist.Name) bool {
	_, warmed := k.state.Warmed[name]
	return warmed || slices.ContainsFunc(k.state.Orders, func(o Order) bool {
		passedOver := o.Spare > 0 && o.Begun.Has(name) // others are its spares
		return o.Kind == Warm && o.Nodes.Has(name) && k.begun(o, name, timerGap) && !passedOver
	})
}

// warming is the warm orders in one turn.
type warming struct {
	*Keeper
	holds   Holds
	trouble *fault.Cause
}

// KeepWarm has the nodes of the warm orders brought up and kept up, and the others let go. Trouble is why work
// in the workspace cannot go on, if anything.
func (k *Keeper) KeepWarm(holds Holds, trouble *fault.Cause) []Want {
	w, wanted := warming{k, holds, trouble}, hostlist.Set{}
	for i := range k.state.Orders {
		o := &k.state.Orders[i]
		if o.Kind != Warm {
			continue
		}
		nodes := o.Nodes.Filter(func(name hostlist.Name) bool { return k.begun(*o, name, 0) })
		o.Begun, wanted = nodes, wanted.Union(nodes)
		unmet := w.meet(*o, nodes)
		if unmet != nil && o.Unmet == nil {
			o.UnmetSince = k.read.Now
			k.log.Add(o.Nodes, event.For(event.Waiting, unmet, ""))
		}
		o.Unmet = unmet
		if unmet == nil {
			o.UnmetSince = time.Time{}
		}
	}
	for _, name := range hostlist.Keys(k.state.Warmed).Without(wanted).Sorted() {
		k.cool(k.node(name))
	}
	return k.takeWants()
}

// meet brings up and keeps up the nodes of one order, and returns why it cannot, if so.
func (w warming) meet(o Order, nodes hostlist.Set) *fault.Cause {
	var warm, off []node
	var obstacle *fault.Cause
	lacking, resting := hostlist.Set{}, w.holds.Resting(nodes)
	for _, name := range nodes.Sorted() {
		n := w.node(name)
		switch cause := w.obstacle(n, resting[w.given.Kinds.Of(name)]); {
		case cause != nil:
			obstacle = cmp.Or(obstacle, cause)
			lacking.Add(name)
		case n.Unwanted() || n.goingDown():
			off = append(off, n)
		case o.Spare == 0 || n.jobless():
			warm = append(warm, n)
		}
	}
	want := len(nodes)
	if o.Spare > 0 {
		want = min(o.Spare, len(nodes))
		w.read.WakeIn(w.read.PollInterval) // to see a job take one
	}
	// Those that are up, and then those that have not failed, come first.
	slices.SortStableFunc(warm, func(a, b node) int {
		return cmp.Compare(a.Flags&cluster.PoweringUp, b.Flags&cluster.PoweringUp)
	})
	slices.SortStableFunc(off, func(a, b node) int { return cmp.Compare(w.rank(a), w.rank(b)) })
	chosen := slices.Concat(warm, off)
	for _, n := range chosen[:min(want, len(chosen))] {
		w.warm(n)
	}
	if len(chosen) >= want || obstacle == nil { // with no obstacle, the other nodes all have jobs
		return nil
	}
	unmet := obstacle.Wrap("%s cannot be kept warm", lacking)
	unmet.Evidence, unmet.Next = nil, cmp.Or(obstacle.Next, "slurm-tfe why "+lacking.String())
	return unmet
}

func (w warming) rank(n node) int {
	if n.step != step.Done || !n.Is(cluster.PoweredDown) { // it cannot start yet
		return math.MaxInt
	}
	return w.holds.FailuresOf(n.name)
}

// obstacle returns why the node cannot be warm now, if it cannot.
func (w warming) obstacle(n node, resting bool) *fault.Cause {
	hold, held := w.holds.Current(n.name)
	beingLifted := n.closedBy == cluster.Us && (n.step != step.Done || w.holds.Held(n.name))
	silent := n.On() && !n.Registered() && n.step == step.Done
	switch {
	case !n.shown:
		return fault.New(fault.Usage, "Slurm does not know it").WithNext("check the order's hostlist")
	case held:
		return hold.Cause
	case w.KeptFromJobs(n.name):
		return step.ErrKept
	case n.closedBy != cluster.Nobody && !beingLifted:
		return fault.New(fault.Slurm, "it is out of service: %s", n.Reason)
	case n.Is(cluster.Maintenance) || silent:
		return fault.New(fault.Slurm, "Slurm cannot give it a job: it is %s", n.State)
	case !n.Unwanted():
		return nil
	case w.holds.Stop() != nil:
		return w.holds.Stop().Cause
	case w.trouble != nil:
		return w.trouble
	case resting:
		return fault.New(fault.Unknown, "nodes of its kind keep failing, so the next try is delayed").
			WithNext("slurm-tfe history shows why")
	}
	return nil
}

// warm powers the node up, or restarts its idle clock halfway through SuspendTime.
func (w warming) warm(n node) {
	last, poll := w.state.Warmed[n.name], w.read.PollInterval
	suspendTime, suspends := w.given.SuspendTime(n.name)
	switch {
	case n.Unwanted():
		w.read.WakeIn(poll)
		free := n.step == step.Done && n.Is(cluster.PoweredDown) && !w.holds.Held(n.name)
		if free && w.read.Due(last.Add(snapshot.Slowest*poll)) {
			w.want(n.name, PowerUp)
			w.state.Warmed[n.name] = w.read.Now
		}
	case !suspends || w.given.Excluded.Has(n.name) || n.goingDown():
	case w.read.Due(last.Add(max(suspendTime/2, poll))):
		if n.Registered() && n.jobless() && !n.Is(cluster.PowerDownAsked|cluster.Drain) {
			w.want(n.name, RestartIdleClock)
		}
		w.state.Warmed[n.name] = w.read.Now
		w.read.WakeIn(max(suspendTime/2, poll))
	}
}

// cool suspends a node whose order has ended, unless a job has it, or Slurm would leave it up.
func (k *Keeper) cool(n node) {
	if n.Is(cluster.PowerUpAsked) {
		return // Slurm will power it up all the same
	}
	idle := n.shown && !n.Off() && n.jobless() && n.closedBy == cluster.Nobody && !n.Is(cluster.Rebooting)
	excluded := k.given.Excluded.Has(n.name) || n.Is(k.given.ExcludedStates)
	if idle && !n.goingDown() && !k.Kept(n.name) && !excluded {
		busy, known := k.read.Busy(n.name)
		if !known {
			return
		}
		if !busy {
			k.want(n.name, Suspend)
		}
	}
	delete(k.state.Warmed, n.name)
}
