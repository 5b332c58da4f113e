package sim

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/metrics"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/watchdog"
)

// A Site is a world that is left to itself, as an installation is. The follower runs when it has
// work, and the timer runs the real watchdog.
type Site struct {
	Story
	OnReport  func(health.Report)
	ApplyTime time.Duration
	EndsAs    terraform.Status // every run ends with this status, and does nothing

	Expiry terraform.Expiry // as the follower has learnt it

	Frozen  bool // the follower takes no turn, and gives no answer
	Unsaved bool // the follower cannot write, so it works from memory, and the journal on disk stays as it is
	// Folder is why the watchdog cannot write. With Hidden, only a write shows that, as for a quota.
	Folder struct {
		Err    error
		Hidden bool
	}
	Crashes []string // the stack of each panic that has ended the follower

	watchdog                watchdog.Watchdog
	policy                  pool.Policy // the watchdog's, so that a test can change the follower's alone
	journal                 journal.Journal
	record                  health.Record
	nextTurn, nextReconcile time.Time
	cancelled               []cluster.JobRecord
	applying                *Run
	applyEnds               time.Time
}

// These are longer than in life, so that a day passes quickly.
const (
	tick       = time.Minute // the world and the follower move at most once in each
	timerEvery = 2 * time.Minute
)

// minJobAge is how long Slurm shows a job that has ended.
const minJobAge = 5 * time.Minute

// Install returns a site with these pool nodes.
func Install(t *testing.T, nodes string) *Site {
	s := &Site{Story: Tell(t, nodes), OnReport: func(health.Report) {}}
	s.Policy.PollInterval = tick / 3
	s.policy = s.Policy
	s.watchdog = watchdog.Watchdog{
		Follower: watched{s}, Slurm: watched{s}, Store: watched{s}, Site: watched{s}, Now: s.clock, Log: s.Log,
	}
	return s
}

// Undeclare takes a node out of slurm.conf.
func (s *Site) Undeclare(name hostlist.Name) {
	s.Policy.Declared = s.Policy.Declared.Without(hostlist.Of(name))
	s.policy.Declared = s.Policy.Declared
}

// Cancel ends a job as scancel does.
func (s *Site) Cancel(job *Job) {
	record := cluster.JobRecord{Job: job.Job, Restarts: job.Requeues, Start: job.start, End: s.Now}
	if job.State == cluster.Pending {
		record.Start = s.Now
	}
	record.State = "CANCELLED"
	s.cancelled = append(s.cancelled, record)
	s.Slurm.End(job)
}

// Pass lets the time go by.
func (s *Site) Pass(d time.Duration) {
	for end := s.Now.Add(d); s.Now.Before(end); s.Wait(tick) {
		s.Slurm.schedule()
		for _, name := range s.names {
			s.Slurm.powerSave(name, s.Now.Sub(s.Slurm.Node(name).idleSince) > suspendTime, true)
		}
		if len(s.follower.inbox) > 0 || !s.Journal.State.Idle() && !s.Now.Before(s.nextTurn) {
			_ = s.runFollower(func() time.Duration { return s.Turn(Mishap{}) })
		}
		s.advance()
		if !s.Now.Before(s.nextReconcile) {
			_ = s.watchdog.Run(context.Background()) // its report has the failure
			s.Calls = nil
			s.nextReconcile = s.Now.Add(timerEvery - time.Second)
		}
	}
}

// runFollower takes the first turn, and those that follow at once. It returns why the follower could not.
func (s *Site) runFollower(first func() time.Duration) (err error) {
	if s.Frozen {
		return watchdog.ErrLate
	}
	defer func() {
		if crash := recover(); crash != nil {
			s.Crashes, err = append(s.Crashes, string(debug.Stack())), fmt.Errorf("the follower has crashed: %v", crash)
			s.Restart()
		}
	}()
	sleep := first()
	for tries := 0; sleep == 0 && tries < 10 && !s.Journal.State.Idle(); tries++ {
		sleep = s.Turn(Mishap{})
	}
	s.nextTurn = s.Now.Add(sleep)
	return nil
}

func (s *Site) advance() {
	switch run := s.Cloud.Active(); {
	case run != nil && s.EndsAs != "":
		run.Status = s.EndsAs
	case run != nil && run.Status == applying && run != s.applying:
		s.applying, s.applyEnds = run, s.Now.Add(s.ApplyTime)
	case run == s.applying && s.Now.Before(s.applyEnds):
	default:
		s.Cloud.Advance()
	}
	s.boot()
}

// watched is all that the watchdog reads and writes.
type watched struct{ s *Site }

func (w watched) Ask(ctx context.Context) (answer journal.Answer, err error) {
	s := w.s
	err = s.runFollower(func() time.Duration {
		a := s.Agent()
		a.Take(&s.Journal, s.follower.inbox...)
		c := a.Compare(ctx, &s.Journal, s.save, agent.CompareOptions{})
		s.Slurm.turnEnded()
		answer = c.Answer
		return c.Sleep
	})
	return answer, err
}

func (w watched) Nodes(ctx context.Context) (cluster.Nodes, error) {
	return faulty{w.s.World}.Nodes(ctx)
}

func (w watched) JobRecords(ctx context.Context) ([]cluster.JobRecord, error) {
	records, err := faulty{w.s.World}.JobRecords(ctx)
	records = slices.Clip(records) // a frozen answer is shared
	for _, job := range w.s.cancelled {
		if w.s.Now.Sub(job.End) < minJobAge {
			records = append(records, job)
		}
	}
	return records, err
}

func (w watched) Offers(ctx context.Context) (cluster.Offers, error) { return w.s.Slurm.Offers(ctx) }

func (w watched) LastBusy(_ context.Context, nodes hostlist.Set) (map[hostlist.Name]time.Time, error) {
	times := map[hostlist.Name]time.Time{}
	for name := range nodes {
		times[name] = w.s.Slurm.Node(name).idleSince
	}
	return times, nil
}

func (w watched) Load() (journal.Journal, error) {
	if s := w.s; !s.Unsaved {
		s.journal = s.follower.disk
		s.journal.History = s.Events
	}
	return w.s.journal, nil
}

func (w watched) Health() health.Record { return w.s.record }

func (w watched) SaveHealth(r health.Record) error {
	if w.s.Folder.Err == nil {
		w.s.record = r
	}
	return w.s.Folder.Err
}

func (w watched) CheckFolder() error {
	if w.s.Folder.Hidden {
		return nil
	}
	return w.s.Folder.Err
}

func (w watched) Facts(_ journal.Journal, saving *cluster.PowerSaving, now time.Time) health.Facts {
	policy := w.s.policy
	if saving != nil {
		policy = policy.WithPowerSaving(*saving)
	}
	return health.Facts{Now: now, Policy: policy, Expiry: w.s.Expiry}
}

func (watched) CheckFiles() error                 { return nil }
func (watched) WriteMetrics(metrics.Sample) error { return nil }

func (w watched) Notify(_ context.Context, r health.Report) { w.s.OnReport(r) }
