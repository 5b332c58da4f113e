package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Policy is what the settings, slurm.conf and slurmctld say.
type Policy struct {
	PollInterval, GiveUpAfter, RunTimeout, ResumeTimeout time.Duration
	HoldOff, OrphanGrace, ReplaceDeadAfter, KeepFailed   time.Duration

	SlurmdTimeout time.Duration

	BootTimeout boots.Timeout
	Warm        orders.Entries

	Keep         hostlist.Set        // never destroyed
	ExtraTargets []terraform.Address // templates
	Guard        terraform.Guard
	Proxy        bool   // the strict proxy lets us read no log, and confirm or end no run
	RunPage      string // the link to a run's page, without the run's id; it may be empty

	// Declared has the nodes in slurm.conf. Without that or Slurm, a node with a VM
	// cannot be told from mgmt1.
	Declared hostlist.Set
	Excluded hostlist.Set // Slurm never suspends these
	Kinds    cluster.Kinds
	// SuspendTime returns a node's, and whether Slurm ever suspends it.
	SuspendTime func(hostlist.Name) (time.Duration, bool)
	// HasPowerSaving is set once slurmctld has said which nodes it suspends.
	HasPowerSaving bool
	// These are as in cluster.PowerSaving.
	KeptUp                 hostlist.Set
	ExcludedStates         cluster.Flags
	ResumeRate             int
	RequeueOnResumeFailure bool
	HasProlog              bool
	LaunchTimeout          time.Duration
	// Own has the nodes whose command was given settings of its own.
	Own map[hostlist.Name]*Policy

	keptByOrder, ordered hostlist.Set // see WithOrders
}

// WithPowerSaving returns the policy with what slurmctld goes by.
func (p Policy) WithPowerSaving(s cluster.PowerSaving) Policy {
	p.Excluded, p.KeptUp, p.ExcludedStates, p.SuspendTime = s.Excluded, s.KeptUp, s.ExcludedStates, s.SuspendTime
	p.ResumeTimeout, p.SlurmdTimeout = s.ResumeTimeout, s.SlurmdTimeout
	p.ResumeRate, p.RequeueOnResumeFailure = s.ResumeRate, s.RequeueOnResumeFailure
	p.HasProlog, p.LaunchTimeout = s.HasProlog, s.LaunchTimeout
	p.HasPowerSaving = true
	return p
}

// WithOrders returns the policy with what the state's orders add to it.
func (p Policy) WithOrders(s State) Policy {
	p.keptByOrder = s.Ordered(orders.Keep)
	p.ordered = p.keptByOrder.Union(s.Ordered(orders.WhenIdle)).Union(hostlist.Keys(s.Kept))
	return p
}

// Keeps reports whether the node's VM must not be destroyed.
func (p Policy) Keeps(name hostlist.Name) bool {
	return p.Of(name).Keep.Has(name) || p.keptByOrder.Has(name)
}

// Of returns the policy for one node.
func (p Policy) Of(name hostlist.Name) Policy {
	if own := p.Own[name]; own != nil {
		p.GiveUpAfter, p.HoldOff = own.GiveUpAfter, own.HoldOff
		p.OrphanGrace, p.ReplaceDeadAfter = own.OrphanGrace, own.ReplaceDeadAfter
		p.BootTimeout = own.BootTimeout
		p.KeepFailed, p.Keep, p.ExtraTargets = own.KeepFailed, own.Keep, own.ExtraTargets
	}
	return p
}

// Static reports whether the node's VM exists whatever the pool says.
func (p Policy) Static(name hostlist.Name, inPool, hasVM bool) bool {
	return p.Excluded.Has(name) && hasVM && !inPool
}

func (p Policy) mayBeStatic(name hostlist.Name, noSlurm bool) bool {
	return p.Excluded.Has(name) || noSlurm && !p.Declared.Has(name)
}

// isPoolNode reports whether the snapshot proves that a run may target the node.
func (p Policy) isPoolNode(name hostlist.Name, noSlurm bool, seen snapshot.Snapshot) bool {
	_, shown := seen.Nodes.Value[name]
	noVM := seen.Inventory.Known() && !seen.Inventory.Value.VMs.Has(name)
	return (shown || noSlurm) && (!p.mayBeStatic(name, noSlurm) || seen.Pool.Value.Has(name) || noVM)
}

// StandingOrders returns the order for the present or next period of each entry of the warm setting.
func (p Policy) StandingOrders(s State, now time.Time, reservations []cluster.Reservation) []orders.Order {
	return p.Warm.Orders(now, reservations, p.Excluded, s.Skips)
}

// These methods return what each part of the decision goes by.

func (p Policy) forOrders(times *boots.State, nodes orders.Nodes) orders.Given {
	return orders.Given{
		Standing: p.Warm, Kinds: p.Kinds, Excluded: p.Excluded, SuspendTime: p.SuspendTime, Nodes: nodes,
		ExcludedStates: p.ExcludedStates,
		KeepSetting:    func(name hostlist.Name) bool { return p.Of(name).Keep.Has(name) },
		KeepFailed:     func(name hostlist.Name) time.Duration { return p.Of(name).KeepFailed },
		Lead: func(name hostlist.Name, together int) time.Duration {
			return times.Lead(p.Kinds.Of(name), together, p.ResumeRate, p.PollInterval)
		},
	}
}

func (p Policy) forBoots(now time.Time) boots.Given {
	return boots.Given{
		Now: now, Kinds: p.Kinds, ResumeTimeout: p.ResumeTimeout, SlurmdTimeout: p.SlurmdTimeout,
		Timeout: func(name hostlist.Name) boots.Timeout { return p.Of(name).BootTimeout },
	}
}

func (p Policy) forRuns(seen snapshot.Snapshot, mayMerge bool, nodes runs.Nodes, vms runs.VMs) runs.Given {
	return runs.Given{
		GiveUpAfter: p.GiveUpAfter, RunTimeout: p.RunTimeout, ResumeTimeout: p.ResumeTimeout,
		Excluded: p.Excluded, Proxy: p.Proxy, Guarded: p.Guard.Mode != terraform.Off, MayMerge: mayMerge,
		Nodes: nodes, VMs: vms,
		Review: func(run terraform.Run, leaving, replaceable hostlist.Set) terraform.Review {
			return p.Review(run, leaving, replaceable, seen)
		},
	}
}

func (p Policy) forHolds(pause *reason.Reason, waiting hostlist.Set) holds.Given {
	return holds.Given{
		HoldOff: p.HoldOff, Kinds: p.Kinds, Declared: p.Declared, Excluded: p.Excluded,
		Pause: pause, Waiting: waiting, Proxy: p.Proxy, GuardObstacle: p.GuardObstacle(),
		HoldOffOf: func(name hostlist.Name) time.Duration { return p.Of(name).HoldOff },
	}
}
