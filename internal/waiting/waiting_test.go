package waiting_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/waiting"
)

const m = time.Minute

var (
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errQuota  = fault.OverQuota("the cloud's own words")
	errOutage = fault.New(fault.Outage, "the cloud's own words")
)

// A scene has one job. The nodes cpu1, cpu2 and gpu1 are powered down, and take four minutes.
type scene struct {
	waiting.Facts
	job cluster.JobRecord
}

type given []func(*scene)

const leftAlone = "(left alone)"

func check(t *testing.T, always given, rows map[string]row) {
	t.Helper()
	for name, r := range rows {
		off := cluster.Node{Flags: cluster.PoweredDown}
		s := &scene{Facts: waiting.Facts{
			Now: noon, Nodes: cluster.Nodes{"cpu1": off, "cpu2": off, "gpu1": off},
			Status: map[hostlist.Name]pool.Status{}, Usual: func(hostlist.Name) time.Duration { return 4 * m },
		}}
		s.job.ID, s.job.Partitions, s.job.Start, s.job.NodeCount = "1", []string{"all"}, noon, 1
		for _, fact := range append(always, r.given...) {
			fact(s)
		}
		s.Jobs = []cluster.JobRecord{s.job}
		if s.NeedsOffers() {
			s.Offers = cluster.NewOffers([]cluster.Offer{
				{Partition: "all", Nodes: hostlist.Of("cpu1", "cpu2"), Features: []string{"cpu"}},
				{Partition: "all", Nodes: hostlist.Of("gpu1")},
			}, nil, nil)
		}
		comments, changed := s.Comments()
		got, told := comments["1"]
		if changed != (told && got != s.job.Comment) {
			t.Errorf("%s: changed is %t", name, changed)
		}
		if !told {
			got = leftAlone
		}
		if strings.TrimPrefix(got, "slurm-tfe: ") != r.want {
			t.Errorf("%s: got %q, want %q", name, got, r.want)
		}
	}
}

type row struct {
	given given
	want  string
}

func status(s pool.Status, names ...hostlist.Name) func(*scene) {
	return func(scene *scene) {
		for _, name := range names {
			scene.Status[name] = s
		}
	}
}

func shown(flags cluster.Flags, why string, names ...hostlist.Name) func(*scene) {
	return func(s *scene) {
		for _, name := range names {
			s.Nodes[name] = cluster.Node{Flags: flags, Reason: why}
		}
	}
}

func state(is cluster.JobState) func(*scene) { return func(s *scene) { s.job.State = is } }
func wasTold(s *scene)                       { s.job.Comment = "slurm-tfe: Starting a node for you; about 4 minutes" }

func TestAJobThatHasItsNodesIsToldHowTheyAreComingOn(t *testing.T) {
	after := func(wait time.Duration) func(*scene) { return func(s *scene) { s.Now = noon.Add(wait) } }
	usual := func(wait time.Duration) func(*scene) {
		return func(s *scene) { s.Usual = func(hostlist.Name) time.Duration { return wait } }
	}
	on := func(names ...hostlist.Name) func(*scene) {
		return func(s *scene) { s.job.Nodes = hostlist.Of(names...) }
	}
	hindered := func(code pool.Wait) func(*scene) {
		return status(pool.Status{Code: code, Obstacle: &pool.Obstacle{Cause: errOutage}}, "cpu1")
	}
	setback := func(cause *fault.Cause, delays bool) func(*scene) {
		return status(pool.Status{Setback: &pool.Setback{Cause: cause, Delays: delays}}, "cpu1")
	}
	const starting, late = "Starting a node for you; about 4 minutes", "; this is taking longer than usual"
	const delayed = "Your node is delayed: Terraform Cloud gives no usable answer; still trying"
	check(t, given{state(cluster.Configuring), on("cpu1")}, map[string]row{
		"at first":         {nil, starting},
		"near the end":     {given{wasTold, after(7 * m)}, starting},
		"late":             {given{after(8 * m)}, "Starting a node for you" + late},
		"a quick kind":     {given{usual(time.Second)}, "Starting a node for you; about 1 minute"},
		"the first ever":   {given{usual(0), after(20 * m)}, "Starting a node for you; this takes a few minutes"},
		"and late":         {given{usual(0), after(30 * m)}, "Starting a node for you" + late},
		"several nodes":    {given{on("cpu1", "cpu2")}, "Starting your nodes; about 4 minutes"},
		"an outage":        {given{hindered(pool.ForWorkspace)}, delayed},
		"a run ends":       {given{hindered(pool.ForEndingRun)}, starting},
		"a run has failed": {given{setback(errOutage, true)}, delayed},
		"but built its VM": {given{setback(errOutage, false)}, starting},
		"room is made":     {given{setback(errQuota, true)}, "The cloud is full; making room for your node"},
		"its node is up":   {given{wasTold, shown(cluster.Allocated, "", "cpu1")}, ""},
		"it runs":          {given{wasTold, state("RUNNING")}, ""},
		"its node fails":   {given{wasTold, status(pool.Status{Failure: errQuota}, "cpu1")}, leftAlone},
		"it is ending":     {given{wasTold, state(cluster.Ending)}, leftAlone},
		"it was cancelled": {given{wasTold, state("CANCELLED")}, leftAlone},
	})
}

func TestAPendingJobIsToldOnlyOfWhatKeepsItFromTheNodesThatItCouldUse(t *testing.T) {
	all := []hostlist.Name{"cpu1", "cpu2", "gpu1"}
	held := func(r reason.Reason, kind hostlist.Kind, names ...hostlist.Name) func(*scene) {
		return status(pool.Status{Hold: &pool.HoldStatus{Reason: r, Kind: kind}}, names...)
	}
	full := func(length time.Duration) reason.Reason {
		return reason.Reason{Cause: errQuota, Until: noon.Add(length)}
	}
	paused := func(until time.Time) func(*scene) {
		pause := reason.Reason{Cause: fault.New(fault.Paused, "al"), Ends: reason.WhenFixed, OrderEnds: until}
		return held(pause, "", all...)
	}
	busy := func(names ...hostlist.Name) func(*scene) { return shown(cluster.Allocated, "", names...) }
	because := func(why string) func(*scene) { return func(s *scene) { s.job.Reason = why } }
	wantsCPU := func(s *scene) { s.job.Needs.Constraint = "cpu" }
	wantsTwo := func(s *scene) { s.job.NodeCount = 2 }
	requeued := func(s *scene) { s.job.Reason, s.job.Restarts, s.job.Eligible = "BeginTime", 1, noon.Add(2*m) }
	kept := reason.Reason{Cause: fault.New(fault.Usage, "by al"), Ends: reason.WhileKept}
	const soon, later = "The cloud is full; next try at 12:05", "The cloud is full; next try at 12:20"
	gpuHeld := held(full(5*m), "gpu", "gpu1")
	stuck := pool.Status{Goal: pool.Down, Obstacle: &pool.Obstacle{Cause: errOutage}}
	twoKinds := given{held(full(20*m), "cpu", "cpu1", "cpu2"), held(full(5*m), "gpu", "gpu1")}
	check(t, given{state(cluster.Pending), because("Resources")}, map[string]row{
		"nothing is held":     {given{wasTold}, ""},
		"the first to end":    {twoKinds, soon},
		"that it can use":     {append(twoKinds, wantsCPU), later},
		"and are enough":      {append(twoKinds, wantsTwo), later},
		"it has a dependency": {append(twoKinds, because("Dependency")), ""},
		"a hold is over":      {given{held(full(0), "cpu", all...)}, ""},
		"a long hold": {given{held(full(13*60*m), "cpu", all...)},
			"The cloud is full; next try at Jan 2 01:00"},
		"another is free":     {given{gpuHeld}, ""},
		"the others are busy": {given{gpuHeld, busy("cpu1", "cpu2")}, soon},
		"it waits for those":  {given{gpuHeld, busy("cpu1", "cpu2"), wantsCPU}, ""},
		"one node of many":    {given{held(full(5*m), "", "gpu1"), busy("cpu1", "cpu2")}, ""},
		"its only node":       {given{held(full(5*m), "", "gpu1"), shown(cluster.Down, "x", "cpu1", "cpu2")}, soon},
		"a person's drain":    {given{held(full(5*m), "cpu", all...), shown(cluster.Drain, "DIMM", all...)}, ""},
		"a pause":             {given{paused(time.Time{})}, "Paused for maintenance"},
		"a pause that ends":   {given{paused(noon.Add(120 * m))}, "Paused for maintenance until 14:00"},
		"another cause": {given{held(reason.Reason{Cause: errOutage, Until: noon.Add(m)}, "", all...)},
			"New nodes cannot start: Terraform Cloud gives no usable answer; next try at 12:01"},
		"scaling has stopped": {given{held(reason.Reason{Cause: errOutage, Ends: reason.WhenFixed}, "", all...)},
			"New nodes cannot start: Terraform Cloud gives no usable answer; waiting for this to be fixed"},
		"a suspend": {given{status(pool.Status{Goal: pool.Down}, all...)},
			"Your node is shutting down, and will then be started again"},
		"that is stuck": {given{status(stuck, all...)},
			"New nodes cannot start: Terraform Cloud gives no usable answer; waiting for this to be fixed"},
		"kept VMs": {given{shown(cluster.Drain, kept.String(), all...)},
			"The nodes that this job needs are out of service, for an administrator"},
		"requeued by us":     {given{requeued, wasTold}, "Your node did not start; next try at 12:02"},
		"requeued by others": {given{requeued}, ""},
		"requeued, and held": {append(twoKinds, requeued), soon},
	})
}
