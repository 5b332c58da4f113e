package doctor

import (
	"os"
	"path/filepath"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

const followerService = "slurm-tfe-follower.service"

// checkFollower only warns, as the next hook or reconcile starts a follower anyway.
func (e *exam) checkFollower(root string) {
	if e.CloudErr != nil { // then this user may not be allowed to open the follower's pipe
		return
	}
	timers, _ := filepath.Glob(filepath.Join(root, "etc/systemd/system/*.wants/slurm-tfe-reconcile.timer"))
	_, err := os.Stat(filepath.Join(root, "run/systemd/system"))
	isService := len(timers) > 0 && err == nil
	switch f, found := journal.NewStore(e.Config.StateDir).Follower(); {
	case f.Frozen: // that has a finding of its own
	case found && isService:
		e.add(passed("follower", "the follower is running"))
	case isService:
		e.add(warning("follower", "%s is not running, so a restart of slurmctld can interrupt work", followerService).
			WithNext("the timer starts it within a minute; if not, run systemctl status %s", followerService))
	}
}
