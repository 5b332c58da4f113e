// Package agent carries out the decision: one turn of observing, deciding, auditing
// and acting, and the follower that repeats it.
package agent

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Slurm is what a turn needs of Slurm. A call that gets no answer returns slurm.ErrSilent.
type Slurm interface {
	Nodes(context.Context) (cluster.Nodes, error)
	// Started returns when slurmctld started.
	Started(context.Context) (time.Time, error)
	PowerSaving(context.Context) (cluster.PowerSaving, error)
	Jobs(context.Context) ([]cluster.Job, error)
	JobRecords(context.Context) ([]cluster.JobRecord, error)
	Offers(context.Context) (cluster.Offers, error)
	Reservations(context.Context) ([]cluster.Reservation, error)
	SetState(ctx context.Context, nodes hostlist.Set, update cluster.Update, reason string) error
	// WakePowerSaving has Slurm begin a round of power saving, by an update of the node that changes nothing.
	WakePowerSaving(context.Context, hostlist.Name) error
	// TellJobs sets our part of each job's comment, or takes it away if it is empty.
	TellJobs(ctx context.Context, comments map[cluster.JobID]string) error
	ReleaseJobs(context.Context, []cluster.Job) error
	// SilentSlurmds returns those of the nodes on which neither slurmd nor SSH answers now.
	SilentSlurmds(context.Context, hostlist.Set) (hostlist.Set, error)
	// Probe says how far the VM of each node has come.
	Probe(context.Context, hostlist.Set, cluster.Nodes) map[hostlist.Name]string
}

// Workspace is what a turn needs of the workspace.
type Workspace interface {
	LockPool(context.Context) (unlock func(), err error)
	ReadPool(context.Context) (hostlist.Set, error)
	WritePool(context.Context, hostlist.Set) error
	Inventory(context.Context) (terraform.Inventory, error)
	CreateRun(ctx context.Context, run terraform.Run, targets []terraform.Address,
		pool hostlist.Set) (terraform.RunID, error)
	FindRun(context.Context, terraform.Run) (terraform.RunState, error)
	Queue(context.Context) (terraform.Queue, error)
	Plan(context.Context, terraform.Run) (terraform.Plan, error)
	Progress(context.Context, terraform.Run) (terraform.Progress, error)
	Confirm(ctx context.Context, id terraform.RunID, comment string) error
	Discard(ctx context.Context, id terraform.RunID, comment string) error
	Cancel(ctx context.Context, id terraform.RunID, comment string) error
	Report(context.Context, terraform.Run) (terraform.Report, error)
}

// Agent joins the decision to a Slurm, a workspace and a clock, real or simulated.
type Agent struct {
	Slurm     Slurm
	Workspace Workspace
	Now       func() time.Time
	Policy    pool.Policy // from the files
	Memory    *Memory
	Log       zerolog.Logger
	// InCharge, if set, is asked just before a plan is carried out, and can stop that.
	InCharge func(context.Context, pool.State, snapshot.Snapshot) bool
	// Background, if set, tells and releases jobs, which can take long.
	Background *Queue
	// UsualWaits returns how long jobs have waited for a new node of each kind.
	UsualWaits func() map[hostlist.Kind]time.Duration

	recorded []event.Event // since it began to carry out the last plan
}

// Turn observes, decides, audits and acts once. It calls save at each point
// from which the next follower must be able to continue. It returns what it saw, and
// how long to sleep. With closing set, what waits is queued without delay.
func (a *Agent) Turn(ctx context.Context, j *journal.Journal, save func(),
	closing bool) (snapshot.Snapshot, time.Duration) {
	o := a.newObserver()
	o.seen.Closing = closing
	defer func() { o.unlock() }()
	j.FitClock(a.Now())
	sleep := a.carryOut(ctx, j, o.plan(ctx, j.State), o, save)
	return o.seen, sleep
}

// carryOut records the plan and acts on it. It returns how long to sleep.
func (a *Agent) carryOut(ctx context.Context, j *journal.Journal, plan pool.Plan, o *observer,
	save func()) time.Duration {
	a.recorded = nil
	if plan.Acts() && a.InCharge != nil && !a.InCharge(ctx, j.State, o.seen) {
		return a.Policy.PollInterval
	}
	j.State, j.Workspace.Unproven = plan.State, j.Workspace.Unproven && !o.seen.Pool.Known()
	a.record(j, plan.Events...)
	if plan.Acts() {
		save()
	}
	if !a.changeSlurm(ctx, j, &plan, o.seen.Nodes.Value) {
		plan.Sleep = a.Policy.PollInterval
	}
	if !a.changeWorkspace(ctx, j, &plan, o.poolFresh, save) {
		plan.Sleep = 0 // the failure may end a request, whose caller is waiting
	}
	save()
	if len(plan.Nodes) == 0 { // any of those changes has woken it
		a.wakePowerSaving(ctx, o.seen.Nodes.Value)
	}
	if commented := j.Commented; o.seen.Nodes.Known() && !o.seen.Closing {
		a.keepJobsTold(ctx, j, o.seen.Nodes.Value)
		if j.Commented != commented {
			save()
		}
	}
	return plan.Sleep
}

// Take moves requests into the journal's state, each only once.
func (a *Agent) Take(j *journal.Journal, requests ...pool.Request) {
	for _, r := range requests {
		if !slices.Contains(j.Taken, r.ID) {
			j.Taken, j.Latest = append(j.Taken, r.ID), clock.Later(j.Latest, r.At)
			if events := j.State.Accept(r); r.Verb != pool.Reconcile {
				a.record(j, events...)
			}
		}
	}
}

func (a *Agent) record(j *journal.Journal, events ...event.Event) {
	j.Record(events...)
	a.recorded = append(a.recorded, events...)
	for _, e := range events {
		line := a.Log.Info()
		if e.Kind == event.Failed || e.Kind == event.Unsafe {
			line = a.Log.Error()
		} else if e.Cause != "" {
			line = a.Log.Warn()
		}
		for key, value := range map[string]string{"nodes": e.Nodes.String(), "run": string(e.Run), "next": e.Next} {
			if value != "" {
				line = line.Str(key, value)
			}
		}
		line.Msgf("%s: %s", e.Kind, e.Text)
	}
}
