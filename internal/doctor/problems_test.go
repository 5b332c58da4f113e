package doctor

import (
	"fmt"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestEveryProblemOfHealthIsAtLeastAWarning(t *testing.T) {
	for _, code := range health.Codes() {
		e := examWith(terraform.Protect)
		e.add(passed("queue", "it is so"))
		problem := diagnose.Problem{Finding: warning(diagnose.Code(code), "it is so")}
		problem.Found.Code = code
		e.addProblems(diagnose.Status{Problems: []diagnose.Problem{problem}})
		if len(e.findings) != 2 || e.findings[1].Level != diagnose.Warn {
			t.Errorf("%s gives %+v", code, e.findings)
		}
	}
}

func TestScalingPassesOnlyIfItWasCheckedAndHasNoProblem(t *testing.T) {
	locked := fault.New(fault.Blocked, "it is locked")
	problem := func(f diagnose.Finding) diagnose.Status {
		found := health.Problem{Code: health.Code(f.Code), Cause: fault.New(fault.Unknown, "%s", f.Text)}
		if f.Explains(locked) {
			found.Cause = locked.Wrap("gave up")
		}
		return diagnose.Status{Problems: []diagnose.Problem{{Finding: f, Found: found}}}
	}
	for want, status := range map[string]diagnose.Status{
		"ok scaling;":        {},
		"unknown scaling;":   {Unknown: []diagnose.Gap{{Source: "jobs"}}},
		"":                   problem(warning("blocked", "no new run can start: it is locked").Because(locked)),
		"fail jobs_waiting;": problem(failure("jobs_waiting", "job 7 waits: it is locked").Because(locked)),
		"warn blocked;":      problem(warning("blocked", "something else says: it is locked")),
		"warn dead;":         problem(failure("dead", "it is down")),
		"warn strays;":       problem(warning("stray", "it is no node")),
	} {
		e, got := examWith(terraform.Protect), ""
		e.add(failure("queue", "it is locked").Because(locked))
		e.addProblems(status)
		for _, f := range e.findings[1:] {
			got += fmt.Sprintf("%s %s;", f.Level, f.Code)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
