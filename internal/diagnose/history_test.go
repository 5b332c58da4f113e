package diagnose

import (
	"fmt"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

func historyOf(w sim.Story, wanted Selection) History {
	stored := journal.Journal{State: w.Journal.State, History: w.Events}
	v := view{now: w.Now, policy: w.Policy, journal: snapshot.Learn(stored, nil)}
	v.link = func(id terraform.RunID) string { return string(id) }
	return v.history(wanted)
}

func requestLines(h History) (all string) {
	for _, r := range h.Requests {
		all += fmt.Sprintf("%s %s: %s\n", r.What, r.Nodes, r.Text)
	}
	return all
}

func TestHistoryTellsEachRequestInOneLine(t *testing.T) {
	until := func(w sim.Story, kind event.Kind) {
		w.Until(string(kind), func() bool { return len(w.Told(kind, "", "")) > 0 })
	}
	for name, c := range map[string]struct {
		play func(sim.Story)
		want string
	}{
		"up and down": {func(w sim.Story) {
			w.BringUp("cpu1")
			w.Slurm.Idle("cpu1")
			w.UntilIdle()
		}, `resume cpu1: ready\nsuspend cpu1: its VM is gone\n`},
		"by hand, which Slurm then repeats": {func(w sim.Story) {
			w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
			until(w, event.Ready)
		}, `resume cpu1: ready\n`},
		"not ended": {func(w sim.Story) {
			w.Cloud.Locked = true
			w.StartBuild("cpu1")
			w.Turns(3)
		}, `resume cpu1: in progress: the workspace is locked.*\n`},
		"a delay is not the next request's": {func(w sim.Story) {
			w.Cloud.Locked = true
			w.StartBuild("cpu1")
			w.Turns(3)
			w.Cloud.Locked = false
			until(w, event.Built)
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, Force: true})
			until(w, event.Off)
		}, `resume cpu1: .*\nsuspend cpu1: its VM is gone\n`},
		"a failure, and the suspend that follows it": {func(w sim.Story) {
			w.Fail(fault.Capacity, "cpu1")
			w.Slurm.End(w.StartBuild("cpu1"))
			w.UntilIdle()
		}, `resume cpu1: failed: an error of kind capacity\n`},
		"a refused plan": {func(w sim.Story) {
			w.Cloud.Pending = terraform.Replace
			job := w.StartBuild("cpu1")
			until(w, event.Failed)
			w.Slurm.End(job)
			w.Turns(5)
			w.Cloud.ApplyPending()
			w.UntilIdle()
		}, `resume cpu1: failed: .*would be replaced.*; scaling was stopped for \w+\n`},
		"a run that is stuck": {func(w sim.Story) {
			w.Cloud.Frozen = map[terraform.Status]terraform.Status{"pending": "pending"}
			w.StartBuild("cpu1")
			until(w, event.Failed)
		}, `resume cpu1: failed: .*stays pending.*; scaling is still stopped\n`},
		"a boot that is late": {func(w sim.Story) {
			w.Policy.BootTimeout = "1m"
			job := w.StartBuild("cpu1")
			w.FinishRun()
			w.Turns(2)
			w.Wait(2 * time.Minute)
			w.Turns(2)
			w.Slurm.End(job)
			w.UntilIdle()
		}, `resume cpu1: failed: .*\(boot_timeout\); a probe found: .+\n`},
		"a dead node": {func(w sim.Story) {
			w.BringUp("cpu1")
			w.Wait(w.Policy.SlurmdTimeout) // so that it has worked
			w.Request(pool.Request{Verb: pool.Reconcile})
			w.UntilIdle()
			w.Policy.ReplaceDeadAfter = time.Minute
			w.Slurm.Crash("cpu1")
			w.Slurm.SlurmdTimeout("cpu1")
			w.Wait(time.Hour)
			w.Request(pool.Request{Verb: pool.Reconcile})
			w.UntilIdle()
		}, `resume cpu1: ready\nrepair cpu1: it has been down and not responding.*\n(suspend cpu1: .*\n)?`},
		"a suspend that is refused": {func(w sim.Story) {
			w.BringUp("cpu1")
			job := w.Slurm.Land("cpu1")
			w.Until("the job starts", job.Started)
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend})
			w.Turns(2)
		}, `resume cpu1: ready\nsuspend cpu1: refused: it has a job\n`},
		"a resume that a suspend overtakes": {func(w sim.Story) {
			w.Cloud.Locked = true
			w.StartBuild("cpu1")
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, Force: true})
			w.Turns(1)
		}, `resume cpu1: dropped: a later request has replaced this one\nsuspend cpu1: in progress.*\n`},
		"a resume that is replaced before Slurm has heard of it": {func(w sim.Story) {
			w.ByHand("cpu1", pool.Request{Verb: pool.Resume})
			w.ByHand("cpu1", pool.Request{Verb: pool.Suspend, NoSlurm: true})
			until(w, event.Off)
		}, `resume cpu1: dropped: a later request has replaced this one\nsuspend cpu1: it has no VM.*\n`},
		"a pause": {func(w sim.Story) {
			w.Order(orders.Order{Kind: orders.Pause}, time.Minute)
			w.UntilIdle()
		}, `order : pause scaling until .*, by alice\n`},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.Tell(t, "cpu[1-2]")
			c.play(w)
			wantMatch(t, requestLines(historyOf(w, Selection{})), "^"+c.want+"$")
		})
	}
}

func TestNodesOfOneRequestShareALineUnlessTheyFareDifferently(t *testing.T) {
	s := newScene()
	s.happened(
		event.Event{At: minute(0), Kind: event.Requested, Verb: pool.Resume, Nodes: set("node[1-4]"), Request: "r"},
		event.Event{At: minute(1), Kind: event.Ready, Nodes: set("node1")}.Ending("r", nil),
		event.Event{At: minute(2), Kind: event.Failed, Nodes: set("node2"), Text: "no room"}.Ending("r", nil),
		event.Event{At: minute(3), Kind: event.Ready, Nodes: set("node3")}.Ending("r", nil))
	all := s.history(Selection{})
	wantMatch(t, requestLines(all),
		`^resume node\[1,3\]: ready\nresume node2: failed: no room\nresume node4: its end was not recorded\n$`)
	if ended := all.Requests[0].Ended; !ended.Equal(minute(3)) {
		t.Errorf("the request ended at %v, before its last node was ready", ended)
	}
	failures := s.history(Selection{Failures: true, Nodes: hostlist.Of("node1", "node2")})
	wantMatch(t, requestLines(failures), `^resume node2: failed: no room\n$`)
	if len(failures.Events) != 2 {
		t.Errorf("the failure has the events %+v", failures.Events)
	}
}

func TestAHistoryOfAnEarlierFormatStillTellsHowItsRequestsEnded(t *testing.T) {
	stored, err := journal.Decode([]byte(`{"version":2,"state":{"work":{"n3":{"goal":"up","step":"boot"}}},"history":[
		{"event":"requested","text":"resume","nodes":["n1","n2","n3","n4"]},
		{"event":"requested","text":"resume","nodes":["n1"]},
		{"event":"ready","nodes":["n1"]},
		{"event":"failed","text":"no quota","nodes":["n2"]},
		{"event":"requested","text":"suspend","nodes":["n1","n4"]},
		{"event":"refused","text":"it has a job","nodes":["n1"]},
		{"event":"off","text":"powered down","nodes":["n4"]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	s := newScene()
	s.journal.Value = stored
	wantMatch(t, requestLines(s.history(Selection{})), `^resume n1: ready\nresume n2: failed: no quota\n`+
		`suspend n1: refused: it has a job\nresume n4: dropped: a later .*\nsuspend n4: powered down\n`+
		`resume n3: in progress\n$`)
	if serves := stored.State.Work["n3"].Serves; len(serves) != 1 || serves[0].ID != stored.History[0].Request {
		t.Errorf("the work in flight serves %v, so its end would not be told", serves)
	}
}

func TestHistoryNamesTheRecentJobsOfTheNodesThatAreAskedFor(t *testing.T) {
	s := newScene()
	s.record.Lost = map[cluster.JobID]health.Loss{
		"1": {At: eight.Add(-health.Recent - time.Minute), Nodes: set("node1")},
		"2": {At: minute(-9), Nodes: set("node[1-2]")}, "10": {At: minute(-3), Nodes: set("node3")},
	}
	s.record.GaveUp = map[cluster.JobID]health.GiveUp{
		"3": {At: minute(-8), Kind: "gpu"}, "4": {At: minute(-7), Kind: "node"},
	}
	for want, wanted := range map[string]Selection{
		"[2 3 4 10] 0": {}, "[2 4] 0": {Nodes: set("node1")}, "[3] 0": {Nodes: set("gpu1")}, "[10] 3": {Limit: 1},
	} {
		h := s.history(wanted)
		var ids []cluster.JobID
		for _, job := range h.Jobs {
			ids = append(ids, job.ID)
		}
		if got := fmt.Sprint(ids, h.MoreJobs); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
