package request

import (
	"cmp"
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hooks"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/metrics"
	"github.com/slurm-tfe/slurm-tfe/internal/notify"
)

// site is the real installation, as the watchdog needs it.
type site struct{ *Client }

func (s site) Facts(j journal.Journal, saving *cluster.PowerSaving, now time.Time) health.Facts {
	policy := s.Config.Policy()
	if saving != nil {
		policy = policy.WithPowerSaving(*saving)
	}
	facts := diagnose.WithSettings(health.Facts{Now: now, Policy: policy}, s.Config)
	if s.Config.Slurm != nil {
		facts.BadPrograms = hooks.Check(s.Config.Slurm).Faults
	}
	facts.Policy.RunPage = j.Service.RunPage(s.Config.Service())
	facts.Expiry = j.Expiry(s.Config.Place(), s.Config.Service())
	facts.OtherWorkspace = fault.Of(j.Accepts(s.Config.Place()))
	return facts
}

func (s site) CheckFiles() error {
	return cmp.Or(s.Store.CheckRequests(), notify.CheckRecord(s.Config.StateDir))
}

func (s site) WriteMetrics(sample metrics.Sample) error {
	if s.Config.MetricsFile == "" {
		return nil
	}
	if err := metrics.Write(s.Config.MetricsFile, sample); err != nil {
		return fault.New(fault.Unknown, "cannot write metrics_file: %v", err).
			WithNext("let the Slurm user write in its folder")
	}
	return nil
}

func (s site) Notify(ctx context.Context, report health.Report) {
	notify.New(s.Config, s.Log).Notify(ctx, report)
}
