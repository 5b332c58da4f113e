package slurm

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func (c bareCluster) powerSaving() cluster.PowerSaving {
	c.t.Helper()
	p, err := c.client.PowerSaving(c.t.Context())
	c.check(err)
	return p
}

// summary gives the nodes that are excluded, those that have a count, and each node's SuspendTime.
func summary(p cluster.PowerSaving, nodes string) string {
	var times []string
	for _, name := range names(nodes).Sorted() {
		limit, suspends := p.SuspendTime(name)
		times = append(times, map[bool]string{true: limit.String(), false: "never"}[suspends])
	}
	return fmt.Sprintf("%s|%s|%s", p.Excluded, p.KeptUp, strings.Join(times, " "))
}

func TestSlurmctldSaysWhichNodesItSuspendsAndWhen(t *testing.T) {
	const static = "NodeName=s1 NodeAddr=127.0.0.1 Port=1 State=CLOUD Features=a,static\n"
	for name, tc := range map[string]struct {
		conf, want string
		isNew      bool // 22.05 lacks it
	}{
		"as usual": {conf: "SuspendExcNodes=node[1-2]:1,node4", want: "node4|node[1-2]|10m0s 10m0s 10m0s never"},
		"SuspendExcParts": {
			conf: "SuspendExcParts=a\nPartitionName=a Nodes=node[1-2] Hidden=YES",
			want: "node[1-2]||never never 10m0s 10m0s"},
		"only partitions have a time": {
			conf: "SuspendTime=INFINITE\nPartitionName=a Nodes=node[1-2] SuspendTime=9\n" +
				"PartitionName=b Nodes=node[2-3] SuspendTime=5", want: "node4||9s 9s 5s never"},
		"one has none": {
			conf: "PartitionName=a Nodes=node1 SuspendTime=INFINITE\nPartitionName=b Nodes=ALL SuspendTime=5",
			want: "node1||never 5s 5s 5s"},
		"power saving is off": {conf: "SuspendTime=INFINITE", want: "||never never never never"},
		"a feature": {isNew: true,
			conf: static + "SuspendExcNodes=feature{static}", want: "s1||10m0s 10m0s 10m0s 10m0s"},
		"a NodeSet": {isNew: true,
			conf: static + "NodeSet=own Feature=static\nNodeSet=two Nodes=node2\nSuspendExcNodes=own,two",
			want: "node2,s1||10m0s never 10m0s 10m0s"},
		"a partition of a feature": {isNew: true,
			conf: static + "PartitionName=a Nodes=feature{static}\nSuspendExcParts=a",
			want: "s1||10m0s 10m0s 10m0s 10m0s"},
		"a node's own time": {isNew: true,
			conf: "NodeName=s1 NodeAddr=127.0.0.1 Port=1 State=CLOUD SuspendTime=INFINITE",
			want: "s1||10m0s 10m0s 10m0s 10m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startBare(t)
			if tc.isNew && c.Version != "26.05" {
				return
			}
			c.StopSlurmctld()
			c.edit(func(conf string) string { return conf + tc.conf + "\n" })
			c.check(c.StartSlurmctld(t.Context()))
			if got := summary(c.powerSaving(), "node[1-4]"); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

// edit changes slurm.conf, and gives the client the new file.
func (c *bareCluster) edit(change func(string) string) {
	c.check(c.WriteFile("etc/slurm.conf", change(c.ReadFile("etc/slurm.conf"))))
	conf, err := ReadConf(c.Path("etc/slurm.conf"))
	c.check(err)
	c.client = NewClient(conf, "")
}

func TestAnEditThatIsNotLoadedChangesNothing(t *testing.T) {
	lines := []string{
		"SuspendExcNodes=node1", "PartitionName=a Nodes=node2 SuspendTime=5 ResumeTimeout=400", "SlurmdTimeout=45",
		"PrologSlurmctld=/bin/true", "BatchStartTimeout=5",
	}
	c := startBare(t, lines...)
	c.edit(func(conf string) string { return strings.Replace(conf, strings.Join(lines, "\n"), "", 1) })
	p := c.powerSaving()
	if got := summary(p, "node[1-3]"); got != "node1||never 5s 10m0s" ||
		p.ResumeTimeout != 400*time.Second || p.SlurmdTimeout != 45*time.Second {
		t.Errorf("got %s, and %+v", got, p)
	}
	if !p.HasProlog || p.LaunchTimeout != 20*time.Second {
		t.Errorf("got %+v", p)
	}
}

func TestAnyNodeMayBeInANodeSetThatSlurmConfNoLongerHas(t *testing.T) {
	a := powerAnswers{
		config: shownConfig{"SuspendExcNodes": "own", "SuspendTime": "60 sec"}, running: Running{Stale: true},
		nodes: "NodeName=n1\nNodeName=n2\n", layout: layout{all: hostlist.Of("n1")},
	}
	if got := a.powerSaving().Excluded.String(); got != "n[1-2]" {
		t.Errorf("%s is excluded", got)
	}
}

func TestASilentBackupControllerIsNotWaitedFor(t *testing.T) {
	c := startBare(t, "SuspendExcNodes=node1")
	c.StopSlurmctld()
	c.edit(func(conf string) string { return conf + "SlurmctldHost=backup(127.0.2.3)\nMessageTimeout=100\n" })
	c.check(c.StartSlurmctld(t.Context()))
	backup, err := net.Listen("tcp", fmt.Sprint("127.0.2.3:", c.client.conf.SlurmctldPort))
	c.check(err)
	defer backup.Close()
	if got := c.powerSaving().Excluded.String(); got != "node1" { // a command that waited would time out
		t.Errorf("%s is excluded", got)
	}
}

func TestWhatSlurmctldGoesByUsuallyTakesOneQuery(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"slurm.conf": "NodeName=n[1-9]\nPartitionName=a Nodes=ALL\n", "shown": sample(t, "scontrol-show-config.txt"),
		"scontrol": "#!/bin/sh\necho \"$*\" >>\"${0%/*}/calls\"\n/bin/cat \"${0%/*}/shown\"\n",
	})
	conf, err := ReadConf(filepath.Join(dir, "slurm.conf"))
	if err == nil {
		_, err = NewClient(conf, dir).PowerSaving(t.Context())
	}
	if calls, _ := os.ReadFile(filepath.Join(dir, "calls")); string(calls) != "show config\n" || err != nil {
		t.Errorf("the calls are %q: %v", calls, err)
	}
}
