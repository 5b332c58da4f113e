package slurm

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

// A real slurmctld cannot be made to drop a connection at a chosen moment.
func TestALostConnectionIsSilenceAndNoRefusal(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"scontrol": "#!/bin/sh\nread -r line <\"$SLURM_CONF\"\necho \"$line\" >&2\nexit 1\n",
	})
	complaint := filepath.Join(dir, "complaint")
	for words, silent := range map[string]bool{
		"Unable to contact slurm controller (connect failure)": true,
		"Connection reset by peer":                             true,
		"Zero Bytes were transmitted or received":              true,
		"Socket timed out on send/recv operation":              true,
		"Message receive failure":                              true,
		"Slurm backup controller in standby mode":              true,
		"Invalid node state specified":                         false,
		"Invalid user id":                                      false,
	} {
		if err := os.WriteFile(complaint, []byte("slurm_update error: "+words+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		client := NewClient(&Conf{Path: complaint}, dir)
		err := client.SetState(t.Context(), hostlist.Of("node1"), cluster.SetPowerUp, "")
		if err == nil || errors.Is(err, ErrSilent) != silent {
			t.Errorf("%q gives %v; want silence: %t", words, err, silent)
		}
	}
}
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestOutputThatIsReadLongAfterACommandHasEndedCounts(t *testing.T) {
	sinfo := scriptfile.Write(t, t.TempDir()+"/sinfo", "#!/bin/sh\n(/bin/sleep 0.5; echo 'n1|idle+cloud|0|none') &\n")
	if nodes, err := NewClient(&Conf{}, filepath.Dir(sinfo)).Nodes(t.Context()); len(nodes) != 1 || err != nil {
		t.Errorf("got %v, %v", nodes, err)
	}
}
