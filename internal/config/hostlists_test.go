package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestTheHostlistsOfASettingAreLimitedTogetherBeforeAnyIsExpanded(t *testing.T) {
	for key, entry := range map[Key]string{
		KeyWarm: "  - nodes: n%dx[1-%d]\n", KeyPrices: "  n%dx[1-%d]: 1\n", "keep": "  - n%dx[1-%d]\n",
	} {
		refusal := func(entries, names int) *fault.Cause {
			var yaml strings.Builder
			yaml.WriteString(string(key) + ":\n")
			for i := range entries {
				fmt.Fprintf(&yaml, entry, i, names)
			}
			cfg, err := load(t, files{yamlName: yaml.String()}, nil)
			if key == "keep" { // it protects VMs, so a mistake in it stops every command
				return fault.Of(err)
			}
			return cfg.MistakeIn(key)
		}
		if cause := refusal(2, 100_000); cause != nil {
			t.Errorf("%s at the limit: %v", key, cause)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		cause := refusal(20, 199_999)
		runtime.ReadMemStats(&after)
		if cause == nil || !strings.Contains(cause.Text, string(key)+" names more than 200000 nodes in all") {
			t.Errorf("%s past the limit: %v", key, cause)
		}
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 50 {
			t.Errorf("%s took %d MB", key, used)
		}
	}
}
