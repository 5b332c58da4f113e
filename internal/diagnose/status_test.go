package diagnose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestStatusSumsUpAndNamesEachProblem(t *testing.T) {
	const dead = "down+cloud+not_responding"
	for name, c := range map[string]struct {
		set               func(*scene)
		summary, problems string
	}{
		"all is well": {func(s *scene) { s.built("node[1-2]"); s.shows("node[1-2]", "idle+cloud", "") },
			`^Scaling is working. 3 VMs are billed \(2 pool, 1 static\). Found no problem.$`, `^$`},
		"a ghost is not billed": {func(s *scene) { s.listing.Value.VMs, s.VanishedVMs = set("node1"), set("node1") },
			`0 VMs are billed`, `^$`},
		"a hold on the cluster": {(*scene).stopsScaling,
			`^Scaling has stopped.*4 nodes are out of service. Found 1 problem.$`,
			`^cluster_hold .*volume.home would be replaced.*https://tf/run-9.*next: apply a normal run\n$`},
		"that hold, for an ordinary user": {func(s *scene) { s.stopsScaling(); s.asOrdinaryUser() },
			`^Scaling has stopped`, `^cluster_hold .*the plan would change more.*\n$`},
		"nothing can be checked": {(*scene).asOrdinaryUser,
			`^Scaling could not be checked. The number of VMs is not known.$`, `^$`},
		"a rejected token": {func(s *scene) { s.pool.Err = fault.New(fault.Token, "rejected") },
			`^Scaling has stopped`, `^workspace .*rejected`},
		"an outage": {func(s *scene) { s.pool.Err = fault.New(fault.Outage, "503") },
			`^Scaling could not be checked.*known.$`, `^$`},
		"no worker": {func(s *scene) {
			s.policy.GiveUpAfter = 10 * time.Minute
			s.builds("node1", "plan_queued").Blocker = terraform.Blocker{Kind: terraform.NoWorker, By: "run-1"}
		}, `^Scaling is delayed`, `^blocked .*waits for a worker`},
		"our own confirmation": {func(s *scene) { s.builds("node1", "planned") },
			`^Scaling is working.*no problem`, `^$`},
		"a failed destroy of a node that never had a VM": {func(s *scene) {
			s.Work["node1"] = step.Work{Progress: step.Progress{Step: step.Destroy, LastError: noQuota}}
		}, `Found 1 problem`, `^retrying node1: its last run failed`},
		"lost runs": {func(s *scene) {
			s.built("node1")
			s.Work["node1"] = step.Work{Intent: step.Intent{Since: minute(-5)}, Progress: step.Progress{
				Step: step.Destroy, LastError: fault.New(fault.Outage, "lost"),
				Attempt: step.Attempt{Lost: 4, NotBefore: minute(3)},
			}}
		}, `Found 1 problem`, `^retrying node1: its VM is still there; 4 runs .*next try is at 08:03`},
		"a shortfall": {func(s *scene) { s.Shortfalls["7"] = holds.Shortfall{Needed: 8, Got: 5} }, `Found 1 problem`,
			`job 7 needs 8 nodes`},
		"a stray": {func(s *scene) { s.built("old1") }, `1 pool`,
			`^stray old1:.*slurm-tfe-suspend --no-slurm --force old1`},
		"a dead VM": {func(s *scene) { s.built("node1"); s.shows("node1", dead, "Not responding") }, `1 node is out`,
			`^dead node1:.*destroyed at 08:10`},
		"a dead network": {func(s *scene) { s.built("node[1-3]"); s.shows("node[1-3]", dead, "Not responding") },
			`Found 1 problem`, `^network_down node\[1-3\]`},
		"an unusable node": {func(s *scene) { s.shows("node1", "idle+cloud+powered_down+not_responding", "") },
			`Found 1`, `^unusable node1`},
		"a drain by Slurm": {func(s *scene) {
			s.built("node1")
			s.shows("node1", "idle+cloud+drain", "Kill task failed")
		},
			`1 node is out`, `^slurm_drain node1.*recover node1`},
		"a pause": {func(s *scene) { s.pauses(minute(-5), time.Time{}) },
			`^Scaling is paused.*out of service.$`, `^$`},
		"a pause, for an ordinary user": {func(s *scene) { s.pauses(minute(-5), time.Time{}); s.asOrdinaryUser() },
			`^Scaling is paused`, `^$`},
		"a forgotten pause": {func(s *scene) { s.pauses(minute(-180), time.Time{}) }, `^Scaling is paused`,
			`^pause .*3 hours ago.*unpause`},
		"a kept VM is no orphan": {func(s *scene) { s.keeps("node1") }, `1 pool`, `^$`},
		"an order that cannot be met": {func(s *scene) {
			s.Orders = []orders.Order{{Kind: orders.Warm, Nodes: set("node1"), Who: "ana", Unmet: noQuota}}
		}, `Found 1 problem`, `^unmet_order .*Quota exceeded.*warm node1, by ana.*raise the quota`},
		"an orphan": {func(s *scene) { s.built("node1"); s.orphan("node1", minute(-2)) }, `1 pool`,
			`destroyed at 08:58 \(in 58 minutes\)`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			status := survey{view: s.view}.status()
			wantMatch(t, status.Summary.Text, c.summary)
			wantMatch(t, lines(findingsOf(status.Problems)), c.problems)
		})
	}
}

func findingsOf(problems []Problem) (found []Finding) {
	for _, p := range problems {
		found = append(found, p.Finding)
	}
	return found
}

func TestStatusListsOrdersToComeAndKeptVMs(t *testing.T) {
	s := newScene()
	s.keeps("node1")
	when, _ := schedule.Parse("2027-01-20 09:00-17:00")
	s.policy.Warm = []orders.Standing{{Nodes: set("node[2-4]"), Spare: 2, When: when, Where: "slurm-tfe.yaml:3"}}
	status, got := survey{view: s.view}.status(), ""
	for _, o := range status.Orders {
		got += o.Text + "\n"
	}
	wantMatch(t, got, `^keep the VM of node1 until 09:00 \(in 60 minutes\), by ana\n`+
		`2 spare of node\[2-4\] from .* on Jan 2.* until .*, by slurm-tfe.yaml:3\n$`)
	if !slices.Equal(status.Kept, []KeptVM{{"node1", minute(-30)}}) || len(status.Holds) > 0 {
		t.Errorf("kept: %v; held: %v", status.Kept, status.Holds)
	}
}

func TestAHoldWithNoSetTimeNeverLooksOver(t *testing.T) {
	s := newScene()
	s.holds("node[1-2]", holds.Hold{Reason: reason.Reason{Cause: noQuota, Ends: reason.ByHand}})
	holds := s.view.holds()
	if len(holds) != 1 {
		t.Fatalf("got %+v", holds)
	}
	if h := holds[0]; len(h.Nodes) != 2 || h.Ends != reason.ByHand || h.Until.Year() != 9999 {
		t.Errorf("got %+v", holds)
	}
}

func TestANodesHistoryHasWhatStoppedTheClusterAndItsOwnKind(t *testing.T) {
	s := newScene()
	s.policy.Kinds = cluster.Kinds{"node1": "big"}
	s.happened(event.Event{Kind: event.Changed, Nodes: set("node1"), Run: "run-1"},
		event.Event{Kind: event.Stopped, Run: "run-2", Next: "revert"},
		event.Event{Kind: event.Restarted}, event.Event{Kind: event.Off, Nodes: set("node2")},
		event.Event{Kind: event.Ready, Nodes: set("node[1-2]"), Timing: event.Timing{Boot: 1}})
	h, got := s.history(Selection{Nodes: set("node1")}), ""
	for _, e := range h.Events {
		got += fmt.Sprintln(e.Kind, e.Link, e.Next)
	}
	wantMatch(t, got, `^changed https://tf/run-1 check .*\nstopped https://tf/run-2 revert\nrestarted +\nready +\n$`)
	if len(h.Kinds) != 1 || h.Kinds[0].Kind != "big" {
		t.Errorf("the kinds are %+v", h.Kinds)
	}
}
