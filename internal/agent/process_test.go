package agent_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// startService returns when systemd would go on to start reconcile.
func (s *site) startService() {
	s.t.Helper()
	p, ready := s.process(), make(chan struct{}, 10)
	p.Stay, p.Ready = true, func() { ready <- struct{}{} }
	s.start(p, nil)
	s.await("the service is ready", func() bool { return len(ready) > 0 })
}

func (s *site) awaitRest() {
	s.t.Helper()
	s.await("the service rests with nothing left to do", func() bool {
		noRequest := len(s.store.Pending()) == 0 // before the rest, which may else be the one before the request
		f, _ := s.store.Follower()
		return noRequest && f.Resting
	})
}

// files lists the site's files and folders, and when they were written.
func (s *site) files() (list []string) {
	s.must(filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&fs.ModeNamedPipe == 0 {
			list = append(list, fmt.Sprint(path, info.ModTime()))
		}
		return err
	}))
	return list
}

func TestTheServiceRestsBetweenRequestsAtNoCost(t *testing.T) {
	s := newSite(t)
	s.startService()
	s.request(pool.Resume, "n2", nil)
	s.awaitRest()
	s.wantVMs(s.ws, "n1", "n2")
	s.request(pool.Suspend, "n1", nil)
	s.awaitRest()
	s.wantVMs(s.ws, "n2")

	// It takes a round of its rest to notice the other folder.
	files, requests, elsewhere := s.files(), len(s.ws.Requests("")), journal.NewStore(t.TempDir())
	settings := strings.Replace(s.read("slurm-tfe.yaml"), "dir: state", "dir: "+filepath.Dir(elsewhere.Path()), 1)
	s.must(os.WriteFile(s.path("slurm.conf"), []byte("ClusterName=lab\n"), 0o644))
	s.must(renameio.WriteFile(s.path("slurm-tfe.yaml"), []byte(settings), 0o600))
	s.store = elsewhere
	s.awaitRest()
	written := slices.DeleteFunc(s.files()[1:], func(file string) bool {
		return slices.Contains(files, file) || strings.HasPrefix(file, s.path("slurm"))
	})
	if more := s.ws.Requests("")[requests:]; len(more)+len(written) > 0 {
		t.Errorf("at rest, it asked for %v and wrote %v", more, written)
	}
}

func TestARestingServiceLeavesTheLockToAnotherController(t *testing.T) {
	s := newSite(t)
	s.startService()
	s.awaitRest()
	lock, err := s.store.TryFollowerLock()
	if lock == nil {
		t.Fatal("the lock is taken: ", err)
	}
	lock.Unlock()
}

func TestTheServiceOutlivesWorkThatItCannotDo(t *testing.T) {
	s := newSite(t)
	s.configure(workspace.ID, "''")
	s.startService()
	s.request(pool.Resume, "n2", nil)
	s.awaitLog("no API token")
	s.configure(workspace.ID, workspace.Token)
	s.request(pool.Suspend, "n1", nil)
	s.awaitRest()
	s.wantVMs(s.ws, "n2")
}

func TestAServiceThatCannotTakeTheLockTriesOnceForEachMessage(t *testing.T) {
	s := newSite(t)
	s.must(os.MkdirAll(s.path("state/follower.lock"), 0o700))
	s.startService()
	s.awaitRest()
	s.store.Send([]byte("{}"))
	failures := func() int { return strings.Count(s.read("log"), "follower.lock") }
	s.await("it rests again", func() bool { return failures() > 1 && !s.store.Followed() })
	if n := failures(); n != 2 {
		t.Errorf("it has tried %d times", n)
	}
}

func TestTheServiceTakesOverFromAnotherFollowerWithWhatOnlyThatKnows(t *testing.T) {
	s := newSite(t)
	s.configure(workspace.ID, "''")
	s.must(os.WriteFile(s.path("token"), []byte(workspace.Token), 0o600))
	s.ws.Inject(workspace.Fault{Match: "PATCH", Status: 503})
	s.request(pool.Suspend, "n1", map[config.Key]string{config.KeyTokenFile: s.path("token")})
	s.awaitLog("answered 503")
	first := s.ended
	s.startService()
	s.must(<-first)
	s.ws.ClearFaults()
	s.await("the VM is gone", func() bool { return len(s.ws.PoolVMs()) == 0 })
}

func TestAServiceThatIsStoppedQueuesNothing(t *testing.T) {
	s := newSite(t)
	s.startService()
	s.stopWhileARequestWaitsForARun()
	if len(s.ws.Runs()) != 1 {
		t.Errorf("the runs are %+v", s.ws.Runs())
	}
}

func TestAPersonWhoStartsTheFollowerIsToldNotTo(t *testing.T) {
	s := newSite(t)
	for _, input := range []string{"", "hello"} {
		err := s.process().Follow(t.Context(), strings.NewReader(input))
		if err == nil || !strings.Contains(err.Error(), "own use") {
			t.Errorf("%q gives %v", input, err)
		}
	}
}
