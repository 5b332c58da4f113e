package runs_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// planned gives the run a plan that destroys the VMs, and a guard that finds nothing wrong with it.
func planned(destroys ...hostlist.Name) fact {
	return func(s *scene) {
		var plan terraform.Plan
		for _, name := range destroys {
			change := terraform.Change{Address: addresses.Instance.For(name), Action: terraform.Delete}
			plan.Changes = append(plan.Changes, change)
		}
		s.seen.Plans = ofRun(plan, nil)
		status("planned")(s)
		confirmable(s)
		guardSays(terraform.Review{Verdict: terraform.Safe})(s)
	}
}

func guardSays(review terraform.Review) fact {
	return func(s *scene) {
		s.given.Review = func(terraform.Run, hostlist.Set, hostlist.Set) terraform.Review { return review }
	}
}

// takesVolumeOf has a plan that is safe only while the node is leaving.
func takesVolumeOf(name hostlist.Name) fact {
	return func(s *scene) {
		s.given.Review = func(_ terraform.Run, leaving, _ hostlist.Set) terraform.Review {
			if leaving.Has(name) {
				return terraform.Review{Verdict: terraform.Safe}
			}
			return terraform.Review{Verdict: terraform.Unreadable}
		}
	}
}

func kept(name hostlist.Name) fact   { return func(s *scene) { s.kept = hostlist.Of(name) } }
func unsafe(name hostlist.Name) fact { return func(s *scene) { s.unsafe = hostlist.Of(name) } }
func jobsUnknown(s *scene)           { s.seen.Jobs.Asked = false }

func busy(name hostlist.Name) fact {
	return func(s *scene) { s.seen.Jobs.Value = []cluster.Job{{State: "RUNNING", Nodes: hostlist.Of(name)}} }
}

// leaves has n2 out of the pool, waiting for a run of its own.
func leaves(s *scene) {
	s.work["n2"] = step.Work{Progress: step.Progress{Step: step.Destroy, InSync: true}}
}

func TestARunIsConfirmedOnlyIfAllThatItDestroysIsStillSafeToDestroy(t *testing.T) {
	const confirm, discard, unwanted = runs.Confirm, runs.Discard, runs.Unwanted
	destroys, replaces, other := carries(step.Destroy, n1), planned(n1), planned("n2")
	noSlurm := working(n1, func(w *step.Work) { w.NoSlurm = true })
	force := working(n1, func(w *step.Work) { w.Force = true })
	wasLeaving := func(s *scene) { s.run().Leaving = hostlist.Of("n2") }
	unreadable := guardSays(terraform.Review{Verdict: terraform.Unreadable})
	steer(t, planned(), []steering{
		{"a build", nil, confirm, "", ""},
		{"it applies by itself", given{unguarded}, "", "", ""},
		{"its plan is yet to be read", given{func(s *scene) { s.seen.Plans = nil }}, "", "", ""},
		{"and need not be", given{func(s *scene) { s.seen.Plans, s.given.Guarded = nil, false }}, confirm, "", ""},
		{"it cannot be", given{func(s *scene) { s.seen.Plans = ofRun(terraform.Plan{}, errOutage) }}, "", "", ""},
		{"it makes no sense", given{unreadable}, "", "", ""},
		{"for too long", given{unreadable, after(10 * m)}, "", unwanted, fault.Outage},
		{"a destroy", given{destroys}, confirm, "", ""},
		{"of a kept VM", given{destroys, kept(n1)}, discard, unwanted, ""},
		{"of one that is wanted again", given{destroys, outside(step.Replace, n1)}, discard, unwanted, ""},
		{"of a busy one", given{destroys, busy(n1), force}, discard, unwanted, ""},
		{"without Slurm", given{destroys, busy(n1), noSlurm}, discard, unwanted, ""},
		{"and by force", given{destroys, busy(n1), noSlurm, force}, confirm, "", ""},
		{"Slurm must show it safe", given{destroys, unsafe(n1)}, "", "", ""},
		{"within half our patience", given{destroys, unsafe(n1), after(5 * m)}, discard, unwanted, ""},
		{"remains are replaced", given{replaces, kept(n1)}, confirm, "", ""},
		{"if the jobs are known", given{replaces, jobsUnknown}, "", "", ""},
		{"and the node", given{replaces, func(s *scene) { clear(s.seen.Nodes.Value) }}, "", "", ""},
		{"or Slurm is no concern", given{replaces, jobsUnknown, noSlurm}, confirm, "", ""},
		{"allow_changes names a VM", given{other, unsafe("n2")}, confirm, "", ""},
		{"that is busy", given{other, busy("n2")}, discard, runs.Refusing, fault.UnsafePlan},
		{"or kept", given{other, kept("n2")}, discard, runs.Refusing, fault.UnsafePlan},
		{"or may be busy", given{other, jobsUnknown}, "", "", ""},
		{"or may be up", given{other, func(s *scene) { s.seen.Nodes.Asked = false }}, "", "", ""},
		{"a leaving node's VM", given{other, leaves}, confirm, "", ""},
		{"that now stays", given{other, wasLeaving}, discard, unwanted, ""},
		{"the plan spares it", given{wasLeaving}, confirm, "", ""},
		{"but not its volume", given{wasLeaving, takesVolumeOf("n2")}, discard, unwanted, ""},
		{"its name is in the pool", given{outside(step.Destroy, "n2"), takesVolumeOf("n2")}, "", "", ""},
	})
}

func TestAConfirmedRunCarriesTheLeavingNodesWhoseVMsItDestroys(t *testing.T) {
	s := newScene(planned("n2"), leaves, guardSays(terraform.Review{Verdict: terraform.Safe, Summary: "a tag"}))
	got := s.Steer().Outcomes
	if len(got) != 1 || got[0].Result != step.Joined || !s.run().Destroy.Has("n2") || s.told() != event.Changed {
		t.Errorf("the outcomes are %+v, of %v, and it told %q", got, s.run().Run, s.told())
	}
	carries(step.Destroy, "n2")(s)
	after(m)(s)
	s.decide()
	if len(s.Steer().Actions) != 1 || s.told() != "" {
		t.Errorf("when it asks again, it tells %q", s.told())
	}
}

func TestADoubtAboutAPlanIsToldOnceAndEndsWithAGoodReading(t *testing.T) {
	s := newScene(planned(), guardSays(terraform.Review{Verdict: terraform.Unreadable, NeedsList: true}))
	for _, want := range []event.Kind{event.Waiting, ""} {
		s.Steer()
		if s.told() != want || !s.read.Needs().Inventory {
			t.Errorf("it told %q, and needs %+v", s.told(), s.read.Needs())
		}
		s.decide()
	}
	planned()(s)
	s.decide()
	s.Steer()
	if doubt, _ := s.Blocker(); doubt != nil {
		t.Errorf("it is still blocked by %v", doubt)
	}
}

func TestABuildMayReplaceOnlyAVMThatIsOursAndNotKept(t *testing.T) {
	strange := func(s *scene) { s.vms.Records.Set(n1, vm.Unknown, noon) }
	for name, r := range map[string]struct {
		given given
		want  bool
	}{
		"ours":                {nil, true},
		"unknown":             {given{strange}, false},
		"kept":                {given{kept(n1)}, false},
		"kept remains":        {given{kept(n1), working(n1, func(w *step.Work) { w.Attempt.Failures = 1 })}, true},
		"it has left the run": {given{strange, outside(step.Retain, n1)}, true},
	} {
		var got hostlist.Set
		listen := func(s *scene) {
			s.given.Review = func(_ terraform.Run, _, replaceable hostlist.Set) terraform.Review {
				got = replaceable
				return terraform.Review{Verdict: terraform.Safe}
			}
		}
		newScene(append(r.given, planned(), listen, steered)...)
		if got.Has(n1) != r.want {
			t.Errorf("%s: it may replace %q", name, got)
		}
	}
}
