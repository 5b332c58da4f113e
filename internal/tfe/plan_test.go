package tfe

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestAGuardedRunWaitsForUsAndAppliesThePlanThatWasRead(t *testing.T) {
	onEachEngine(t, workspace.Options{}, func(s site) {
		home := s.ws.Shape().Volume(workspace.HomeVolume)
		before := s.ws.ResourceID(home)
		s.ws.Edit(func(s *workspace.Settings) { s.Commit++; s.PortCommit++ })
		run := s.start("node2", "node1", "node2")
		wantEqual(s.t, s.reach(run, "planned"), terraform.RunState{
			ID: run.ID, Status: "planned", Confirmable: true, Discardable: true,
		})
		const title = "Slurm resume node2, suspend node1 on phoenix [slurm-tfe abcdefg234]"
		wantEqual(s.t, s.stored(run.ID).Message, title)

		var plan terraform.Plan
		wantEqual(s.t, s.cost(func() { plan = must(s.Plan(s.t.Context(), run)) }), 2)
		wantEqual(s.t, plan.Counts, terraform.Counts{Add: 2, Change: 1, Destroy: 2})
		review := terraform.Guard{}.Review(plan, run, nil)
		wantEqual(s.t, review.Verdict, terraform.Unsafe)
		wantEqual(s.t, review.Summary, s.ws.Shape().Port("mgmt1")+" would be updated")

		s.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
		s.finish(run, "applied")
		wantEqual(s.t, fmt.Sprint(s.ws.PoolVMs()), "[node2]")
		wantEqual(s.t, s.ws.ResourceID(home), before)
	})
}

func TestAChangeThatReplacesAVolumeIsUnsafeUntilAPersonAppliesIt(t *testing.T) {
	onEachEngine(t, workspace.Options{}, func(s site) {
		home := s.ws.Shape().Volume(workspace.HomeVolume)
		before := s.ws.ResourceID(home)
		for i, nodes := range [][3]string{{"node2", "", "node[1-2]"}, {"", "node1", ""}} {
			s.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit, s.TextLogs = 1, i == 0 })
			run := s.start(nodes[0], nodes[1], nodes[2])
			review := s.review(run)
			wantEqual(s.t, review.Verdict, terraform.Unsafe)
			wantEqual(s.t, review.Summary, home+" would be replaced")
			s.ok(s.Discard(s.t.Context(), run.ID, review.Summary))
			s.reach(run, "discarded")
			wantEqual(s.t, strings.Join(s.stored(run.ID).Comments, "|"), review.Summary)
		}
		wantEqual(s.t, s.ws.ResourceID(home), before)

		theirs := terraform.RunID(s.ws.Push("Grow the volume"))
		s.until("their run", s.ws.Idle)
		if s.ws.ResourceID(home) == before {
			s.t.Error("their run kept the volume")
		}
		wantEqual(s.t, must(s.Queue(s.t.Context())).Applied, theirs)
		wantEqual(s.t, s.review(s.start("node2", "", "node[1-2]")).Verdict, terraform.Safe)
	})
}

func TestANodesVolumesComeAndGoWithIt(t *testing.T) {
	onEachEngine(t, workspace.Options{Shape: workspace.Shape{NodeVolumes: true}}, func(s site) {
		shape := s.ws.Shape()
		run := s.start("node[2-3]", "node1", "node[2-3]",
			terraform.Address(shape.Attachment("node1-scratch")), terraform.Address(shape.Attachment("node2-scratch")))
		review := s.review(run)
		wantEqual(s.t, fmt.Sprint(review.Verdict, review.Unexpected), "safe[]")
		s.finish(run, "applied")
		for address, want := range map[string]bool{
			shape.Volume("node1-scratch"): false, shape.Attachment("node1-scratch"): false,
			shape.Volume("node2-scratch"): true, shape.Attachment("node2-scratch"): true,
			shape.Volume("node3-scratch"): true, shape.Attachment("node3-scratch"): false,
		} {
			if exists := s.ws.ResourceID(address) != ""; exists != want {
				s.t.Errorf("%s exists: %t", address, exists)
			}
		}
	})
}

func TestADamagedLogLeavesTheCountsAndIsNeverSafe(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	run := s.start("node2", "", "node[1-2]")
	s.reach(run, "planned")
	check := func(what string) {
		plan := must(s.Plan(t.Context(), run))
		review := terraform.Guard{}.Review(plan, run, nil)
		wantEqual(t, plan.Counts, terraform.Counts{Add: 3, Destroy: 2})
		if review.Verdict != terraform.Unreadable || strings.Contains(review.Summary, workspace.LogSecret) {
			t.Errorf("%s: got %+v for %+v", what, review, plan)
		}
		wantError(t, must(s.newestPlan()).Problem, fault.Outage, "log")
	}
	for _, inText := range []bool{false, true} {
		for _, damage := range []workspace.Damage{
			workspace.EmptyLog, workspace.CutLog, workspace.LineMissing, workspace.UnknownForm,
		} {
			s.ws.Edit(func(s *workspace.Settings) { s.PlanLog, s.TextLogs = damage, inText })
			check(string(damage))
		}
	}
	s.ws.Edit(func(s *workspace.Settings) { s.PlanLog = "" })
	s.ws.Inject(workspace.Fault{Match: "GET log"})
	check("no answer")
}

func TestAFinishedPlanNeedsNoEndMarkOnItsLog(t *testing.T) {
	onEachEngine(t, workspace.Options{}, func(s site) {
		run := s.start("node2", "", "node[1-2]")
		for _, inText := range []bool{true, false} {
			s.ws.Edit(func(s *workspace.Settings) { s.NoEndMark, s.TextLogs = true, inText })
			wantEqual(s.t, s.review(run).Verdict, terraform.Safe)
		}
		s.finish(run, "applied")
		run.Status = terraform.Applied
		wantEqual(s.t, must(s.Report(s.t.Context(), run)).Created.String(), "node2")
	})
}

func TestAPlanThatHasNotFinishedHasNoCounts(t *testing.T) {
	s := newSite(t, workspace.Options{RunTime: time.Hour})
	run := s.start("node2", "", "node[1-2]")
	s.reach(run, "planning")
	wantEqual(t, terraform.Guard{}.Review(must(s.Plan(t.Context(), run)), run, nil).Verdict, terraform.Unreadable)
}

func (s site) newestPlan() (terraform.Plan, error) {
	return s.NewestPlan(s.t.Context(), must(s.RecentRuns(s.t.Context())))
}

func TestTheNewestPlanIsOfARunThatHasFinishedPlanning(t *testing.T) {
	s := newSite(t, workspace.Options{})
	if _, err := s.newestPlan(); !errors.Is(err, errNoRun) {
		t.Errorf("got %v", err)
	}
	s.reach(s.start("node1", "", "node1"), "planned_and_finished")
	wantEqual(t, must(s.newestPlan()).Problem, nil)
	s.ws.Inject(workspace.Fault{Match: "GET log"})
	wantError(t, must(s.newestPlan()).Problem, fault.Outage, "cannot read the log from 127.0.0.1:")
}

func TestProgressNamesTheNodeThatHangsAndCancelKeepsWhatWasBuilt(t *testing.T) {
	onEachEngine(t, workspace.Options{}, func(s site) {
		s.ws.Fail(workspace.Create("node3"), workspace.Failure{Hangs: true})
		run := s.start("node[2-3]", "", "node[1-3]")
		s.reach(run, "planned")
		if p := must(s.Progress(s.t.Context(), run)); p.Finished < 5 {
			s.t.Errorf("the ports and the volume were refreshed, but the progress is %+v", p)
		}
		s.finish(run, "applying")
		for _, inText := range []bool{false, true} {
			s.ws.Edit(func(s *workspace.Settings) { s.TextLogs = inText })
			s.until("node2 and the old provisioner to finish", func() bool {
				p := must(s.Progress(s.t.Context(), run))
				return p.Finished == 2 && p.Unfinished.String() == "node3"
			})
		}
		wantEqual(s.t, s.reach(run, "applying").Cancelable, true)
		s.ok(s.Cancel(s.t.Context(), run.ID, "node3 hangs"))
		s.reach(run, "canceled")
		wantEqual(s.t, fmt.Sprint(s.ws.PoolVMs()), "[node1 node2]")

		wantEqual(s.t, must(s.Report(s.t.Context(), run)).Interrupted.String(), "node3")

		s.ws.Inject(workspace.Fault{Match: "GET log"})
		_, err := s.Progress(s.t.Context(), run)
		wantError(s.t, err, fault.Outage, "cannot read the log")
	})
}

func TestBehindTheProxyTheGuardsCallsSendNothingThatIsRefused(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.Client = connect(t, Options{BaseURL: s.ws.ProxyURL(), Strict: true, Cluster: "phoenix", State: &folder{}})
	ctx := t.Context()
	s.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = "slurm-tfe cluster: other" })
	must(s.ReadPool(ctx))
	s.ok(errors.Join(s.WritePool(ctx, nodeSet("node[1-2]")), s.Claim(ctx, true)))
	run := s.start("node2", "", "node[1-2]")
	s.reach(run, "applied")
	_, planErr := s.Plan(ctx, run)
	_, progressErr := s.Progress(ctx, run)
	_, listErr := s.RecentRuns(ctx)
	for i, err := range []error{
		planErr, progressErr, listErr,
		s.Confirm(ctx, run.ID, ""), s.Discard(ctx, run.ID, ""), s.Cancel(ctx, run.ID, ""),
	} {
		if !errors.Is(err, ErrHidden) {
			t.Errorf("call %d returns %v", i, err)
		}
	}
	destroy := terraform.Run{ID: terraform.RunID(s.ws.PushDestroy())}
	s.reach(destroy, "planned")
	wantEqual(t, must(s.Queue(ctx)).Destroying, destroy.ID)
	_, _ = s.RecentRuns(ctx)
	_, _ = s.Variables(ctx)
	_, _ = s.Report(ctx, run)
	wantEqual(t, len(s.ws.Refused()), 0)

	_, _ = connect(t, Options{BaseURL: s.ws.ProxyURL()}).RecentRuns(ctx)
	wantEqual(t, len(s.ws.Refused()), 1)
}
