package diagnose

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// restOfWait returns how much longer a job usually waits than a node of the kind takes to register.
// Most of that is the time that Slurm takes to notice.
func (v view) restOfWait(usual KindTimes) time.Duration {
	whole, _ := v.record.UsualWait(usual.Kind)
	return max(whole-usual.Total.median(), 0)
}

// readyAt returns when a node should register, from the median times of its kind and the run in flight.
// A stage that has outlasted its median is taken to end now. It reports false if the kind has no history.
func readyAt(usual KindTimes, s pool.Status, now time.Time) (time.Time, bool) {
	if usual.Count == 0 {
		return time.Time{}, false
	}
	apply, boot := usual.Apply.median(), usual.Boot.median()
	endOf := func(run *pool.RunStatus) time.Time {
		return cmp.Or(run.Ended, clock.Later(cmp.Or(run.Started, now).Add(apply), now))
	}
	var built time.Time
	switch {
	case s.Code == pool.ForSlurmd:
		built = s.BootStart
	case s.OwnRun:
		built = endOf(s.Run)
	case s.Run != nil:
		built = endOf(s.Run).Add(apply)
	default:
		queued := clock.Later(cmp.Or(s.Since, now).Add(usual.Queue.median()), s.NextTry)
		built = clock.Later(queued, now).Add(apply)
	}
	if s.Destroys { // that run only destroys its old VM
		built = built.Add(apply)
	}
	return clock.Later(built.Add(boot), now), true
}
