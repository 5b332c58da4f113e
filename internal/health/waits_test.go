package health

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestTheUsualWaitIsTheMedianOfThoseInWhichNothingFailed(t *testing.T) {
	r := Record{Waits: Waits{Latest: map[hostlist.Kind][]Sample{
		"node": {
			{Took: 9 * time.Minute}, {Took: time.Hour, Requeued: true},
			{Took: 3 * time.Minute}, {Took: 4 * time.Minute},
		},
		"gpu": {{Took: time.Hour, Requeued: true}},
	}}}
	for kind, want := range map[hostlist.Kind]time.Duration{"node": 4 * time.Minute, "gpu": 0, "new": 0} {
		if got, known := r.UsualWait(kind); got != want || known != (want > 0) {
			t.Errorf("%s: got %v, %t", kind, got, known)
		}
	}
}

// submit adds a job that Slurm has just given the nodes, which then boot.
func (s *site) submit(id cluster.JobID, nodes ...hostlist.Name) {
	s.Jobs.Value = append(s.Jobs.Value, cluster.JobRecord{
		User: "ana", Job: cluster.Job{ID: id, Submitted: s.Now, NodeCount: 1, Partitions: []string{"all"}},
	})
	allocate(s, &s.Jobs.Value[len(s.Jobs.Value)-1], nodes...)
}

// A move is what Slurm does to a job. Its times are those that 22.05 and 26.05 both show.
type move func(*site, *cluster.JobRecord)

func allocate(s *site, job *cluster.JobRecord, nodes ...hostlist.Name) {
	job.State, job.Nodes, job.Start = cluster.Configuring, hostlist.Of(nodes...), s.Now
	for _, name := range nodes {
		s.shows(name, "allocated+powering_up", "")
	}
}

func reallocate(s *site, job *cluster.JobRecord) { allocate(s, job, "node2") }

func register(s *site, job *cluster.JobRecord) {
	for name := range job.Nodes {
		s.shows(name, "allocated", "")
	}
}

func run(s *site, job *cluster.JobRecord) {
	register(s, job)
	job.State, job.Start = "RUNNING", s.Now
}

func requeue(s *site, job *cluster.JobRecord) {
	job.State, job.Nodes, job.Submitted, job.Reason = cluster.Pending, nil, s.Now, "BeginTime"
	job.Restarts, job.Start = job.Restarts+1, s.Now.Add(2*time.Minute)
}

func become(state cluster.JobState) move {
	return func(s *site, job *cluster.JobRecord) {
		if job.State == cluster.Pending {
			job.Start = s.Now
		}
		job.State, job.End = state, cmp.Or(job.End, s.Now)
	}
}

var cancel = become("CANCELLED")

// A script has the moves of all jobs, by their second. Checks come at 30, 90, 150 and so on.
type script map[int]move

func (s *site) play(moves script) {
	for second := range 15 * 60 {
		if m := moves[second]; m != nil {
			for i := range s.Jobs.Value {
				m(s, &s.Jobs.Value[i])
			}
		}
		if second%60 == 30 {
			s.Report = Check(s.Facts, s.Report.Record)
		}
		s.Now = s.Now.Add(time.Second)
	}
}

func TestAJobIsMeasuredRightlyOrNotAtAllAndGivesUpOnlyIfItNeverRan(t *testing.T) {
	trial := func(s *site, _ *cluster.JobRecord) { s.State.Trials["node1"] = s.Now }
	proven := func(s *site, _ *cluster.JobRecord) { clear(s.State.Trials) }
	crash := func(s *site, _ *cluster.JobRecord) { s.shows("node1", "down+not_responding", "") }
	srun := func(_ *site, job *cluster.JobRecord) { job.Interactive = true }
	for name, c := range map[string]struct {
		moves            script
		measured, gaveUp int // seconds
	}{
		"it starts between two checks":   {script{200: register, 227: run}, 227, 0},
		"it ends between them too":       {script{220: run, 221: become("COMPLETED")}, 220, 0},
		"it fails there":                 {script{220: run, 221: become("FAILED")}, 220, 0},
		"it runs, and is cancelled":      {script{220: run, 230: cancel}, 220, 0},
		"no check sees it wait":          {script{20: run}, 0, 0},
		"it is requeued":                 {script{70: requeue, 200: reallocate, 400: run}, 400, 0},
		"it moves between two checks":    {script{70: requeue, 71: reallocate, 300: run}, 300, 0},
		"its first allocation is unseen": {script{10: requeue, 11: reallocate, 300: run}, 0, 0},
		"a check sees its requeue under way": {
			script{89: become("COMPLETING"), 91: requeue, 200: reallocate, 400: run}, 400, 0,
		},
		"it runs on a node that is on trial": {script{200: trial, 205: run, 400: proven}, 205, 0},
		"its first node cannot be reached": {
			script{200: trial, 205: run, 300: crash, 301: requeue, 302: reallocate, 500: run}, 500, 0,
		},
		"it is lost before it can run": {script{215: run, 216: crash, 217: become("NODE_FAIL")}, 0, 0},
		"Slurm does not move its start": {
			script{1: register, 40: become("RUNNING"), 41: trial, 200: cancel}, 0, 0,
		},
		"it may have run, on nodes that no check saw": {
			script{160: requeue, 161: reallocate, 162: register, 170: cancel}, 0, 0,
		},

		"it is cancelled while its node boots": {script{300: cancel}, 0, 300},
		"it is cancelled once its node is up":  {script{290: register, 300: cancel}, 0, 300},
		"a check sees its cancel under way": {
			script{320: register, 329: become("COMPLETING"), 331: cancel}, 0, 329,
		},
		"it is cancelled after a requeue":      {script{70: requeue, 180: cancel}, 0, 180},
		"it is cancelled on its next node":     {script{160: requeue, 161: reallocate, 170: cancel}, 0, 170},
		"its owner presses Ctrl-C":             {script{1: srun, 200: become("FAILED")}, 0, 200},
		"it is cancelled after two minutes":    {script{120: cancel}, 0, 0},
		"it is cancelled after its turn comes": {script{70: requeue, 800: cancel}, 0, 0},
		"its node fails":                       {script{300: become("NODE_FAIL")}, 0, 0},
	} {
		s := newSite()
		s.submit("7", "node1")
		s.play(c.moves)
		r := s.Report.Record
		if r.Waits.Seconds != float64(c.measured) || r.Waits.Count != uint64(min(c.measured, 1)) {
			t.Errorf("%s: the waits are %+v, want %d seconds", name, r.Waits, c.measured)
		}
		if r.GaveUp["7"].Waited.Seconds() != float64(c.gaveUp) {
			t.Errorf("%s: %+v gave up, want %d seconds", name, r.GaveUp, c.gaveUp)
		}
		if _, usual := r.UsualWait("node"); usual != (c.measured > 0 && s.Jobs.Value[0].Restarts == 0) {
			t.Errorf("%s: it counts for the usual wait: %t", name, usual)
		}
	}
}

func TestAHeterogeneousJobIsNotMeasuredAsItsComponentsStartApart(t *testing.T) {
	s := newSite()
	s.submit("8+0", "node1")
	s.submit("8+1", "node2")
	s.play(script{200: run})
	if w := s.Report.Record.Waits; w.Count != 0 {
		t.Errorf("got %+v", w)
	}
}

func TestAThousandJobsOnOneNodeCountAsOneBoot(t *testing.T) {
	s := newSite()
	s.submit("first", "node1")
	s.pass(1)
	for i := range 1000 {
		s.submit(cluster.JobID(fmt.Sprint(i)), "node1")
	}
	s.pass(8)
	for i := range s.Jobs.Value {
		run(s, &s.Jobs.Value[i])
		if i == 500 {
			s.pass(1)
		}
	}
	s.pass(1)
	if w := s.Report.Record.Waits; w.Count != 1 || w.Seconds != 9*60 || w.Within[450] != 0 || w.Within[600] != 1 {
		t.Errorf("got %+v", w)
	}
	s.Jobs.Value = nil
	for range 2 {
		s.submit("next", "node1")
		s.play(script{240: run})
	}
	if usual, _ := s.Report.Record.UsualWait("node"); usual != 4*time.Minute {
		t.Errorf("the usual wait is %v", usual)
	}
}

func TestTheRecordStaysSmallAndThenStaysAsItIs(t *testing.T) {
	s := newSite()
	for _, end := range []move{run, cancel, become("NODE_FAIL")} {
		for i := range 1000 {
			s.submit(cluster.JobID(fmt.Sprint(s.Now.Unix(), i)), hostlist.Name(fmt.Sprint("node", i)))
		}
		s.play(script{200: end})
		s.Jobs.Value, s.Nodes.Value = nil, cluster.Nodes{}
	}
	if p := s.find(JobsGaveUp); p == nil || !strings.HasPrefix(p.What, "at least 200 jobs") {
		t.Errorf("got %+v", p)
	}
	var stored [2][]byte
	for i := range stored {
		s.Now = s.Now.Add(day + time.Duration(i)*100*day)
		s.pass(1)
		stored[i], _ = json.Marshal(s.Report.Record)
	}
	if !bytes.Equal(stored[0], stored[1]) || len(stored[0]) > 40<<10 || s.Report.Record.Waits.Count != 1000 {
		t.Errorf("it has %d bytes, and then %d: %+v", len(stored[0]), len(stored[1]), s.Report.Record.Waits)
	}
}

func TestACheckLeavesTheLastRecordAsItWas(t *testing.T) {
	s := newSite()
	for range 2 {
		s.Jobs.Value = nil
		s.submit("7", "node1")
		s.pass(3)
		run(s, &s.Jobs.Value[0])
		last := s.Report.Record
		before, _ := json.Marshal(last)
		s.pass(1)
		if after, _ := json.Marshal(last); !bytes.Equal(before, after) {
			t.Errorf("it was %s, and is %s", before, after)
		}
	}
}
