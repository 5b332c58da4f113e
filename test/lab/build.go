package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// Build builds the programs, as they are shipped, into a new folder that any
// user may read.
func Build(ctx context.Context) (dir string, err error) {
	dir, err = os.MkdirTemp("", "slurm-tfe-bin-")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", dir, "github.com/slurm-tfe/slurm-tfe/cmd/...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		_ = os.RemoveAll(dir)
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, os.Chmod(dir, 0o755)
}
