package slurm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const plainConf = `ClusterName=c
include nodes.conf
SlurmctldHost=mgmt1(10.0.0.5)
SlurmUser=slurm
StateSaveLocation=/var/spool/slurm
ResumeProgram=/usr/bin/slurm_resume
ResumeTimeout=3600
SuspendTime=3600
SuspendExcNodes=gpu[1-4]:2,static[1-2],fast
Include %c-addendum.conf
`

func readConf(t *testing.T, content string) (*Conf, error) {
	t.Helper()
	dir := writeFiles(t, map[string]string{
		"slurm.conf": content, "c-addendum.conf": "ResumeProgram=/usr/bin/slurm-tfe-resume\n",
		"nodes.conf": "NodeName=own1\nNodeName=DEFAULT State=CLOUD\nNodeName=gpu[1-4],static[1-2]\nNodeName=ssd1 Features=a,nvme\nNodeSet=fast Feature=nvme\n",
	})
	return ReadConf(filepath.Join(dir, "slurm.conf"))
}

func TestSlurmConfIsReadAsPeopleSaveIt(t *testing.T) {
	const want = "slurm /var/spool/slurm /usr/bin/slurm-tfe-resume [10.0.0.5] 1h0m0s true ssd1,static[1-2] gpu[1-4],ssd1,static[1-2]"
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plainConf) }
	for name, content := range map[string]string{
		"plain": plainConf, "CRLF and BOM": "\ufeff" + replace("\n", "\r\n"), "no last newline": strings.TrimSpace(plainConf),
		"spaces": replace("=", " = ", "\n", " \t\n  "), "comments": replace("\n", " # SlurmUser=root\n#StateSaveLocation=/x\n"),
		"quotes and case": replace("SlurmUser=slurm", `slurmuser="slurm"`), "one line": replace("slurm\nState", "slurm State"),
		"continued": replace("static[1-2],", "static[1-2],\\\n"), "repeated": "ResumeTimeout=5\n" + plainConf,
		"no-break spaces": replace("include ", "include\u00a0"), "an odd name": plainConf + "NodeName=café1\n",
		"escaped backslashes":  replace("SlurmUser", "MailDomain=a\\\\\nSlurmUser") + `MailProg=b\\# SlurmUser=root`,
		"continued at the end": replace("SlurmUser=slurm\n", "") + `SlurmUser=slurm \`,
		"an escaped comment":   replace("SlurmUser", `MailDomain=a\#b SlurmUser`),
		"a partition's own":    plainConf + "PartitionName=p Nodes=ALL ResumeTimeout=9 SuspendTime=-1\n",
	} {
		c, err := readConf(t, content)
		if err != nil {
			t.Fatal(name, err)
		}
		got := fmt.Sprintln(c.User, c.StateSaveLocation, c.ResumeProgram, c.Controllers, c.ResumeTimeout, c.Suspends, c.Excluded, c.CloudNodes)
		if strings.TrimSpace(got) != want {
			t.Errorf("%s:\n got %swant %s", name, got, want)
		}
	}
}

func TestABadSlurmConfNamesTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"include missing.conf": "slurm.conf:11: cannot include", "include slurm.conf": "circle",
		"ResumeTimeout=1h": `slurm.conf:11: ResumeTimeout is "1h"`, "SuspendExcNodes=n[1-": "slurm.conf:11: SuspendExcNodes: bad hostlist",
	} {
		if _, err := readConf(t, plainConf+line+"\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func FuzzConf(f *testing.F) {
	f.Add("NodeName=a[1-2] State=CLOUD Feature=f\\\n,g # c\nNodeSet=s Nodes=a1\nSuspendExcNodes=s,ALL,a:1\nSlurmUser = \"x\"")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(strings.ToLower(strings.Join(strings.FieldsFunc(content, func(r rune) bool { return r < 'A' || r == '\\' }), "")), "include") {
			return // it would read the machine's files
		}
		p := confParser{dir: "/nonexistent", values: map[string]setting{}}
		if p.parse("slurm.conf", content, 0) != nil {
			return
		}
		if c, err := p.conf("slurm.conf"); err == nil && (c.User == "" || len(c.CloudNodes.Without(c.Nodes)) > 0) {
			t.Fatalf("%q gives %+v", content, c)
		}
	})
}
