package prolog

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// limits keep the prologs harmless.
type limits struct {
	Slots int           `json:"slots"` // how many can wait at once
	Wait  time.Duration `json:"wait"`  // for how long
}

const (
	// slots bounds the memory. Each prolog takes about 3.5 MB.
	slots = 50
	// Before 26.05, slurmscriptd uses a prolog's thread after it has ended. If a restart kills so many prologs that
	// glibc frees their stacks, it crashes, and slurmctld hangs. From 25.05, glibc has room for only four of them,
	// and each prolog has two.
	slotsOnOlderSlurm                = 2
	killsPrologsSafely slurm.Release = 2605

	// timeoutMargin is more than a round can take.
	timeoutMargin = 2 * patience
)

func limitsOf(running slurm.Running) limits {
	l := limits{Slots: slots, Wait: running.PrologTimeout - timeoutMargin}
	if running.Release < killsPrologsSafely {
		l.Slots = slotsOnOlderSlurm
	}
	return l
}
