package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

func (s *site) path() string { return filepath.Join(s.dir, fileName) }

func TestTheRecordOfTheFirstReleaseOpensWhole(t *testing.T) {
	s := newSite(t)
	old, err := os.ReadFile("testdata/first-release.json")
	if err := cmp.Or(err, os.WriteFile(s.path(), old, 0o600)); err != nil {
		t.Fatal(err)
	}
	if Failures(s.dir)[Webhook] == nil {
		t.Error("the webhook's failure is lost")
	}
	s.State.ClusterHold = &holds.ClusterHold{Cause: unsafe, Since: s.Now}
	s.Now = s.Now.Add(2 * time.Hour)
	s.pass(time.Minute).got(Mail, "Ended | billed | a1")
	s.got(Webhook, "Ended | billed", "Problem | gpu1", "Problem | deletes a volume")
}

func TestTheRecordIsNotWrittenWhileNothingChanges(t *testing.T) {
	s := newSite(t)
	s.Failure = expired
	before, _ := os.ReadFile(s.pass(time.Minute).path())
	after, _ := os.ReadFile(s.pass(time.Hour).path())
	if len(before) == 0 || !bytes.Equal(before, after) {
		t.Errorf("it was\n%s\nand is\n%s", bytes.TrimSpace(before), bytes.TrimSpace(after))
	}
}

func TestARecordPastItsLimitIsRefusedAndKept(t *testing.T) {
	s := newSite(t)
	if err := cmp.Or(os.WriteFile(s.path(), nil, 0o600), os.Truncate(s.path(), 1<<40)); err != nil {
		t.Fatal(err)
	}
	if err := CheckRecord(s.dir); err == nil || !strings.Contains(err.Error(), "limit of 32 MB") {
		t.Errorf("got %v", err)
	}
	s.Failure = expired
	s.pass(time.Hour).got(Mail, "Problem")
	if info, err := os.Stat(s.path()); err != nil || info.Size() != 1<<40 {
		t.Errorf("the file is now %+v: %v", info, err)
	}
}

func TestTheEndOfAProblemTellsItsLengthAndItsJobs(t *testing.T) {
	s := newSite(t)
	job := func(id cluster.JobID, state cluster.JobState) cluster.JobRecord {
		return cluster.JobRecord{Job: cluster.Job{ID: id, State: state, Nodes: hostlist.Of("node1")}, End: s.Now}
	}
	s.State.ClusterHold = &holds.ClusterHold{Cause: unsafe, Since: s.Now}
	s.Nodes = snapshot.Learn(cluster.Nodes{"node1": {Flags: cluster.Cloud | cluster.PoweringUp}}, nil)
	s.Jobs = snapshot.Learn([]cluster.JobRecord{job("1", cluster.Configuring), job("2", cluster.Configuring)}, nil)
	s.pass(time.Hour)
	s.Jobs.Value = []cluster.JobRecord{job("1", "NODE_FAIL"), job("3", cluster.Configuring)}
	s.pass(30*time.Minute).got(Mail, "scaling has stopped", "Problem | job 1 has ended")
	s.State.ClusterHold, s.Jobs.Value = nil, nil
	s.pass(time.Hour).got(Mail, "Ended | It lasted 1h30m; 3 jobs waited, and 1 was lost.")
	s.pass(day).got(Mail)
}

func TestTheBudgetIsToldOnceForEachStageOfEachMonth(t *testing.T) {
	s := newSite(t)
	days := func(n int) *site {
		for range n {
			s.pass(time.Minute).Now = s.Now.Add(day)
		}
		return s
	}
	s.Month = health.Month{Name: "2027-01", Cost: 900, Budget: 2000, Warned: s.Now}
	for _, forecast := range []float64{2500, 1900, 2600} {
		s.Month.Forecast = forecast
		days(2)
	}
	s.got(Mail, "going to pass the budget | 900.00 | 2500.00 | usage --month 2027-01")
	s.Month.Cost, s.Month.Passed = 2100, s.Now
	days(10).got(Mail, "has passed the budget | 2100.00")
	s.Month = health.Month{Name: "2027-02", Budget: 2000}
	days(20).got(Mail)
	s.Month.Passed = s.Now
	days(40).got(Mail, "has passed the budget")
}

func TestAPasswordThatAnEarlierReleaseRecordedIsNotSentOrKept(t *testing.T) {
	s := newSite(t)
	s.Failure = expired
	record, _ := os.ReadFile(s.pass(time.Minute).path())
	old := bytes.ReplaceAll(record, []byte(`"text":"`), []byte(`"text":"https://al:hunter2@git.example/m `))
	if err := os.WriteFile(s.path(), old, 0o600); err != nil {
		t.Fatal(err)
	}
	s.got(Mail, "Problem")
	s.Failure = nil
	record, _ = os.ReadFile(s.pass(time.Minute).path())
	if bytes.Contains(record, []byte("hunter2")) {
		t.Errorf("the record is %s", bytes.TrimSpace(record))
	}
	s.pass(time.Hour).got(Mail, "Ended | https://git.example/m")
}

func TestWhatAStopLeavesBehindIsNoNewProblemUntilScalingHasHadTimeToCatchUp(t *testing.T) {
	off := fault.New(fault.Settings, "power saving is off")
	for name, stop := range map[string]func(*site){
		"power saving": func(s *site) { s.BadPrograms = []*fault.Cause{off} },
		"the token":    func(s *site) { s.State.ClusterHold = &holds.ClusterHold{Cause: expired, Since: s.Now} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Nodes = snapshot.Learn(cluster.Nodes{"node1": {Flags: cluster.Cloud | cluster.PoweringUp}}, nil)
			job := cluster.Job{ID: "1", State: cluster.Configuring, Nodes: hostlist.Of("node1")}
			s.Jobs = snapshot.Learn([]cluster.JobRecord{{Job: job}}, nil)
			stop(s)
			s.pass(time.Hour).got(Mail, "Problem")
			s.BadPrograms, s.State.ClusterHold = nil, nil
			s.pass(20 * time.Minute).got(Mail)
			s.Jobs.Value = nil
			s.pass(time.Hour).got(Mail, "Ended")
		})
	}
}

func TestWhatWasToldBeforeCausesHadIdsIsNotSentAgain(t *testing.T) {
	s := newSite(t)
	told := golden.Read(t, "testdata/before-cause-ids.json")
	clocks := golden.Read(t, "testdata/before-cause-ids-health.json")
	err := cmp.Or(os.WriteFile(s.path(), []byte(told), 0o600), json.Unmarshal([]byte(clocks), &s.record))
	if err != nil {
		t.Fatal(err)
	}
	s.State.ClusterHold = &holds.ClusterHold{Cause: unsafe, Since: s.Now}
	s.State.Holds = map[hostlist.Name]holds.Hold{"gpu1": {Reason: reason.Reason{Cause: noQuota}, Kind: "gpu"}}
	s.Nodes = snapshot.Learn(cluster.Nodes{"node1": {Flags: cluster.Cloud | cluster.PoweringUp}}, nil)
	job := cluster.Job{ID: "1", State: cluster.Configuring, Nodes: hostlist.Of("node1")}
	s.Jobs = snapshot.Learn([]cluster.JobRecord{{Job: job}}, nil)
	s.Now = s.Now.Add(time.Hour)
	s.pass(time.Hour).got(Mail)
	s.Now = s.Now.Add(day)
	s.pass(time.Minute).got(Mail, "Reminder | gpu* nodes cannot start", "Reminder | job 1 has waited too long")
}
