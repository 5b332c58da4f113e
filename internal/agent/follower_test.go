package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A site is the real follower with real files and no Slurm, so every request is --no-slurm.
type site struct {
	t     *testing.T
	dir   string
	ws    *workspace.Server
	store *journal.Store
	ended chan error
	stop  context.CancelFunc
}

func serve(t *testing.T) *workspace.Server {
	ws, err := workspace.Start(workspace.Options{
		Shape: workspace.Shape{Static: []string{"mgmt1"}, Pool: []string{"n1", "n2"}}, Pool: []string{"n1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ws.Close)
	return ws
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), ws: serve(t)}
	s.store = journal.NewStore(s.path("state"))
	s.configure(workspace.ID, workspace.Token)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) configure(id, token string) {
	s.must(renameio.WriteFile(s.path("slurm-tfe.yaml"), fmt.Appendf(nil,
		"workspace: %s\ntoken: %s\napi_url: %s\npoll_interval: 10ms\nstate_dir: state\nlog_file: log\n"+
			"hiera_files: '*.eyaml'\n",
		id, token, s.ws.APIURL()), 0o600))
}

func (s *site) environ() []string { return []string{"SLURM_CONF=" + s.path("slurm.conf")} }

// settings returns those of a command with the flags, and returns them again if it would hand them over.
func (s *site) settings(flags map[config.Key]string) (cfg, own *config.Config) {
	sources := config.Sources{Environ: s.environ(), Flags: flags}
	cfg, err := config.Load(sources)
	s.must(err)
	if files, _ := config.Load(sources.Files()); cfg.Compare(files) {
		return cfg, cfg
	}
	return cfg, nil
}

// request does what a command with the flags does, short of its own checks.
func (s *site) request(verb pool.Verb, name hostlist.Name, flags map[config.Key]string) {
	cfg, own := s.settings(flags)
	h := agent.Handoff{Config: own, Nodes: hostlist.Of(name)}
	r := journal.NewRequest(verb, time.Now())
	r.Nodes, r.NoSlurm = hostlist.Of(name), true
	s.must(s.store.Submit(journal.Request{Request: r, Workspace: cfg.Place(), OwnSettings: own != nil}))
	if s.ended != nil {
		s.must(agent.Wake(s.store, cfg.SlurmConf, h))
		return
	}
	message, _ := json.Marshal(h)
	s.start(s.process(), message)
}

func (s *site) process() agent.Process {
	return agent.Process{Environ: s.environ()}
}

// start makes the process the site's follower.
func (s *site) start(p agent.Process, message []byte) {
	ctx, stop := context.WithCancel(s.t.Context())
	ended, done := make(chan error, 1), make(chan struct{})
	s.ended, s.stop = ended, stop
	go func() {
		defer close(done)
		ended <- p.Follow(ctx, bytes.NewReader(message))
	}()
	s.t.Cleanup(func() { <-done })
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	if !lab.Await(s.t.Context(), time.Minute, done) {
		s.t.Fatalf("waited in vain until %s:\n%s", what, s.read("log"))
	}
}

func (s *site) awaitLog(words string) {
	s.t.Helper()
	s.await("the log says "+words, func() bool { return strings.Contains(s.read("log"), words) })
}

// finish waits for the follower to end, and returns its error.
func (s *site) finish() error {
	s.t.Helper()
	s.await("the follower ends", func() bool { return len(s.ended) > 0 })
	defer func() { s.ended = nil }()
	return <-s.ended
}

func (s *site) wantVMs(ws *workspace.Server, names ...string) {
	s.t.Helper()
	if got := ws.PoolVMs(); !slices.Equal(got, names) {
		s.t.Errorf("the VMs are %v, want %v:\n%s", got, names, s.read("log"))
	}
}

// stallSuspend leaves a suspend of n1 in flight, until the faults are cleared.
func (s *site) stallSuspend() {
	s.ws.Inject(workspace.Fault{Match: "PATCH", Status: 503})
	s.request(pool.Suspend, "n1", nil)
	s.awaitLog("answered 503")
}

func TestTheFollowerServesARequestAndExits(t *testing.T) {
	s := newSite(t)
	s.request(pool.Resume, "n2", nil)
	s.must(s.finish())
	s.wantVMs(s.ws, "n1", "n2")
	if left := s.store.Pending(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestOneCallersFlagsMoveNobodyElsesWork(t *testing.T) {
	s, other := newSite(t), serve(t)
	s.stallSuspend()
	s.request(pool.Resume, "n2", map[config.Key]string{"api_url": other.APIURL()})
	s.ws.ClearFaults()
	s.must(s.finish())
	s.wantVMs(s.ws)
	s.wantVMs(other, "n1", "n2")
}

func TestAFlagServesOnlyItsOwnNodesAndEndsWithTheirWork(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	s.request(pool.Resume, "n2", map[config.Key]string{"extra_targets": `disk.scratch["{node}"]`})
	s.awaitLog("requested: resume")
	s.ws.ClearFaults()
	s.must(s.finish())
	s.request(pool.Suspend, "n2", nil)
	s.must(s.finish())
	var extras []string
	for _, run := range s.ws.Runs() {
		extras = append(extras, slices.DeleteFunc(run.Targets, func(target string) bool {
			return !strings.HasPrefix(target, "disk")
		})...)
	}
	s.wantVMs(s.ws)
	if !slices.Equal(extras, []string{`disk.scratch["n2"]`}) {
		t.Errorf("the extra targets were %v", extras)
	}
}

func TestCorrectedSettingsTakeEffectWithNoRestart(t *testing.T) {
	for words, wrong := range map[string][2]string{
		"(401)": {workspace.ID, "expired"}, "(404)": {"ws-Mistyped", workspace.Token},
	} {
		t.Run(words, func(t *testing.T) {
			s := newSite(t)
			s.configure(wrong[0], wrong[1])
			s.request(pool.Suspend, "n1", map[config.Key]string{"log_level": "debug"}) // as a wrapper might
			s.awaitLog(words)
			s.configure(workspace.ID, workspace.Token)
			s.must(s.finish())
			s.wantVMs(s.ws)
		})
	}
}

func TestACallersBadTokenDoesNotOutlastItsCommand(t *testing.T) {
	s := newSite(t)
	s.must(os.WriteFile(s.path("old-token"), []byte("expired"), 0o600))
	s.request(pool.Suspend, "n1", map[config.Key]string{config.KeyTokenFile: s.path("old-token")})
	s.must(s.finish())
	s.awaitLog("(401)")
	s.wantVMs(s.ws)
}

func TestAChangeOfWorkspaceLeavesWorkInFlightWhereItIs(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	s.configure("ws-Another", workspace.Token)
	if err := s.finish(); err == nil || !strings.Contains(err.Error(), "the work on n1 is for "+workspace.ID) {
		t.Fatal(err)
	}
	s.ws.ClearFaults()
	s.request(pool.Suspend, "n1", map[config.Key]string{config.KeyWorkspace: workspace.ID})
	s.must(s.finish())
	s.wantVMs(s.ws)
}

// stopWhileARequestWaitsForARun stops the follower as SIGTERM does, with one run queued and a suspend behind it.
func (s *site) stopWhileARequestWaitsForARun() {
	s.ws.Edit(func(s *workspace.Settings) { s.LockedBy = "user-1" })
	s.request(pool.Resume, "n2", nil)
	s.awaitLog("locked by user-1")
	s.request(pool.Suspend, "n1", nil)
	s.awaitLog("remove n1")
	s.stop()
	s.must(s.finish())
}

func TestSIGTERMQueuesWhatIsWaiting(t *testing.T) {
	s := newSite(t)
	s.stopWhileARequestWaitsForARun()
	if len(s.ws.Runs()) != 2 {
		t.Errorf("the runs are %+v", s.ws.Runs())
	}
}

func TestADamagedJournalIsSetAside(t *testing.T) {
	s := newSite(t)
	s.must(errors.Join(s.store.Create(), os.WriteFile(s.store.Path(), []byte(`{"version":1,"sta`), 0o644)))
	s.request(pool.Resume, "n2", nil)
	s.must(s.finish())
	if kept, _ := filepath.Glob(s.store.Path() + ".*"); len(kept) != 1 {
		t.Errorf("it kept %v", kept)
	}
}

func TestADamagedRequestIsDroppedAndTheOthersAreServed(t *testing.T) {
	s := newSite(t)
	s.must(s.store.Submit(journal.Request{Request: journal.NewRequest(pool.Reconcile, time.Now())}))
	files, _ := filepath.Glob(s.path("state/requests/*"))
	s.must(os.WriteFile(files[0], []byte("{"), 0o600))
	s.request(pool.Resume, "n2", nil)
	s.must(s.finish())
	s.awaitLog("dropping the damaged request")
	s.wantVMs(s.ws, "n1", "n2")
	if left := s.store.Pending(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestARequestThatTheDiskWouldNotTakeIsServedOnce(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	r := journal.NewRequest(pool.Resume, time.Now())
	r.Nodes, r.NoSlurm = hostlist.Of("n2"), true
	message, _ := json.Marshal(agent.Handoff{Unsaved: &journal.Request{Request: r}})
	// A second follower finds the first one, and passes its message on.
	s.must(s.process().Follow(t.Context(), bytes.NewReader(message)))
	s.awaitLog("requested: resume")
	s.ws.ClearFaults()
	s.must(s.finish())
	s.wantVMs(s.ws, "n2")
	if n := strings.Count(s.read("log"), "requested: resume"); n != 1 {
		t.Errorf("it was taken %d times", n)
	}
}

func TestTheNextFollowerContinuesFromTheJournal(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	s.stop()
	s.must(s.finish())
	s.awaitLog("asked to stop")
	s.ws.ClearFaults()
	s.must(s.process().Follow(t.Context(), strings.NewReader("{}")))
	s.wantVMs(s.ws)
}

func TestAFollowerWithNothingToDoCallsNobody(t *testing.T) {
	s := newSite(t)
	s.must(s.process().Follow(t.Context(), strings.NewReader("{}")))
	if s.store.Followed() || len(s.ws.Requests("")) > 0 {
		t.Error("it has kept its pipe, or has taken a turn")
	}
}

func TestAFollowerWithNoSettingsSaysWhatIsMissing(t *testing.T) {
	s := newSite(t)
	s.configure(workspace.ID, "''")
	s.request(pool.Resume, "n2", nil)
	if err := s.finish(); err == nil || !strings.Contains(s.read("log"), "token") || len(s.store.Pending()) != 1 {
		t.Errorf("got %v, with these requests left: %v\n%s", err, s.store.Pending(), s.read("log"))
	}
}

func TestAJournalThatCannotBeReadIsLeftAsItIsUntilItCan(t *testing.T) {
	s := newSite(t)
	s.must(os.MkdirAll(s.store.Path(), 0o700))
	s.request(pool.Resume, "n2", nil)
	s.awaitLog("waiting: ")
	s.wantVMs(s.ws, "n1")
	s.must(os.Remove(s.store.Path()))
	s.must(s.finish())
	s.wantVMs(s.ws, "n1", "n2")
}

func TestAJournalThatCannotBeWrittenIsReportedOnceAndStopsNothing(t *testing.T) {
	s := newSite(t)
	s.stallSuspend()
	s.await("a folder is in the journal's place", func() bool {
		_ = os.Remove(s.store.Path())
		return os.MkdirAll(filepath.Join(s.store.Path(), "in-the-way"), 0o700) == nil
	})
	s.ws.ClearFaults()
	s.must(s.finish())
	s.wantVMs(s.ws)
	if n := strings.Count(s.read("log"), "the work continues without it"); n != 1 {
		t.Errorf("it was reported %d times", n)
	}
}
