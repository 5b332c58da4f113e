package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// hubDefault is JupyterHub's start_timeout on Magic Castle, unless the site sets one.
const hubDefault = 300 * time.Second

// timeouts is the limits on a start, and the starts seen so far.
type timeouts struct {
	resume time.Duration
	hub    time.Duration // zero unless hiera sets it
	boots  []diagnose.KindTimes
	record health.Record
	now    time.Time
}

func (e *exam) checkTimeouts() {
	if e.journal.Err != nil {
		e.add(cannotCheck("timeouts", "the boot times", e.journal.Err))
		return
	}
	e.add(timeouts{
		resume: e.Policy.ResumeTimeout, hub: e.Config.SpawnTimeout, record: e.Store.Health(), now: time.Now(),
		boots: diagnose.TimesByKind(e.journal.Value.History, e.Policy.Kinds),
	}.findings()...)
}

// comesNear is enough for a warning, because a start that passes its limit is never recorded.
func comesNear(took, limit time.Duration) bool { return took > limit*8/10 }

func (t timeouts) findings() []diagnose.Finding {
	if len(t.boots) == 0 {
		return []diagnose.Finding{
			unchecked("timeouts", "no node has come up yet, so there is no boot time to compare with"),
		}
	}
	slowest := slices.MaxFunc(t.boots, func(a, b diagnose.KindTimes) int {
		return cmp.Compare(a.Total.P95, b.Total.P95)
	})
	boot := slowest.Total.Longest()
	ready := fmt.Sprintf("the %s* nodes take up to %s to be ready", slowest.Kind, text.Elapsed(boot))
	hub := t.forHub(t.longestWait(boot, ready))
	if !comesNear(boot, t.resume) {
		return []diagnose.Finding{hub}
	}
	found := []diagnose.Finding{warning("timeouts", "ResumeTimeout is %s, and %s", text.Elapsed(t.resume), ready).
		WithNext("raise ResumeTimeout in slurm.conf")}
	if hub.Level != diagnose.OK {
		found = append(found, hub)
	}
	return found
}

// longestWait returns the whole wait for the slowest kind, and its words, unless the boot that it is given is longer.
func (t timeouts) longestWait(longest time.Duration, words string) (time.Duration, string) {
	for _, k := range t.boots {
		waits := t.record.Waits.Undisturbed(k.Kind)
		if len(waits) == 0 {
			continue
		}
		if wait := diagnose.SpreadOf(waits, time.Duration.Seconds).Longest(); wait >= longest {
			longest, words = wait, fmt.Sprintf("jobs wait up to %s for the %s* nodes", text.Elapsed(wait), k.Kind)
		}
	}
	return longest, words
}

// forHub stops warning once the cluster has been watched for a while, and no job has ended as the hub would end it.
func (t timeouts) forHub(wait time.Duration, seen string) diagnose.Finding {
	limit := cmp.Or(t.hub, hubDefault)
	allows := "JupyterHub, if you use it, waits " + text.Elapsed(limit) + " by default"
	if t.hub > 0 {
		allows = "JupyterHub's start_timeout is " + text.Elapsed(limit) + " in hiera"
	}
	f := warning("timeouts", "%s, and %s", allows, seen).
		WithNext("raise start_timeout under jupyterhub::jupyterhub_config_hash in data.yaml")
	since, recent := t.record.Waits.Since, "in the last "+text.About(health.Recent)
	watched := !since.IsZero() && t.now.Sub(since) >= health.Recent
	switch near, cancelled := comesNear(wait, limit), t.cancelledAt(limit); {
	case near && cancelled > 0, cancelled >= health.ManyJobs:
		return f.With(fmt.Sprintf("%s gave up after about %s %s; slurm-tfe history has the list",
			text.Count(cancelled, "job"), text.Elapsed(limit), recent))
	case near && watched:
		return passed("timeouts", "%s; %s, but no job gave up at that limit %s", seen, allows, recent)
	case near:
		return f
	}
	return passed("timeouts", "%s", seen)
}

// cancelledAt counts the recent jobs that gave up at about the limit, though nothing had failed.
func (t timeouts) cancelledAt(limit time.Duration) (n int) {
	for _, g := range t.record.GaveUp {
		atLimit := comesNear(g.Waited, limit) && comesNear(limit, g.Waited)
		if atLimit && !g.Hindered && t.now.Sub(g.At) <= health.Recent {
			n++
		}
	}
	return n
}
