package agent_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// newSiteWithSlurm returns a site with a real slurmctld, on which node1 is up.
func newSiteWithSlurm(t *testing.T) *site {
	t.Parallel()
	need.Programs(t, "slurmctld", "slurmd", "sinfo")
	l, err := lab.Start(t.Context(), lab.Options{
		NoHooks: true, Settings: map[string]string{"log_file": "log"},
		Workspace: workspace.Options{Pool: []string{"node1"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	s := &site{t: t, dir: l.Path("etc"), ws: l.Workspace, store: journal.NewStore(l.Path("state/slurm-tfe"))}
	t.Cleanup(func() { s.must(l.Close()) })
	s.await("node1 is up", func() bool { return strings.HasPrefix(l.Node(t.Context(), "node1"), "idle+cloud|") })
	return s
}

// ask returns the question of a reconcile with the flags as the follower reads it, and a way to wait for the answer.
func (s *site) ask(flags map[config.Key]string) (message []byte, answer func() journal.Answer) {
	cfg, own := s.settings(flags)
	q, pipe, err := s.store.NewQuestion(cfg.Place())
	s.must(err)
	s.t.Cleanup(pipe.Close)
	message, _ = json.Marshal(agent.Handoff{Question: &q, Config: own})
	return message, func() journal.Answer {
		s.await("the answer comes", func() bool { return len(pipe.Messages) > 0 })
		a, ok := q.Read(<-pipe.Messages)
		if !ok {
			s.t.Fatalf("the answer is for another question: %+v", a)
		}
		return a
	}
}

// reconcile starts a follower for one question, and returns the answer and the journal once that has ended.
func (s *site) reconcile(flags map[config.Key]string) (journal.Answer, journal.Journal) {
	s.t.Helper()
	question, answer := s.ask(flags)
	s.start(s.process(), question)
	s.must(s.finish())
	j, err := s.store.Load()
	s.must(err)
	return answer(), j
}

func TestAComparisonAlsoClaimsThePoolAndRecordsTheUsageAndTheDates(t *testing.T) {
	s := newSiteWithSlurm(t)
	expires := time.Now().AddDate(1, 0, 0).Truncate(time.Second)
	s.ws.Edit(func(ws *workspace.Settings) { ws.TokenExpires = expires })
	a, j := s.reconcile(nil)
	if a.Failure != nil || !a.VMs.Value.Has("node1") || a.Contact.IsZero() || !j.Service.Dates.Token.Equal(expires) {
		t.Errorf("the answer is %+v, and the dates are %+v", a, j.Service.Dates)
	}
	ledger, err := usage.Store(s.path("../state/slurm-tfe")).Load(usage.Since(time.Hour, time.Now()))
	s.must(err)
	if len(ledger.Lives) != 1 || ledger.Compared <= 0 {
		t.Errorf("the usage is %+v", ledger)
	}

	s.reconcile(nil)
	if claims := s.ws.Requests("PATCH"); len(claims) != 1 {
		t.Errorf("the claim was written by %v", claims)
	}
}

func TestAComparisonThatFailsAsksForNoDates(t *testing.T) {
	s := newSiteWithSlurm(t)
	s.ws.Edit(func(ws *workspace.Settings) { ws.Token = "another" })
	question, answer := s.ask(nil)
	s.start(s.process(), question) // it stays, because the cluster is now held
	if a := answer(); a.Failure == nil || len(s.ws.Requests("account")) > 0 {
		t.Errorf("the answer is %+v, after %v", a, s.ws.Requests(""))
	}
}

func TestAQuestionForAMistypedWorkspaceLeavesTheJournalAsItWas(t *testing.T) {
	s := newSiteWithSlurm(t)
	s.reconcile(nil)
	mistyped, mistypedAnswer := s.ask(map[config.Key]string{config.KeyWorkspace: "ws-Mistyped"})
	right, rightAnswer := s.ask(nil)
	asked := len(s.ws.Requests("account"))
	s.start(s.process(), append(mistyped, right...))
	if first, second := mistypedAnswer(), rightAnswer(); first.Failure == nil || second.Failure != nil {
		t.Errorf("the answers are %+v and %+v", first, second)
	}
	if len(s.ws.Requests("account")) > asked {
		t.Error("what was known of the workspace was forgotten")
	}
}

func TestAQuestionsSettingsServeAllTheWorkThoughTheOneBeforeIsRefused(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	s.stop()
	s.must(s.finish())
	s.ws.ClearFaults()
	refused, refusal := s.ask(map[config.Key]string{config.KeyWorkspace: "ws-Another"})
	accepted, _ := s.ask(map[config.Key]string{"extra_targets": "disk.scratch"})
	s.start(s.process(), append(refused, accepted...))
	if a := refusal(); a.Failure == nil || !strings.Contains(a.Failure.Text, "the work on n1 is for "+workspace.ID) {
		t.Errorf("the answer is %+v", a)
	}
	s.must(s.finish())
	if runs := s.ws.Runs(); len(runs) != 1 || !slices.Contains(runs[0].Targets, "disk.scratch") {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestAFollowerThatCannotWorkTellsEachWhoAsksWhy(t *testing.T) {
	s := newSite(t)
	s.configure(workspace.ID, "''")
	first, firstAnswer := s.ask(nil)
	second, secondAnswer := s.ask(nil)
	s.start(s.process(), append(first, second...))
	for _, a := range []journal.Answer{firstAnswer(), secondAnswer()} {
		if a.Failure == nil || !strings.Contains(a.Failure.Text, "no API token") {
			t.Errorf("got %+v", a)
		}
	}
}
