// Package sim is a small world of a Slurm, a workspace and a clock, in which the real
// turn runs and time is free.
//
// The world watches all that the turn does, and records the first harm as its
// Violation. Those checks are its own: they share no code with the audit.
package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// The machines that no run of ours may touch.
const (
	Static     hostlist.Name = "static1"  // a node in SuspendExcNodes
	Management hostlist.Name = "mgmt1"    // not a node
	Foreign    hostlist.Name = "builder1" // someone else has put it in the pool
)

// World is the simulated cluster.
type World struct {
	Now     time.Time
	Policy  pool.Policy
	Journal journal.Journal
	Events  []event.Event
	Log     zerolog.Logger
	Calls   []Call
	OnCall  func(Call) // it happens just before the call is answered

	Slurm Slurm
	Cloud Cloud
	Fault *Fault

	Violation string

	names    []hostlist.Name
	follower follower
	// needsTimer is set once something has happened that only reconcile repairs.
	needsTimer bool
	// needsPerson is set once a VM may be left without evidence that it was given up.
	needsPerson bool
	whenIdle    hostlist.Set // the nodes of all such orders so far
	trace       []string
}

// New returns a world with these pool nodes powered down, and the static node up.
func New(nodes string) *World {
	names, err := hostlist.Expand(nodes)
	if err != nil {
		panic(err)
	}
	w := &World{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), names: append(names.Sorted(), Static),
		Log: zerolog.Nop(),
		Policy: pool.Policy{
			PollInterval: 3 * time.Second, GiveUpAfter: 10 * time.Minute, HoldOff: 5 * time.Minute,
			BootTimeout: boots.Auto, SlurmdTimeout: slurmdTimeout,
			OrphanGrace: time.Hour, RunTimeout: 15 * time.Minute, ReplaceDeadAfter: 10 * time.Minute,
			Excluded: hostlist.Of(Static), Declared: names.Union(hostlist.Of(Static)), ResumeTimeout: resumeTimeout,
			SuspendTime: func(hostlist.Name) (time.Duration, bool) { return suspendTime, true },
		},
	}
	w.Slurm, w.Cloud = newSlurm(w), newCloud(w)
	return w
}

// Wait lets time pass, in which nothing happens.
func (w *World) Wait(d time.Duration) { w.Now = w.Now.Add(d) }

// Round lets every part of the world take one turn.
func (w *World) Round() {
	w.Slurm.schedule()
	for _, name := range w.names {
		idleTooLong := w.Slurm.SuspendsIdle && w.Now.Sub(w.Slurm.Node(name).idleSince) > suspendTime
		w.Slurm.powerSave(name, idleTooLong, w.needsTimer)
	}
	w.Wait(100 * time.Millisecond)
	w.Wait(max(w.Turn(Mishap{}), time.Second))
	w.Cloud.Advance()
	w.boot()
}

// boot starts slurmd on the VMs that have had their time.
func (w *World) boot() {
	for _, name := range w.names {
		if vm := w.Cloud.VMs[name]; vm != nil && !vm.registered && w.Now.After(vm.booted.Add(w.Cloud.BootTime)) {
			w.Slurm.Register(name)
		} else if vm != nil && vm.registered && vm.oneWay {
			w.Slurm.failToReach(name, vm)
		}
	}
}

// Settle stops all faults, and gives the cluster time to have just the VMs that Slurm wants.
func (w *World) Settle() {
	w.tracef("the faults stop")
	w.repairAll()
	w.Policy.Keep, w.Policy.Warm, w.Policy.KeepFailed = nil, nil, 0
	w.cancelOrders()
	awaitingJobs := w.whenIdle.Union(w.Journal.State.Ordered(orders.WhenIdle)) // the loop gives such orders too
	for _, job := range slices.Clone(w.Slurm.Queue) {
		if job.Nodes.Any(awaitingJobs.Has) {
			w.Slurm.End(job)
		}
	}
	for range 12 {
		if w.needsTimer || w.Journal.Commented && w.Journal.State.Idle() { // the timer removes the last lines
			w.Request(pool.Request{Verb: pool.Reconcile})
		}
		if len(w.Journal.State.Orders) > 0 { // a new journal has restored them
			w.cancelOrders()
		}
		w.Cloud.removeLeftovers()
		w.decideOnUnknownVMs()
		w.recoverWhatNeedsAPerson()
		for range 20 {
			w.Round()
		}
		if w.unsettled() == "" {
			return
		}
		w.Wait(31 * time.Minute)
		for _, name := range w.names {
			n := w.Slurm.Node(name)
			lost := w.Cloud.VMs[name] == nil || n.Is(cluster.Completing) && n.Is(cluster.NotResponding)
			if w.needsTimer && n.On() && lost { // Slurm notices at SlurmdTimeout, and powers it down
				n.Flags &^= cluster.Completing
				w.Slurm.End(n.Job)
				w.Slurm.Scontrol(cluster.SetPowerDownForce, name, "")
			}
		}
	}
	w.violate("the cluster never settles: %s", w.unsettled())
}

func (w *World) cancelOrders() {
	for _, kind := range []orders.Kind{orders.Warm, orders.Keep, orders.Pause} {
		w.Cancel(kind, w.names...)
	}
}

// recoverWhatNeedsAPerson recovers the nodes that only a person returns to service: those that are held
// for one, and those that have died together, as if the network had failed.
func (w *World) recoverWhatNeedsAPerson() {
	dead := hostlist.Of(w.names...).Filter(func(name hostlist.Name) bool { return w.Slurm.Node(name).Dead() })
	for _, name := range w.names {
		n := w.Slurm.Node(name)
		why, _ := reason.Parse(n.Reason)
		if why.Ends == reason.ByHand && n.ClosedBy() == cluster.Us || dead.Has(name) && len(dead) > 2 {
			w.ByHand(name, pool.Request{Verb: pool.Recover})
		}
	}
}

func (w *World) repairAll() {
	w.Cloud.Locked, w.Cloud.Err, w.Slurm.LoseNextHook = false, nil, false
	w.Slurm.Silent, w.Slurm.SqueueSilent, w.Slurm.Refuses = false, false, nil
	w.Cloud.NoWorker, w.Cloud.ForgetsRuns, w.Cloud.Unreadable, w.Cloud.PlanOnly = false, false, false, false
	w.Cloud.BadVMs, w.Cloud.BootTime = 0, 0
	w.Cloud.OneWay, w.Cloud.LosesState, w.Cloud.FailsOutside = false, false, false
	w.Cloud.Quota, w.Cloud.Frozen, w.Cloud.Deaf = 0, nil, false
	clear(w.Cloud.Errors)
	w.Cloud.QueueDestroyRun("")
	if w.Policy.Proxy {
		w.UseProxy(true)
	}
	if w.Cloud.hubRunIsUnapplied() {
		w.Cloud.HubRun(terraform.Applied)
	}
	if w.Cloud.Pending != "" || w.Cloud.Broken != nil {
		w.Cloud.ApplyPending()
	}
}

// unsettled says how the VMs differ from those that Slurm wants.
func (w *World) unsettled() string {
	for _, name := range w.names {
		n, hasVM := w.Slurm.Node(name), w.Cloud.VMs[name] != nil
		switch {
		case n.Is(cluster.PoweringUp | cluster.PowerUpAsked | cluster.PowerDownAsked):
			return fmt.Sprintf("Slurm still waits for %s", name)
		case hasVM != n.On():
			return fmt.Sprintf("%s: has a VM: %t; wanted: %t", name, hasVM, n.On())
		case name != Static && w.Cloud.Pool.Has(name) != hasVM:
			return fmt.Sprintf("%s: has a VM: %t; in the pool: %t", name, hasVM, !hasVM)
		case n.ClosedBy() == cluster.Us || n.ClosedBy() == cluster.Slurm:
			return fmt.Sprintf("%s is left out of service: %s", name, n.Reason)
		case n.Off() && n.Is(cluster.NotResponding) && n.ClosedBy() == cluster.Nobody:
			return fmt.Sprintf("%s is off and not responding, so no job may get it", name)
		case n.admin != nil && n.ClosedBy() != cluster.Person:
			return fmt.Sprintf("an administrator's drain of %s is gone", name)
		}
	}
	for _, job := range w.Slurm.Queue {
		if job.State == cluster.Running && job.Comment() != "" && !w.needsPerson {
			return fmt.Sprintf("job %s runs, and is still told: %s", job.ID, job.Comment())
		}
	}
	if !w.Journal.State.Idle() || len(w.follower.inbox) > 0 || w.Cloud.Active() != nil {
		return fmt.Sprintf("the follower still has work: %+v", w.Journal.State)
	}
	return ""
}

// Trace returns what has happened, up to the violation.
func (w *World) Trace() string { return strings.Join(w.trace, "\n") }

func (w *World) tracef(format string, args ...any) {
	if w.Violation == "" && len(w.trace) < 600 {
		w.trace = append(w.trace, w.Now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (w *World) violate(format string, args ...any) {
	if w.Violation == "" {
		w.Violation = fmt.Sprintf(format, args...)
	}
}
