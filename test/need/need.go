// Package need skips a test that lacks something, loudly. In CI it fails it.
package need

import (
	"fmt"
	"os"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// Programs skips the test unless all the programs are installed.
func Programs(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := lab.Find(program); err != nil {
			skip(t, program+" is not installed")
		}
	}
}

// Root skips the test unless root runs it.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		skip(t, "it needs root")
	}
}

// skip notes the test in the file that $SKIP_REPORT names, which make test prints at its end.
func skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("in CI nothing is skipped, but %s", reason)
	}
	if report, err := os.OpenFile(os.Getenv("SKIP_REPORT"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = fmt.Fprintf(report, "%s: %s\n", t.Name(), reason)
		_ = report.Close()
	}
	t.Skip(reason)
}
