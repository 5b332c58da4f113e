package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

const goodFiles = "workspace: ws-Files\ntoken: files\nhiera_files: '*.eyaml'\n"

// newSettings returns a follower's settings, and a function that edits their file.
func newSettings(t *testing.T, content string) (*settings, func(string)) {
	dir := t.TempDir()
	s := &settings{sources: config.Sources{Environ: []string{"SLURM_CONF=" + filepath.Join(dir, "slurm.conf")}}.Files()}
	edit := func(content string) {
		if err := os.WriteFile(filepath.Join(dir, "slurm-tfe.yaml"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s.reload()
	}
	edit(content)
	return s, edit
}

// call hands over the settings of a command for the node, whose token and hold_off are its own.
func call(t *testing.T, s *settings, token config.Secret, holdOff string, name hostlist.Name) {
	t.Helper()
	sources := config.Sources{
		Environ: append(slices.Clone(s.sources.Environ), "TFE_TOKEN="+string(token)),
		Flags:   map[config.Key]string{"hold_off": holdOff, config.KeyWorkspace: "ws-Files"},
	}
	cfg, err := config.Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Compare(s.files)
	pipe(t, s, Handoff{Config: cfg, Nodes: hostlist.Of(name)})
}

func pipe(t *testing.T, to *settings, sent ...Handoff) {
	t.Helper()
	handoffs, err := decode(bytes.NewReader(encode(sent...)))
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range handoffs {
		to.receive(h)
	}
}

func anyWorkspace(journal.Workspace) bool { return true }

// wantToken checks whose settings serve a turn that has work on the nodes.
func wantToken(t *testing.T, s *settings, want config.Secret, busy ...hostlist.Name) {
	t.Helper()
	if cfg := s.choose(hostlist.Of(busy...), anyWorkspace); cfg == nil || cfg.Token != want {
		t.Errorf("the settings for %v are not those with the token %q", busy, string(want))
	}
}

func TestUsableSettingsAreKeptWhileTheFilesHaveAMistake(t *testing.T) {
	for _, wrong := range []string{"workspace: ws-Files\ntoken: new\nhold_off: soon\n", "token: new\n"} {
		s, edit := newSettings(t, goodFiles)
		edit(wrong)
		wantToken(t, s, "files")
	}
}

func TestACallersSettingsServeAStepOnlyWhenAllItsWorkIsTheirs(t *testing.T) {
	s, _ := newSettings(t, goodFiles)
	call(t, s, "alice", "1m", "n1")
	wantToken(t, s, "alice", "n1")
	wantToken(t, s, "files", "n1", "n2")
	call(t, s, "alice", "1m", "n2")
	wantToken(t, s, "alice", "n1", "n2")
	if len(s.callers) != 1 {
		t.Errorf("the same settings are kept %d times", len(s.callers))
	}
	s.forget(hostlist.Of("n1"))
	wantToken(t, s, "files", "n1")
	wantToken(t, s, "alice", "n2")
	s.forget(hostlist.Of("n2"))
	wantToken(t, s, "files")
}

func TestOnlyWhatACallerHadFromTheFilesChangesWithThem(t *testing.T) {
	s, edit := newSettings(t, goodFiles)
	outdated := s.files
	edit("workspace: ws-Other\ntoken: files\nhiera_files: '*.eyaml'\n")
	call(t, s, "files", "1m", "n1") // its flag names the workspace that the files had
	s.files = outdated              // the follower has yet to read the edit
	edit("workspace: ws-Other\ntoken: renewed\nhiera_files: '*.eyaml'\n")
	if cfg := s.callers[0].Config; cfg.Workspace != "ws-Files" || cfg.Token != "renewed" {
		t.Errorf("the caller has the workspace %s and the token %q", cfg.Workspace, string(cfg.Token))
	}
}

func TestWhereTheFilesAreNotEnoughTheLastCallersSettingsStay(t *testing.T) {
	s, _ := newSettings(t, "hiera_files: '*.eyaml'\n")
	call(t, s, "alice", "1m", "n1")
	call(t, s, "bob", "1m", "n2")
	s.forget(hostlist.Of("n1", "n2"))
	s.dropToken("bob")
	wantToken(t, s, "bob", "n3")
	if len(s.callers) != 1 {
		t.Errorf("%d callers stay", len(s.callers))
	}
}

func TestARejectedTokenEndsOnlyTheSettingsThatDifferFromTheFilesInIt(t *testing.T) {
	s, _ := newSettings(t, goodFiles)
	call(t, s, "alice", "1m", "n1")
	call(t, s, "files", "2m", "n2")
	s.dropToken("files")
	s.dropToken("alice")
	if own := s.ownPolicies(); hostlist.Keys(own).String() != "n2" {
		t.Errorf("%s have settings of their own", hostlist.Keys(own))
	}
}

func TestTheLastCallerForANodeGivesItsPolicy(t *testing.T) {
	s, _ := newSettings(t, goodFiles)
	call(t, s, "alice", "1m", "n1")
	call(t, s, "bob", "2m", "n1")
	if got := s.ownPolicies()["n1"].HoldOff; got != 2*time.Minute {
		t.Errorf("hold_off is %s", got)
	}
}

func TestTheNextFollowerCanBeGivenAllThatCommandsHandedOver(t *testing.T) {
	s, _ := newSettings(t, goodFiles)
	call(t, s, "first", "1m", "n1")
	call(t, s, "second", "2m", "n1")
	pipe(t, s, Handoff{Unsaved: &journal.Request{Request: journal.NewRequest(pool.Reconcile, time.Now())}})
	next, _ := newSettings(t, goodFiles)
	pipe(t, next, s.handoffs()...)
	wantToken(t, next, "second", "n1")
	if len(next.unsaved) != 1 || len(next.callers) != 2 {
		t.Errorf("the settings are %+v", next)
	}
}
