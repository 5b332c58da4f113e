package snapshot_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const poll = time.Second

var (
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errOutage = fault.New(fault.Outage, "503")
	run       = terraform.Run{Mark: "m"}
	n1        = hostlist.Of("n1")
)

func ofRun[T any](err error) map[terraform.Mark]snapshot.Fact[T] {
	return map[terraform.Mark]snapshot.Fact[T]{run.Mark: snapshot.Learn(*new(T), err)}
}

func askAll(r *snapshot.Reader) snapshot.Needs {
	r.Nodes()
	r.SlurmStarted()
	r.Busy("n1")
	r.Reservations()
	r.Silent(n1)
	r.Pool()
	r.Queue()
	r.Inventory()
	r.Run(run)
	r.Plan(run)
	r.Progress(run)
	r.Report(run)
	return r.Needs()
}

func TestAFactIsNeededOnceAndNotWhileTheWorkspaceRests(t *testing.T) {
	one := []terraform.Run{run}
	resting := snapshot.Needs{
		Nodes: true, SlurmStarted: true, Jobs: true, Reservations: true, Silent: n1,
		Plans: one, Progress: one, Reports: one,
	}
	failedAt := func(at time.Time) *snapshot.Trouble {
		return &snapshot.Trouble{Cause: errOutage, Tried: at, Since: at}
	}
	all := resting
	all.Pool, all.Queue, all.Inventory, all.Runs = true, true, true, one
	asked := snapshot.Snapshot{
		Runs: ofRun[terraform.RunState](errOutage), Plans: ofRun[terraform.Plan](nil),
		Progress: ofRun[terraform.Progress](nil), Reports: ofRun[terraform.Report](nil),
	}
	asked.Nodes.Asked, asked.SlurmStarted.Asked, asked.Jobs.Asked, asked.Reservations.Asked = true, true, true, true
	asked.Silent.Asked, asked.Pool.Asked, asked.Queue.Asked, asked.Inventory.Asked = true, true, true, true
	for name, r := range map[string]struct {
		seen    snapshot.Snapshot
		trouble *snapshot.Trouble
		want    snapshot.Needs
	}{
		"nothing is seen":    {want: all},
		"all was asked":      {seen: asked},
		"a call just failed": {trouble: failedAt(noon), want: resting},
		"the next is due":    {trouble: failedAt(noon.Add(-poll)), want: all},
	} {
		read := snapshot.NewReader(r.seen, r.trouble, noon, poll)
		got, rests := askAll(read), r.want.Nodes && !r.want.Pool
		if !reflect.DeepEqual(got, r.want) || (read.Obstacle() != nil) != rests {
			t.Errorf("%s: it needs %+v, and its obstacle is %v", name, got, read.Obstacle())
		}
	}
}

func TestOnlyAnAnswerIsKnown(t *testing.T) {
	if (snapshot.Fact[int]{}).Known() || snapshot.Learn(0, errOutage).Known() || !snapshot.Learn(0, nil).Known() {
		t.Error("silence counts as an answer, or an empty answer does not")
	}
}

func TestANodeIsBusyOnceAJobHasStartedOnIt(t *testing.T) {
	jobs := []cluster.Job{
		{ID: "1+0", State: "RUNNING", Nodes: n1}, {ID: "1+1", State: cluster.Configuring, Nodes: hostlist.Of("n2")},
	}
	read := snapshot.NewReader(snapshot.Snapshot{Jobs: snapshot.Learn(jobs, nil)}, nil, noon, poll)
	first, known := read.Busy("n1")
	second, _ := read.Busy("n2")
	if whole, _ := read.Jobs(); !first || !known || second || len(whole) != 1 {
		t.Errorf("n1 is %t, n2 is %t, and the jobs are %v", first, second, whole)
	}
}

func TestNoNodesNeedNoProbe(t *testing.T) {
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, noon, poll)
	read.Silent(n1)
	read.Silent(nil)
	if !read.Needs().Silent.Has("n1") {
		t.Error("the probe of n1 is forgotten")
	}
}

func TestTheNextStepComesAtTheFirstTimeThatIsWaitedFor(t *testing.T) {
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, noon, poll)
	if !read.Due(noon) || read.Sleep() != snapshot.Slowest*poll {
		t.Errorf("with nothing to wait for, it sleeps for %s", read.Sleep())
	}
	if read.Due(noon.Add(2*poll)) || read.Due(noon.Add(3*poll)) || read.Sleep() != 2*poll {
		t.Errorf("it sleeps for %s", read.Sleep())
	}
	read.WakeIn(-poll)
	if read.Sleep() != 0 {
		t.Errorf("when it is late, it sleeps for %s", read.Sleep())
	}
}

func TestTheLongerTroubleLastsTheLessOftenWeLook(t *testing.T) {
	read := snapshot.NewReader(snapshot.Snapshot{}, nil, noon, poll)
	for lasted, want := range map[time.Duration]time.Duration{0: poll, 20 * poll: 5 * poll, time.Hour: 10 * poll} {
		if got := read.LookAfter(noon, noon.Add(lasted)); got != want {
			t.Errorf("after %s it waits for %s", lasted, got)
		}
	}
}

func TestTroubleIsNewsOnlyWhenItsKindChanges(t *testing.T) {
	later := noon.Add(time.Minute)
	first, firstIsNews := (*snapshot.Trouble)(nil).After(errOutage, noon)
	same, sameIsNews := first.After(fault.New(fault.Outage, "502"), later)
	_, otherIsNews := same.After(fault.New(fault.Token, "401"), later)
	if !firstIsNews || sameIsNews || !otherIsNews || !same.Since.Equal(noon) || !same.Tried.Equal(later) {
		t.Errorf("the news is %t, %t and %t, in %+v", firstIsNews, sameIsNews, otherIsNews, same)
	}
	if left, _ := same.After(nil, later); left != nil {
		t.Errorf("a good call leaves %+v", left)
	}
}

func TestAnyCallButForALogCanShowTrouble(t *testing.T) {
	answered := ofRun[terraform.RunState](nil)
	for name, r := range map[string]struct {
		seen  snapshot.Snapshot
		asked bool
		err   *fault.Cause
	}{
		"none":      {},
		"the pool":  {snapshot.Snapshot{Pool: snapshot.Learn(n1, errOutage)}, true, errOutage},
		"the list":  {snapshot.Snapshot{Inventory: snapshot.Learn(terraform.Inventory{}, errOutage)}, true, errOutage},
		"the queue": {snapshot.Snapshot{Queue: snapshot.Learn(terraform.Queue{}, errOutage)}, true, errOutage},
		"a run":     {snapshot.Snapshot{Runs: ofRun[terraform.RunState](errOutage)}, true, errOutage},
		"a plan":    {snapshot.Snapshot{Runs: answered, Plans: ofRun[terraform.Plan](errOutage)}, true, errOutage},
		"a log":     {snapshot.Snapshot{Runs: answered, Reports: ofRun[terraform.Report](errOutage)}, true, nil},
	} {
		if asked, err := r.seen.WorkspaceCalls(); asked != r.asked || err != r.err {
			t.Errorf("%s: asked is %t, with %v", name, asked, err)
		}
	}
}
