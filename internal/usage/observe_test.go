package usage_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestALifeCountsWholeThoughNoTimerRuns(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 45)
	k := s.report().Kinds[0]
	same(t, "hours", k.Hours, usage.Hours{Booting: 0.05, Busy: 0.75, Idle: 0.1667, PoweredDown: 0.0333, Total: 1})
	same(t, "cold starts and their wait", []float64{float64(k.ColdStarts), k.MedianWait}, []float64{1, 240})
}

func TestALifeThatNoLookSawIsTakenFromTheJournal(t *testing.T) {
	s := newScene(t, noon)
	s.noteRun(hostlist.Of("cpu1"), nil)
	s.wait(30)
	s.noteRun(nil, hostlist.Of("cpu1"))
	s.wait(600)
	for range 2 {
		must(t, s.store.Record(s.Cluster, s.Look)) // Slurm does not answer
	}
	same(t, "cost", *s.report().Cost, 30)
}

func TestAVMCountsUntilNowAndAStoppedTimerIsTold(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.wait(11)
	same(t, "stopped", s.report().Stopped, time.Time{})
	s.wait(49)
	same(t, "stopped", s.report().Stopped, noon)
	same(t, "cost", *s.report().Cost, 60)
	same(t, "the budget's cost", s.load(monthOf(noon)).Month(s.Cluster, 1, s.At).Cost, 60)
}

func TestAVMThatJoinsBeforeItsRunEndsCountsFromThen(t *testing.T) {
	s := newScene(t, noon)
	s.State.Records, s.State.Traces = vm.Records{"cpu1": {Standing: vm.InUse}}, map[hostlist.Name]vm.Trace{"cpu1": {}}
	s.spend("cpu1", busy, 5)
	s.noteRun(hostlist.Of("cpu1"), nil)
	s.spend("cpu1", busy, 55)
	same(t, "hours", s.report().Hours, usage.Hours{Busy: 1, Total: 1})
}

func TestAnOrphanCountsAndAStaticNodeOnlyIfItIsInThePool(t *testing.T) {
	s := newScene(t, noon)
	s.vms.Add("cpu1")
	s.compare()
	s.wait(60)
	same(t, "hours", s.report().Hours, usage.Hours{PoweredDown: 1, Total: 1})
	s.Seen.Pool = snapshot.Learn(hostlist.Of("static1"), nil)
	s.compare()
	s.wait(60)
	same(t, "hours", s.report().Hours, usage.Hours{PoweredDown: 2, Busy: 1, Total: 3})
}

func TestAResourceListThatLagsOrShowsAVanishedVMBringsNoneBack(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 45)
	s.vms.Add("cpu1")
	s.wait(1)
	s.compare()
	s.wait(10)
	s.State.VanishedVMs = hostlist.Of("cpu1")
	s.compare()
	s.wait(10)
	same(t, "cost", *s.report().Cost, 60)
}

func TestAVMThatOthersDestroyCountsForAsLongAsItWasKnownToExist(t *testing.T) {
	for unseen, want := range map[time.Duration]float64{1: 31, 600: 30} {
		s := newScene(t, noon)
		s.build("cpu1")
		s.wait(30)
		s.compare()
		s.wait(unseen)
		s.turn()
		delete(s.vms, "cpu1")
		s.compare()
		s.wait(60)
		same(t, "cost", *s.report().Cost, want)
	}
}

func TestAVMThatLeavesTheStateCountsUntilAPersonHasLooked(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	delete(s.vms, "cpu1")
	s.State.Traces = map[hostlist.Name]vm.Trace{"cpu1": {}}
	s.wait(5)
	s.compare()
	s.State.Traces, s.State.Untracked = nil, map[hostlist.Name]time.Time{"cpu1": s.At}
	s.wait(5)
	s.compare()
	s.State.Untracked = nil
	s.wait(5)
	s.compare()
	s.wait(60)
	same(t, "cost", *s.report().Cost, 15)
}

func TestEachRunAndEventCountsOnceEvenIfTheClockIsSetBack(t *testing.T) {
	s := newScene(t, noon)
	s.wait(120)
	s.noteEvent(event.Failed, "cpu2", 0)
	s.live("cpu1", 45)
	s.wait(-170)
	s.noteEvent(event.Failed, "cpu2", 0)
	s.live("cpu1", 15)
	s.wait(600)
	s.compare()
	k := s.report().Kinds[0]
	same(t, "cost, starts and failures", []int{int(*k.Cost), k.ColdStarts, k.Failures}, []int{90, 2, 2})
}

func TestSlurmSaysWhenAJobEndedThatNoLookSaw(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.spend("cpu1", busy, 60)
	s.LastBusy = map[hostlist.Name]time.Time{"cpu1": noon.Add(15 * time.Minute)}
	s.spend("cpu1", idle, 0)
	same(t, "hours", s.report().Hours, usage.Hours{Busy: 0.25, Idle: 0.75, Total: 1})

	s.LastBusy["cpu1"] = s.At
	s.spend("cpu1", idle, 1)
	same(t, "idle gaps after a short job", s.report().Kinds[0].IdleGaps, 1)
}

func TestDaysAreLocalOnesWhateverTheirLength(t *testing.T) {
	for _, c := range []struct {
		zone, date string
		hours      float64
	}{
		{"America/Toronto", "2030-03-10", 23}, {"America/Toronto", "2030-11-03", 25},
		{"America/Santiago", "2030-09-08", 23}, {"America/Santiago", "2030-04-06", 25},
		{"Asia/Kolkata", "2030-03-10", 24}, {"Australia/Lord_Howe", "2030-10-06", 23.5},
	} {
		zone, err := time.LoadLocation(c.zone)
		must(t, err)
		date, _ := time.ParseInLocation(time.DateTime, c.date+" 12:00:00", zone)
		s := newScene(t, date.AddDate(0, 0, -2).UTC())
		s.build("cpu1")
		s.At = date.AddDate(0, 0, 1)
		days := s.report().Days
		same(t, c.zone, days[len(days)-2], usage.Day{
			Date: usage.Date(c.date), Hours: usage.Hours{Booting: c.hours, Total: c.hours}, Cost: new(60 * c.hours),
		})
	}
}

func TestSinceStartsWithAWholeHourOrDay(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.At = noon.Add(5*day + 30*time.Minute)
	for since, want := range map[time.Duration]float64{12 * time.Hour: 12.5, 3 * day: 84.5, 30 * day: 120.5} {
		same(t, since.String(), s.reportOn(usage.Since(since, s.At)).Hours.Total, want)
	}
}
