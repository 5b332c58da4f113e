package prolog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

const (
	hour    = time.Hour
	allJobs = 3 * slots
)

// A scene is a cluster whose jobs all got the nodes up1 and node1. Its times count from that moment.
type scene struct {
	nodeUp, requeue, outage, timeout time.Duration
	release                          slurm.Release

	began    time.Time
	shared   folder
	commands atomic.Int32
}

// begin starts the scene in the middle of a round.
func (s *scene) begin(t *testing.T) {
	time.Sleep(300 * time.Millisecond)
	s.began, s.shared = time.Now(), folder(t.TempDir())
}

func (s *scene) ask() error {
	s.commands.Add(1)
	if time.Since(s.began) >= s.outage {
		return slurm.ErrSilent
	}
	return nil
}

func (s *scene) StartingNodes(context.Context) (hostlist.Set, error) {
	if time.Since(s.began) >= s.nodeUp {
		return hostlist.Of("other1"), s.ask()
	}
	return hostlist.Of("node1", "other1"), s.ask()
}

func (s *scene) ConfiguringJobs(context.Context) (jobs []cluster.JobID, err error) {
	for i := range allJobs {
		if i != 1 || time.Since(s.began) < s.requeue {
			jobs = append(jobs, cluster.JobID(strconv.Itoa(i)))
		}
	}
	return jobs, s.ask()
}

func (s *scene) Running(context.Context) (slurm.Running, error) {
	return slurm.Running{Release: s.release, PrologTimeout: s.timeout}, s.ask()
}

// prolog runs a job's prolog, and returns when it ended.
func (s *scene) prolog(t *testing.T, number int) time.Duration {
	own := job{number: cluster.JobID(strconv.Itoa(number)), nodes: hostlist.Of("up1", "node1"), began: s.began}
	_ = supervise(t.Context(), func(ctx context.Context, alive func()) error {
		return waiter{job: own, slurm: s, shared: s.shared, alive: alive}.wait(ctx)
	})
	return time.Since(s.began)
}

func TestAPrologEndsWithinASecondOfItsReason(t *testing.T) {
	const soon = 30 * time.Second
	for name, test := range map[string]struct {
		scene *scene
		want  time.Duration
	}{
		"the nodes come up":      {&scene{nodeUp: soon, requeue: hour, outage: hour, timeout: hour}, soon},
		"the job is requeued":    {&scene{nodeUp: hour, requeue: soon, outage: hour, timeout: hour}, soon},
		"Slurm stops answering":  {&scene{nodeUp: hour, requeue: hour, outage: soon, timeout: hour}, soon},
		"PrologTimeout is close": {&scene{nodeUp: hour, requeue: hour, outage: hour, timeout: soon}, 20 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			test.scene.begin(t)
			if got := test.scene.prolog(t, 1); got < test.want || got > test.want+time.Second {
				t.Errorf("%s at %s, and the prolog ends at %s", name, test.want, got)
			}
		})
	}
}

func TestJobsThatNeedNoWaitShareOneCommandAndDoNotWait(t *testing.T) {
	for name, s := range map[string]*scene{
		"the nodes are up":      {requeue: hour, outage: hour, timeout: hour},
		"Slurm does not answer": {nodeUp: hour, requeue: hour, timeout: hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			s.begin(t)
			for number := range 20 {
				if ended := s.prolog(t, number); ended != 0 {
					t.Fatalf("%s, and a prolog ends after %s", name, ended)
				}
			}
			if got := s.commands.Load(); got != 1 {
				t.Errorf("%s, and it is asked %d times", name, got)
			}
		})
	}
}

func TestManyJobsCostNoMoreCommandsThanOneAndOnlySomeWait(t *testing.T) {
	var commands []int32
	for _, test := range []struct {
		release    slurm.Release
		jobs, wait int
	}{{2605, 1, 1}, {2605, allJobs, 50}, {2511, allJobs, 2}} {
		synctest.Test(t, func(t *testing.T) {
			s := &scene{nodeUp: 5 * time.Second, requeue: hour, outage: hour, timeout: hour, release: test.release}
			s.begin(t)
			var prologs sync.WaitGroup
			var waited atomic.Int32
			for number := range test.jobs {
				prologs.Go(func() {
					if s.prolog(t, number) >= s.nodeUp {
						waited.Add(1)
					}
				})
			}
			prologs.Wait()
			if got := int(waited.Load()); got != test.wait {
				t.Errorf("%+v: %d prologs waited", test, got)
			}
			commands = append(commands, s.commands.Load())
		})
	}
	if slices.Max(commands) != commands[0] {
		t.Errorf("the commands in each case are %v", commands)
	}
}

func TestAnAnswerThatIsOldDamagedOrFromTheFutureHoldsNoJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, stored := range []string{
			fmt.Sprintf(`{"asked":%d,"value":"node1"}`, thisRound()-1),
			fmt.Sprintf(`{"asked":%d,"value":"node1"}`, thisRound()+3600),
			fmt.Sprintf(`{"asked":%d,"value":"node1"`, thisRound()),
		} {
			shared := folder(t.TempDir())
			if err := os.WriteFile(filepath.Join(string(shared), "nodes"), []byte(stored), 0o600); err != nil {
				t.Fatal(err)
			}
			for _, answer := range []string{"n2", "not asked again"} {
				if got, err := share(shared, "nodes", func() (string, error) { return answer, nil }); got != "n2" {
					t.Errorf("after %s, the answer is %q, %v", stored, got, err)
				}
			}
		}
	})
}

func TestAPrologThatEndsWhileItAsksHasUsedUpTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := folder(t.TempDir())
		go func() { _, _ = share(shared, "nodes", func() (string, error) { runtime.Goexit(); return "", nil }) }()
		synctest.Wait()
		if got, err := share(shared, "nodes", func() (string, error) { return "asked again", nil }); got != "" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAPrologThatHangsOrPanicsIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context, _ func()) error { <-t.Context().Done(); return ctx.Err() }
		for want, work := range map[time.Duration]func(context.Context, func()) error{
			0:             func(context.Context, func()) error { panic("a bug") },
			firstPatience: hang,
			patience:      func(ctx context.Context, alive func()) error { alive(); return hang(ctx, alive) },
		} {
			start := time.Now()
			if err := supervise(t.Context(), work); err == nil || time.Since(start) != want {
				t.Errorf("want an end after %s, and got %v after %s", want, err, time.Since(start))
			}
		}
	})
}
