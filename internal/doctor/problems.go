package doctor

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// addProblems adds what status finds wrong. It must come last, to leave out what a check has reported.
func (e *exam) addProblems(status diagnose.Status) {
	checks, rejection := slices.Clone(e.findings), e.pastRejection()
	for _, p := range status.Problems {
		f := asFinding(p)
		switch isHold := p.Found.Code == health.ClusterHold; {
		case rejection != nil && isHold:
			e.add(e.tokenWorksAgain())
		case p.Found.Code == health.StateFolder && slices.ContainsFunc(checks, failsForFiles):
		case fault.Same(rejection, p.Found.Cause):
			p.Found.Cause = fault.New(fault.Token, "the old token did not work")
			f.Text, f.Evidence, f.Next, f.Level = p.Found.Text(), nil, "", diagnose.Warn
			e.add(f)
		case isHold || p.Found.Code.IsResult() || !slices.ContainsFunc(checks, tellsOf(p.Found.Cause, f.Level)):
			e.add(f)
		}
	}
	switch {
	case len(status.Problems) > 0:
	case len(status.Unknown) > 0:
		gap := status.Unknown[0]
		e.add(unchecked("scaling", "cannot check whether jobs get their nodes: %s: %s", gap.Source, gap.Reason))
	default:
		e.add(passed("scaling", "no job has waited too long, and no VM is billed for nothing"))
	}
}

// asFinding gives a problem doctor's code and level. A problem of only some nodes does not stop scaling.
func asFinding(p diagnose.Problem) diagnose.Finding {
	f := p.Finding
	f.Code, f.Told = cmp.Or(diagnose.Code(p.Found.Code.Row().DoctorCode), f.Code), p.Repeats()
	if p.Found.Level() == health.NodeFailure {
		f.Level = diagnose.Warn
	}
	return f
}

func failsForFiles(check diagnose.Finding) bool {
	return check.Level == diagnose.Fail && (check.Code == "files" || check.Code == "disk")
}

func tellsOf(cause *fault.Cause, level diagnose.Level) func(diagnose.Finding) bool {
	return func(check diagnose.Finding) bool {
		asBad := check.Level == diagnose.Fail || check.Level == level
		return asBad && check.Explains(cause)
	}
}

// pastRejection returns the cause of a hold that waits for the token, if the token has just worked.
func (e *exam) pastRejection() *fault.Cause {
	hold := e.journal.Value.State.Stopped()
	followerHasIt := filepath.IsAbs(string(e.Config.Origins[config.KeyToken])) // it is from a file
	if hold != nil && hold.Cause.Kind == fault.Token && e.tokenWorks && followerHasIt {
		return hold.Cause
	}
	return nil
}

func (e *exam) tokenWorksAgain() diagnose.Finding {
	if !e.Store.Followed() {
		return warning("cluster_hold", "the token works again, and scaling restarts at the next slurm-tfe reconcile").
			WithNext("run slurm-tfe reconcile")
	}
	const polls = 10 // the longest that the follower waits between two tries
	return warning("cluster_hold", "the token works again, and scaling restarts within %s",
		text.Elapsed(polls*e.Policy.PollInterval))
}
