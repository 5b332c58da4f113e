package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/prolog"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

func TestThePrologIsAdvisedButNeverBesideTheSitesOwn(t *testing.T) {
	dir := t.TempDir()
	ours, own, caller := dir+"/slurm-tfe-prolog", dir+"/own", dir+"/caller"
	scriptfile.Write(t, ours, "#!/bin/sh\n")
	scriptfile.Write(t, own, "#!/bin/sh\n# "+ours+"\nlogger hello\n")
	scriptfile.Write(t, caller, "#!/bin/sh\nlogger hello && "+ours+"\n")
	for _, test := range []struct {
		prologs []string
		hasRun  bool
		want    string
	}{
		{nil, false, `^advice .*add PrologSlurmctld=/\S+/slurm-tfe-prolog to`},
		{[]string{own}, false, `^advice .*run /\S+/slurm-tfe-prolog at the end of ` + own},
		{[]string{ours}, false, "^unknown .*nothing shows"},
		{[]string{ours}, true, "^ok"},
		{[]string{caller}, true, "^ok"},
		{[]string{own, ours}, true, "^warn .*before " + own + " has run"},
		{[]string{ours, caller}, true, "^warn .*before " + caller + " has run"},
		{[]string{filepath.Join(dir, "gone/slurm-tfe-prolog")}, true, "^fail .*not an executable file"},
	} {
		conf := &slurm.Conf{Prologs: test.prologs, StateSaveLocation: t.TempDir()}
		if test.hasRun {
			if err := os.Mkdir(prolog.Folder(conf), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		f := prologFinding(conf)
		if got := fmt.Sprint(f.Level, " ", f.Text, "; ", f.Next); !regexp.MustCompile(test.want).MatchString(got) {
			t.Errorf("%v: got %s", test.prologs, got)
		}
	}
}
