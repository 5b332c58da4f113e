package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

func TestDoctorWarnsWhileSystemdRunsTheTimerAndNoFollower(t *testing.T) {
	root := t.TempDir()
	cfg := &config.Config{Settings: config.Settings{StateDir: root}}
	check := func() (level diagnose.Level) {
		e := &exam{Cluster: &diagnose.Cluster{Config: cfg}}
		e.checkFollower(root)
		for _, f := range e.findings {
			level = f.Level
		}
		return level
	}
	for _, path := range []string{
		"run/systemd/system", "etc/systemd/system/timers.target.wants/slurm-tfe-reconcile.timer",
	} {
		if level := check(); level != "" {
			t.Errorf("without %s, the level is %s", path, level)
		}
		if err := os.MkdirAll(filepath.Join(root, path), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	without := check()
	pipe, err := journal.NewStore(root).Listen()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	if with := check(); without != diagnose.Warn || with != diagnose.OK {
		t.Errorf("the level is %s without a follower, and %s with one", without, with)
	}
}
