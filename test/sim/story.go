package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A Story is a world in which a test plays one history. A violation fails the test.
type Story struct {
	*World
	t *testing.T
}

// Tell starts a story with these pool nodes.
func Tell(t *testing.T, nodes string) Story {
	s := Story{New(nodes), t}
	t.Cleanup(func() {
		if s.Violation != "" {
			t.Error(s.Violation)
		}
		if t.Failed() {
			t.Log(s.Trace())
		}
	})
	return s
}

// Until plays rounds until something is so.
func (s Story) Until(what string, done func() bool) {
	s.t.Helper()
	for range 2000 {
		if done() {
			return
		}
		s.Round()
	}
	s.t.Fatalf("it never came to pass that %s", what)
}

// UntilIdle plays rounds until the follower has nothing in flight or held.
func (s Story) UntilIdle() {
	s.t.Helper()
	s.Round()
	s.Until("the follower is idle", func() bool { return s.Journal.State.Idle() })
}

// Turns lets the follower take some turns, a poll apart, while the world stands still.
func (s Story) Turns(n int) {
	for range n {
		s.Wait(s.Policy.PollInterval)
		s.Turn(Mishap{})
	}
}

// StartBuild takes the nodes of a new job as far as a run that is under way.
func (s Story) StartBuild(names ...hostlist.Name) *Job {
	job := s.Slurm.Land(names...)
	for _, name := range names {
		s.Slurm.PowerSave(name)
	}
	s.Wait(time.Second)
	s.Turn(Mishap{})
	s.Cloud.Advance()
	return job
}

// FinishRun takes the run in flight to its end, which the follower has yet to see.
func (s Story) FinishRun() {
	s.t.Helper()
	run := s.Cloud.Active()
	for i := 0; !run.Status.Final(); i++ {
		s.Cloud.Advance()
		if run.Status == planned {
			s.Turns(1)
		}
		if i == 100 {
			s.t.Fatalf("%s stays %s", run.ID, run.Status)
		}
	}
}

// BringUp leaves the nodes up and idle.
func (s Story) BringUp(names ...hostlist.Name) {
	s.t.Helper()
	job := s.StartBuild(names...)
	s.Until("the job starts", func() bool { return job.Started() && !s.Journal.State.Working() })
	s.Slurm.End(job)
}

// Fail makes the cloud fail for the nodes.
func (s Story) Fail(kind fault.Kind, names ...hostlist.Name) {
	for _, name := range names {
		s.Cloud.Errors[name] = Failure{Cause: fault.New(kind, "an error of kind %s", kind)}
	}
}

// Told returns the events of that kind that have the words, and the node if one is named.
func (s Story) Told(kind event.Kind, name hostlist.Name, words string) (told []event.Event) {
	for _, e := range s.Events {
		if e.Kind == kind && (name == "" || e.Nodes.Has(name)) && strings.Contains(e.Text, words) {
			told = append(told, e)
		}
	}
	return told
}

// WantEvent fails the test unless there has been such an event.
func (s Story) WantEvent(kind event.Kind, name hostlist.Name, words string) {
	s.t.Helper()
	if len(s.Told(kind, name, words)) == 0 {
		s.t.Errorf("there is no event %s %s: %s", kind, name, words)
	}
}

// WantEvents fails the test unless there have been just n events of that kind.
func (s Story) WantEvents(n int, kind event.Kind, name hostlist.Name) {
	s.t.Helper()
	if told := s.Told(kind, name, ""); len(told) != n {
		s.t.Errorf("want %d events %s %s, got %+v", n, kind, name, told)
	}
}

// WantCalls fails the test unless the follower has called the method just n times.
func (s Story) WantCalls(n int, method string) {
	s.t.Helper()
	if got := s.CallsOf(method); got != n {
		s.t.Errorf("%d calls of %s, want %d", got, method, n)
	}
}

// WantUpdates fails the test unless the follower has sent Slurm just these updates for the node.
func (s Story) WantUpdates(name hostlist.Name, want ...cluster.Update) {
	s.t.Helper()
	if got := s.UpdatesOf(name); !slices.Equal(got, want) {
		s.t.Errorf("the updates of %s are %v, want %v", name, got, want)
	}
}

// WantDrained fails the test unless just these nodes are drained.
func (s Story) WantDrained(want string) {
	s.t.Helper()
	if got := s.Drained().String(); got != want {
		s.t.Errorf("the drained nodes are %q, want %q", got, want)
	}
}

// Drained returns the nodes that Slurm shows as drained.
func (s Story) Drained() hostlist.Set {
	return hostlist.Of(s.names...).Filter(func(name hostlist.Name) bool { return s.Slurm.Node(name).Is(cluster.Drain) })
}

// Forget empties the records of events and calls, so that a test sees only what comes next.
func (s Story) Forget() { s.Events, s.Calls = nil, nil }

// WantRuns fails the test unless that many runs have been queued.
func (s Story) WantRuns(n int) {
	s.t.Helper()
	if len(s.Cloud.Runs) != n {
		s.t.Errorf("%d runs, want %d", len(s.Cloud.Runs), n)
	}
}

// WantVM fails the test unless the node has a VM and is in the pool, or neither.
func (s Story) WantVM(name hostlist.Name, want bool) {
	s.t.Helper()
	if hasVM, inPool := s.Cloud.VMs[name] != nil, s.Cloud.Pool.Has(name); hasVM != want || inPool != want {
		s.t.Errorf("%s has a VM: %t; is in the pool: %t; want %t", name, hasVM, inPool, want)
	}
}
