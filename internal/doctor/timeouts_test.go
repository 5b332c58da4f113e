package doctor

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestWholeWaitsAreComparedWithJupyterHubsLimitUntilNobodyGivesUp(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, time.January, 12, 9, 0, 0, 0, time.UTC)
	atLimit := health.GiveUp{At: now.Add(-day), Waited: 299 * time.Second}
	long := health.Sample{Took: 250 * time.Second}
	for name, c := range map[string]struct {
		wait         health.Sample
		hub, watched time.Duration
		gaveUp       []health.GiveUp
		want         string
	}{
		"short waits": {
			wait: health.Sample{Took: 230 * time.Second}, want: `^ok jobs wait up to 3m50s for the node\* nodes \[`,
		},
		"a requeue": {
			wait: health.Sample{Took: time.Hour, Requeued: true}, want: `^ok .* 3m40s to be ready \[`,
		},
		"long waits": {
			wait: long, want: "^warn JupyterHub, if you use it, waits 5m by default, and jobs wait up to 4m10s",
		},
		"nobody gives up": {
			wait: long, watched: 20 * day, want: "^ok .*by default, but no job gave up at that limit",
		},
		"a job gives up": {
			wait: long, watched: 20 * day, gaveUp: []health.GiveUp{atLimit},
			want: "^warn .*1 job gave up after about 5m",
		},
		"jobs give up long ago, sooner, later, or for a hold": {
			wait: long, watched: 20 * day, want: "^ok ", gaveUp: []health.GiveUp{
				{At: now.Add(-16 * day), Waited: atLimit.Waited}, {At: now, Waited: 3 * time.Minute},
				{At: now, Waited: 10 * time.Minute}, {At: now, Waited: atLimit.Waited, Hindered: true},
			},
		},
		"one job gives up among short waits": {gaveUp: []health.GiveUp{atLimit}, want: "^ok "},
		"only the short waits have ended": {
			gaveUp: []health.GiveUp{atLimit, atLimit, atLimit}, want: "^warn .*3 jobs gave up",
		},
		"the limit has been raised": {
			wait: long, hub: 15 * time.Minute, gaveUp: []health.GiveUp{atLimit, atLimit, atLimit}, want: "^ok ",
		},
		"the limit is lower": {
			wait: long, hub: 4 * time.Minute, want: "^warn JupyterHub's start_timeout is 4m in hiera",
		},
	} {
		record := health.Record{
			Waits: health.Waits{
				Since: now.Add(-c.watched), Latest: map[hostlist.Kind][]health.Sample{"node": {c.wait}},
			},
			GaveUp: map[cluster.JobID]health.GiveUp{},
		}
		for i, g := range c.gaveUp {
			record.GaveUp[cluster.JobID(fmt.Sprint(i))] = g
		}
		found := timeouts{
			resume: time.Hour, hub: c.hub, record: record, now: now,
			boots: []diagnose.KindTimes{{Kind: "node", Count: 1, Total: diagnose.Spread{P95: 220}}},
		}.findings()
		got := fmt.Sprintln(found[0].Level, found[0].Text, found[0].Evidence)
		if len(found) != 1 || !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}
