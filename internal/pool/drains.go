package pool

import (
	"maps"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// This file alone drains nodes and returns them to service. wantedDrain says which drain a node should
// have, and settleDrains makes Slurm agree. To add a kind of drain, give it a case in wantedDrain. When it
// ends, set the node's Wish to InService: the drain is then lifted, unless another takes its place.

// A drain is what keeps jobs off a node.
type drain struct {
	source drainSource
	reason string
	notNow bool // Slurm must be left as it is
}

type drainSource int

const (
	noDrain drainSource = iota
	byPerson
	forDestroying
	forKeeping
	forUnknownVM
	forWhenIdle
	forHold // its own, its kind's, or the cluster's or a pause: package holds chooses
)

// wantedDrain returns the node's drain. The order of the cases is their priority.
func (t *task) wantedDrain() drain {
	going := t.Wish.For == step.Drained || t.Step == step.Destroy
	switch {
	case t.reopenedFor != "" && !going:
		return drain{}
	case t.ClosedBy() == cluster.Person || t.AdminDrain != nil:
		return t.adminDrain()
	case t.Wish.For == step.Drained:
		return drain{source: forDestroying, reason: reason.Reason{Cause: t.Cause}.String()}
	case going:
		return drain{source: forDestroying, notNow: true}
	case t.d.orders.KeptFromJobs(t.Name) && !t.Slurm.Is(cluster.PoweringUp): // a drain would requeue a job that waits
		why := t.d.orders.KeptReason(t.Name)
		return drain{source: forKeeping, reason: why.String(), notNow: t.Slurm.Claimed() || t.faulty()}
	case t.d.vms.Unknown(t.Name) && t.Slurm.Off():
		why := reason.Reason{Cause: vm.ErrUnknown, Ends: reason.WhenDecided}
		return drain{source: forUnknownVM, reason: why.String(), notNow: t.Slurm.Claimed() || t.faulty()}
	case t.d.orders.DrainsWhenIdle(t.Name):
		return drain{source: forWhenIdle, reason: orders.WhenIdleReason.String(), notNow: t.faulty()}
	}
	hold, held := t.d.holds.Current(t.Name)
	if held && t.Slurm.Unwanted() && (t.Step == step.Done || t.Step == step.Release) {
		return drain{source: forHold, reason: hold.String()}
	}
	return drain{}
}

// faulty reports whether Slurm has closed the node for a fault that our reason would hide.
func (t *task) faulty() bool {
	return t.ClosedBy() == cluster.SlurmCheck || t.ClosedBy() == cluster.Slurm && !t.Slurm.Off()
}

func (d *decider) settleDrains() {
	if !d.read.Seen.Nodes.Known() {
		return
	}
	for _, name := range d.tasks.names() {
		switch t := d.tasks.get(name); {
		case t.NoSlurm && t.Step != step.Done:
		case t.Shown:
			t.settleDrain()
		case t.Wish.For == step.InService: // Slurm hides it while it is powered down
			t.d.slurm.Update(t.Name, cluster.SetIdle, t.Wish.Why)
		}
	}
	d.state.Placed = d.state.Placed.Filter(d.state.heldOrKept)
}

func (t *task) settleDrain() {
	want := t.wantedDrain()
	changed := false
	switch {
	case want.source == noDrain:
		changed = t.lift()
	case !want.notNow:
		changed = t.place(want)
	}
	if !changed {
		t.rewordDrain()
	} else {
		t.d.read.WakeIn(t.PollInterval)
	}
	if !changed && t.Step == step.Done && (want.source == forHold || t.d.orders.KeptFromJobs(t.Name)) {
		t.d.state.Placed.Add(t.Name)
	} else {
		delete(t.d.state.Placed, t.Name)
	}
}

// rewordDrain changes only the reason of a drain that stays.
func (t *task) rewordDrain() {
	n := t.Slurm
	jobWaits := n.Is(cluster.Allocated|cluster.PoweringUp) && !n.On() // another drain would requeue it
	if words, needed := reason.Reworded(n); needed && n.Is(cluster.Drain) && !jobWaits {
		t.d.slurm.Update(t.Name, cluster.SetDrain, words)
	}
}

// place gives Slurm the drain, and reports whether Slurm lacked it.
func (t *task) place(want drain) bool {
	n := t.Slurm
	if want.source == byPerson {
		t.restoreAdminDrain(want.reason)
		return true
	}
	leftDown := n.Is(cluster.Down) && n.Off() && want.source != forDestroying
	if n.Is(cluster.Drain) && n.Reason == want.reason && !leftDown {
		return false
	}
	if leftDown {
		t.d.slurm.Update(t.Name, cluster.SetIdle, "it is drained instead")
	}
	t.d.slurm.Update(t.Name, cluster.SetDrain, want.reason)
	if want.source == forDestroying && !t.VM().Closed && t.d.state.Reasons[t.Name] != want.reason {
		t.d.read.WakeIn(0) // the work waits to see the drain
	}
	return true
}

// lift returns the node to service if that is wished, and reports whether there was anything to lift.
func (t *task) lift() bool {
	n, by := t.Slurm, t.ClosedBy()
	_, ourReason := reason.Parse(n.Reason) // powering down clears our drain, but not its reason
	marked := by != cluster.Nobody || ourReason && n.Off()
	switch {
	case t.reopenedFor != "" && by != cluster.Nobody && by != cluster.Person:
		t.d.slurm.Update(t.Name, liftFor(n), t.reopenedFor)
	case t.Wish.For == step.Undrained && by == cluster.Us:
		t.d.slurm.Update(t.Name, cluster.SetUndrain, t.Wish.Why)
	case t.Wish.For == step.InService && marked && by != cluster.Person:
		t.d.slurm.Update(t.Name, liftFor(n), t.Wish.Why)
	default:
		return false
	}
	return true
}

func liftFor(n cluster.Node) cluster.Update {
	if n.Off() && !n.Is(cluster.Allocated) {
		return cluster.SetIdle // RESUME and UNDRAIN would leave it NOT_RESPONDING
	}
	return cluster.SetResume
}

// Slurm loses drains in two ways. Powering a node down clears the drain, so the work remembers a person's.
// Powering it up, or a registration while it is powered down, wipes the reason and leaves the drain, so
// that nothing shows whose it is. The state remembers those reasons.

// adminDrain returns a person's drain. It is placed only if Slurm has lost it, or its reason.
func (t *task) adminDrain() drain {
	allocated := t.Slurm.Is(cluster.Allocated)
	if t.ClosedBy() == cluster.Person {
		return drain{source: byPerson, reason: t.Slurm.Reason, notNow: allocated || !t.d.wiped.Has(t.Name)}
	}
	return drain{source: byPerson, reason: t.AdminDrain.Reason, notNow: allocated}
}

func (t *task) restoreAdminDrain(reason string) {
	wasDown := t.AdminDrain != nil && t.AdminDrain.Down
	if wasDown && t.Slurm.Off() { // on a node that is up, DOWN would end a job that starts just now
		t.d.slurm.Update(t.Name, cluster.SetDown, reason)
	} else {
		t.d.slurm.Update(t.Name, cluster.SetDrain, reason)
	}
}

// WithReasons returns the nodes with their wiped reasons put back, and which those are.
func (s State) WithReasons(nodes cluster.Nodes) (cluster.Nodes, hostlist.Set) {
	nodes, wiped := maps.Clone(nodes), hostlist.Set{}
	for name, reason := range s.Reasons {
		if n := nodes[name]; n.Is(cluster.Drain) && n.Reason == "" {
			n.Reason = reason
			nodes[name] = n
			wiped.Add(name)
		}
	}
	return nodes, wiped
}

// rememberReasons keeps the reasons of the nodes that we have drained, or are working on.
func (s *State) rememberReasons(nodes snapshot.Fact[cluster.Nodes], changes []cluster.Change) {
	if !nodes.Known() {
		return
	}
	s.Reasons = map[hostlist.Name]string{}
	watched := s.Busy().Union(s.Held())
	for name, n := range nodes.Value {
		if n.Is(cluster.Drain) && n.Reason != "" && (watched.Has(name) || n.ClosedBy() == cluster.Us) {
			s.Reasons[name] = n.Reason
		}
	}
	for _, change := range changes {
		for name := range change.Nodes {
			if change.Update == cluster.SetDrain {
				s.Reasons[name] = change.Reason
			}
		}
	}
}
