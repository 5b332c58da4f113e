package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func TestACommandsOwnSettingsServeOnlyItsNodes(t *testing.T) {
	w := sim.Tell(t, "cpu1,gpu[1-2]")
	own := w.Policy
	own.HoldOff, own.Keep = time.Minute, hostlist.Of("gpu1", "gpu2")
	w.Policy.Own = map[hostlist.Name]*pool.Policy{"cpu1": &own, "gpu1": &own}
	w.Fail(fault.Capacity, "cpu1")
	w.StartBuild("cpu1")
	w.UntilIdle()
	w.WantEvent(event.Held, "cpu1", "for 1m")
	if !w.Policy.Keeps("gpu1") || w.Policy.Keeps("gpu2") {
		t.Error("keep applies to the wrong nodes")
	}
}

func TestACommandsOwnSettingsSayWhenItsVMsGo(t *testing.T) {
	own := pool.Policy{OrphanGrace: time.Minute, ReplaceDeadAfter: time.Hour}
	p := pool.Policy{Own: map[hostlist.Name]*pool.Policy{"cpu1": &own}}.Of("cpu1")
	if p.OrphanGrace != time.Minute || p.ReplaceDeadAfter != time.Hour {
		t.Errorf("got %+v", p)
	}
}
