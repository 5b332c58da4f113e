package notify

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

const (
	secret  = "abc.atlasv1.secret"
	overdue = 30 * time.Minute // for a VM to be destroyed
)

var (
	expired = fault.New(fault.Token, "the token was rejected").WithNext("replace it, then run slurm-tfe doctor")
	outage  = fault.New(fault.Outage, "no answer")
	noQuota = fault.New(fault.Capacity, "no quota")
	unsafe  = fault.New(fault.UnsafePlan, "the plan deletes a volume").WithNext("read the plan")
)

// A site is a cluster whose receivers are lists. Each look is by a new Notifier, as after a restart.
type site struct {
	health.Facts
	record health.Record
	t      *testing.T
	dir    string
	spare  string // none can be made if it is empty
	mu     sync.Mutex
	inbox  map[Channel][]string
	broken Channel
	tries  int // at the broken one
}

func newSite(t *testing.T) *site {
	return &site{t: t, dir: t.TempDir(), inbox: map[Channel][]string{}, Facts: health.Facts{
		Now: time.Date(2027, 1, 12, 9, 1, 0, 0, time.UTC), Reconciled: true,
		Policy: pool.Policy{GiveUpAfter: 10 * time.Minute, OrphanGrace: time.Hour},
	}}
}

func (s *site) notifier() *Notifier {
	n := &Notifier{
		receivers: map[Channel]func(context.Context, message) error{}, cluster: "phoenix", dir: s.dir,
		spare: s.spare, secrets: []string{secret}, log: zerolog.Nop(),
	}
	for _, to := range []Channel{Mail, Webhook} {
		n.receivers[to] = func(_ context.Context, m message) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if to == s.broken {
				s.tries++
				return errors.New("it is down")
			}
			s.inbox[to] = append(s.inbox[to], m.subject+"\n"+strings.Join(m.lines, "\n"))
			return nil
		}
	}
	return n
}

func (s *site) check() health.Report {
	facts := s.Facts
	if s.Failure != nil && s.Failure.Kind == fault.Token {
		facts.Pool = snapshot.Learn(hostlist.Set{}, s.Failure)
	}
	if s.Failure == nil {
		facts.Nodes = snapshot.Learn(s.Nodes.Value, nil)
		facts.Inventory = snapshot.Learn(terraform.Inventory{VMs: hostlist.Of("a1", "a2", "node1", "node2")}, nil)
	}
	return health.Check(facts, s.record)
}

// pass lets the time go by, with a look at the start of each minute.
func (s *site) pass(d time.Duration) *site {
	for end := s.Now.Add(d); s.Now.Before(end); s.Now = s.Now.Add(time.Minute) {
		report := s.check()
		s.notifier().Notify(s.t.Context(), report)
		s.record = report.Record
	}
	return s
}

// got checks the new messages of a receiver. Each must have all the parts of its want.
func (s *site) got(to Channel, wants ...string) {
	s.t.Helper()
	messages := s.inbox[to]
	s.inbox[to] = nil
	if len(messages) != len(wants) {
		s.t.Fatalf("by %v, %s got %q, want %q", s.Now, to, messages, wants)
	}
	for i, want := range wants {
		for part := range strings.SplitSeq(want, " | ") {
			if !strings.Contains(messages[i], part) {
				s.t.Errorf("%q lacks %q", messages[i], part)
			}
		}
	}
}

func TestAProblemIsToldAtItsStartEachDayAndAtItsEnd(t *testing.T) {
	s := newSite(t)
	s.pass(time.Hour).got(Mail)
	s.Failure = expired
	s.pass(time.Minute).got(Mail, "Problem on phoenix: scaling has stopped | Cause: the token was rejected | "+
		"Next: replace it, then run slurm-tfe doctor")
	s.pass(day - time.Minute).got(Mail)
	s.pass(time.Hour).got(Mail, "Reminder on phoenix")
	s.Failure = nil
	s.pass(time.Minute).got(Mail, "Ended on phoenix: scaling has stopped")
	s.pass(time.Hour).got(Webhook, "Problem", "Reminder", "Ended")
	s.Failure = expired
	s.pass(time.Hour).got(Mail, "Problem")
}

func TestOnlyALongOutageIsToldAndItsGapsDoNotEndIt(t *testing.T) {
	s := newSite(t)
	flap := func(down time.Duration) {
		s.Failure = outage
		s.pass(down).Failure = nil
		s.pass(2 * time.Minute)
	}
	flap(9 * time.Minute)
	flap(9 * time.Minute)
	s.got(Mail)
	flap(11 * time.Minute)
	flap(time.Minute)
	s.got(Mail, "Problem | no answer | Next: run slurm-tfe doctor")
	s.pass(health.Settle).got(Mail, "Ended")
}

func TestANewCauseIsToldOnceAndSilenceEndsNothing(t *testing.T) {
	s := newSite(t)
	s.State.ClusterHold = &holds.ClusterHold{Cause: unsafe, Since: s.Now}
	s.pass(time.Minute).got(Mail, "Problem | deletes a volume | Next: read the plan\nMore: slurm-tfe doctor")
	for range 2 {
		s.Failure = expired
		s.pass(time.Minute).Failure = nil
		s.pass(time.Minute)
	}
	s.got(Mail, "New cause | the token")
	s.State.ClusterHold, s.Failure = nil, outage
	s.pass(time.Hour).got(Mail)
	s.Failure = nil
	s.pass(time.Minute).got(Mail)
	s.pass(health.Settle+time.Minute).got(Mail, "Ended")
}

func TestAKindThatIsHeldAgainAndAgainIsOneProblemUntilANodeComesUp(t *testing.T) {
	s := newSite(t)
	hold := func() {
		h := holds.Hold{Reason: reason.Reason{Cause: noQuota}, Kind: "gpu"}
		s.State.Holds = map[hostlist.Name]holds.Hold{"gpu1": h, "gpu2": h, "node1": {Reason: h.Reason}}
		s.pass(5 * time.Minute).State.Holds = nil
	}
	for range 3 {
		hold()
		s.History = append(s.History, event.Event{At: s.Now, Kind: event.Ready, Nodes: hostlist.Of("node2")})
		s.pass(time.Hour)
	}
	s.got(Mail, "the gpu* nodes cannot start | Nodes: gpu[1-2] | no quota | slurm-tfe why gpu1")
	s.History = append(s.History, event.Event{At: s.Now, Kind: event.Ready, Nodes: hostlist.Of("gpu2")})
	s.pass(time.Minute).got(Mail, "Ended")
	hold()
	s.pass(day).got(Mail, "Problem")
	s.pass(time.Minute).got(Mail, "Ended")
}

func TestWhatCountsAsAProblem(t *testing.T) {
	now := newSite(t).Now
	destroy := func(age time.Duration, failures int, last *fault.Cause) map[hostlist.Name]step.Work {
		w := step.Work{
			Intent:   step.Intent{Since: now.Add(-age)},
			Progress: step.Progress{Step: step.Destroy, LastError: last, Attempt: step.Attempt{Failures: failures}},
		}
		return map[hostlist.Name]step.Work{"a1": w, "a2": w}
	}
	orphan := func(age time.Duration) pool.State {
		return pool.State{Orphans: map[hostlist.Name]time.Time{"a1": now.Add(-age)}}
	}
	blocked := func(age time.Duration) pool.State {
		run := runs.Run{Sent: now.Add(-age), Blocker: terraform.Blocker{Kind: terraform.NoWorker}}
		return pool.State{RunState: pool.RunState{Runs: []runs.Run{run}}}
	}
	trouble := &snapshot.Trouble{Cause: outage, Since: now.Add(-time.Hour)}
	survived := event.Event{
		Kind: event.Refused, Cause: fault.Configuration, Run: "run-1", Text: "it is not tagged",
		Nodes: hostlist.Of("a1"),
	}
	for name, test := range map[string]struct {
		state   pool.State
		history []event.Event
		want    []string
	}{
		"a destroy under way": {state: pool.State{Work: destroy(29*time.Minute, 2, noQuota)}},
		"a destroy that fails": {state: pool.State{Work: destroy(0, 3, noQuota)},
			want: []string{"billed | a[1-2] | no quota | slurm-tfe status"}},
		"a destroy that waits": {state: pool.State{Work: destroy(overdue, 0, nil)},
			want: []string{"billed | no run has destroyed"}},
		"an orphan just past grace": {state: orphan(time.Hour + time.Minute)},
		"an orphan well past grace": {state: orphan(time.Hour + overdue), want: []string{"billed | Nodes: a1"}},
		"a VM that outlives its run": {state: orphan(0), history: []event.Event{survived},
			want: []string{"billed | it is not tagged"}},
		"one that has gone since": {state: orphan(0),
			history: []event.Event{survived, {Kind: event.Destroyed, Nodes: survived.Nodes}}},
		"a run just blocked": {state: blocked(time.Minute)},
		"a run long blocked": {state: blocked(time.Hour),
			want: []string{"scaling has stopped | agents are online"}},
		"an outage with work": {state: pool.State{Trouble: trouble, Work: destroy(0, 0, nil)},
			want: []string{"scaling has stopped | no answer"}},
		"an old outage with no work": {state: pool.State{Trouble: trouble}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.State, s.History = test.state, test.history
			s.pass(time.Minute).got(Mail, test.want...)
		})
	}
}

func TestABrokenReceiverIsTriedEverLessOftenAndTheOtherIsToldOnce(t *testing.T) {
	s := newSite(t)
	s.Failure, s.broken = expired, Mail
	s.pass(4*time.Hour).got(Webhook, "Problem")
	if s.tries < 8 || s.tries > 25 || Failures(s.dir)[Mail] == nil {
		t.Errorf("%d tries, and the failures are %v", s.tries, Failures(s.dir))
	}
	s.broken = ""
	s.pass(slowestRetry).got(Mail, "Problem")

	s.Failure, s.broken = nil, Mail
	s.pass(time.Hour).broken = ""
	s.pass(slowestRetry).got(Mail, "Ended | the token")
	s.got(Webhook, "Ended")
	if len(Failures(s.dir)) > 0 {
		t.Errorf("the failures are %v", Failures(s.dir))
	}
}

func TestProcessesThatLookAtOnceSendOneMessage(t *testing.T) {
	s := newSite(t)
	s.Failure = expired
	var all sync.WaitGroup
	for range 8 {
		n := s.notifier()
		send := n.receivers[Mail]
		n.receivers[Mail] = func(ctx context.Context, m message) error {
			time.Sleep(50 * time.Millisecond) // a receiver takes time
			return send(ctx, m)
		}
		all.Go(func() { n.Notify(t.Context(), s.check()) })
	}
	all.Wait()
	s.got(Mail, "Problem")
}

func TestALateViewDoesNotBringAProblemBack(t *testing.T) {
	s := newSite(t)
	s.Failure = expired
	late := s.check()
	s.pass(time.Minute).Failure = nil
	s.pass(time.Minute).notifier().Notify(t.Context(), late)
	s.pass(time.Minute).got(Mail, "Problem", "Ended")
}

func TestADamagedRecordCostsOneMessageAndNoRecordOneAnHour(t *testing.T) {
	s := newSite(t)
	s.Failure = expired
	path := filepath.Join(s.dir, fileName)
	for _, damage := range []string{
		`{"episodes": {"sto`, `{"episodes": {"stopped": null}, "failures": {"notify_email": {}}}`,
	} {
		if err := os.WriteFile(path, []byte(damage), 0o600); err != nil {
			t.Fatal(err)
		}
		s.pass(time.Hour).got(Mail, "Problem")
	}
	s.dir = path // no folder can be made there
	s.pass(2*time.Hour).got(Mail, "Problem", "Problem")
}

func TestWhileTheRecordCannotBeWrittenASpareKeepsWhoHasBeenTold(t *testing.T) {
	s := newSite(t)
	s.spare, s.StateFolder = filepath.Join(t.TempDir(), "spare"), fault.New(fault.Unknown, "it is read-only")
	if err := unix.Mkfifo(s.path(), 0o600); err != nil {
		t.Fatal(err)
	}
	s.pass(time.Minute).got(Mail, "Problem | cannot keep its state | it is read-only")
	s.pass(2 * time.Hour).got(Mail)
	if err := os.Remove(s.path()); err != nil {
		t.Fatal(err)
	}
	s.StateFolder = nil
	s.pass(time.Hour).got(Mail, "Ended")
	if _, err := os.Stat(s.spare); err == nil {
		t.Error("the spare is still there")
	}
}

func TestASpareFolderThatOthersCanWriteInIsNotUsed(t *testing.T) {
	s := newSite(t)
	s.spare, s.Failure = t.TempDir(), expired
	if err := errors.Join(os.Chmod(s.spare, 0o777), os.Mkdir(s.path(), 0o700)); err != nil {
		t.Fatal(err)
	}
	s.pass(2*time.Hour).got(Mail, "Problem", "Problem")
	if entries, _ := os.ReadDir(s.spare); len(entries) > 0 {
		t.Errorf("it has %v", entries)
	}
}

func TestNoSecretIsSentOrStored(t *testing.T) {
	s := newSite(t)
	s.Failure = fault.New(fault.Token, "bad %s", secret).WithEvidence("https://logs.example/x?signature=%s", "signed")
	s.pass(time.Minute)
	stored, _ := os.ReadFile(filepath.Join(s.dir, fileName))
	all := string(stored) + s.inbox[Mail][0]
	leaks := strings.Contains(all, secret) || strings.Contains(all, "signed")
	if leaks || strings.Count(all, "bad [redacted]") != 2 {
		t.Errorf("got %s", strings.Join(strings.Fields(all), " "))
	}
}

func TestAJournalThatCannotBeReadEndsNothing(t *testing.T) {
	s := newSite(t)
	s.State.Orphans = map[hostlist.Name]time.Time{"a1": s.Now.Add(-day)}
	s.pass(time.Minute).got(Mail, "billed")
	s.State, s.Failure = pool.State{}, fault.New(fault.Unknown, "cannot read the journal")
	s.pass(time.Hour).got(Mail, "Problem on phoenix: reconcile keeps failing")
}

func TestARefusedPlanIsToldWithItsLossItsRootItsRunAndItsOwnAdvice(t *testing.T) {
	const loss = "the plan would erase the data on the volume home, probably because the zone was drawn again: "
	refusal := fault.New(fault.UnsafePlan, "%s%s", loss, strings.Repeat("a change; ", 100)).
		WithNext("do not apply any run yet")
	refusal.Evidence = strings.Fields("more evidence than a message has room for")
	s := newSite(t)
	s.Policy.RunPage = "https://site/runs/"
	s.State.ClusterHold = &holds.ClusterHold{Cause: refusal, Since: s.Now, Run: "run-9"}
	s.pass(time.Minute).got(Mail, "Cause: "+loss+" | \nRun: https://site/runs/run-9\n | Next: do not apply any run yet")
}
