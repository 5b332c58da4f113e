package sim

import (
	"context"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// PowerSaving implements agent.Slurm.
func (s *Slurm) PowerSaving(context.Context) (cluster.PowerSaving, error) {
	s.w.called(Call{Name: "PowerSaving"})
	if s.Silent {
		return cluster.PowerSaving{}, slurm.ErrSilent
	}
	return s.powerSaving(s.w.Policy), nil
}

// powerSaving takes from the policy what slurm.conf would say, and adds what was set since.
func (s *Slurm) powerSaving(p pool.Policy) cluster.PowerSaving {
	return cluster.PowerSaving{
		Excluded: p.Excluded.Union(s.Excluded), ExcludedStates: s.ExcludedStates, SuspendTime: p.SuspendTime,
		ResumeTimeout: p.ResumeTimeout, SlurmdTimeout: p.SlurmdTimeout, RequeueOnResumeFailure: s.RequeuesAll,
		ResumeRate: p.ResumeRate, KeptUp: p.KeptUp, HasProlog: p.HasProlog, LaunchTimeout: p.LaunchTimeout,
	}
}

// excludes reports whether Slurm leaves the node up, however long it is idle.
func (s *Slurm) excludes(name hostlist.Name) bool {
	return name == Static || s.Excluded.Has(name) || s.withReservations(name, s.nodes[name].Node).Is(s.ExcludedStates)
}

func (f faulty) PowerSaving(ctx context.Context) (cluster.PowerSaving, error) {
	return ask(f, "PowerSaving", func() (cluster.PowerSaving, error) { return f.w.Slurm.PowerSaving(ctx) })
}

func (w watched) PowerSaving(context.Context) (cluster.PowerSaving, error) {
	return ask(faulty{w.s.World}, "PowerSaving", func() (cluster.PowerSaving, error) {
		return w.s.Slurm.powerSaving(w.s.policy), nil
	})
}

// WakePowerSaving implements agent.Slurm. Here no round misses a change, so it has nothing to do.
func (s *Slurm) WakePowerSaving(context.Context, hostlist.Name) error {
	s.w.called(Call{Name: "WakePowerSaving"})
	return nil
}

func (f faulty) WakePowerSaving(ctx context.Context, name hostlist.Name) error {
	return f.request("WakePowerSaving", func() error { return f.w.Slurm.WakePowerSaving(ctx, name) })
}
