package slurm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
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
		"nodes.conf": "NodeName=own1\nNodeName=DEFAULT State=CLOUD\nNodeName=gpu[1-4],static[1-2]\n" +
			"NodeName=ssd1 Features=a,nvme\nNodeSet=fast Feature=nvme\n",
	})
	return ReadConf(filepath.Join(dir, "slurm.conf"))
}

func TestSlurmConfIsReadAsPeopleSaveIt(t *testing.T) {
	const want = "slurm /var/spool/slurm /usr/bin/slurm-tfe-resume [{mgmt1 10.0.0.5}] 1h0m0s true " +
		"gpu[1-4],ssd1,static[1-2]"
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plainConf) }
	for name, content := range map[string]string{
		"plain":           plainConf,
		"CRLF and BOM":    "\ufeff" + replace("\n", "\r\n"),
		"no last newline": strings.TrimSpace(plainConf),
		"spaces":          replace("=", " = ", "\n", " \t\n  "),
		"comments":        replace("\n", " # SlurmUser=root\n#StateSaveLocation=/x\n"),
		"quotes and case": replace("SlurmUser=slurm", `slurmuser="slurm"`),
		"one line":        replace("slurm\nState", "slurm State"),
		"continued":       replace("static[1-2],", "static[1-2],\\\n"), "repeated": "ResumeTimeout=5\n" + plainConf,
		"a feature":       replace(",fast", ",feature{nvme}"),
		"no-break spaces": replace("include ", "include\u00a0"), "an odd name": plainConf + "NodeName=café1\n",
		"escaped backslashes":   replace("SlurmUser", "MailDomain=a\\\\\nSlurmUser") + `MailProg=b\\# SlurmUser=root`,
		"continued at the end":  replace("SlurmUser=slurm\n", "") + `SlurmUser=slurm \`,
		"an escaped comment":    replace("SlurmUser", `MailDomain=a\#b SlurmUser`),
		"a partition's own":     plainConf + "PartitionName=p Nodes=ALL ResumeTimeout=9 SuspendTime=5\n",
		"a capital in the name": replace("ClusterName=c", "ClusterName=C"),
		"a PowerAction": plainConf +
			"ResumeProgram=up\nPowerAction=up Location=slurmctld Program=\"/usr/bin/slurm-tfe-resume --quiet\"\n",
	} {
		c, err := readConf(t, content)
		if err != nil {
			t.Fatal(name, err)
		}
		got := fmt.Sprintln(c.User, c.StateSaveLocation, c.ResumeProgram, c.Controllers, c.ResumeTimeout, c.Suspends,
			c.CloudNodes)
		if strings.TrimSpace(got) != want {
			t.Errorf("%s:\n got %swant %s", name, got, want)
		}
	}
}

func TestKindsComeFromNamesHardwareAndPartitions(t *testing.T) {
	const gpus = "NodeName=gpu-a100[1-2],gpu-a10[1-12]\n"
	const apart = "map[gpu-a10:gpu-a[101-109,1010-1012] gpu-a100:gpu-a[1001-1002]]"
	for _, tc := range []struct{ conf, want string }{
		{"NodeName=gpu-a100[1-2] Gres=gpu:a100:1\nNodeName=gpu-a10[1-12] Gres=gpu:a10:1", apart},
		{gpus + "PartitionName=big Nodes=gpu-a100[1-2]\nPartitionName=small Nodes=gpu-a10[1-12]", apart},
		{"NodeName=gpu-a100[1-2]\nNodeSet=s Nodes=gpu-a100[1-2]\nPartitionName=gpu-a100 Nodes=s",
			"map[gpu-a100:gpu-a[1001-1002]]"},
		{"NodeName=node[1-99] Features=a,b Weight=1\nNodeName=node1[00-99],node200 Features=b,a\n" +
			"PartitionName=all Nodes=ALL\nPartitionName=a Nodes=node[1-4]\nPartitionName=b Nodes=node[11-14]",
			"map[node:node[1-200]]"},
		{"NodeName=node[001-004]\nPartitionName=all Nodes=ALL", "map[node:node[001-004]]"},
		{"NodeName=node[1-4] CPUs=2\nNodeName=node[5-8] CPUs=4", "map[node:node[1-4] node[5-8]:node[5-8]]"},
	} {
		c, err := readConf(t, tc.conf)
		if err != nil {
			t.Fatal(err)
		}
		kinds, groups := c.Kinds(), map[hostlist.Kind]hostlist.Set{}
		for name := range c.Nodes {
			groups[kinds.Of(name)] = groups[kinds.Of(name)].Union(hostlist.Of(name))
		}
		if got := fmt.Sprint(groups); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.conf, got, tc.want)
		}
	}
}

func TestABadSlurmConfNamesTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"include missing.conf": "slurm.conf:11: cannot include", "include slurm.conf": "loop",
		"ResumeTimeout=1h": `slurm.conf:11: ResumeTimeout is "1h"`,
	} {
		if _, err := readConf(t, plainConf+line+"\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func FuzzConf(f *testing.F) {
	f.Add("NodeName=a[1-2] State=CLOUD Feature=f\\\n,g # c\nNodeSet=s Nodes=a1\nSuspendExcNodes=s,ALL,a:1\n" +
		"SlurmUser = \"x\"")
	f.Fuzz(func(t *testing.T, content string) {
		words := strings.FieldsFunc(content, func(r rune) bool { return r < 'A' || r == '\\' })
		if strings.Contains(strings.ToLower(strings.Join(words, "")), "include") {
			return // it would read the machine's files
		}
		p := confParser{dir: "/nonexistent", values: map[string]setting{}}
		if p.parse("slurm.conf", content, 0) != nil {
			return
		}
		c, err := p.conf("slurm.conf")
		if err == nil && (c.User == "" || len(c.CloudNodes.Without(c.Nodes)) > 0 || len(c.Kinds()) > len(c.Nodes)) {
			t.Fatalf("%q gives %+v", content, c)
		}
	})
}
