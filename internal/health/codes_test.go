package health

import (
	"regexp"
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

// finds adds a finder for the length of the test.
func finds(t *testing.T, p Problem) {
	before := causeFinders
	t.Cleanup(func() { causeFinders = before })
	causeFinders = append(slices.Clip(before), func(*check) []Problem { return []Problem{p} })
}

func TestEveryCodeHasARowThatSaysWhetherItIsSent(t *testing.T) {
	declared := regexp.MustCompile(`(?m)^\t\w+ +(Code = "|= Code\()`).FindAllString(golden.Read(t, "codes.go"), -1)
	if len(declared) != len(rows) {
		t.Errorf("%d codes, and %d rows", len(declared), len(rows))
	}
	for code, row := range rows {
		if (row.Title == "") == (row.NotSent == "") {
			t.Errorf("%s has the title %q, and is not sent because %q", code, row.Title, row.NotSent)
		}
	}
}

// Packages diagnose, doctor and metrics each test that they show every code.
func TestEveryRowThatIsFoundIsReportedCountedAndSentAsItSays(t *testing.T) {
	for code, row := range rows {
		t.Run(string(code), func(t *testing.T) {
			finds(t, Problem{Code: code, Cause: fault.New(fault.Unknown, "it is so")})
			s := newSite()
			s.pass(1)
			if s.find(code) == nil || s.Report.Record.Count(code) != 1 {
				t.Errorf("got %+v", s.Report)
			}
			sent := slices.ContainsFunc(s.Report.Notices, func(n Notice) bool {
				return n.Title == row.Title && (n.Grace > 0) == (row.Patient || code == UnmetOrder)
			})
			if sent != (row.NotSent == "") {
				t.Errorf("the notices are %+v", s.Report.Notices)
			}
		})
	}
}

func TestANewCauseIsOneRowAndOneFinder(t *testing.T) {
	const code Code = "on_fire"
	rows[code] = Row{Level: Failure, Cause: plain("it is on fire"), Next: "put out {nodes}", Title: "nodes are on fire"}
	defer delete(rows, code)
	finds(t, Problem{Code: code, Nodes: hostlist.Of("node1")})
	s := newSite()
	s.pass(1)
	if p := s.find(code); p == nil || p.Text() != "it is on fire" || p.Level() != Failure {
		t.Errorf("got %+v", p)
	}
	if n := s.Report.Notices; len(n) != 1 || n[0].Title != "nodes are on fire" || n[0].Cause.Next != "put out node1" {
		t.Errorf("got %+v", n)
	}
	if !slices.Contains(Codes(), code) {
		t.Errorf("the codes are %v", Codes())
	}
}
