package diagnose

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func problemLines(why Why) string {
	var findings []Finding
	for _, p := range why.Problems {
		findings = append(findings, p.Finding)
	}
	return lines(findings)
}

func TestWhySaysThatAJobHasWaitedTooLongThoughItKnowsNoCause(t *testing.T) {
	s := newScene()
	s.builds("node1", "musing")
	s.job("7", cluster.Configuring, "None", "node1").Start = minute(-90)
	s.works(func(w *step.Work) { w.Since = minute(-90) })
	why := s.why(t)
	wantMatch(t, lines(why.Groups[0].Findings),
		`\njobs_waiting : .*too long.*not known .*next: run slurm-tfe doctor\n$`)
	wantMatch(t, problemLines(why), `^$`)

	s.Runs[0].Stuck = fault.New(fault.Stuck, "run-1 stays musing")
	wantMatch(t, lines(s.why(t).Groups[0].Findings),
		`stays musing.*\njobs_waiting : it has waited too long for a node \|`)
}

func TestWhyAddsTheProblemsThatConcernItsSubjectsAndTellsNoneTwice(t *testing.T) {
	s := newScene()
	s.built("node2") // which Slurm does not want
	wantMatch(t, problemLines(s.why(t)), `^unknown_vm node2`)
	wantMatch(t, problemLines(s.why(t, "node2")), `^unknown_vm node2`)
	wantMatch(t, problemLines(s.why(t, "node1")), `^$`)

	s = newScene()
	s.stopsScaling()
	wantMatch(t, problemLines(s.why(t)), `^$`)
	s.built("node1")
	s.shows("node1", "idle+cloud", "")
	delete(s.Holds, "node1")
	wantMatch(t, problemLines(s.why(t, "node1")), `^cluster_hold .*would be replaced`)
}

func TestTheWorkspaceIsReadOnlyForAProblemThatNothingElseShows(t *testing.T) {
	record := health.Record{Problems: []health.Episode{{Code: health.IdleVM}}}
	if !lacksSome(nil, record) || lacksSome([]health.Problem{{Code: health.IdleVM}}, record) {
		t.Error("got the opposite")
	}
}

func TestStatusAndWhyShowEveryCodeOfHealthAtItsLevel(t *testing.T) {
	for _, code := range health.Codes() {
		found := []health.Problem{{Code: code, Cause: noQuota, Since: minute(-1)}}
		q := &inquiry{view: newScene().view, problems: found, aboutAll: true}
		fails := code.Row().Level != health.Warning || code.Row().Effect == health.Stops
		for _, shown := range [][]Problem{q.word(found), q.untoldProblems(Why{}, nil, nil)} {
			if len(shown) != 1 || shown[0].Code != Code(code) || (shown[0].Level == Fail) != fails {
				t.Errorf("%s gives %+v", code, shown)
			}
		}
	}
}
