// Package doctor checks the installation: the settings, the workspace, slurm.conf and the
// files. It changes nothing.
package doctor

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Checkup is doctor's report.
type Checkup struct {
	Healthy  bool               `json:"healthy"` // no finding is a failure
	Findings []diagnose.Finding `json:"findings"`
	Settings []config.Shown     `json:"settings"`
}

// An exam gathers the findings of the checks.
type exam struct {
	*diagnose.Cluster
	journal  snapshot.Fact[journal.Journal]
	findings []diagnose.Finding

	tokenWorks bool
}

func (e *exam) add(f ...diagnose.Finding) { e.findings = append(e.findings, f...) }

func (e *exam) link(id terraform.RunID) string { return e.Link(e.journal.Value, id) }

// Examine checks everything that scaling depends on. A failure stops scaling or breaks
// the workspace; a warning is worth a look.
func Examine(ctx context.Context, c *diagnose.Cluster) Checkup {
	status := c.Status(ctx)
	e := &exam{Cluster: c, journal: c.Journal()}
	e.checkSettings()
	e.checkInCharge(ctx)
	e.checkWorkspace(ctx)
	e.checkSlurm(ctx)
	e.checkTimer("/")
	e.checkFollower("/")
	e.checkOrders(time.Now())
	e.checkReservations(ctx, time.Now())
	e.checkBudget(status.Month)
	e.checkNotifications("/")
	e.addProblems(status)
	failed := slices.ContainsFunc(e.findings, func(f diagnose.Finding) bool { return f.Level == diagnose.Fail })
	return Checkup{Healthy: !failed, Findings: e.findings, Settings: c.Config.Show()}
}

func (e *exam) checkSettings() {
	if e.CloudErr != nil {
		e.add(failureFrom("settings", e.CloudErr))
	} else {
		e.add(passed("settings", "a token and a workspace are set"))
	}
	for _, ignored := range e.Config.Ignored {
		e.add(warningFrom("ignored", ignored))
	}
	for _, problem := range e.Config.HieraProblems {
		e.add(warningFrom("hiera", problem))
	}
	if path := e.Config.TokenPath(); path != "" && !e.Config.TokenFromHiera() {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o004 != 0 {
			e.add(warning("token_file", "any user can read the token in %s", path).WithNext("run chmod o-r %s", path))
		}
	}
}
