// Package metrics writes the file that node_exporter's textfile collector reads.
package metrics

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

const (
	prefix      = "slurm_tfe_"
	lastContact = "last_api_success_timestamp_seconds"
)

// Sample is what the metrics are made from.
type Sample struct {
	Journal journal.Journal
	Nodes   cluster.Nodes
	Health  health.Record // as the last reconcile left it
	Contact time.Time     // zero if this process has had none
	Now     time.Time
}

// refresh is how long the file may stay as it is while only its clocks have moved. That is well within
// the ten minutes after which the alerts take scaling to have stopped.
const refresh = 6 * time.Minute

// clocks matches the values that move while nothing happens, once they have started.
var clocks = regexp.MustCompile(`(?m)^(` + prefix + `(` + lastContact +
	`|pause_age_seconds|oldest_kept_vm_age_seconds)) [1-9].*$`)

// Write replaces the file atomically, unless it has nothing new to tell.
func Write(path string, s Sample) error {
	old, _ := safefile.ReadFile(path, safefile.MaxSize) // there may be none
	content, err := s.collect(previousContact(old)).text()
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	fresh := err == nil && s.Now.Sub(info.ModTime()).Abs() < refresh
	if fresh && bytes.Equal(clocks.ReplaceAll(old, []byte("$1")), clocks.ReplaceAll(content, []byte("$1"))) {
		return nil
	}
	return renameio.WriteFile(path, content, 0o644,
		renameio.WithStaticPermissions(0o644), renameio.WithTempDir(filepath.Dir(path)))
}

// previousContact reads the last contact back from the file. The journal does
// not hold it, as a reconcile with nothing to repair does not write the journal.
func previousContact(old []byte) float64 {
	_, rest, _ := strings.Cut(string(old), "\n"+prefix+lastContact+" ")
	value, _, _ := strings.Cut(rest, "\n")
	seconds, _ := strconv.ParseFloat(value, 64) // 0 for never
	return seconds
}

// A list is a collector of values that are already known.
type list []prometheus.Metric

func (list) Describe(chan<- *prometheus.Desc) {}

func (l list) Collect(out chan<- prometheus.Metric) {
	for _, m := range l {
		out <- m
	}
}

func (l list) text() ([]byte, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(l)
	families, err := registry.Gather()
	var out bytes.Buffer
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&out, family) // Gather has checked it
	}
	return out.Bytes(), err
}

func (l *list) add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	*l = append(*l, prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, labels), kind, value))
}

func (l *list) addHistogram(name, help string, bounds []int, within map[int]uint64, count uint64, sum float64) {
	buckets := map[float64]uint64{}
	for _, bound := range bounds {
		buckets[float64(bound)] = within[bound]
	}
	desc := prometheus.NewDesc(prefix+name, help, nil, nil)
	*l = append(*l, prometheus.MustNewConstHistogram(desc, count, sum, buckets))
}

func (s Sample) collect(contact float64) list {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	var l list
	state, totals := s.Journal.State, s.Journal.Totals

	counts := map[pool.Phase]float64{}
	for _, phase := range state.Phases(s.Nodes) {
		counts[phase]++
	}
	for _, phase := range pool.Phases {
		l.add(gauge, "nodes", "Nodes in each phase.", counts[phase], prometheus.Labels{"phase": string(phase)})
	}
	for goal, age := range s.oldestPending() {
		l.add(gauge, "oldest_pending_request_age_seconds", "Age of the oldest request that no run has served.",
			age.Seconds(), prometheus.Labels{"goal": string(goal)})
	}
	for status, n := range totals.Runs {
		l.add(counter, "runs_total", "Our runs, by their last status.", float64(n),
			prometheus.Labels{"outcome": string(status)})
	}
	for cause, n := range totals.Failures {
		l.add(counter, "failures_total", "Nodes that could not be brought up.", float64(n),
			prometheus.Labels{"cause": string(cause)})
	}
	l.add(counter, "audit_refusals_total", "Parts of our own plans that a safety check stopped. Each is a bug.",
		float64(totals.Refusals), nil)
	l.add(gauge, "orphans", "Nodes that Slurm does not want, with a VM or in the pool.",
		float64(len(state.Orphans)), nil)
	l.add(gauge, "holds", "Nodes that are drained after a failure, or for a pause.", float64(len(state.Held())), nil)

	l.add(gauge, "stray_vms", "VMs in the pool that are not Slurm nodes.", float64(len(state.Strays)), nil)
	l.add(counter, "unsafe_plans_total", "Plans that the guard refused.", float64(totals.UnsafePlans), nil)
	if h := state.Stopped(); h != nil {
		l.add(gauge, "cluster_held", "1 while every powered-down node is held, by cause.", 1,
			prometheus.Labels{"cause": string(h.Cause.Kind)})
	}

	s.collectOrders(&l)
	for _, code := range health.Codes() {
		l.add(gauge, "problems", "Problems that the last reconcile found, by code.", float64(s.Health.Count(code)),
			prometheus.Labels{"code": string(code)})
	}

	usable := 1.0
	if state.WorkspaceTrouble() != nil {
		usable = 0
	}
	l.add(gauge, "workspace_usable", "0 if the last use of the workspace failed.", usable, nil)
	if !s.Contact.IsZero() {
		contact = max(contact, float64(s.Contact.Unix()))
	}
	l.add(gauge, lastContact, "When the API last answered well; 0 for never.", contact, nil)

	l.addHistogram("time_to_ready_seconds", "Time from a resume until slurmd registered.",
		journal.ReadyBuckets, totals.Ready, totals.ReadyCount, totals.ReadySeconds)
	waits := s.Health.Waits
	l.addHistogram("job_wait_seconds", "Time from a job's first allocation until it ran. Each boot counts once.",
		health.WaitBuckets, waits.Within, waits.Count, waits.Seconds)
	return l
}

func (s Sample) collectOrders(l *list) {
	const gauge = prometheus.GaugeValue
	var kept, unmet int
	var oldest, paused time.Duration
	for _, vm := range s.Journal.State.Kept {
		if !vm.Since.IsZero() {
			kept, oldest = kept+1, max(oldest, s.Now.Sub(vm.Since))
		}
	}
	for _, o := range s.Journal.State.Orders {
		if o.Unmet != nil {
			unmet++
		}
	}
	unmet = max(unmet, s.Health.Count(health.UnmetOrder)) // that has the orders whose nodes are late too
	if o := s.Journal.State.CurrentPause(); o != nil {
		paused = s.Now.Sub(o.From)
	}
	l.add(gauge, "kept_vms", "VMs that are kept, and take no job.", float64(kept), nil)
	l.add(gauge, "oldest_kept_vm_age_seconds", "How long the oldest of them has been kept.", oldest.Seconds(), nil)
	l.add(gauge, "unmet_orders", "Warm orders that cannot be met.", float64(unmet), nil)
	l.add(gauge, "pause_age_seconds", "How long scaling has been paused; 0 if it is not.", paused.Seconds(), nil)
}

func (s Sample) oldestPending() map[pool.Goal]time.Duration {
	oldest := map[pool.Goal]time.Duration{pool.Up: 0, pool.Down: 0}
	for _, r := range s.Journal.State.Requests {
		oldest[pool.GoalOf(r.Verb)] = max(oldest[pool.GoalOf(r.Verb)], s.Now.Sub(r.At))
	}
	for _, status := range s.Journal.State.Statuses() {
		if status.Checks || status.NeedsRun() {
			oldest[status.Goal] = max(oldest[status.Goal], s.Now.Sub(status.Since))
		}
	}
	return oldest
}
