package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/doctor"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

// onTerminal returns what is printed on a terminal of 100 columns.
func onTerminal(show func(*screen)) string {
	var page strings.Builder
	show(&screen{Writer: &page, width: 100})
	return page.String()
}

func TestTheScreensOfDoctor(t *testing.T) {
	checkup := doctor.Checkup{Settings: []config.Shown{
		{Key: "token", Value: "[redacted]", Origin: "/etc/slurm/env.secrets:1, TFE_TOKEN"},
		{Key: "hold_off", Value: "5m0s", Origin: config.Default},
	}}
	for code := range strings.FieldsSeq(
		"settings workspace permissions queue pool claim guard plan_log addresses credentials runs slurm slurm_conf " +
			"programs files timer") {
		checkup.Findings = append(checkup.Findings,
			diagnose.Finding{Code: diagnose.Code(code), Level: diagnose.OK, Text: "it is right"})
	}
	checkup.Findings = append(checkup.Findings,
		diagnose.Finding{Code: "timeouts", Level: diagnose.Unknown, Text: "no node has come up yet"},
		diagnose.Finding{Code: "notify", Level: diagnose.Advice, Text: "nobody is told", Next: "set notify_email"},
		diagnose.Finding{Code: "token_file", Level: diagnose.Warn, Text: "any user can read it", Next: "run chmod"})
	golden.Check(t, "doctor.txt", onTerminal(func(out *screen) { printCheckup(out, checkup, false) }))
	golden.Check(t, "doctor.verbose.txt", onTerminal(func(out *screen) { printCheckup(out, checkup, true) }))

	for _, key := range []string{"ResumeProgram", "SuspendProgram"} {
		checkup.Findings = append(checkup.Findings, diagnose.Finding{
			Code: "programs", Level: diagnose.Fail, Text: "slurm.conf has no " + key, Next: "run slurm-tfe init",
		})
	}
	golden.Check(t, "doctor.failing.txt", onTerminal(func(out *screen) { printCheckup(out, checkup, false) }))
}

func TestTheScreensOfHistory(t *testing.T) {
	cfg := &config.Config{}
	cfg.StateDir = t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		eight := time.Date(2027, time.January, 12, 8, 0, 0, 0, time.Local)
		time.Sleep(time.Until(eight.Add(time.Hour)))
		var j journal.Journal
		tell := func(minute time.Duration, kind event.Kind, name hostlist.Name, e event.Event) {
			e.At, e.Kind = eight.Add(minute*time.Minute), kind
			if name != "" {
				e.Nodes = hostlist.Of(name)
			}
			if kind == event.Requested {
				e.Request = event.RequestID(name)
			} else if kind.Outcome() != "" {
				e = e.Ending(event.RequestID(name), nil)
			}
			j.Record(e)
		}
		resume := event.Event{Verb: pool.Resume, Text: "resume"}
		suspend := event.Event{Verb: pool.Suspend, Text: "suspend"}
		refusal := event.Event{Text: "the plan would erase a volume", Run: "run-2", Next: "revert the change"}
		tell(0, event.Requested, "node1", resume)
		tell(0, event.RunQueued, "node1", event.Event{Text: "resume node1", Run: "run-1"})
		tell(2, event.RunEnded, "node1", event.Event{Text: "applied", Run: "run-1"})
		tell(2, event.Built, "node1", event.Event{Text: "it has its VM", Run: "run-1"})
		tell(5, event.Ready, "node1", event.Event{
			Text: "slurmd has registered", Timing: event.Timing{Apply: 120, Boot: 180},
		})
		tell(10, event.Requested, "node2", resume)
		tell(11, event.RunStopped, "node2", refusal)
		tell(11, event.Stopped, "", refusal)
		tell(11, event.Failed, "node2", refusal)
		tell(12, event.Requested, "node2", suspend)
		tell(12, event.Off, "node2", event.Event{Text: "powered down"})
		tell(30, event.Restarted, "", event.Event{Text: "run-3 has succeeded"})
		tell(40, event.Requested, "node1", suspend)
		tell(41, event.Destroyed, "node1", event.Event{Text: "its VM is gone", Run: "run-4"})
		tell(41, event.Off, "node1", event.Event{Text: "powered down"})
		if _, err := journal.NewStore(cfg.StateDir).Save(j); err != nil {
			t.Fatal(err)
		}
		if err := journal.NewStore(cfg.StateDir).SaveHealth(health.Record{
			Lost: map[cluster.JobID]health.Loss{
				"8": {At: eight.Add(11 * time.Minute), User: "ana", Nodes: hostlist.Of("node2")},
			},
			GaveUp: map[cluster.JobID]health.GiveUp{
				"9": {At: eight.Add(20 * time.Minute), User: "ben", Kind: "node", Waited: 5 * time.Minute},
			},
			Waits: health.Waits{Latest: map[hostlist.Kind][]health.Sample{"node": {{Took: 325 * time.Second}}}},
		}); err != nil {
			t.Fatal(err)
		}
		for _, flag := range []string{"", ".failures", ".verbose"} {
			history, err := diagnose.Open(cfg, nil).History(diagnose.Selection{Failures: flag == ".failures"})
			if err != nil {
				t.Fatal(err)
			}
			golden.Check(t, "history"+flag+".txt", onTerminal(func(out *screen) {
				printHistory(out, history, flag == ".failures", flag == ".verbose")
			}))
		}
	})
}

func TestTheScreenOfWhy(t *testing.T) {
	group := func(id cluster.JobID, state cluster.JobState, reason string, f ...diagnose.Finding) diagnose.JobGroup {
		return diagnose.JobGroup{
			IDs: []cluster.JobID{id}, Explanation: diagnose.Explanation{State: state, Reason: reason, Findings: f},
		}
	}
	held := diagnose.Finding{
		Level: diagnose.Fail, Nodes: hostlist.Of("gpu1", "gpu2"), Text: "drained after a failure",
		Evidence: []string{"the cause: Quota exceeded"}, Next: "run slurm-tfe recover gpu[1-2]",
	}
	building := group("7", cluster.Configuring, "None", diagnose.Finding{
		Level: diagnose.Warn, Nodes: hostlist.Of("node1"), Text: "run-1 is building it (applying)",
	})
	building.Start.Text = "at about 08:07 (in 7 minutes)"
	requeued := diagnose.Finding{Level: diagnose.Warn, Text: "it was requeued"}
	why := diagnose.Why{
		Groups: []diagnose.JobGroup{
			building, group("8_[1-9]", cluster.Pending, "BeginTime", requeued, held),
			group("9", cluster.Pending, "ReqNodeNotAvail", held),
		},
		Nodes: []diagnose.Finding{{Level: diagnose.Fail, Nodes: hostlist.Of("gpu3"), Text: held.Text}},
		Problems: []diagnose.Problem{{Finding: diagnose.Finding{
			Level: diagnose.Warn, Nodes: hostlist.Of("node2"), Text: "its VM is billed, and runs no job",
		}}},
		Unknown: []diagnose.Gap{{Source: "journal", Reason: "only an administrator can read it"}},
	}
	golden.Check(t, "why.txt", onTerminal(func(out *screen) { printWhy(out, why) }))
}
