package health

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

func TestThreeJobsThatGiveUpWithinAnHourAreAProblemForAnHour(t *testing.T) {
	for _, c := range []struct {
		minutesAgo []time.Duration
		want       int
	}{
		{[]time.Duration{0, 1}, 0},
		{[]time.Duration{0, 30, 60}, 3},
		{[]time.Duration{0, 30, 61}, 0},
		{[]time.Duration{59, 60, 61, 62, 300}, 4},
		{[]time.Duration{60, 61, 62}, 0},
		{[]time.Duration{0, 50, 100, 101}, 3},
	} {
		s := newSite()
		s.Report.Record.GaveUp = map[cluster.JobID]GiveUp{}
		for i, ago := range c.minutesAgo {
			s.Report.Record.GaveUp[cluster.JobID(fmt.Sprint(i))] = GiveUp{At: s.Now.Add(-ago * time.Minute)}
		}
		s.pass(1)
		if p := s.find(JobsGaveUp); (p != nil) != (c.want > 0) || p != nil && len(p.Jobs) != c.want {
			t.Errorf("%d: got %+v, want %d jobs", c.minutesAgo, p, c.want)
		}
	}
}

func TestAnArrayOrAHeterogeneousJobGivesUpAsOne(t *testing.T) {
	s := newSite()
	for _, id := range []cluster.JobID{"7_1", "7_2", "7_3", "8+0", "8+1"} {
		s.submit(id, "node1")
	}
	s.play(script{300: cancel})
	if all := s.Report.Record.GaveUp; len(all) != 2 || all["7"].User != "ana" || all["8"].Hindered {
		t.Errorf("got %+v", all)
	}
}

func TestJobsThatAHoldKeptOutGiveUpFromTheirSubmissionOn(t *testing.T) {
	s := newSite()
	s.holds(holds.Hold{Reason: reason.Reason{Cause: noQuota, Ends: reason.ByHand}})
	s.job(cluster.Pending, "ReqNodeNotAvail")
	job := s.Jobs.Value[0]
	job.End, s.Jobs.Value = time.Time{}, nil
	for _, job.ID = range []cluster.JobID{"1", "2", "3"} {
		s.Jobs.Value = append(s.Jobs.Value, job)
	}
	s.play(script{300: cancel})
	p := s.find(JobsGaveUp)
	evidence := []string{
		"3 of them waited because nodes could not start; slurm-tfe history --failures says why",
		"the node* nodes take about 5m to start",
	}
	if p == nil || p.Cause.Text != "they had waited 5m for their nodes" || !slices.Equal(p.Cause.Evidence, evidence) {
		t.Errorf("got %+v", p)
	}
}
