package diagnose

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// This file gathers what package health needs, and words the problems that it returns.

// Problem is one of health's problems, in words.
type Problem struct {
	Finding
	Scope string          `json:"scope"`
	Since time.Time       `json:"since"`
	Jobs  []cluster.JobID `json:"jobs,omitempty"`
	// ToldBy is the code of an earlier problem that has the same cause.
	ToldBy Code `json:"told_by,omitempty"`

	// Found is the problem as health has found it.
	Found health.Problem `json:"-"`
}

// Repeats reports whether it only names the cause of an earlier problem.
func (p Problem) Repeats() bool { return p.ToldBy != "" && !health.Code(p.Code).IsResult() }

func (c *Cluster) localFacts(j journal.Journal) health.Facts {
	facts := health.Facts{FrozenFollower: c.Store.Frozen()}
	if c.Cloud != nil {
		facts.OtherWorkspace = fault.Of(j.Accepts(c.Config.Place()))
		facts.Expiry = j.Expiry(c.Config.Place(), c.Config.Service())
		if c.autoDestroy != nil { // it is newer than the journal's
			facts.Expiry.AutoDestroy = *c.autoDestroy
		}
	}
	return facts
}

// WithSettings adds to the facts what the settings say.
func WithSettings(facts health.Facts, cfg *config.Config) health.Facts {
	facts.Mistakes = map[string][]*fault.Cause{}
	for _, m := range cfg.Mistakes {
		facts.Mistakes[string(m.Key)] = append(facts.Mistakes[string(m.Key)], m.Cause)
	}
	facts.Month = month(cfg, facts.Policy, facts.Now)
	return facts
}

// month is zero unless a budget is set, and the cost is known. Reconcile logs a failure to read the usage.
func month(cfg *config.Config, policy pool.Policy, now time.Time) health.Month {
	if cfg.Budget == 0 {
		return health.Month{}
	}
	now, cluster := now.In(usage.Zone()), usage.NewCluster(cfg, policy)
	ledger, err := usage.Store(cfg.StateDir).Load(usage.Dates(usage.MonthOf(now), now.Location()))
	if err != nil {
		return health.Month{}
	}
	m := ledger.Month(cluster, cfg.Budget, now)
	month := health.Month{
		Name: m.Start.Format("2006-01"), Cost: m.Cost, Budget: m.Budget, Forecast: m.Forecast,
		Passed: m.Passed, Warned: m.Warned,
	}
	if cluster.HasPrices && policy.HasPowerSaving { // else the static nodes are not known
		month.Unpriced = cfg.Unpriced(policy.Excluded)
	}
	return month
}

// withView returns the facts, with all that the view has.
func (v view) withView(facts health.Facts) health.Facts {
	facts.Now, facts.Policy, facts.State, facts.History = v.now, v.policy, v.state(), v.journal.Value.History
	facts.Nodes, facts.NoFollower = v.nodes, v.unattended
	if !v.journal.Known() {
		facts.State = facts.State.WithHoldShownBy(v.nodes.Value)
	}
	if !v.ordinaryUser {
		facts.Pool, facts.Inventory = v.pool, v.listing
	}
	return facts
}

func (s survey) check() []health.Problem {
	facts := s.withView(s.facts)
	if o := s.occupant.Value; o.NeedsPerson() {
		facts.Occupant = o.Cause()
	}
	return health.Check(facts, s.record).Problems
}

func (v view) word(problems []health.Problem) []Problem {
	worded := []Problem{}
	for _, p := range problems {
		f := Finding{Code: Code(p.Code), Level: Warn, Nodes: p.Nodes, Text: p.Text(), Next: p.Cause.Next}
		if p.Level() != health.Warning {
			f.Level = Fail
		}
		f = f.With(p.Cause.Evidence...).With(v.began(p), v.seeRun(p.Run))
		if p.ToldBy != "" && p.Code.IsResult() {
			f.Text, f.Evidence, f.Next = p.What+", for the same cause", nil, ""
			f = f.With(v.began(p))
		}
		for _, f := range v.withSchedule(f.With(p.Detail, p.Code.Row().Outlook), p) {
			worded = append(worded, Problem{f, p.Scope.String(), p.Since, p.Jobs, Code(p.ToldBy), p})
		}
	}
	return worded
}

func (v view) began(p health.Problem) string {
	words := p.Code.Row().Began
	if words == "" || p.Since.Equal(v.now) {
		return ""
	}
	return words + " " + v.when(cmp.Or(p.Tried, p.Since))
}

// withSchedule adds what will happen by itself, and when. That may differ from node to node.
func (v view) withSchedule(f Finding, p health.Problem) (found []Finding) {
	if !p.Code.Row().HasSchedule || len(p.Nodes) == 0 {
		return []Finding{f}
	}
	for name := range p.Nodes {
		nextTry, graceEnd := v.state().Status(name).NextTry, v.state().Orphans[name].Add(v.policy.OrphanGrace)
		own := f.on(name)
		switch {
		case nextTry.After(v.now):
			own = own.With("the next try is at " + v.when(nextTry))
		case p.Code == health.Dead:
			own = own.With(v.deadNode(f.Code, name, false).Evidence...)
		case p.Code == health.Orphan && graceEnd.After(v.now):
			own = own.With("its VM will be destroyed at " + v.when(graceEnd)).
				WithNext("to destroy it now, run slurm-tfe-suspend {nodes}; to keep it, add it to the keep setting")
		}
		found = append(found, own)
	}
	return filled(merge(found))
}
