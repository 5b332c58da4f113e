// Package watchdog is what reconcile does. It asks the follower to compare Slurm, the pool and the VMs, and
// then judges the results by what Slurm shows and by its own clocks.
//
// It runs no decision, and it alone writes the health record, the metrics and the notifications. So it
// can still tell of a follower that is dead, frozen, wrong or unable to write.
package watchdog

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/metrics"
	"github.com/slurm-tfe/slurm-tfe/internal/notify"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	// Patience is how long it waits for the follower before it reports. That is less than the timer's period.
	Patience = 45 * time.Second
	// rounds is how often it does so, as a long resource list can take minutes. They fit in the service's timeout.
	rounds = 4
	// finalCheckTimeout bounds the check of a reconcile that is told to stop.
	finalCheckTimeout = 5 * time.Second
)

// ErrLate means that the follower has not answered within Patience. It may still do so.
var ErrLate = fault.New(fault.Unknown, "the follower has not finished comparing Slurm, the pool and the VMs").
	WithNext("run slurm-tfe doctor, and look in the log for what it waits for")

var errStopped = fault.New(fault.Unknown, "it was stopped before it had finished").
	WithNext("run slurm-tfe reconcile, and see what it waits for")

// Follower compares, and repairs what it finds.
type Follower interface {
	// Ask returns the follower's answer. After ErrLate, the next call waits for the same answer.
	Ask(context.Context) (journal.Answer, error)
}

// Slurm is what the watchdog reads of Slurm.
type Slurm interface {
	Nodes(context.Context) (cluster.Nodes, error)
	PowerSaving(context.Context) (cluster.PowerSaving, error)
	JobRecords(context.Context) ([]cluster.JobRecord, error)
	Offers(context.Context) (cluster.Offers, error)
	LastBusy(context.Context, hostlist.Set) (map[hostlist.Name]time.Time, error)
}

// Store is what it reads and writes in the state folder.
type Store interface {
	Load() (journal.Journal, error)
	Health() health.Record
	SaveHealth(health.Record) error
	CheckFolder() error
}

// Site is the installation: its settings, and where the news goes.
type Site interface {
	// Facts returns those that come from the settings, and from what slurmctld goes by, if that is known.
	Facts(j journal.Journal, saving *cluster.PowerSaving, now time.Time) health.Facts
	// CheckFiles returns an error if a file that reconcile depends on is being ignored.
	CheckFiles() error
	WriteMetrics(metrics.Sample) error
	Notify(context.Context, health.Report)
}

// Watchdog is one run of reconcile.
type Watchdog struct {
	Follower Follower
	Slurm    Slurm
	Store    Store
	Site     Site
	Now      func() time.Time
	Log      zerolog.Logger
	Secrets  []string // they are taken out of a failure before it is recorded
	// Trial is set if a person is trying other settings. That says nothing of the cluster, so nobody is notified.
	Trial bool
	// OnAnswer, if set, gets the answer before the health is checked, which can take a while.
	OnAnswer func(journal.Answer)
}

// Run asks the follower, and reports on the cluster's health whatever comes of that. It returns the first failure.
func (w *Watchdog) Run(ctx context.Context) error {
	for round := 1; ; round++ {
		answer, err := w.Follower.Ask(ctx)
		if err == nil && w.OnAnswer != nil {
			w.OnAnswer(answer)
		}
		answer.Failure = cmp.Or(fault.Of(err), answer.Failure)
		var nodes snapshot.Fact[cluster.Nodes]
		var saving *cluster.PowerSaving
		if ctx.Err() == nil {
			nodes, saving = Look(ctx, w.Slurm)
		}
		failure := w.report(ctx, answer, nodes, saving)
		if !errors.Is(err, ErrLate) || round == rounds {
			return failure
		}
	}
}

// Fail reports that reconcile could not begin, and returns the failure.
func (w *Watchdog) Fail(ctx context.Context, err error) error {
	return w.report(ctx, journal.Answer{Failure: fault.Of(err)}, snapshot.Fact[cluster.Nodes]{}, nil)
}

// report checks the health, writes the metrics, and sends the notifications that are due.
func (w *Watchdog) report(ctx context.Context, answer journal.Answer, nodes snapshot.Fact[cluster.Nodes],
	saving *cluster.PowerSaving) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), finalCheckTimeout)
		defer cancel()
		answer.Failure = errStopped
	}
	last := w.Store.Health()
	j, unreadable := w.Store.Load()
	facts := w.Site.Facts(j, saving, w.Now())
	facts.State, facts.History, facts.Reconciled = j.State, j.History, true
	facts.Nodes, facts.Pool = nodes, answer.Pool
	facts.Inventory = snapshot.Fact[terraform.Inventory]{
		Asked: answer.VMs.Asked, Value: terraform.Inventory{VMs: answer.VMs.Value}, Err: answer.VMs.Err,
	}
	facts.StateFolder = fault.Of(w.Store.CheckFolder())
	facts = WithJobs(ctx, w.Slurm, facts, last)

	check := func(failure *fault.Cause) health.Report {
		facts.Failure = notify.Clean(cmp.Or(failure, fault.Of(unreadable)), w.Secrets)
		return health.Check(facts, last)
	}
	failure := cmp.Or(answer.Failure, nodes.Err, facts.Jobs.Err, fault.Of(w.Site.CheckFiles()))
	if nodes.Asked {
		j.State.Trouble = trouble(j, answer)
	}
	hasJournal := unreadable == nil
	writeMetrics := func(report health.Report) error {
		if !hasJournal {
			return nil
		}
		return w.Site.WriteMetrics(metrics.Sample{
			Journal: j, Nodes: nodes.Value, Health: report.Record, Contact: answer.Contact, Now: facts.Now,
		})
	}
	report := check(failure)
	if err := writeMetrics(report); err != nil && failure == nil {
		failure = fault.Of(err)
		report = check(failure)
	}
	if !w.Trial {
		if err := w.Store.SaveHealth(report.Record); err != nil && facts.StateFolder == nil { // as past a quota
			facts.StateFolder = fault.Of(err)
			report = check(failure)
			_ = writeMetrics(report) // it has just worked, or is the failure
		}
		w.Site.Notify(ctx, report)
	}
	failure = cmp.Or(failure, facts.StateFolder)
	if failure == nil {
		return nil
	}
	w.Log.Error().Str("next", failure.Next).Msg("reconcile: " + failure.Text)
	return failure
}

// trouble returns the workspace's error to show. The answer's is newer than the journal's, so it comes first.
func trouble(j journal.Journal, answer journal.Answer) *snapshot.Trouble {
	if answer.Failure != nil {
		return &snapshot.Trouble{Cause: answer.Failure}
	}
	return j.State.Trouble // a write may still fail, which the comparison does not show
}

// Look returns Slurm's nodes and what slurmctld goes by, or neither: a node cannot be judged without the latter.
func Look(ctx context.Context, slurm Slurm) (snapshot.Fact[cluster.Nodes], *cluster.PowerSaving) {
	nodes := snapshot.Learn(slurm.Nodes(ctx))
	if !nodes.Known() {
		return nodes, nil
	}
	saving, err := slurm.PowerSaving(ctx)
	if err != nil {
		return snapshot.Learn[cluster.Nodes](nil, err), nil
	}
	return nodes, &saving
}

// WithJobs returns the facts with what Slurm knows of the jobs, if they have its nodes.
func WithJobs(ctx context.Context, slurm Slurm, facts health.Facts, last health.Record) health.Facts {
	if !facts.Nodes.Known() {
		return facts
	}
	var noOffers, noLastBusy error
	facts.Jobs = snapshot.Learn(slurm.JobRecords(ctx))
	if facts.NeedsOffers() {
		facts.Offers, noOffers = slurm.Offers(ctx)
	}
	facts.LastBusy, noLastBusy = slurm.LastBusy(ctx, facts.LongIdle(last))
	facts.Jobs.Err = cmp.Or(facts.Jobs.Err, fault.Of(cmp.Or(noOffers, noLastBusy)))
	return facts
}
