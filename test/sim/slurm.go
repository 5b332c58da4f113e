package sim

import (
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

const (
	suspendTime    = time.Hour
	suspendTimeout = 30 * time.Second
	slurmdTimeout  = 5 * time.Minute
	resumeTimeout  = time.Hour
)

// Slurm follows power_save.c and node_mgr.c. It implements agent.Slurm.
type Slurm struct {
	Silent, SqueueSilent bool
	Refuses              hostlist.Set  // an update that names one of these fails
	Hidden               hostlist.Set  // sinfo does not show these
	SuspendsIdle         bool          // each round suspends the nodes that have been idle for SuspendTime
	ClockRestarts        int           // of idle nodes, so far
	Excluded             hostlist.Set  // added to SuspendExcNodes with scontrol
	ExcludedStates       cluster.Flags // SuspendExcStates
	RequeuesAll          bool          // requeue_on_resume_failure
	IgnoresDrains        bool
	StartsNoJobs         bool // they stay CONFIGURING
	LoseNextHook         bool
	Reserved             []cluster.Reservation
	Queue                []*Job

	w         *World
	elsewhere []*Job // were requeued, and want no node of ours
	nodes     map[hostlist.Name]*Node
	started   time.Time
	looked    time.Time // when the follower last saw the nodes
}

// Node is a node inside Slurm.
type Node struct {
	cluster.Node
	Job       *Job
	idleSince time.Time
	changed   time.Time // when it began to power up or down

	admin        *adminDrain
	forcedByUs   bool
	shownWithJob bool // at the follower's last look
	// What a person's flags have allowed.
	forced, withoutSlurm, overridden bool
}

// An adminDrain must last, unless Slurm clears it where no follower can help that.
type adminDrain struct {
	seen       bool // by a turn, while the node had work
	restorable bool // a whole turn has run since Slurm cleared it
}

func (n *Node) set(flags cluster.Flags)   { n.Flags |= flags }
func (n *Node) clear(flags cluster.Flags) { n.Flags &^= flags }

// Busy reports whether a job has started on the node.
func (n *Node) Busy() bool { return n.Job != nil && n.Job.Started() }

// forgetAdminDrain gives up a drain of which only the journal had a record.
func (n *Node) forgetAdminDrain() {
	if n.ClosedBy() != cluster.Person || n.Is(cluster.PowerDownAsked) {
		n.admin = nil
	} else if n.admin != nil {
		n.admin.seen = false
	}
}

func newSlurm(w *World) Slurm {
	s := Slurm{w: w, started: w.Now.Add(-time.Hour), nodes: map[hostlist.Name]*Node{}}
	for _, name := range w.names {
		s.nodes[name] = &Node{Node: cluster.Node{Flags: cluster.Cloud | cluster.PoweredDown}}
	}
	s.nodes[Static].Flags = cluster.Cloud
	return s
}

// Node returns a node, to look at or to change.
func (s *Slurm) Node(name hostlist.Name) *Node { return s.nodes[name] }

func (s *Slurm) hook(verb pool.Verb, name hostlist.Name) {
	if s.LoseNextHook {
		s.LoseNextHook = false
		s.w.lose(name)
		return
	}
	s.w.Request(pool.Request{Verb: verb, Nodes: hostlist.Of(name), FromSlurm: true})
}

// PowerSave is one pass of Slurm's power saving over a node.
func (s *Slurm) PowerSave(name hostlist.Name) { s.powerSave(name, false, true) }

// Idle is a pass over a node that has been idle for SuspendTime.
func (s *Slurm) Idle(name hostlist.Name) { s.powerSave(name, true, true) }

func (s *Slurm) powerSave(name hostlist.Name, idleTooLong, mayTimeOut bool) {
	n, now := s.nodes[name], s.w.Now
	switch {
	case n.Is(cluster.PoweredDown) && n.Is(cluster.Allocated|cluster.PowerUpAsked):
		n.clear(cluster.PoweredDown | cluster.PowerUpAsked)
		n.set(cluster.PoweringUp | cluster.NotResponding)
		n.changed = now
		s.wipeReason(name)
		s.hook(pool.Resume, name)
	case n.On() && n.Job == nil &&
		(n.Is(cluster.PowerDownAsked) || idleTooLong && !s.excludes(name) && !n.Is(cluster.Rebooting)):
		if n.ClosedBy() == cluster.Person && !n.forcedByUs {
			n.admin = nil // idle_on_node_suspend is the administrator's choice
		}
		if !n.forcedByUs {
			s.w.giveUp(name)
		}
		if vm := s.w.Cloud.VMs[name]; vm != nil && s.w.Cloud.destroying(name) { // this clears its drain
			vm.doomed = true
		}
		n.Flags, n.changed, n.forcedByUs = cluster.Cloud|cluster.PoweringDown, now, false
		s.hook(pool.Suspend, name)
	case n.Is(cluster.PoweringDown) && now.Sub(n.changed) > suspendTimeout:
		n.clear(cluster.PoweringDown)
		n.set(cluster.PoweredDown)
	case n.Is(cluster.PoweringUp) && now.Sub(n.changed) > resumeTimeout && mayTimeOut:
		s.requeue(n.Job)
		if n.admin != nil && !n.admin.seen {
			n.admin = nil
		}
		n.Flags, n.Reason, n.changed = cluster.Cloud|cluster.PoweredDown|cluster.Down, cluster.ReasonResumeTimeout, now
		s.w.giveUp(name)
		s.hook(pool.ResumeFail, name)
	}
}

func (s *Slurm) wipeReason(name hostlist.Name) {
	n := s.nodes[name]
	if known, ok := s.w.follower.disk.State.Reasons[name]; ok && known != n.Reason && n.admin != nil && !n.admin.seen {
		n.admin = nil // it replaced our drain, and is wiped before we could see that
	}
	n.Reason = ""
}

// Register is slurmd starting, or starting again, on the node's VM.
func (s *Slurm) Register(name hostlist.Name) {
	n, vm := s.nodes[name], s.w.Cloud.VMs[name]
	rejected := vm != nil && n.Is(cluster.PoweringUp) && vm.booted.Before(n.changed) &&
		!s.w.Cloud.Addresses.RestartLooksLikeBoot()
	if vm == nil || vm.tainted || vm.Stuck || n.Is(cluster.PoweringDown) || rejected {
		return
	}
	vm.registered, vm.precious = true, false
	if n.Is(cluster.PoweredDown) {
		s.wipeReason(name)
		// No follower saw it go down, so none could drain it: see docs/reference/limits.md.
		vm.forgotten = vm.forgotten || vm.doomed && s.looked.Before(n.changed)
	}
	vm.forgotten = vm.forgotten && vm.doomed
	n.clear(cluster.PoweringUp | cluster.PoweredDown | cluster.PowerUpAsked)
	n.clear(cluster.NotResponding | cluster.Down | cluster.Rebooting)
	n.idleSince = s.w.Now
	s.start(n.Job)
}

// Reboot reboots an idle node. With viaResume, Slurm calls ResumeProgram for it.
func (s *Slurm) Reboot(name hostlist.Name, viaResume bool) {
	n, vm := s.nodes[name], s.w.Cloud.VMs[name]
	if !n.Registered() || n.Job != nil || vm == nil || n.Is(cluster.PowerDownAsked) || s.w.Cloud.destroying(name) {
		return
	}
	n.set(cluster.Rebooting | cluster.NotResponding)
	vm.registered, vm.booted = false, s.w.Now
	if viaResume {
		n.set(cluster.PoweringUp)
		n.changed = s.w.Now
		s.hook(pool.Resume, name)
	}
}

// Crash stops the node's slurmd for good.
func (s *Slurm) Crash(name hostlist.Name) {
	if vm := s.w.Cloud.VMs[name]; vm != nil {
		vm.Stuck = true
	}
	if n := s.nodes[name]; n.On() {
		n.set(cluster.NotResponding)
	}
}

// SlurmdTimeout sets a node down if it does not respond.
func (s *Slurm) SlurmdTimeout(name hostlist.Name) {
	if n := s.nodes[name]; n.On() && n.Is(cluster.NotResponding) && n.ClosedBy() == cluster.Nobody &&
		!n.Is(cluster.Rebooting) {
		s.Scontrol(cluster.SetDown, name, cluster.ReasonNotResponding)
		n.Since = s.w.clock()
	}
}

// failToReach is Slurm's ping of a VM behind a one-way firewall.
func (s *Slurm) failToReach(name hostlist.Name, vm *VM) {
	if s.nodes[name].ClosedBy() != cluster.Nobody {
		return
	}
	s.Crash(name)
	if s.w.Now.Sub(vm.booted) > s.w.Cloud.BootTime+slurmdTimeout {
		s.SlurmdTimeout(name)
	}
}

// Drain is an administrator's drain.
func (s *Slurm) Drain(name hostlist.Name) {
	s.Scontrol(cluster.SetDrain, name, "bad DIMM")
	if n := s.nodes[name]; !n.overridden {
		n.admin = &adminDrain{}
	}
}

// Scontrol is scontrol update, by anyone.
func (s *Slurm) Scontrol(update cluster.Update, name hostlist.Name, reason string) {
	switch n := s.nodes[name]; update {
	case cluster.SetDrain:
		if n.Job != nil && !n.Busy() && !n.On() {
			s.requeue(n.Job)
		}
		n.Flags, n.Reason = n.Flags|cluster.Drain, reason
	case cluster.SetDown:
		s.requeue(n.Job)
		n.Flags, n.Reason = n.Flags|cluster.Down, reason
	case cluster.SetUndrain, cluster.SetIdle, cluster.SetResume:
		n.clear(cluster.Drain)
		if update != cluster.SetUndrain {
			n.clear(cluster.Down)
		}
		if !n.Is(cluster.Down) {
			n.Reason = ""
		}
		if n.On() && n.Job == nil {
			n.idleSince = s.w.Now
			s.ClockRestarts++
		}
		if n.Off() && update != cluster.SetIdle {
			n.Flags = n.Flags&^cluster.PoweringDown | cluster.PoweredDown | cluster.NotResponding
		}
	case cluster.SetPowerUp:
		if n.Is(cluster.PoweredDown) {
			n.set(cluster.PowerUpAsked)
		} else if n.Is(cluster.PoweringUp) { // a new request
			n.changed = s.w.Now
			s.hook(pool.Resume, name)
		}
	case cluster.SetPowerDown:
		n.clear(cluster.PoweredDown)
		n.set(cluster.PowerDownAsked)
	case cluster.SetPowerDownForce:
		n.Reason = reason
		if !n.Is(cluster.PoweringDown) {
			if n.Busy() && n.Is(cluster.NotResponding) && !n.Is(cluster.Completing) { // its slurmd cannot end the job
				n.Job.State, n.Flags = "COMPLETING", n.Flags&^cluster.Allocated|cluster.Completing
			} else {
				s.requeue(n.Job)
			}
			n.clear(cluster.PoweringUp | cluster.PoweredDown | cluster.PowerUpAsked)
			n.set(cluster.PowerDownAsked)
		}
	}
}

// turnEnded notes what a whole turn has had the chance to do.
func (s *Slurm) turnEnded() {
	state := s.w.Journal.State
	for name, n := range s.nodes {
		_, working := state.Work[name]
		if n.admin != nil && !s.Silent && !s.Refuses.Has(name) && !n.withoutSlurm &&
			s.w.follower.mishap.Meanwhile == nil {
			n.admin.seen = working && (n.admin.seen || n.ClosedBy() == cluster.Person)
			n.admin.restorable = n.ClosedBy() != cluster.Person
		}
		if !state.Busy().Has(name) && len(s.w.follower.inbox) == 0 {
			n.forced, n.overridden = false, false
			n.withoutSlurm = n.withoutSlurm && n.On() == (s.w.Cloud.VMs[name] == nil)
		}
	}
}

// Nodes implements agent.Slurm.
func (s *Slurm) Nodes(context.Context) (cluster.Nodes, error) {
	s.w.called(Call{Name: "Nodes"})
	if s.Silent {
		return nil, slurm.ErrSilent
	}
	s.looked = s.w.Now
	nodes := cluster.Nodes{}
	for name, n := range s.nodes {
		n.shownWithJob = n.Job != nil
		if !s.Hidden.Has(name) {
			nodes[name] = s.withReservations(name, n.Node)
		}
	}
	return nodes, nil
}

func (s *Slurm) withReservations(name hostlist.Name, n cluster.Node) cluster.Node {
	for _, r := range s.Reserved {
		if !r.Nodes.Has(name) || s.w.Now.Before(r.Start) || !s.w.Now.Before(r.End) {
			continue
		}
		n.Flags |= cluster.Reserved
		if r.Maintenance {
			n.Flags |= cluster.Maintenance
		}
	}
	return n
}

// Reservations implements agent.Slurm.
func (s *Slurm) Reservations(context.Context) ([]cluster.Reservation, error) {
	s.w.called(Call{Name: "Reservations"})
	if s.Silent {
		return nil, slurm.ErrSilent
	}
	return s.Reserved, nil
}

// SetState implements agent.Slurm.
func (s *Slurm) SetState(_ context.Context, nodes hostlist.Set, update cluster.Update, reason string) error {
	s.w.called(Call{Name: "SetState", Nodes: nodes, Update: update})
	s.w.effect()
	s.w.tracef("  do %s %s: %s", update, nodes, reason)
	if update.Closes() {
		s.showToAll(reason)
	}
	if s.Silent {
		return slurm.ErrSilent
	}
	if refused := nodes.Filter(s.Refuses.Has); len(refused) > 0 {
		for name := range refused {
			s.nodes[name].forgetAdminDrain() // it cannot be put back
		}
		return fault.New(fault.Slurm, "scontrol: Invalid node state specified")
	}
	for _, name := range nodes.Sorted() {
		n, vm := s.nodes[name], s.w.Cloud.VMs[name]
		forced := n.forced || n.overridden && n.Is(cluster.NotResponding) // recover --force takes only a dead node
		killsJob := update == cluster.SetPowerDownForce && n.Busy() && !n.Is(cluster.Completing)
		if killsJob && !forced && vm != nil && !vm.excused() {
			s.w.violate("the job on %s is killed", name)
		}
		if update != cluster.SetDrain || !s.IgnoresDrains {
			s.Scontrol(update, name, reason)
		}
		n.forcedByUs = n.forcedByUs || update == cluster.SetPowerDownForce
	}
	return nil
}

// SilentSlurmds implements agent.Slurm.
func (s *Slurm) SilentSlurmds(_ context.Context, nodes hostlist.Set) (hostlist.Set, error) {
	s.w.called(Call{Name: "SilentSlurmds"})
	vms := s.w.Cloud.VMs
	return nodes.Filter(func(name hostlist.Name) bool {
		return vms[name] == nil || vms[name].Stuck && !vms[name].AnswersSSH
	}), nil
}

// Probe implements agent.Slurm.
func (s *Slurm) Probe(_ context.Context, nodes hostlist.Set, _ cluster.Nodes) map[hostlist.Name]string {
	s.w.called(Call{Name: "Probe"})
	found := map[hostlist.Name]string{}
	for name := range nodes {
		found[name] = "no answer"
	}
	return found
}
