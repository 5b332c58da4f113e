package diagnose

import (
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// This file joins health's problems to an explanation, so that why never misses a problem that status shows.

// lacksSome reports whether the record has a sort of problem that is not among these.
func lacksSome(problems []health.Problem, record health.Record) bool {
	return slices.ContainsFunc(record.Problems, func(e health.Episode) bool {
		return !slices.ContainsFunc(problems, func(p health.Problem) bool { return p.Code == e.Code })
	})
}

func (q *inquiry) lateJobs() map[cluster.JobID]*health.Problem {
	late := map[cluster.JobID]*health.Problem{}
	for i, p := range q.problems {
		if p.Code == health.JobsWaiting {
			for _, id := range p.Jobs {
				late[id] = &q.problems[i]
			}
		}
	}
	return late
}

// waitedTooLong gives the cause too, unless the job's other findings have one.
func (v view) waitedTooLong(p health.Problem, others []Finding) Finding {
	f := finding(Code(p.Code), Fail, "it has waited too long for a node")
	switch {
	case slices.ContainsFunc(others, func(other Finding) bool { return other.Level == Fail }):
		return f
	case p.Unexplained(): // health's next step would be to run why
		f.Next = runDoctor
	default:
		f = f.With(v.seeRun(p.Run)).WithNext("%s", p.Cause.Next)
	}
	f.Text += ": " + p.Cause.Text
	return v.forReader(f)
}

// untoldProblems returns the problems that concern the jobs or the nodes, and that the explanation lacks.
func (q *inquiry) untoldProblems(why Why, jobs []cluster.JobRecord, named hostlist.Set) []Problem {
	findings, nodes, ids := slices.Clone(why.Nodes), named.Union(nil), map[cluster.JobID]bool{}
	for _, g := range why.Groups {
		findings = append(findings, g.Findings...)
	}
	for _, job := range jobs {
		maps.Copy(nodes, job.Nodes)
		ids[job.ID.Whole()] = true
	}
	explained := hostlist.Set{}
	for _, f := range findings {
		if f.Level == Fail {
			maps.Copy(explained, f.Nodes)
		}
	}
	var untold []health.Problem
	for _, p := range q.problems {
		ofTheJobs := slices.ContainsFunc(p.Jobs, func(id cluster.JobID) bool { return ids[id] })
		ofAll := (p.Stops() || p.Delays()) && len(p.Nodes)+len(p.Jobs) == 0
		concerns := q.aboutAll || ofAll || ofTheJobs || p.Nodes.Any(nodes.Has)
		hasFinding := ofTheJobs && (p.Code == health.JobsWaiting || p.Code == health.TooFewNodes)
		causeIsTold := slices.ContainsFunc(findings, func(f Finding) bool {
			return f.Level != OK && (f.Explains(p.Cause) || f.Code == Code(p.Code) && f.Nodes.Any(p.Nodes.Has))
		})
		nodesAreTold := len(p.Nodes) > 0 && len(p.Nodes.Without(explained)) == 0
		if !concerns || hasFinding || !p.Code.IsResult() && (causeIsTold || nodesAreTold) {
			continue
		}
		if !slices.ContainsFunc(untold, func(other health.Problem) bool { return other.Code == p.ToldBy }) {
			p.ToldBy = ""
		}
		untold = append(untold, p)
	}
	problems := slices.DeleteFunc(q.word(untold), Problem.Repeats)
	for i, p := range problems {
		problems[i].Finding = q.forReader(p.Finding)
	}
	return problems
}
