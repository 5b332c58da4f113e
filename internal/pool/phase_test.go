package pool_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestThePhaseOfANodeWithNoWorkComesFromSlurm(t *testing.T) {
	hold := reason.Reason{Cause: errOutage, Ends: reason.ByHand}.String()
	for node, want := range map[cluster.Node]pool.Phase{
		{Flags: cluster.Cloud}:                                           pool.PhaseReady,
		{Flags: cluster.PoweredDown}:                                     pool.PhaseOff,
		{Flags: cluster.PoweredDown, Reason: hold}:                       pool.PhaseOff,
		{Flags: cluster.PoweringUp}:                                      pool.PhaseBooting,
		{Flags: cluster.NotResponding}:                                   pool.PhaseDown,
		{Flags: cluster.PoweredDown | cluster.Drain, Reason: "bad DIMM"}: pool.PhaseDown,
		{Flags: cluster.Drain, Reason: reason.Reason{}.String()}:         pool.PhaseDown,
		{Flags: cluster.PoweredDown | cluster.Drain, Reason: hold}:       pool.PhaseHeld,
	} {
		if got := (pool.State{}).Phases(cluster.Nodes{"n1": node})["n1"]; got != want {
			t.Errorf("%+v is %s, want %s", node, got, want)
		}
	}
}

func TestANodeIsShownInEachPhaseOnItsWayDown(t *testing.T) {
	w := suspended(t)
	w.Cloud.Err = errOutage
	var phases []pool.Phase
	for range 12 {
		w.Turns(1)
		nodes, _ := w.Slurm.Nodes(t.Context())
		phases = slices.Compact(append(phases, w.Journal.State.Phases(nodes)["cpu1"]))
		w.Cloud.Err = nil
		w.Cloud.Advance()
	}
	if got := fmt.Sprint(phases); got != "[destroying releasing off]" {
		t.Error(got)
	}
}

func TestAHeldNodeIsShownAsHeldWhileSlurmIsSilent(t *testing.T) {
	if got := held(t).Journal.State.Phases(nil)["cpu2"]; got != pool.PhaseHeld {
		t.Error(got)
	}
}

func TestANodeIsShownInEachPhaseOnItsWayUp(t *testing.T) {
	w := tell(t)
	var phases []pool.Phase
	look := func() {
		nodes, _ := w.Slurm.Nodes(t.Context())
		phases = slices.Compact(append(phases, w.Journal.State.Phases(nodes)["cpu1"]))
	}
	look()
	w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
	for range 2 {
		w.Turns(1)
		look()
		w.Slurm.PowerSave("cpu1")
	}
	for !w.Journal.State.Idle() {
		w.Cloud.Advance()
		for range 2 {
			w.Turns(1)
			look()
		}
		w.Slurm.Register("cpu1")
	}
	if got := fmt.Sprint(phases); got != "[off requested queued planning applying booting ready]" {
		t.Error(got)
	}
}

func TestThePhaseOfWorkFollowsFromItsStepAndItsRun(t *testing.T) {
	state := pool.State{RunState: pool.RunState{Runs: []runs.Run{{Run: terraform.Run{Mark: "m", Status: "applying"}}}}}
	for _, test := range []struct {
		progress step.Progress
		want     pool.Phase
	}{
		{step.Progress{Step: step.Keep}, pool.PhaseReleasing},
		{step.Progress{Step: step.Boot}, pool.PhaseBooting},
		{step.Progress{Step: step.Build, Built: boots.BuildTimes{Ended: time.Unix(1, 0)}}, pool.PhaseBooting},
		{step.Progress{Step: step.Build}, pool.PhaseQueued},
		{step.Progress{Step: step.Build, Attempt: step.Attempt{Mark: "m"}}, pool.PhaseApplying},
	} {
		if got := state.PhaseOfWork(step.Work{Progress: test.progress}); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
