package cli

import (
	"context"
	"os"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

// The command lines of a follower that a command starts, and of slurm-tfe-follower.service.
var (
	followerArgs = []string{journal.FollowerFlag}
	serviceArgs  = []string{journal.FollowerFlag, "--stay"}
)

func (a *app) follow(ctx context.Context, stay bool) error {
	if stay && os.Geteuid() == 0 { // any other follower is started by the Slurm user
		cfg, err := config.Load(config.Sources{Environ: a.environ}.Files())
		if err := leaveRoot(cfg, err); err != nil {
			return err
		}
	}
	return agent.Process{
		Environ: a.environ, Stay: stay,
		Ready: func() { _, _ = daemon.SdNotify(false, daemon.SdNotifyReady) }, // without systemd it does nothing
	}.Follow(ctx, a.stdin)
}
