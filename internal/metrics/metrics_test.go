package metrics

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

var now = time.Date(2027, time.January, 12, 9, 0, 0, 0, time.UTC)

func ago(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }

// eventful returns a sample that gives every metric a value.
func eventful() Sample {
	cause := fault.New(fault.UnsafePlan, "a volume would be lost")
	state := pool.State{
		Requests: []pool.Request{{Verb: pool.Resume, At: ago(20), Nodes: hostlist.Of("n1")}},
		Work: map[hostlist.Name]step.Work{
			"n2": work(step.Destroy, ago(30)),
			"n3": work(step.Boot, ago(900)), // its run has served it
		},
		Orphans: map[hostlist.Name]time.Time{"n6": now},
		Strays:  hostlist.Of("old1", "old2", "old3"),
		HoldState: pool.HoldState{
			Holds:       map[hostlist.Name]holds.Hold{"n4": {}, "n5": {}},
			ClusterHold: &holds.ClusterHold{Cause: cause},
		},
		OrderState: pool.OrderState{
			Kept: map[hostlist.Name]orders.KeptVM{"n7": {Since: ago(40)}, "n8": {Since: ago(50)}, "without-vm": {}},
			Orders: []orders.Order{
				{Kind: orders.Warm, Unmet: cause}, {Kind: orders.Warm}, {Kind: orders.Pause, From: ago(60)},
			},
		},
	}
	totals := journal.Totals{
		Runs:     map[terraform.Status]int{"applied": 11, "errored": 12},
		Failures: map[fault.Kind]int{fault.Capacity: 13},
		Refusals: 14, UnsafePlans: 15, Ready: map[int]uint64{}, ReadyCount: 16, ReadySeconds: 1700,
	}
	for i, bound := range journal.ReadyBuckets {
		totals.Ready[bound] = uint64(i + 1)
	}
	waits := health.Waits{Within: map[int]uint64{}, Count: 18, Seconds: 1900}
	for i, bound := range health.WaitBuckets {
		waits.Within[bound] = uint64(i + 2)
	}
	return Sample{
		Journal: journal.Journal{State: state, Totals: totals},
		Nodes:   cluster.Nodes{"n6": {Flags: cluster.PoweredDown}},
		Health:  health.Record{Problems: []health.Episode{{Code: health.JobsWaiting, Count: 2}}, Waits: waits},
		Contact: ago(70), Now: now,
	}
}

func work(step step.Step, since time.Time) (w step.Work) {
	w.Step, w.Since = step, since
	return w
}

func written(t *testing.T, samples ...Sample) string {
	path := filepath.Join(t.TempDir(), "metrics.prom")
	for _, s := range samples {
		if err := Write(path, s); err != nil {
			t.Fatal(err)
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestMetricsKeepTheirNamesLabelsAndValues(t *testing.T) {
	golden.Check(t, "eventful.prom", written(t, eventful()))
}

func TestTheGoldenFileGivesEveryMetricAValue(t *testing.T) {
	for _, metric := range strings.Split(written(t, eventful()), "# HELP ")[1:] {
		lines := strings.Split(strings.TrimSpace(metric), "\n")
		if samples := lines[2:]; strings.Count(metric, " 0\n") == len(samples) {
			t.Errorf("eventful leaves this at zero:\n%s", metric)
		}
	}
}

func TestTheLastContactOutlastsAnOutage(t *testing.T) {
	outage := Sample{Now: now}
	outage.Journal.State.Trouble = &snapshot.Trouble{Cause: fault.New(fault.Outage, "no answer")}
	golden.Check(t, "outage.prom", written(t, eventful(), outage))
}

func TestTheFileIsWrittenForNewsAtOnceAndForItsClocksOnlyNowAndThen(t *testing.T) {
	path, writes := filepath.Join(t.TempDir(), "metrics.prom"), 0
	s := Sample{Now: now}
	s.Journal.State.Kept = map[hostlist.Name]orders.KeptVM{"n1": {Since: ago(1)}}
	pass := func(minutes int) {
		for range minutes {
			s.Now = s.Now.Add(time.Minute)
			s.Contact = s.Now
			before, _ := os.Stat(path)
			err := Write(path, s)
			if after, _ := os.Stat(path); err == nil && !os.SameFile(before, after) {
				writes++
				err = os.Chtimes(path, s.Now, s.Now)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	pass(61)
	idle := writes
	s.Journal.Totals.UnsafePlans++
	pass(1)
	if idle != 11 || writes != 12 {
		t.Errorf("%d writes while idle, and %d for news", idle, writes-idle)
	}
}

func TestEveryCodeOfHealthIsCounted(t *testing.T) {
	s := Sample{Now: now}
	for _, code := range health.Codes() {
		s.Health.Problems = append(s.Health.Problems, health.Episode{Code: code, Count: 3})
	}
	content := written(t, s)
	for _, code := range health.Codes() {
		if !strings.Contains(content, `slurm_tfe_problems{code="`+string(code)+`"} 3`) {
			t.Errorf("%s is not counted", code)
		}
	}
}
