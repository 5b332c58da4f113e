package boots_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

const m = time.Minute

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func knowing(misses int, took ...time.Duration) boots.State {
	known := boots.Boots{Took: took, Late: backoff.Backoff{Count: misses, At: noon.Add(-30 * m)}}
	return boots.State{Boots: map[hostlist.Kind]boots.Boots{"n": known}}.Clone()
}

func keeper(state *boots.State, setting boots.Timeout) *boots.Keeper {
	return boots.NewKeeper(state, boots.Given{
		Now: noon, ResumeTimeout: time.Hour, Timeout: func(hostlist.Name) boots.Timeout { return setting },
	})
}

func TestTheLimitOfABoot(t *testing.T) {
	for name, r := range map[string]struct {
		setting boots.Timeout
		state   boots.State
		want    time.Duration
	}{
		"too few known":      {boots.Auto, knowing(0, m, m), 0},
		"quick known":        {boots.Auto, knowing(0, m, m, m), 10 * m},
		"the median":         {boots.Auto, knowing(0, 40*m, 4*m, 5*m), 15 * m},
		"after a miss":       {boots.Auto, knowing(1, m, m, m), 20 * m},
		"past ResumeTimeout": {boots.Auto, knowing(3, m, m, m), 0},
		"a length":           {"7m", knowing(0), 7 * m},
		"off":                {"0s", knowing(2, m, m, m), 0},
	} {
		if got := keeper(&r.state, r.setting).Limit("n1"); got != r.want {
			t.Errorf("%s: the limit is %s", name, got)
		}
	}
}

func TestAMissDoublesTheLimitOfTheNextStepUnlessTheVMBootedWithTheLast(t *testing.T) {
	for booted, want := range map[time.Duration]time.Duration{20 * m: 40 * m, 40 * m: 20 * m} {
		state := knowing(1, m, m, m)
		k := keeper(&state, boots.Auto)
		k.CountLate("n1", noon.Add(-booted))
		k.CountLate("n2", noon.Add(-booted))
		during := k.Limit("n3")
		k.Finish()
		if during != 20*m || k.Limit("n3") != want {
			t.Errorf("booting for %s: the limit is %s, and then %s", booted, during, k.Limit("n3"))
		}
	}
}

func TestARaisedLimitStaysForAsLongAsBootsNeedIt(t *testing.T) {
	for name, r := range map[string]struct {
		setting boots.Timeout
		took    time.Duration
		misses  int
	}{"quick": {"10m", 9 * m, 0}, "slow": {"10m", 11 * m, 1}, "no limit": {"0s", 11 * m, 0}} {
		state := knowing(1)
		keeper(&state, r.setting).NoteReady("n1", noon.Add(-r.took), builtAt(noon.Add(-r.took)))
		if got := state.Boots["n"].Late.Count; got != r.misses {
			t.Errorf("%s: %d misses are left", name, got)
		}
	}
}

func TestOnlyTheLastNineBootsOfOurOwnVMsAreKept(t *testing.T) {
	before := knowing(0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	state := before.Clone()
	k := keeper(&state, boots.Auto)
	k.NoteReady("n1", noon.Add(-5*m), builtAt(noon.Add(-m)))
	k.NoteReady("n2", noon.Add(-5*m), boots.BuildTimes{})
	if took := state.Boots["n"].Took; !slices.Equal(took, []time.Duration{2, 3, 4, 5, 6, 7, 8, 9, m}) {
		t.Errorf("it keeps %v", took)
	}
	if before.Boots["n"].Took[0] != 1 || len(before.Readied)+len(before.TimeToReady) > 0 {
		t.Errorf("the state that was cloned has become %+v", before)
	}
}

func TestTheLeadRisesAtOnceAndFallsSlowly(t *testing.T) {
	state := knowing(0)
	if lead := state.Lead("n", 1, 20, time.Second); lead != 15*m {
		t.Errorf("with no boot it is %s", lead)
	}
	for _, r := range []struct{ took, lead time.Duration }{{4 * m, 5 * m}, {20 * m, 25 * m}, {4 * m, 20 * m}} {
		keeper(&state, boots.Auto).NoteReady("n1", noon.Add(-r.took), builtAt(noon))
		if lead := state.Lead("n", 1, 20, 3*time.Second); lead != r.lead+m {
			t.Errorf("after %s it is %s", r.took, lead)
		}
	}
}

func TestTheLeadAllowsForResumeRateAndForTenVMsAtATime(t *testing.T) {
	state := knowing(0)
	if lead := state.Lead("n", 60, 0, time.Second); lead != 25*m {
		t.Errorf("with no boot it is %s", lead)
	}
	run := boots.BuildTimes{Started: noon.Add(-3 * m), Ended: noon, VMs: 21}
	keeper(&state, boots.Auto).NoteReady("n1", noon.Add(-4*m), run)
	for _, r := range []struct {
		together, rate int
		lead           time.Duration
	}{{10, 0, 6 * m}, {11, 0, 7 * m}, {60, 0, 11 * m}, {60, 20, 15 * m}, {1, 1, 6 * m}} {
		if lead := state.Lead("n", r.together, r.rate, 3*time.Second); lead != r.lead {
			t.Errorf("for %d nodes at %d a minute it is %s", r.together, r.rate, lead)
		}
	}
}

func builtAt(at time.Time) boots.BuildTimes { return boots.BuildTimes{Started: at, Ended: at} }

func TestANodeCountsAsLatelyUpForResumeTimeout(t *testing.T) {
	state := knowing(0)
	state.Readied["n1"] = noon.Add(-61 * m)
	k := keeper(&state, boots.Auto)
	k.NoteReady("n2", noon, boots.BuildTimes{})
	k.Finish()
	if got := hostlist.Keys(state.Readied).String(); got != "n2" {
		t.Errorf("they are %s", got)
	}
}

func TestANewVMIsOnTrialUntilItHasRunAJobOrStayedReachable(t *testing.T) {
	const working, unreachable, goesOn, noVerdict = "working", "unreachable", "goes on", "no verdict"
	dead := cluster.Node{Flags: cluster.Down | cluster.NotResponding, Reason: cluster.ReasonNotResponding}
	for name, r := range map[string]struct {
		node cluster.Node
		age  time.Duration
		want string
	}{
		"idle, and new":              {cluster.Node{}, 4 * m, goesOn},
		"idle for SlurmdTimeout":     {cluster.Node{}, 5 * m, working},
		"its job may not have begun": {cluster.Node{Flags: cluster.Allocated}, m, goesOn},
		"it runs a job":              {cluster.Node{Flags: cluster.Allocated}, 2 * m, working},
		"silent, with a job":         {cluster.Node{Flags: cluster.Allocated | cluster.NotResponding}, 4 * m, goesOn},
		"silent after SlurmdTimeout": {cluster.Node{Flags: cluster.NotResponding}, 5 * m, unreachable},
		"Slurm has set it down":      {dead, m, unreachable},
		"it is being suspended":      {cluster.Node{Flags: cluster.PoweringDown}, 9 * m, noVerdict},
		"it reboots":                 {cluster.Node{Flags: cluster.Rebooting}, 9 * m, noVerdict},
	} {
		t.Run(name, func(t *testing.T) {
			state := boots.State{Trials: map[hostlist.Name]time.Time{"n1": noon.Add(-r.age)}}
			keeper := boots.NewKeeper(&state, boots.Given{Now: noon, SlurmdTimeout: 5 * m})
			good, bad := keeper.EndTrials(cluster.Nodes{"n1": r.node})
			if good.Has("n1") != (r.want == working) || bad.Has("n1") != (r.want == unreachable) ||
				state.OnTrial("n1") != (r.want == goesOn) {
				t.Errorf("working: %q, unreachable: %q, on trial: %t; want %s", good, bad, state.OnTrial("n1"), r.want)
			}
		})
	}
}
