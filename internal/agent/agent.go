// Package agent carries out the decision: one step of observing, deciding and
// acting, and the follower that repeats it.
package agent

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/metrics"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Agent joins the decision to Slurm and the workspace.
type Agent struct {
	cfg    *config.Config
	policy pool.Policy
	slurm  *slurm.Client
	cloud  *tfe.Client
	log    zerolog.Logger
}

// New returns an agent. It makes no call.
func New(cfg *config.Config, log zerolog.Logger) (*Agent, error) {
	if err := cfg.Require(); err != nil {
		return nil, err
	}
	cloud, err := tfe.New(cfg.Service(), log)
	if err != nil {
		return nil, err
	}
	return &Agent{cfg: cfg, policy: cfg.Policy(), slurm: slurm.NewClient(cfg.Slurm, cfg.SlurmBinDir), cloud: cloud, log: log}, nil
}

// Close frees the agent's connections.
func (a *Agent) Close() { a.cloud.Close() }

// bind makes the journal fit the settings, which may have changed since it was
// written.
func (a *Agent) bind(j *journal.Journal) {
	if j.Workspace != a.cfg.Workspace {
		j.State.ForgetWorkspace()
		j.Service = tfe.Memory{}
	}
	if j.InstanceAddress != a.cfg.InstanceAddress {
		j.State.Addresses = terraform.Addresses{}
	}
	j.Workspace, j.InstanceAddress = a.cfg.Workspace, a.cfg.InstanceAddress
	a.cloud.Memory = j.Service
}

// take moves requests into the journal's state, each only once.
func take(j *journal.Journal, requests []pool.Request) (events []pool.Event) {
	for _, r := range requests {
		if slices.Contains(j.Taken, r.ID) {
			continue
		}
		j.Taken = append(j.Taken, r.ID)
		if e := j.State.Accept(r); r.Verb != pool.Reconcile {
			events = append(events, e)
		}
	}
	return events
}

func newMark() terraform.Mark { return terraform.Mark(strings.ToLower(rand.Text()[:10])) }

// Rehearsal is what a request would lead to, as far as its first run.
type Rehearsal struct {
	Actions []pool.Action
	Events  []pool.Event
	Before  pool.State // without the request
	After   pool.State
	Seen    pool.Snapshot
}

// Rehearse is the step without its last part: it observes and decides, and
// changes nothing. Where a step would only ask Slurm, it takes Slurm to comply
// and decides again.
func (a *Agent) Rehearse(ctx context.Context, j journal.Journal, requests ...pool.Request) Rehearsal {
	const rounds = 4
	j.State = j.State.Clone()
	a.bind(&j)
	r := Rehearsal{Before: j.State.Clone()}
	take(&j, requests)
	r.After = j.State

	o := a.newObserver(false)
	o.seen.Closing = true // show the run that would follow the one in flight
	for round := range rounds {
		plan := o.decide(ctx, r.After)
		if round == 0 {
			r.Seen = o.seen
		}
		r.After, r.Events = plan.State, append(r.Events, plan.Events...)
		for _, action := range plan.Actions {
			same := func(b pool.Action) bool {
				return b.Kind == action.Kind && b.Reason == action.Reason && len(action.Nodes.Without(b.Nodes)) == 0
			}
			if !slices.ContainsFunc(r.Actions, same) {
				r.Actions = append(r.Actions, action)
			}
			o.seen = o.seen.After(action)
		}
		if len(plan.Actions) == 0 || slices.ContainsFunc(plan.Actions, func(a pool.Action) bool { return a.Kind == pool.QueueRun }) {
			break
		}
	}
	return r
}

// WriteMetrics writes the metrics file, if one is set.
func (a *Agent) WriteMetrics(j journal.Journal, seen pool.Snapshot) error {
	if a.cfg.MetricsFile == "" {
		return nil
	}
	return metrics.Write(a.cfg.MetricsFile, metrics.Sample{Journal: j, Nodes: seen.Nodes.Value, Contact: a.cloud.Contact, Now: time.Now()})
}
