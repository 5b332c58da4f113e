package journal

import (
	"os"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

func TestTheHealthRecordOfTheFirstReleaseOpensWhole(t *testing.T) {
	old := golden.Read(t, "testdata/health-first-release.json")
	before, after := NewStore(t.TempDir()), NewStore(t.TempDir())
	if err := os.WriteFile(before.healthPath(), []byte(old), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := after.SaveHealth(before.Health()); err != nil {
		t.Fatal(err)
	}
	if saved := golden.Read(t, after.healthPath()); saved != old {
		t.Errorf("it was\n%s\nand is\n%s", old, saved)
	}
}
