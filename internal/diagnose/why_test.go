package diagnose

import (
	"fmt"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func TestWhyExplainsANode(t *testing.T) {
	const dead = "down+cloud+not_responding"
	for name, c := range map[string]struct {
		set  func(*scene)
		want string
	}{
		"a timed hold": {func(s *scene) {
			s.holds("node1", holds.Hold{Reason: reason.Reason{Cause: noQuota, Until: minute(59)}, Kind: "node"})
		}, `^held .*this kind of node; ` +
			`back in service at 08:59 \(in 59 minutes\).*Quota exceeded.*raise the quota.*recover node1`},
		"a hold that a person ends": {func(s *scene) {
			s.holds("node1", holds.Hold{Reason: reason.Reason{Cause: noQuota, Ends: reason.ByHand}})
		}, `^held .*stays drained until slurm-tfe recover is run`},
		"a hold on the cluster": {(*scene).stopsScaling,
			`^cluster_hold .*volume.home would be replaced.*07:55.*https://tf/run-9.*next: apply a normal run`},
		"the node whose run showed the cause": {func(s *scene) {
			s.stopsScaling()
			s.shows("node1", "idle+cloud+powering_down", "")
			s.Work["node1"] = step.Work{Progress: step.Progress{Step: step.Destroy}}
		}, `^cluster_hold node1.*next: apply a normal run`},
		"that hold, without the journal": {func(s *scene) { s.stopsScaling(); s.asOrdinaryUser() },
			`^cluster_hold .*the plan would change more.*next: ask an administrator`},
		"a pause": {func(s *scene) { s.pauses(minute(-5), minute(20)) },
			`^paused .*ana has paused scaling: an upgrade.*until 08:20.*unpause`},
		"a pause, without the journal": {func(s *scene) { s.pauses(minute(-5), minute(20)); s.asOrdinaryUser() },
			`^paused .*an upgrade \| .*ask an administrator`},
		"a resume as a pause began": {func(s *scene) {
			s.pauses(minute(-5), minute(20))
			s.builds("node1", "")
			s.Runs = nil
		}, `^paused `},
		"a kept VM": {func(s *scene) { s.keeps("node1") },
			`^kept .*since 07:30.*until 09:00.*by ana.*keep --cancel node1`},
		"a warm node": {func(s *scene) {
			s.shows("node1", "idle+cloud", "")
			s.Orders = []orders.Order{
				{Kind: orders.Warm, Nodes: set("node1"), Until: minute(30), Who: "ana", Why: "a class"},
			}
		}, `^ready .*warm node1 until 08:30.*by ana: a class`},
		"a drain by Slurm": {func(s *scene) { s.shows("node1", "idle+cloud+drain", "Prolog error") },
			`^slurm_drain .*Slurm took it.*Prolog error.*recover node1`},
		"a dead VM": {func(s *scene) { s.shows("node1", dead, "Not responding") },
			`^not_responding node1: Slurm has set it down.*destroyed at 08:10 \(in 10 minutes\)`},
		"a dead network": {func(s *scene) { s.shows("node[1-3]", dead, "Not responding") },
			`network is probably at fault \| no VM is replaced`},
		"down, though it answers": {func(s *scene) { s.shows("node1", "down+cloud", "Not responding") },
			`Slurm took it out of service, and has not`},
		"off and not responding": {func(s *scene) { s.shows("node1", "idle+cloud+powered_down+not_responding", "") },
			`^unusable .*reconcile`},
		"a request in its first second": {func(s *scene) {
			s.shows("node1", "idle+cloud+powering_up", "")
			s.Requests = []pool.Request{{Verb: pool.Resume, Nodes: set("node1")}}
		}, `^requested `},
		"no request": {func(s *scene) { s.shows("node1", "idle+cloud+powering_up", "") }, `^never_reached `},
		"a ghost in the list": {func(s *scene) {
			s.shows("node1", "idle+cloud+powering_up", "")
			s.built("node1")
			s.VanishedVMs = set("node1")
		}, `^never_reached .*in the pool`},
		"our own confirmation": {func(s *scene) { s.builds("node1", "planned") },
			`^run_running .*once slurm-tfe has checked the plan`},
		"an unreadable plan": {func(s *scene) {
			s.builds("node1", "planned").Doubt = fault.New(fault.Outage, "the log is cut")
		},
			`^plan_unreadable .*the log is cut.*https://tf/run-1`},
		"a run that we stop": {func(s *scene) {
			s.builds("node1", "applying").Ending = &runs.Ending{Why: runs.Hanging, Cause: noQuota}
		},
			`^run_stopping .*Quota exceeded`},
		"no worker": {func(s *scene) {
			s.builds("node1", "plan_queued").Blocker = terraform.Blocker{Kind: terraform.NoWorker, By: "run-1"}
		}, `^run_queued .*waits for a worker.*agents are online`},
		"a destroy run": {func(s *scene) {
			s.builds("node1", "pending").Blocker = terraform.Blocker{Kind: terraform.DestroyRun, By: "run-0"}
		}, `has a destroy run, run-0`},
		"someone's run ahead": {func(s *scene) {
			s.builds("node1", "pending").Blocker = terraform.Blocker{Kind: terraform.OtherWaits, By: "run-0"}
		}, `blocked by run-0, which waits for a person \| https://tf/run-0 \| it was requested`},
		"a policy": {func(s *scene) {
			s.builds("node1", "policy_override").Blocker = terraform.Blocker{Kind: terraform.PolicyStop, By: "run-1"}
		}, `^run_queued .*a policy has stopped run-1 \| https://tf/run-1 .*next: .*overridden`},
		"a run that is stuck, though we cancel it": {func(s *scene) {
			run := s.builds("node1", "applying")
			run.Ending = &runs.Ending{Why: runs.Hanging, Cause: noQuota}
			run.Stuck = fault.New(fault.Stuck, "run-1 goes on").WithNext("force-cancel it")
		}, `^run_queued node1: run-1 goes on \| https://tf/run-1 .*next: force-cancel it`},
		"a boot with a limit": {func(s *scene) {
			s.builds("node1", "applied")
			s.policy.BootTimeout, s.policy.ResumeTimeout = "7m", time.Hour
			s.works(func(w *step.Work) { w.Step, w.Built.Ended = step.Boot, minute(-1) })
		}, `^booting .*it has until 08:06 .*boot_timeout`},
		"a miss of boot_timeout": {func(s *scene) {
			s.happened(
				event.Event{At: eight, Kind: event.Failed, Nodes: set("node1"), Cause: fault.Timeout, Text: "late"},
				event.Event{At: eight, Kind: event.Probed, Nodes: set("node1"), Text: "refused"})
		}, `^off .*ago\): late \| a probe of node1 .* refused \| next`},
		"a kind that the cloud denies": {func(s *scene) {
			denied := fault.New(fault.Credentials, "403")
			s.holds("node1", holds.Hold{Reason: reason.Reason{Cause: denied, Until: minute(5)}, Kind: "node"})
		}, `^held .*may refuse only this kind of node`},
		"a node that is warm for its reservation": {func(s *scene) {
			s.shows("node1", "idle+cloud+reserved", "")
			s.Orders = []orders.Order{
				{Kind: orders.Warm, Nodes: set("node1"), Who: "a.yaml:3", Why: "reservation class"},
			}
		}, `^reservation .*the order: warm node1.*reservation class`},
		"lost runs": {func(s *scene) {
			s.builds("node1", "")
			s.Runs = nil
			s.works(func(w *step.Work) {
				w.Attempt, w.LastError = step.Attempt{Lost: 3}, fault.New(fault.Outage, "lost")
			})
		}, `3 runs for it did not reach the workspace`},
		"a suspect": {func(s *scene) {
			s.builds("node1", "planning")
			s.works(func(w *step.Work) { w.Suspect, w.LastError = "m/1", noQuota })
		}, `apart from other nodes: Quota exceeded`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			wantMatch(t, lines(s.why(t, "node1").Nodes), c.want)
		})
	}
}

func TestWhyExplainsEveryWaitingJobAndItsStart(t *testing.T) {
	requeued := func(s *scene) *cluster.JobRecord {
		job := s.job("7", cluster.Pending, "BeginTime", "")
		job.Restarts, job.Eligible = 1, minute(2)
		return job
	}
	held := func(s *scene) *cluster.JobRecord {
		s.holds("node[1-2]", holds.Hold{Reason: reason.Reason{Cause: noQuota, Until: minute(10)}})
		s.holds("node[3-4]", holds.Hold{Reason: reason.Reason{Cause: noQuota, Until: minute(20)}})
		s.hasHistory()
		return s.job("7", cluster.Pending, "ReqNodeNotAvail, UnavailableNodes:node[1-4]", "")
	}
	building := func(s *scene) *runs.Run {
		s.job("7", cluster.Configuring, "None", "node1")
		return s.builds("node1", "applying")
	}
	for name, c := range map[string]struct {
		set         func(*scene)
		want, start string
	}{
		"requeued for a failure": {func(s *scene) {
			requeued(s)
			s.hasHistory()
			s.happened(event.Event{
				At: eight, Kind: event.Failed, Nodes: set("node2"), Text: "the token was rejected", Run: "run-3",
			},
				event.Event{At: minute(-9), Kind: event.Failed, Nodes: set("node3"), Text: "an older failure"})
		}, `^begin_time .*requeued.* until 08:02 \(in 2 minutes\) \| the cause: node2 could not start: ` +
			`the token was rejected \| https://tf/run-3`, `at about 08:11`},
		"requeued, with only its comment to tell": {func(s *scene) {
			requeued(s).Comment = "slurm-tfe: node1 could not start: no room"
		},
			`node1 could not start: no room`, `after 08:02.*no history`},
		"told to begin later": {func(s *scene) { requeued(s).Restarts = 0 }, `submitted to start no earlier than 08:02`,
			`after 08:02`},
		"held nodes":       {func(s *scene) { held(s) }, `held node\[1-2\]`, `at about 08:19`},
		"three held nodes": {func(s *scene) { held(s).NodeCount = 3 }, `held node\[3-4\]`, `at about 08:29`},
		"more nodes than the cloud gives": {func(s *scene) {
			held(s)
			s.Shortfalls["7"] = holds.Shortfall{Needed: 8, Got: 5}
		},
			`too_few_nodes .*needs 8 nodes, but the cloud gave only 5`, `at about`},
		"scaling has stopped": {func(s *scene) { s.stopsScaling(); s.job("7", cluster.Pending, "Resources", "") },
			`^cluster_hold node\[1-4\]`, `not known, because no time is set`},
		"a held node that is reserved for others": {func(s *scene) {
			held(s).Required = set("node1")
			s.reservations.Value = []cluster.Reservation{{Name: "Stat 101", Nodes: set("node1"), Active: true}}
		}, `^reservation node1: .*show reservation 'Stat 101'\n$`, `no estimate`},
		"in its own reservation": {func(s *scene) {
			s.shows("node1", "allocated+cloud+reserved", "")
			s.reservations.Value = []cluster.Reservation{{Name: "class", Nodes: set("node1"), Active: true}}
			s.job("7", cluster.Configuring, "None", "node1")
		}, `^starting `, ``},
		"booting, with only its comment to tell": {func(s *scene) {
			s.asOrdinaryUser()
			s.shows("node1", "allocated+cloud+powering_up", "")
			s.job("7", cluster.Configuring, "None", "node1").Comment = "slurm-tfe: about 4 minutes"
		}, `^powering_up .*about 4 minutes`, ``},
		"behind other jobs": {func(s *scene) { s.job("7", cluster.Pending, "Priority", "").Start = minute(30) },
			`^scheduling .*higher priority`, `at 08:30 \(in 30 minutes\), by Slurm's estimate`},
		"a limit": {func(s *scene) {
			s.stopsScaling()
			s.job("7", cluster.Pending, "QOSMaxJobsPerUserLimit", "")
		}, `^slurm_wait .*QOS.*nothing to do with scaling.*\n$`, `^$`},
		"the cap on nodes": {func(s *scene) { s.job("7", cluster.Pending, "MaxPoweredUpNodes", "") },
			`^slurm_wait : it needs a new node[^|]*\|[^|]*\| next: .*max_powered_nodes`, `^$`},
		"a reason of later": {func(s *scene) { s.job("7", cluster.Pending, "Novel", "") },
			`^slurm_wait .*man squeue`, `^$`},
		"being built": {func(s *scene) { building(s); s.hasHistory() }, `^run_running`,
			`at about 08:07 \(in 7 minutes\); .* usually takes 9 minutes`},
		"being built, though the cluster is held": {func(s *scene) {
			s.stopsScaling()
			building(s)
			s.hasHistory()
		}, `^run_running node1: run-1 is building it`, `^at about 08:07`},
		"behind a hold that bars all runs": {func(s *scene) {
			s.stopsScaling()
			building(s)
			s.hasHistory()
			s.Runs, s.ClusterHold.Awaits = nil, holds.EndOfDestroyRun
		}, `^cluster_hold node1`, `cannot be built at present`},
		"with no history": {func(s *scene) { building(s) }, `^run_running`, `no history for this kind`},
		"of another kind": {func(s *scene) {
			building(s)
			s.hasHistory()
			s.policy.Kinds = cluster.Kinds{"node1": "big"}
		},
			`^run_running`, `no history for this kind`},
		"behind a lock": {func(s *scene) {
			building(s).Blocker = terraform.Blocker{Kind: terraform.Locked}
			s.hasHistory()
		}, `locked`, `^not known`},
		"slow to boot": {func(s *scene) {
			building(s)
			s.hasHistory()
			s.works(func(w *step.Work) { w.Step, w.Built.Ended = step.Boot, minute(-6) })
		}, `^booting`, `^overdue`},
		"on a dead VM": {func(s *scene) {
			s.shows("node1", "allocated+cloud+not_responding", "")
			s.job("7", "RUNNING", "None", "node[1-2]")
		},
			`^dead_node node1:.*slurm-tfe-suspend --force node1`, `^$`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			jobs := s.why(t).Groups
			if len(jobs) != 1 {
				t.Fatalf("why explains %+v", jobs)
			}
			wantMatch(t, lines(jobs[0].Findings), c.want)
			wantMatch(t, jobs[0].Start.Text, c.start)
		})
	}
}

func TestAJobIsExplainedToAnOwnerWhoMayNotSeeTheNodes(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*scene)
		want string
	}{
		"being built": {func(s *scene) {
			s.job("7", cluster.Configuring, "None", "node1")
			s.builds("node1", "applying")
		}, `^run_running node1`},
		"being built, without the journal": {func(s *scene) {
			s.job("7", cluster.Configuring, "None", "node1")
			s.asOrdinaryUser()
		}, `^powering_up node1.*slurm-tfe why 7\n$`},
		"stopped": {func(s *scene) { s.stopsScaling(); s.job("7", cluster.Pending, "Resources", "") }, `^cluster_hold`},
		"paused":  {func(s *scene) { s.pauses(eight, minute(9)); s.job("7", cluster.Pending, "None", "") }, `^paused`},
		"held": {func(s *scene) {
			s.holds("node1", holds.Hold{Reason: reason.Reason{Cause: noQuota, Until: minute(10)}})
			s.job("7", cluster.Pending, "ReqNodeNotAvail", "").Required = set("node1")
		}, `^nodes_hidden .*node1 is held: Quota exceeded; back in service at 08:10`},
		"in its turn": {func(s *scene) { s.job("7", cluster.Pending, "Priority", "") }, `^scheduling .*priority`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			s.nodes = snapshot.Learn(cluster.Nodes(nil), fault.New(fault.Slurm, "denied"))
			q := &inquiry{view: s.view, nodesHidden: true}
			wantMatch(t, lines(q.explain("ana", s.jobs, nil).Jobs[0].Findings), c.want)
		})
	}
}

func TestJobsThatWaitForTheSameNodesShareTheirSet(t *testing.T) {
	s := newScene()
	s.shows("node[1-4]", "idle+cloud+drain+powered_down", "bad DIMM")
	s.job("7", cluster.Pending, "ReqNodeNotAvail", "")
	wide := s.job("8", cluster.Pending, "ReqNodeNotAvail", "")
	wide.NodeCount, wide.Required = 2, set("node1")
	if jobs := s.why(t, "7", "8").Jobs; idOf(jobs[0].Findings[0].Nodes) != idOf(jobs[1].Findings[0].Nodes) {
		t.Error("each job has its own copy of the nodes")
	}
}

func TestOnlyJobsThatWereNamedAreListedOneByOne(t *testing.T) {
	s := newScene()
	s.job("8", cluster.Pending, "JobHeldUser", "")
	s.job("9", cluster.Pending, "JobHeldUser", "")
	if why := s.why(t); len(why.Jobs) != 0 || JobList(why.Groups[0].IDs) != "8,9" {
		t.Errorf("with no job named, why is %+v", why)
	}
	jobs := s.why(t, "8", "9").Jobs
	wantMatch(t, lines(jobs[0].Findings)+lines(jobs[1].Findings), `release 8\n.*release 9\n$`)
}

func TestJobsThatShareACauseAreGrouped(t *testing.T) {
	s := newScene()
	s.builds("node[1-3]", "applying")
	for i := 1; i <= 3; i++ {
		s.job(cluster.JobID(fmt.Sprint("7_", i)), cluster.Configuring, "None", fmt.Sprint("node", i))
	}
	s.job("8", cluster.Pending, "JobHeldUser", "")
	s.job("9", cluster.Pending, "JobHeldUser", "")
	why, got := s.why(t), ""
	for _, g := range why.Groups {
		got += JobList(g.IDs) + " " + lines(g.Findings)
	}
	wantMatch(t, got, `^7_\[1-3\] run_running node\[1-3\]:.*\n8,9 job_held .*release 8,9\n$`)
	wantMatch(t, lines(s.why(t, "7").Jobs[0].Findings), `^run_running node1:.*\n$`)
}

func TestNodesThatAreOutOfServiceAreToldOnce(t *testing.T) {
	s := newScene()
	s.stopsScaling()
	wantMatch(t, lines(s.why(t).Nodes), `^cluster_hold node\[1-4\]`)
	s.job("7", cluster.Pending, "None", "").Required = set("node1")
	wantMatch(t, lines(s.why(t).Nodes), `^cluster_hold node\[2-4\]`)
}

func TestAJobIsFoundByAnyOfItsNames(t *testing.T) {
	s := newScene()
	s.job("7_1", "COMPLETED", "None", "node1").Number = "8"
	s.job("7_[2-9]", cluster.Pending, "Resources", "")
	s.job("70", cluster.Pending, "Resources", "")
	for typed, want := range map[string]string{
		"7": "7_[2-9],7_1", "7_1": "7_1", "8": "7_1", "7_5": "7_[2-9]", "7_[2-9]": "7_[2-9],7_1",
	} {
		var ids []cluster.JobID
		for _, job := range s.why(t, typed).Jobs {
			ids = append(ids, job.ID)
		}
		if got := JobList(ids); got != want {
			t.Errorf("%s names %s, want %s", typed, got, want)
		}
	}
}

func TestANodeIsReadyAfterTheRunsThatItNeeds(t *testing.T) {
	usual := KindTimes{Count: 1, Queue: Spread{Median: 60}, Apply: Spread{Median: 180}, Boot: Spread{Median: 300}}
	inFlight := func(started int) pool.State {
		run := runs.Run{Run: terraform.Run{Mark: "m", Status: "applying"}, Started: minute(started)}
		return pool.State{RunState: pool.RunState{Runs: []runs.Run{run}}}
	}
	carried := step.Attempt{Mark: "m"}
	for name, c := range map[string]struct {
		state pool.State
		step  step.Progress
		want  int
	}{
		"not requested yet":     {pool.State{}, step.Progress{}, 9},
		"in the run":            {inFlight(-1), step.Progress{Step: step.Build, Attempt: carried}, 7},
		"in a run that is late": {inFlight(-30), step.Progress{Step: step.Build, Attempt: carried}, 5},
		"behind the run":        {inFlight(-1), step.Progress{Step: step.Build}, 10},
		"its old VM goes first": {inFlight(-1), step.Progress{Step: step.Replace, Attempt: carried}, 10},
		"waiting for a next try": {pool.State{},
			step.Progress{Step: step.Build, Attempt: step.Attempt{NotBefore: minute(4)}}, 12},
		"booting": {inFlight(-1),
			step.Progress{Step: step.Boot, Built: boots.BuildTimes{Ended: minute(-2)}}, 3},
	} {
		c.state.Work = map[hostlist.Name]step.Work{"node1": {Progress: c.step}}
		if at, ok := readyAt(usual, c.state.StatusIfResumed("node1"), eight); !ok || !at.Equal(minute(c.want)) {
			t.Errorf("%s: ready at %v, want in %d minutes", name, at, c.want)
		}
	}
}

func TestATimeIsToldWithItsDistance(t *testing.T) {
	for distance, want := range map[time.Duration]string{
		20 * time.Second: "08:00 (in less than a minute)", time.Minute: "08:01 (in 1 minute)",
		-9 * time.Hour: "23:00 on Jan 11 (9 hours ago)", 72 * time.Hour: "08:00 on Jan 15 (in 3 days)",
	} {
		if got := When(eight.Add(distance), eight); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhyStopsPromisingThatSlurmWillStartAJobOnNodesThatAreUp(t *testing.T) {
	for waited, want := range map[time.Duration]Code{time.Minute: "starting", 3 * time.Minute: "not_started"} {
		now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
		var j journal.Journal
		j.State.Records = vm.Records{"cpu1": {Standing: vm.InUse, Since: now.Add(-waited)}}
		q := inquiry{view: view{now: now, journal: snapshot.Learn(j, nil)}}
		job := cluster.JobRecord{Job: cluster.Job{Nodes: hostlist.Of("cpu1")}, Start: now.Add(-time.Hour)}
		if got := q.explainStarting(job); got.Code != want {
			t.Errorf("after %v: %+v", waited, got)
		}
	}
}
