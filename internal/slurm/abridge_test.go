package slurm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTheAbridgedConfLacksOnlyNodeLinesAndHasTheSameNeighbours(t *testing.T) {
	const want = `ClusterName=c
NodeSet=s Nodes=a1
SlurmctldPort=1
MailDomain=a\#b\\
PartitionName=p Nodes=a1,a2
SlurmctldPort=2
`
	files := map[string]string{
		"site.conf":    "ClusterName=c # NodeName=x\nInclude %c.conf\nMailDomain=a\\#b\\\\\nPartitionName=p \\\nNodes=a1,a2\nSlurmctldPort=2",
		"c.conf":       "NodeName=DEFAULT CPUs=2\n nodename = a1 \\\n State=CLOUD\nNodeSet=s Nodes=a1\ninclude more/n.conf\n",
		"more/n.conf":  "SlurmctldPort=1\nNODENAME=a2 Reason=b\\\\",
		"slurm.key":    "key",
		"certs/ca.pem": "certificate",
	}
	path, err := abridge(filepath.Join(writeFiles(t, files), "site.conf"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files["site.conf"] = want
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(filepath.Dir(path), name)); string(got) != want {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
}

// A spy is a client whose scontrol notes what slurm.conf it gets, and gives the
// complaint, if any, to one that lacks the nodes. No real Slurm is known to mind.
type spy struct {
	*Client
	t         *testing.T
	dir, temp string
}

func newSpy(t *testing.T, newClient func(*Conf, string) *Client, nodeLines int, complaint string) spy {
	t.Helper()
	conf := "ClusterName=first\n" + strings.Repeat("NodeName=node1\n", nodeLines)
	s := spy{t: t, temp: t.TempDir(), dir: writeFiles(t, map[string]string{"slurm.conf": conf, "scontrol": `#!/bin/sh
{ read -r cluster; read -r _ && form=whole || form=abridged; } <"$SLURM_CONF"
echo "${cluster#*=}:$form" >>"${0%/*}/calls"
complaint='` + complaint + `'
[ $form = whole ] || [ -z "$complaint" ] || { echo "$complaint" >&2; exit 1; }
`})}
	t.Setenv("TMPDIR", s.temp)
	parsed, err := ReadConf(filepath.Join(s.dir, "slurm.conf"))
	if err != nil {
		t.Fatal(err)
	}
	s.Client = newClient(parsed, s.dir)
	return s
}

func (s spy) drain(want error) {
	s.t.Helper()
	if err := s.SetState(s.t.Context(), hostlist.Of("node1"), Drain, "why"); !errors.Is(err, want) {
		s.t.Errorf("got %v, want %v", err, want)
	}
}

func (s spy) saw(want string) {
	s.t.Helper()
	calls, _ := os.ReadFile(filepath.Join(s.dir, "calls"))
	if got := strings.Join(strings.Fields(string(calls)), " "); got != want {
		s.t.Errorf("scontrol got %q, want %q", got, want)
	}
	if left, _ := os.ReadDir(s.temp); len(left) > 0 {
		s.t.Errorf("%v is left behind", left)
	}
}

func TestWhichSlurmConfACommandGets(t *testing.T) {
	for name, c := range map[string]struct {
		client    func(*Conf, string) *Client
		nodeLines int
		complaint string
		firstErr  error
		want      string
	}{
		"many node lines":     {NewQuickClient, manyNodeLines, "", nil, "first:abridged first:abridged"},
		"few node lines":      {NewQuickClient, manyNodeLines - 1, "", nil, "first:whole first:whole"},
		"a diagnosis":         {NewClient, manyNodeLines, "", nil, "first:whole first:whole"},
		"the copy is refused": {NewQuickClient, manyNodeLines, "fatal: Unable to process configuration file", nil, "first:abridged first:whole first:whole"},
		"the reply is lost":   {NewQuickClient, manyNodeLines, "Connection reset by peer", ErrSilent, "first:abridged first:whole"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpy(t, c.client, c.nodeLines, c.complaint)
			s.drain(c.firstErr)
			s.drain(nil)
			s.saw(c.want)
		})
	}
}

func TestWithNoRoomForACopyTheRealSlurmConfIsUsed(t *testing.T) {
	s := newSpy(t, NewQuickClient, manyNodeLines, "")
	t.Setenv("TMPDIR", filepath.Join(s.temp, "absent"))
	s.drain(nil)
	s.saw("first:whole")
}

func TestAnEditOfSlurmConfReachesTheNextCommand(t *testing.T) {
	s := newSpy(t, NewQuickClient, manyNodeLines, "")
	s.drain(nil)
	for _, content := range []string{"ClusterName=second\nNodeName=a\n", "ClusterName=third\ninclude absent.conf\n"} {
		if err := os.WriteFile(s.conf.Path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		s.drain(nil)
	}
	s.saw("first:abridged second:abridged third:whole")
}
