package usage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const (
	// usualStep is how often the timer looks.
	usualStep seconds = 60
	// heartbeat is how often a look that sees no change is stored.
	heartbeat = 6 * usualStep
	// longestSilence is how old the last stored look can be while the timer runs.
	longestSilence = heartbeat + 5*usualStep
	// maxPhases keeps a VM that lives for months from filling the file of every minute.
	maxPhases = 100
	// listLag is how long a run's work counts for more than the resource list.
	listLag = 2 * time.Minute
)

// Cluster is what the settings and Slurm say.
type Cluster struct {
	Policy    pool.Policy
	Prices    []config.Rate
	HasPrices bool // else Prices says nothing, and the recorded ones go on
}

// NewCluster takes what it needs from the settings.
func NewCluster(cfg *config.Config, policy pool.Policy) Cluster {
	return Cluster{Policy: policy, Prices: cfg.Prices, HasPrices: cfg.MistakeIn(config.KeyPrices) == nil}
}

// Look is what the follower knows after a turn.
type Look struct {
	At      time.Time
	Seen    snapshot.Snapshot
	State   pool.State
	History []event.Event

	// Only a comparison has these.
	Listed   snapshot.Fact[hostlist.Set] // the VMs in the resource list
	LastBusy map[hostlist.Name]time.Time // Slurm's LastBusyTime of the Idle nodes
}

// Idle returns the nodes whose LastBusyTime a look has a use for.
func (c Cluster) Idle(nodes cluster.Nodes) hostlist.Set {
	return hostlist.Keys(nodes).Filter(func(name hostlist.Name) bool {
		_, suspends := c.Policy.SuspendTime(name)
		return suspends && activityOf(nodes[name], true) == idle
	})
}

func activityOf(n cluster.Node, shown bool) activity {
	switch {
	case !shown || n.Unwanted():
		return poweredDown
	case !n.On():
		return booting
	case n.Is(cluster.Allocated | cluster.Completing):
		return busy
	}
	return idle
}

// An observation is a look that is being entered in a ledger.
type observation struct {
	*Ledger
	Look
	policy pool.Policy
	now    seconds
	alive  map[hostlist.Name]*life
}

// Observe enters a look. The journal says when VMs were built and destroyed, so a look that is missed loses none of
// their time. Slurm only says how that time was spent.
func (l *Ledger) Observe(c Cluster, look Look) {
	o := observation{l, look, c.Policy.WithOrders(look.State), unix(look.At), map[hostlist.Name]*life{}}
	for _, v := range l.Lives {
		if v.Gone == 0 {
			o.alive[v.Node] = v
		}
	}
	l.Began = cmp.Or(l.Began, o.now)
	o.takeChanges()
	if look.Seen.Nodes.Known() {
		o.takeRecords()
		if look.Listed.Known() {
			o.takeList()
		}
		for _, v := range o.alive {
			o.follow(v)
		}
	}
	o.takeEvents()
	if o.isDue(l.LastLook) {
		l.LastLook = o.now
	}
}

func (o *observation) isDue(last seconds) bool { return !stretch{last, last + heartbeat}.has(o.now) }

// begin enters a VM. One that has registered before its run was seen to end is already there.
func (o *observation) begin(name hostlist.Name, first phase) {
	o.Began = min(o.Began, first.From)
	if v := o.alive[name]; v == nil {
		o.alive[name] = &life{Node: name, Kind: o.policy.Kinds.Of(name), Phases: []phase{first}}
		o.Lives = append(o.Lives, o.alive[name])
	} else if first.From < v.built() {
		v.Phases = slices.Insert(v.Phases, 0, first)
	}
}

// end leaves an untracked VM alive, as it may run until a person says otherwise.
func (o *observation) end(name hostlist.Name, at seconds) {
	if o.alive[name] != nil && !o.State.IsUntracked(name) {
		o.alive[name].Gone = max(at, o.alive[name].built())
		delete(o.alive, name)
	}
}

func (o *observation) takeChanges() {
	for _, c := range after(o.State.Changes, o.LastChange, func(c vm.Change) time.Time { return c.Noted }) {
		for name := range c.Gone {
			o.end(name, unix(c.At))
		}
		for _, name := range c.Built.Sorted() {
			o.begin(name, phase{From: unix(c.At), Doing: booting, hold: o.holdOf(name, hold{})})
		}
		o.LastChange = c.Noted
	}
}

// takeRecords enters the pool's VMs that have joined Slurm, whoever built them.
func (o *observation) takeRecords() {
	for _, name := range o.State.Records.With(vm.InUse).Sorted() {
		if n, shown := o.Seen.Nodes.Value[name]; shown && n.Registered() && o.State.HasTrace(name) {
			o.begin(name, phase{From: o.now, Doing: booting, hold: o.holdOf(name, hold{})})
		}
	}
}

// takeList enters the VMs that others have built or destroyed.
func (o *observation) takeList() {
	listed, changing := o.Listed.Value.Without(o.State.VanishedVMs), o.State.Changing(o.At.Add(-listLag))
	for _, name := range listed.Without(changing).Sorted() {
		n, shown := o.Seen.Nodes.Value[name]
		static := o.policy.Excluded.Has(name) || shown && n.On() && !n.Is(cluster.Cloud)
		if (shown || o.policy.Declared.Has(name)) && (!static || o.Seen.Pool.Value.Has(name)) {
			o.begin(name, phase{From: o.now, Doing: activityOf(n, shown), hold: o.holdOf(name, hold{})})
		}
	}
	for name, v := range o.alive {
		switch {
		case listed.Has(name) || changing.Has(name) || o.State.HasTrace(name):
		case o.now-o.Compared > longestSilence: // it counts for as long as it is known to have existed
			o.end(name, max(o.Compared, v.last().From))
		default:
			o.end(name, o.now)
		}
	}
	if o.isDue(o.Compared) {
		o.Compared, o.LastLook = o.now, o.now
	}
}

// follow enters what Slurm is doing with a VM's node.
func (o *observation) follow(v *life) {
	if limit, suspends := o.policy.SuspendTime(v.Node); suspends {
		v.SuspendTime = secondsOf(limit)
	}
	n, shown := o.Seen.Nodes.Value[v.Node]
	last := v.last()
	next := phase{From: o.now, Doing: activityOf(n, shown), hold: o.holdOf(v.Node, last.hold)}
	lastBusy := min(unix(o.LastBusy[v.Node]), o.now)
	// A warm node's LastBusyTime is our own doing.
	jobEnded := next.Doing == idle && lastBusy > last.From && lastBusy > unix(o.State.Warmed[v.Node])+usualStep
	switch {
	case jobEnded && last.Doing == idle: // it came and went between two looks
		v.enter(phase{lastBusy, busy, last.hold})
		next.From = lastBusy
	case jobEnded && last.Doing == busy:
		next.From = lastBusy
	case last.Doing == idle && next.Doing == busy: // a job has started since the last look
		next.From = (max(last.From, o.now-usualStep) + o.now) / 2
	case last.Doing == next.Doing && last.hold == next.hold && last.From <= o.now:
		return
	}
	if len(v.Phases) >= maxPhases && next.Doing == busy { // no figure changes if it is cut as a job starts
		v.Gone = next.From
		o.Lives = append(o.Lives, &life{Node: v.Node, Kind: v.Kind, Phases: []phase{next}, SuspendTime: v.SuspendTime})
		return
	}
	v.enter(next)
}

// holdOf returns what keeps the node's VM, other than a job.
func (o *observation) holdOf(name hostlist.Name, before hold) hold {
	h := hold{Held: o.policy.Keeps(name) || o.State.IsUntracked(name) || o.State.Records[name].Standing == vm.Unknown}
	limit, _ := o.policy.SuspendTime(name)
	isSpare := o.At.Sub(o.State.Warmed[name]) < limit
	for _, order := range o.State.Orders {
		if order.Kind == orders.Warm && order.Begun.Has(name) && (order.Spare == 0 || isSpare) {
			h = hold{Held: true, Account: cmp.Or(h.Account, o.accountOf(order, before))}
		}
	}
	return h
}

func (o *observation) accountOf(order orders.Order, before hold) string {
	if order.Reservation != "" && !o.Seen.Reservations.Known() {
		return before.Account
	}
	for _, r := range o.Seen.Reservations.Value {
		forOne := len(r.Accounts) == 1 && !strings.HasPrefix(r.Accounts[0], "-") // a minus keeps it out
		if r.Name == order.Reservation && forOne {
			return r.Accounts[0]
		}
	}
	return ""
}

// takeEvents enters the cold starts and the failures.
func (o *observation) takeEvents() {
	for _, e := range after(o.History, o.LastEvent, func(e event.Event) time.Time { return e.At }) {
		coldStart := e.Kind == event.Ready && e.Timing != event.Timing{}
		if !coldStart && e.Kind != event.Failed && e.Kind != event.Dropped {
			continue
		}
		for _, name := range e.Nodes.Sorted() {
			if v := o.alive[name]; coldStart && v != nil {
				v.Wait = max(seconds(e.Timing.Total()+0.5), 1)
			} else if !coldStart {
				f := failure{name, o.policy.Kinds.Of(name), unix(e.At), e.Kind == event.Dropped}
				o.Failures = append(o.Failures, f)
			}
		}
		o.LastEvent = e.At
	}
}

// after returns the items that follow the last of that time. It goes by their order if it can, as the
// clock may have been set back.
func after[T any](items []T, last time.Time, timeOf func(T) time.Time) []T {
	for i, item := range slices.Backward(items) {
		if timeOf(item).Equal(last) {
			return items[i+1:]
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return timeOf(item).Before(last) })
}
