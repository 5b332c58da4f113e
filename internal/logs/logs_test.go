package logs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
)

func TestTheLogAndItsRotatedCopiesAreClosedToOrdinaryUsers(t *testing.T) {
	cfg := &config.Config{}
	cfg.LogFile = filepath.Join(t.TempDir(), "resume.log")
	create := func(suffix string) {
		if os.WriteFile(cfg.LogFile+suffix, nil, 0o644) != nil || os.Chmod(cfg.LogFile+suffix, 0o644) != nil {
			t.Fatal("cannot create", suffix)
		}
	}
	create(".1")
	create("-20300101.gz")
	log := logs.New(cfg, "test")
	create("") // as a site's own rule for logrotate may, while the follower runs
	log.Error().Msg("the cloud's words")
	for _, suffix := range []string{"", ".1", "-20300101.gz"} {
		if info, err := os.Stat(cfg.LogFile + suffix); err != nil || info.Mode() != 0o640 {
			t.Errorf("resume.log%s is %v, %v", suffix, info, err)
		}
	}
	if content, _ := os.ReadFile(cfg.LogFile); !strings.Contains(string(content), "the cloud's words") {
		t.Errorf("the log is %q", content)
	}
}
