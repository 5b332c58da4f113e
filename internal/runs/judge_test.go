package runs_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func logged(log terraform.Report) fact { return func(s *scene) { s.seen.Reports = ofRun(log, nil) } }

func lists(vms ...hostlist.Name) fact {
	list := terraform.Inventory{Addresses: addresses, VMs: hostlist.Of(vms...)}
	return func(s *scene) { s.seen.Inventory = snapshot.Learn(list, nil) }
}

func noLog(s *scene) { s.seen.Reports = ofRun(terraform.Report{}, errOutage) }

func TestAFinishedRunsLogIsReadFirstAndTheListOnlyIfThatLeavesADoubt(t *testing.T) {
	applied := becomes(terraform.Applied)
	created, aPollAgo := logged(terraform.Report{Created: hostlist.Of(n1)}), given{applied, followed, after(poll)}
	unread := func(s *scene) { s.seen.Reports = nil }
	for name, r := range map[string]struct {
		given             given
		log, list, judged bool
	}{
		"the next run goes first":  {given{applied}, false, false, false},
		"unless it needs this one": {given{carries(step.Replace, n1), applied}, true, false, false},
		"then its log":             {aPollAgo, true, false, false},
		"at once if it failed":     {given{becomes(terraform.Errored)}, true, false, false},
		"a discarded run has none": {given{becomes("discarded")}, false, true, false},
		"the log tells":            {given{applied, created}, false, false, true},
		"it does not":              {append(aPollAgo, noLog), false, true, false},
		"the next look waits":      {append(aPollAgo, noLog, followed, unread), false, false, false},
	} {
		s := newScene(r.given...)
		wants, needs := s.Follow(), s.read.Needs()
		if (len(needs.Reports) > 0) != r.log || needs.Inventory != r.list || (len(s.state.Runs) == 0) != r.judged {
			t.Errorf("%s: it needs %+v, and left %+v", name, needs, s.state.Runs)
		}
		if (len(wants.Logs) > 0) != r.judged {
			t.Errorf("%s: it passes on %+v", name, wants.Logs)
		}
	}
}

func TestOneNewVMShowsThatTheListHasCaughtUp(t *testing.T) {
	for name, r := range map[string]struct {
		fact fact
		want bool
	}{
		"it does":                {after(0), true},
		"none is listed":         {lists(), false},
		"it had vanished":        {func(s *scene) { s.vms.VanishedVMs.Add("n2") }, false},
		"it was to be destroyed": {carries(step.Destroy, "n2"), false},
	} {
		s := newScene(carries(step.Build, "n2"), becomes(terraform.Applied), followed, after(poll), noLog,
			lists("n2"), r.fact)
		judged := func(o runs.Outcome) bool { return o.Node == n1 && o.Result != step.Undecided }
		if got := s.Follow().Outcomes; slices.ContainsFunc(got, judged) != r.want {
			t.Errorf("%s: the outcomes are %+v", name, got)
		}
	}
}

func TestARunThatBlamesNoNodeIsHalvedUntilTheCulpritStandsAlone(t *testing.T) {
	type groups = map[step.Group]string
	more := carries(step.Build, "n2", "n3", "n4")
	lastFailed := func(name hostlist.Name, kind fault.Kind) fact {
		return func(s *scene) { s.state.Unblamed = &runs.Unblamed{Nodes: hostlist.Of(name), Kind: kind} }
	}
	suspect := func(name hostlist.Name, group step.Group) fact {
		return working(name, func(w *step.Work) { w.Suspect = group })
	}
	tries := func(n int) fact { return working(n1, func(w *step.Work) { w.Attempt.Failures = n }) }
	alike, halves := lastFailed("n9", fault.Configuration), groups{"m/1": "n[1-2]", "m/2": "n[3-4]"}
	for name, r := range map[string]struct {
		given given
		want  groups
		stops bool
	}{
		"four nodes":        {given{more}, halves, false},
		"the second search": {given{more, tries(1)}, groups{"m/1": "n1", "m/2": "n[2-4]"}, false},
		"the third":         {given{more, tries(2)}, groups{"m/1": "n[2-3]", "m/2": "n[1,4]"}, false},
		"builds and destroys": {given{more, carries(step.Destroy, n1), lists(n1)},
			groups{"m/1": "n[2-4]", "m/2": "n1"}, false},
		"after its own batch": {given{more, lastFailed(n1, fault.Configuration)}, halves, false},
		"after another error": {given{more, lastFailed("n9", fault.Unknown)}, halves, false},
		"both halves fail":    {given{more, alike, suspect(n1, "a")}, groups{"m": "n[1-4]"}, true},
		"one node":            {nil, groups{"m": "n1"}, true},
		"the culprit":         {given{suspect(n1, "a")}, groups{"m": "n1"}, false},
		"no log":              {given{more, noLog}, groups{"": "n[1-4]"}, false},
		"other suspects give up": {given{
			alike, outside(step.Build, "n2"), suspect("n2", "a"), outside(step.Build, "n3"),
			outside(step.Destroy, "n4"), suspect("n4", step.Blamed), outside(step.Boot, "n5"), suspect("n5", "a"),
		}, groups{"m": "n[1-2]"}, true},
	} {
		badCode := logged(terraform.Report{Other: fault.New(fault.Configuration, "bad code")})
		s := newScene(append(given{becomes(terraform.Errored), followed, after(m), badCode, lists()}, r.given...)...)
		wants, nodes, got := s.Follow(), map[step.Group]hostlist.Set{}, groups{}
		for _, o := range wants.Outcomes {
			if o.Result != step.Undecided {
				nodes[o.Suspect] = nodes[o.Suspect].Union(hostlist.Of(o.Node))
				got[o.Suspect] = nodes[o.Suspect].String()
			}
		}
		if !maps.Equal(got, r.want) || (len(wants.Stops) > 0) != r.stops || !s.state.Unblamed.Nodes.Has(n1) {
			t.Errorf("%s: the groups are %v, and it stops for %v", name, got, wants.Stops)
		}
	}
}

func TestSuspectsGoAfterTheOthersUnlessSlurmWaitsOrTheyHaveWaitedLong(t *testing.T) {
	for name, r := range map[string]struct {
		in          step.Step
		waited      time.Duration
		clusterHeld bool
		want        string
	}{
		"a destroy":           {step.Destroy, m, false, "n[1,3]"},
		"one that has waited": {step.Destroy, 16 * m, false, "n2"},
		"a build":             {step.Build, m, false, "n2"},
		"in a held cluster":   {step.Build, m, true, "n[1,3]"},
	} {
		s := newScene(outside(r.in, "n2"), working("n2", func(w *step.Work) {
			w.Suspect, w.Attempt.NotBefore = "a", noon.Add(-r.waited)
		}))
		if got := s.FirstGroup(hostlist.Of("n1", "n2", "n3"), r.clusterHeld).String(); got != r.want {
			t.Errorf("%s: %s go first", name, got)
		}
	}
}
