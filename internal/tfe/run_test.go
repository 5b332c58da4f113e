package tfe

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestARunThatAPolicyStopsWaitsForAnOverride(t *testing.T) {
	for status, named := range map[string]string{
		workspace.SentinelCheck: "", workspace.OPAPolicy: "no-gpus", workspace.TerraformPolicy: "no-gpus",
	} {
		t.Run(status, func(t *testing.T) {
			s := newSite(t, workspace.Options{})
			s.ws.Edit(func(s *workspace.Settings) {
				s.PolicyStops, s.Policy = true, workspace.Policy{Name: "no-gpus", Status: status}
			})
			run := s.start("node2", "", "node[1-2]")
			stop := terraform.Blocker{Kind: terraform.PolicyStop, By: string(run.ID), Policies: named}
			wantEqual(t, s.reach(run, status), terraform.RunState{
				ID: run.ID, Status: terraform.Status(status), Discardable: true, Blocker: stop,
			})
			wantEqual(t, s.cost(func() { s.reach(run, status) }), 1)
			wantEqual(t, s.reach(s.start("node3", "", "node[1-3]"), "pending").Blocker, stop)
			s.ws.Confirm(string(run.ID))
			wantEqual(t, s.reach(run, "planned").Blocker.Blocks(), false)
		})
	}
}

func TestARunThatAPolicyForbidsIsReportedWithItsName(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) {
		s.PolicyStops, s.Policy = true, workspace.Policy{Name: "no-gpus", Status: workspace.HardPolicy}
	})
	run := s.start("node2", "", "node[1-2]")
	run.Status = s.reach(run, "errored").Status
	wantError(t, must(s.Report(t.Context(), run)).Other, fault.Configuration, "forbids the run: no-gpus")
}

func TestARunWhoseReplyWasLostIsFoundReadyToConfirm(t *testing.T) {
	s := newSite(t, workspace.Options{})
	run := s.start("node2", "", "node[1-2]")
	want := s.reach(run, "planned")
	for range 2 { // in the run list, and then as the current run
		wantEqual(t, must(s.FindRun(t.Context(), terraform.Run{Mark: run.Mark, Guarded: true})), want)
	}
}

func TestARunWithNoWorkerBlocksItselfAndThoseBehindIt(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) { s.NoWorker = true })
	first, second := s.start("node2", "", "node[1-2]"), s.start("node3", "", "node[1-3]")
	blocker := terraform.Blocker{Kind: terraform.NoWorker, By: string(first.ID)}
	wantEqual(t, s.reach(first, "plan_queued"), terraform.RunState{
		ID: first.ID, Status: "plan_queued", Blocker: blocker, Cancelable: true,
	})
	wantEqual(t, s.reach(second, "pending"), terraform.RunState{ID: second.ID, Status: "pending", Blocker: blocker})

	s.ws.Edit(func(s *workspace.Settings) { s.DiscardPending = true })
	s.ok(s.Discard(t.Context(), second.ID, ""))
	s.reach(second, "discarded")
	s.ok(s.Cancel(t.Context(), first.ID, ""))
	s.reach(first, "canceled")
}

func TestAPlanOnlyRunSaysThatItsSuccessBuiltNothing(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) { s.PlanOnly = true })
	run := s.start("node2", "", "node[1-2]")
	wantEqual(t, s.reach(run, "planned_and_finished").PlanOnly, true)
	wantEqual(t, must(s.Plan(t.Context(), run)).Counts.Add, 2)
}

func TestARunThatHasAppliedSaysWhen(t *testing.T) {
	s := newSite(t, workspace.Options{})
	run := s.start("node2", "", "node[1-2]")
	wantEqual(t, s.reach(run, "planned").Ended.IsZero(), true)
	s.ws.Confirm(string(run.ID))
	ended, runs := s.reach(run, "applied").Ended, s.ws.Runs()
	wantEqual(t, ended.Unix(), runs[len(runs)-1].Ended.Unix())
}

func TestAnActionIsSentOnceAndOneThatComesTooLateIsNoError(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) { s.ActionLag = time.Hour })
	run := s.start("node2", "", "node[1-2]")
	s.reach(run, "planned")
	s.ws.Inject(workspace.Fault{Match: "actions", Times: 1, Status: 502, LoseReply: true})
	wantError(t, s.Confirm(t.Context(), run.ID, "checked"), fault.Outage, "502")
	wantEqual(t, len(s.ws.Requests("actions")), 1)
	wantEqual(t, s.reach(run, "planned").Confirmable, true)

	s.ws.Confirm(string(run.ID))
	s.reach(run, "applied")
	s.ok(s.Discard(t.Context(), run.ID, "too late"))
	wantEqual(t, s.ws.Requests("discard")[0].Status, 409)

	s.ws.Edit(func(s *workspace.Settings) { s.ReadOnly = true })
	wantError(t, s.Confirm(t.Context(), run.ID, ""), fault.Forbidden, "the token may not apply")
}

func TestAFinishedRunThatIsGoneIsNotTakenForAMissingWorkspace(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) { s.ForgetRuns = true })
	wantEqual(t, s.reach(s.start("node1", "", "node1"), "planned_and_finished"), terraform.RunState{})
}

func TestADestroyRunIsSeenAnywhereInTheQueueAndAfterItsEnd(t *testing.T) {
	onEachEngine(t, workspace.Options{}, func(s site) {
		ours := s.start("node2", "", "node[1-2]")
		destroy := terraform.Run{ID: terraform.RunID(s.ws.PushDestroy())}
		s.reach(ours, "planned")
		for range 10 {
			var queue terraform.Queue
			cost := s.cost(func() { queue = must(s.Queue(s.t.Context())) })
			if cost > 2 || queue != (terraform.Queue{Destroying: destroy.ID, Waiting: "run-Lab0001"}) {
				s.t.Errorf("got %+v in %d requests", queue, cost)
			}
		}
		if listings := len(s.ws.Requests("GET workspaces/.*/runs")); listings == 10 {
			s.t.Error("every call listed the runs")
		}
		s.finish(ours, "applied")
		behind := s.start("node3", "", "node[1-3]")
		s.reach(destroy, "planned")
		blocker := terraform.Blocker{Kind: terraform.DestroyRun, By: string(destroy.ID)}
		wantEqual(s.t, s.reach(behind, "pending").Blocker, blocker)
		s.ws.Discard(string(behind.ID))

		s.finish(destroy, "applied")
		wantEqual(s.t, must(s.Queue(s.t.Context())), terraform.Queue{Applied: destroy.ID, Destroyed: destroy.ID})
		wantEqual(s.t, s.ws.ResourceID(s.ws.Shape().Volume(workspace.HomeVolume)), "")
		wantEqual(s.t, len(s.ws.Instances()), 0)
	})
}

const ourTitle, theirTitle = "Slurm resume n1 [slurm-tfe abcdefg234]", "[slurm-tfe rollout] add gpu nodes"

func TestOnlyARunWithOurMarkWaitsForUs(t *testing.T) {
	for title, want := range map[string]terraform.RunID{ourTitle: "r", theirTitle: "", "Add gpu nodes": ""} {
		run := Run{ID: "r", Message: title, Status: "planned", NeedsPerson: true, confirmable: true}
		wantEqual(t, withRuns(terraform.Queue{}, run).Waiting, want)
		wantEqual(t, run.has("abcdefg234"), want != "")
		wantEqual(t, run.has("abcdefg235"), false)
	}
}

func TestTheQueueGoesByTheNewestRunsThatChangedSomething(t *testing.T) {
	type queue = terraform.Queue
	applied, failed := Run{ID: "a", Status: terraform.Applied}, Run{ID: "a", Status: terraform.Errored}
	destroyed := Run{ID: "d", Destroy: true, Status: terraform.Applied}
	planOnly := Run{ID: "p", Speculative: true, Status: terraform.NoChanges}
	for name, c := range map[string]struct {
		newestFirst []Run
		want        queue
	}{
		"built again":     {[]Run{applied, destroyed}, queue{Applied: "a"}},
		"not built again": {[]Run{failed, destroyed}, queue{Applied: "d", Destroyed: "d"}},
		"ours":            {[]Run{{ID: "o", Status: applied.Status, Message: ourTitle}, applied}, queue{Applied: "a"}},
		"like ours":       {[]Run{{ID: "t", Status: applied.Status, Message: theirTitle}}, queue{Applied: "t"}},
		"ours, at work":   {[]Run{{ID: "o", Status: "planning", Message: ourTitle}}, queue{}},
		"no changes":      {[]Run{planOnly, {ID: "n", Status: terraform.NoChanges}}, queue{Applied: "n"}},
		"half destroyed":  {[]Run{{ID: "d", Destroy: true, Status: terraform.Errored}}, queue{Destroyed: "d"}},
		"discarded":       {[]Run{{ID: "d", Destroy: true, Status: "discarded"}}, queue{}},
		"only a plan":     {[]Run{{ID: "d", Destroy: true, Speculative: true, Status: "planning"}}, queue{}},
	} {
		got := withRuns(queue{}, c.newestFirst...)
		got.Untargeted = terraform.UntargetedRun{} // it has tests of its own
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestARunThatFailsOutsideTerraformIsReportedAsThat(t *testing.T) {
	for words, fail := range map[string]func(*workspace.Settings){
		"before Terraform starts": func(s *workspace.Settings) { s.CannotFetch = true },
		"after a plan":            func(s *workspace.Settings) { s.TaskFails = true },
	} {
		t.Run(words, func(t *testing.T) {
			s := newSite(t, workspace.Options{})
			s.ws.Edit(fail)
			run := s.start("node2", "", "node[1-2]")
			run.Status = s.reach(run, "errored").Status
			report := must(s.Report(t.Context(), run))
			wantError(t, report.Other, fault.Workspace, words)
			wantEqual(t, report.Outside, true)
		})
	}
}
