package usage_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// The release of format 1 wrote the files in format1-week, with the reports and the jobs beside them. They have a
// break, a new price, a month's end and the end of daylight saving. At their last look, two VMs were busy.
var lastLookOfTheWeek = time.Date(2030, 11, 5, 7, 56, 0, 0, toronto)

func sceneOfTheWeek(t *testing.T) *scene {
	s := &scene{
		t: t, Cluster: priced(prices{"cpu1": 0.25, "cpu2": 0.35, "gpu1": 3.06}), store: usage.Store(t.TempDir()),
		Look:   usage.Look{At: lastLookOfTheWeek},
		states: map[hostlist.Name]string{"cpu1": busy, "cpu2": busy}, vms: hostlist.Of("cpu1", "cpu2"),
	}
	must(t, os.CopyFS(string(s.store), os.DirFS("testdata/format1-week")))
	return s
}

func readJSON[T any](s *scene, file string) (value T) {
	must(s.t, json.Unmarshal([]byte(s.read(file)), &value))
	return value
}

func (s *scene) wantReportOfFormat1(name string, span usage.Span) {
	s.t.Helper()
	got := s.reportOn(span)
	got.ShareOut(s.Cluster, readJSON[jobs](s, "jobs.json"), usage.Account)
	same(s.t, name, "", cmp.Diff(readJSON[usage.Report](s, "report-"+name+".json"), got,
		cmpopts.IgnoreUnexported(usage.Report{}), cmpopts.IgnoreFields(usage.Share{}, "JobHours"),
		cmpopts.IgnoreFields(usage.Kind{}, "Advice"), cmpopts.EquateApprox(0, 0.00011)))
}

func TestFormat1GivesTheFiguresThatItAlwaysGave(t *testing.T) {
	s := sceneOfTheWeek(t)
	for range 2 { // before the upgrade's first look, and after
		s.wantReportOfFormat1("october", monthOf(s.At.AddDate(0, -1, 0)))
		s.wantReportOfFormat1("november", monthOf(s.At))
		s.wantReportOfFormat1("30h", usage.Since(30*time.Hour, s.At.Add(4*time.Minute)))
		s.compare()
	}
	s.charge(prices{"cpu1": 99}, 999)
	s.compare()
	s.wantReportOfFormat1("october", monthOf(lastLookOfTheWeek.AddDate(0, -1, 0)))
}

func TestAMonthThatSpansTheUpgradeAddsUp(t *testing.T) {
	s := sceneOfTheWeek(t)
	before := readJSON[usage.Report](s, "report-november.json")
	s.wait(6)
	delete(s.vms, "cpu2")
	s.compare()
	s.wait(54)
	s.destroy("cpu1")
	s.live("gpu1", 45)
	r := s.reportOn(monthOf(s.At))
	r.ShareOut(s.Cluster, readJSON[jobs](s, "jobs.json"), usage.Account)
	var shares float64
	for _, share := range r.Shares {
		shares += *share.Cost
	}
	cost := usage.Round(*before.Cost+0.25+0.035+3.06, usage.Decimals)
	same(t, "hours, cost, shares and hours not observed",
		[]float64{r.Hours.Total, *r.Cost, usage.Round(shares, usage.Decimals), r.NotObservedHours},
		[]float64{before.Hours.Total + 2.1, cost, cost, 0})
}

func TestALongBreakBeforeTheUpgradeAddsNothingToItsMonth(t *testing.T) {
	s := sceneOfTheWeek(t)
	want := readJSON[usage.Report](s, "report-november.json").Cost
	s.At = s.At.AddDate(0, 1, 0)
	for range 2 {
		same(t, "cost", s.reportOn(monthOf(lastLookOfTheWeek)).Cost, want)
		s.compare()
	}
	same(t, "the break", s.reportOn(monthOf(s.At)).NotObserved, []usage.Span{{monthOf(s.At).From, s.At}})
}

// The fixture has every field. That of a released format is never edited.
func TestFormat1OpensWholeAndTakesTheFirstPrice(t *testing.T) {
	s := &scene{t: t, Cluster: priced(prices{"cpu1": 2}), store: "testdata/format1"}
	s.At = noon.Add(time.Hour)
	r := s.report()
	k := r.Kinds[0]
	same(t, "hours", k.Hours, usage.Hours{PoweredDown: 0.1, Booting: 0.2, Busy: 24.3, Idle: 0.4, Total: 25})
	same(t, "counts", []int{k.ColdStarts, int(k.MedianWait), k.Failures, k.IdleGaps}, []int{3, 172, 1, 2})
	same(t, "cost", *r.Cost, 50)
	same(t, "the break", r.NotObserved[1], usage.Span{From: noon.Add(-60 * time.Hour), To: noon})
}
