package sim

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Move is one thing that can happen in a random history.
type Move struct {
	Name   string
	Weight int
	// Do takes a node, and a number below 12 for any other choice.
	Do func(w *World, name hostlist.Name, n int)
}

// Play makes the move.
func (w *World) Play(m Move, name hostlist.Name, n int) {
	w.Wait(100 * time.Millisecond)
	w.tracef("%s %s %d", m.Name, name, n)
	m.Do(w, name, n)
}

const shortBootTimeout = 5 * time.Minute

var cloudErrors = []fault.Kind{
	fault.Capacity, fault.Transient, fault.Credentials, fault.Configuration, fault.Unknown,
	fault.NotOffered, fault.Exists,
}

// Everyday lists the moves after which the follower alone must put all right, with no
// timer or ResumeTimeout to fall back on.
var Everyday = []Move{
	{"job", 4, func(w *World, name hostlist.Name, _ int) { w.Slurm.Land(name) }},
	{"job on many nodes", 2, func(w *World, _ hostlist.Name, n int) { w.Slurm.Land(w.names[:2+n%2]...) }},
	{"heterogeneous job", 1, func(w *World, _ hostlist.Name, _ int) {
		w.Slurm.Land(w.names[:3]...).Heterogeneous = true
	}},
	{"interactive job", 1, func(w *World, name hostlist.Name, _ int) { w.Slurm.Land(name).NoRequeue = true }},
	{"POWER_UP again", 1, func(w *World, name hostlist.Name, _ int) {
		if node := w.Slurm.Node(name); name != Static && node.Is(cluster.PoweringUp) && !node.Is(cluster.Rebooting) {
			w.Slurm.Scontrol(cluster.SetPowerUp, name, "")
		}
	}},
	{"job ends", 2, func(w *World, name hostlist.Name, _ int) { w.Slurm.End(w.Slurm.Node(name).Job) }},
	{"job is suspended", 2, func(w *World, name hostlist.Name, _ int) { w.Slurm.Suspend(w.Slurm.Node(name).Job) }},
	{"power save", 6, func(w *World, name hostlist.Name, _ int) { w.Slurm.PowerSave(name) }},
	{"idle", 4, func(w *World, name hostlist.Name, _ int) { w.Slurm.Idle(name) }},
	{"register", 4, func(w *World, name hostlist.Name, _ int) { w.Slurm.Register(name) }},
	{"reboot", 1, func(w *World, name hostlist.Name, n int) { w.Slurm.Reboot(name, n%2 == 0) }},
	{"wait", 4, func(w *World, _ hostlist.Name, n int) { w.Wait(time.Duration(n) * 5 * time.Second) }},
	{"long wait", 2, func(w *World, _ hostlist.Name, n int) { w.Wait(time.Duration(n) * 7 * time.Minute) }},
	{"all goes well", 9, func(w *World, _ hostlist.Name, n int) {
		for range n * 2 / 3 {
			w.Round()
		}
	}},

	{"turn", 10, func(w *World, _ hostlist.Name, _ int) { w.Turn(Mishap{}) }},
	{"a job lands in mid-turn", 2, func(w *World, name hostlist.Name, _ int) {
		w.Turn(Mishap{Meanwhile: func() { w.Slurm.Land(name) }})
	}},
	{"the pool is edited in mid-turn", 2, func(w *World, _ hostlist.Name, _ int) { w.turnBesideAnEdit() }},
	{"kill", 2, func(w *World, _ hostlist.Name, n int) { w.Turn(Mishap{KillAt: 1 + n%7}) }},
	{"sigterm", 2, func(w *World, _ hostlist.Name, _ int) { w.Turn(Mishap{Closing: true}) }},
	{"lost reply", 2, func(w *World, _ hostlist.Name, _ int) { w.Turn(Mishap{LoseReply: true}) }},
	{"lost request", 2, func(w *World, _ hostlist.Name, _ int) { w.Turn(Mishap{LoseRequest: true}) }},

	{"resume by hand", 2, func(w *World, name hostlist.Name, _ int) {
		w.ByHand(name, pool.Request{Verb: pool.Resume})
	}},
	{"suspend by hand", 3, func(w *World, name hostlist.Name, n int) {
		w.ByHand(name, pool.Request{Verb: pool.Suspend, Force: n < 3})
	}},
	{"recover", 2, func(w *World, name hostlist.Name, n int) {
		w.ByHand(name, pool.Request{Verb: pool.Recover, Force: n < 3})
	}},
	{"warm", 2, func(w *World, name hostlist.Name, n int) {
		w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(name, "cpu2"), Spare: n % 2},
			time.Duration(1+n)*5*time.Minute)
	}},
	{"keep order", 1, func(w *World, name hostlist.Name, n int) {
		w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of(name)}, time.Duration(1+n)*time.Minute)
	}},
	{"keep_failed", 1, func(w *World, _ hostlist.Name, _ int) { w.Policy.KeepFailed = 30 * time.Minute }},
	{"--when-idle", 1, func(w *World, name hostlist.Name, _ int) {
		w.Order(orders.Order{Kind: orders.WhenIdle, Nodes: hostlist.Of(name)}, 0)
	}},
	{"pause", 1, func(w *World, _ hostlist.Name, n int) {
		w.Order(orders.Order{Kind: orders.Pause}, time.Duration(n)*time.Minute)
	}},
	{"an order is cancelled", 2, func(w *World, name hostlist.Name, n int) {
		w.Cancel([]orders.Kind{orders.Warm, orders.Keep, orders.Pause}[n%3], name)
	}},
	{"administrator drains", 2, func(w *World, name hostlist.Name, n int) {
		if n < 4 && !w.Slurm.Node(name).Is(cluster.PowerDownAsked) { // Slurm might clear it before anyone sees it
			w.Slurm.Drain(name)
		}
	}},
	{"administrator forces down", 2, func(w *World, name hostlist.Name, _ int) {
		if node := w.Slurm.Node(name); name != Static && node.ClosedBy() == cluster.Nobody &&
			!node.Is(cluster.Rebooting) {
			w.Slurm.Scontrol(cluster.SetPowerDownForce, name, "")
			if !node.Off() { // Slurm's next round calls the suspend hook
				w.giveUp(name)
			}
		}
	}},

	{"run", 9, func(w *World, _ hostlist.Name, _ int) { w.Cloud.Advance() }},
	{"the cloud fails", 2, func(w *World, name hostlist.Name, n int) {
		kind := cloudErrors[n%len(cloudErrors)]
		w.Cloud.Errors[name] = Failure{
			Cause: fault.New(kind, "an error of kind %s", kind), Tainted: n%2 == 0, Once: n > 2,
		}
	}},
	{"the provisioner fails", 1, func(w *World, _ hostlist.Name, n int) {
		w.Cloud.Provisioner = fault.New([]fault.Kind{fault.Transient, fault.Credentials}[n%2], "no SSH")
	}},
	{"run is discarded", 2, func(w *World, _ hostlist.Name, _ int) { w.Cloud.PersonDiscards() }},
	{"a change is pending", 2, func(w *World, _ hostlist.Name, n int) {
		w.Cloud.Pending = []terraform.Action{terraform.Replace, terraform.Update}[n%2]
	}},
	{"the code is broken", 1, func(w *World, _ hostlist.Name, _ int) {
		w.Cloud.Broken = fault.New(fault.Configuration, "bad code")
	}},
	{"runs fail outside Terraform", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.FailsOutside = true }},
	{"plans fail for a node", 1, func(w *World, name hostlist.Name, n int) {
		w.Cloud.Errors[name] = Failure{
			Cause: fault.New([]fault.Kind{fault.Unknown, fault.Configuration}[n%2], "no address"), InPlan: true,
		}
	}},
	{"the cloud hangs", 1, func(w *World, name hostlist.Name, _ int) { w.Cloud.Errors[name] = Failure{Hangs: true} }},
	{"boot_timeout", 2, func(w *World, _ hostlist.Name, n int) {
		w.Policy.BootTimeout = boots.Timeout(shortBootTimeout.String())
		w.Cloud.BootTime = time.Duration(n) * time.Minute
	}},
	{"quota", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.Quota = 1 }},
	{"the service misbehaves", 3, func(w *World, _ hostlist.Name, n int) {
		*[]*bool{&w.Cloud.NoWorker, &w.Cloud.ForgetsRuns, &w.Cloud.Unreadable, &w.Cloud.PlanOnly}[n%4] = true
	}},
	{"runs stall", 1, func(w *World, _ hostlist.Name, n int) {
		status := []terraform.Status{terraform.Pending, planning, applying}[n%3]
		w.Cloud.Frozen, w.Cloud.Deaf = map[terraform.Status]terraform.Status{status: status}, n < 4
	}},
	{"a destroy run waits", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.QueueDestroyRun("run-destroy") }},
	{"lock", 2, func(w *World, _ hostlist.Name, _ int) { w.Cloud.Locked = true }},
	{"outage", 2, func(w *World, _ hostlist.Name, _ int) { w.Cloud.Err = fault.New(fault.Outage, "503") }},
	{"token expires", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.Err = fault.New(fault.Token, "401") }},
	{"Slurm is silent", 1, func(w *World, _ hostlist.Name, _ int) { w.Slurm.Silent = true }},
	{"squeue is silent", 1, func(w *World, _ hostlist.Name, _ int) { w.Slurm.SqueueSilent = true }},
	{"Slurm refuses a node", 1, func(w *World, name hostlist.Name, _ int) { w.Slurm.Refuses = hostlist.Of(name) }},
	{"all is repaired", 8, func(w *World, _ hostlist.Name, _ int) { w.repairAll() }},
}

// Losses lists the moves that leave something for reconcile to repair.
var Losses = []Move{
	{"reconcile", 4, func(w *World, _ hostlist.Name, _ int) { w.Request(pool.Request{Verb: pool.Reconcile}) }},
	{"lost hook", 2, func(w *World, _ hostlist.Name, _ int) { w.Slurm.LoseNextHook = true }},
	{"a person confirms", 2, func(w *World, _ hostlist.Name, _ int) { w.Cloud.PersonConfirms() }},
	{"a VM never joins", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.BadVMs, w.needsTimer = 1, true }},
	{"deleted in the console", 1, func(w *World, name hostlist.Name, _ int) { w.Cloud.Delete(name) }},
	{"the VM leaves the state", 1, func(w *World, name hostlist.Name, _ int) { w.Cloud.Forget(name) }},
	{"the state is not saved", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.LosesState = true }},
	{"a one-way firewall", 1, func(w *World, _ hostlist.Name, _ int) { w.Cloud.OneWay, w.needsTimer = true, true }},
	{"the VM dies", 1, func(w *World, name hostlist.Name, _ int) {
		w.needsTimer = true
		if name != Static && w.Slurm.Node(name).ClosedBy() == cluster.Nobody {
			w.Slurm.Crash(name)
			w.Slurm.SlurmdTimeout(name)
		}
	}},
	{"RESUME on a node that is off", 1, func(w *World, name hostlist.Name, _ int) {
		w.needsTimer = true
		if name != Static && w.Slurm.Node(name).Unwanted() && w.Slurm.Node(name).ClosedBy() == cluster.Nobody {
			w.Slurm.Scontrol(cluster.SetResume, name, "")
			w.Cloud.loseDrain(name) // its slurmd may register at once
		}
	}},
	{"lost journal", 2, func(w *World, _ hostlist.Name, _ int) { w.LoseJournal() }},
	{"slurmctld restarts", 1, func(w *World, _ hostlist.Name, _ int) { w.Slurm.Restart() }},
	{"slurmctld loses its state", 2, func(w *World, _ hostlist.Name, _ int) { w.Slurm.LoseState() }},
	{"built by hand", 2, func(w *World, name hostlist.Name, _ int) { w.buildByHand(name) }},
	{"the clock is set back", 1, func(w *World, _ hostlist.Name, _ int) { w.SetClockBack(time.Hour) }},
	{"keep", 2, func(w *World, name hostlist.Name, n int) {
		w.needsTimer, w.Policy.Keep = true, nil
		if n < 8 {
			w.Policy.Keep = hostlist.Of(name)
		}
	}},
	{"--no-slurm", 1, func(w *World, name hostlist.Name, n int) {
		w.ByHand(name, pool.Request{Verb: []pool.Verb{pool.Resume, pool.Suspend}[n%2], NoSlurm: true, Force: n == 1})
	}},
	{"pool edited", 2, func(w *World, name hostlist.Name, n int) {
		w.needsTimer = true
		if n%2 == 0 {
			w.giveUp(name)
			w.Cloud.Pool = w.Cloud.Pool.Without(hostlist.Of(name))
		} else if name != Static {
			w.needsPerson = true
			w.Cloud.recall(name)
			w.Cloud.Pool = w.Cloud.Pool.Union(hostlist.Of(name))
		}
	}},
}

// SetClockBack sets the follower's clock back. The rest of the world counts time as before.
func (w *World) SetClockBack(d time.Duration) { w.follower.skew += d }
