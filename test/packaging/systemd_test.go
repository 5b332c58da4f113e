//go:build systemd

package packaging

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// bootSystemd boots the overlay with none of this machine's services enabled. It sees no cgroup but $3.
const bootSystemd = `
rm -rf root/etc/systemd/system/*.wants root/etc/fstab root/var/log/journal
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
echo $$ >"$3/cgroup.procs"
exec unshare --cgroup sh -ec '
	mount -t tmpfs tmpfs /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	systemd-nspawn --directory root --hostname localhost --register=no --keep-unit --link-journal=no \
		--console=passive --quiet --boot &
	echo ready
	read -r end'
`

const slurmConf = `ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=daemon
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
MailProg=/bin/true
SlurmdParameters=config_overrides
StateSaveLocation=/var/spool/slurm
SlurmdSpoolDir=/var/spool/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmctldParameters=idle_on_node_suspend,power_save_interval=1
ReturnToService=2
PrivateData=cloud
SuspendTime=600
ResumeTimeout=600
ResumeProgram=/usr/bin/slurm-tfe-resume
SuspendProgram=/usr/bin/slurm-tfe-suspend
ResumeFailProgram=/usr/bin/slurm-tfe-resume-fail
PrologSlurmctld=/usr/bin/slurm-tfe-prolog
NodeName=DEFAULT CPUs=1 State=CLOUD
NodeName=node1 NodeAddr=127.0.0.1 Port=7001
NodeName=node[2-5] NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1,127.0.0.1 Port=[7002-7005]
PartitionName=all Nodes=ALL Default=YES
`

// A controller is a machine with a real systemd, which runs Debian's slurmctld.service.
type controller struct {
	*machine
	ws *workspace.Server
}

func newController(t *testing.T) *controller {
	t.Helper()
	need.Root(t)
	need.Programs(t, "systemd-nspawn", "slurmctld", "slurmd", "findmnt")
	cgroup := sh(t, "/", `mktemp -d "$(findmnt -nf -t cgroup2 -o TARGET)/slurm-tfe-test-XXXXXX"`)
	t.Cleanup(func() {
		if out, err := exec.Command("find", cgroup, "-type", "d", "-delete").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
	c := &controller{machine: startMachine(t, bootSystemd, cgroup)}
	if !lab.Await(t.Context(), time.Minute, func() bool {
		pid, _ := os.ReadFile(cgroup + "/payload/init.scope/cgroup.procs")
		c.pid, _ = strconv.Atoi(strings.TrimSpace(string(pid)))
		return c.pid != 0 && c.command("systemctl is-active multi-user.target").Run() == nil
	}) {
		t.Fatal("systemd did not boot")
	}

	var err error
	c.onLoopback(func() {
		c.ws, err = workspace.Start(workspace.Options{Shape: workspace.Shape{
			Static: []string{"mgmt1"}, Pool: []string{"node1", "node2", "node3", "node4", "node5"},
		}})
	})
	must(t, err)
	t.Cleanup(c.ws.Close)
	c.write("/etc/slurm/slurm.conf", slurmConf)
	c.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
	c.write("/etc/slurm/slurm-tfe.yaml", fmt.Sprintf(
		"token: %s\nworkspace: %s\napi_url: %s\npoll_interval: 200ms\nwarm: [{nodes: node1, when: '00:00-24:00'}]\n",
		workspace.Token, workspace.ID, c.ws.APIURL()))
	// As on a site whose Slurm user is not slurm. The follower's service must take this drop-in too.
	c.write("/etc/systemd/system/"+service+".d/user.conf", "[Service]\nUser=daemon\n")
	c.write("/etc/systemd/system/"+timer+".d/quick.conf",
		"[Timer]\nOnCalendar=*:*:0/5\nRandomizedDelaySec=0\nAccuracySec=1ms\n")
	c.sh("chown daemon: /var/log/slurm /var/spool/slurm")
	return c
}

func (c *controller) await(what string, done func() bool) {
	c.t.Helper()
	if !lab.Await(c.t.Context(), 2*time.Minute, done) {
		c.t.Fatalf("waited in vain until %s:\n%s", what,
			c.sh("journalctl -n 60; tail -n 30 /var/log/slurm/*; sinfo; ps -ef"))
	}
}

// followers returns a line for each follower: its id, user, unit and program.
func (c *controller) followers() string {
	return c.sh(`for pid in $(pgrep -f -- '^[^ ]*slurm-tfe[^ ]* --follower'); do
		echo $(ps -o pid=,user=,unit:40= $pid) $(readlink /proc/$pid/exe)
	done`)
}

// awaitService waits until the service's follower is the only one, and is not the one from before.
func (c *controller) awaitService(before string) (now string) {
	c.t.Helper()
	c.await("the service has a new follower", func() bool {
		now = c.followers()
		only := regexp.MustCompile(`^\d+ daemon ` + follower + ` /usr/bin/slurm-tfe$`).MatchString(now)
		return only && now != before
	})
	return now
}

// duringRun runs a job on a node that has no VM, and calls meanwhile while the node's run waits to be planned.
// Only a follower can confirm that run.
func (c *controller) duringRun(node string, meanwhile func()) {
	c.t.Helper()
	runs := len(c.ws.Runs())
	c.ws.Edit(func(s *workspace.Settings) { s.NoWorker = true })
	job := c.sh(`sbatch --parsable --chdir /tmp -w "$1" --wrap true`, node)
	c.await("a run is queued", func() bool { return len(c.ws.Runs()) > runs })
	meanwhile()
	c.ws.Edit(func(s *workspace.Settings) { s.NoWorker = false })
	c.boot(node)
	c.await("the job ends", func() bool { return c.sh(`squeue -h -t all -o %T -j "$1"`, job) == "COMPLETED" })
	equal(c.t, "the runs for "+node, fmt.Sprint(len(c.ws.Runs())-runs), "1")
}

func (c *controller) boot(node string) {
	c.t.Helper()
	c.await(node+" has a VM", func() bool { return slices.Contains(c.ws.PoolVMs(), node) })
	// Slurm counts in seconds, and rejects a boot that may be older than its request.
	c.sh(`systemd-run --unit "$1" sh -c "sleep 1; exec slurmd -D -b -N $1"`, node)
}

func (c *controller) awaitReconciles(n int) {
	c.t.Helper()
	count := func() int { return strings.Count(c.sh(`journalctl -u "$1"`, service), "Finished") }
	before := count()
	c.await("the timer fires", func() bool { return count() >= before+n })
}

func TestAPackagesLifeUnderSystemd(t *testing.T) {
	dist(t)
	for tool, format := range map[string]struct {
		file            func(int) string
		install, remove string
	}{
		"rpm":  {rpmFile, "rpm --upgrade --oldpackage", "rpm --erase"},
		"dpkg": {debFile, "dpkg --no-triggers --install", "dpkg --no-triggers --remove"},
	} {
		t.Run(tool, func(t *testing.T) {
			c := newController(t)
			c.sh(format.install + " /dist/" + format.file(1))
			c.sh(`systemctl start slurmctld; systemctl enable --now "$1"`, timer)
			c.boot("node1") // it has a standing order
			running := c.awaitService("")
			cursor := all(`^-- cursor: (.*)`, c.sh("journalctl -n 1 --show-cursor"))[0]
			c.duringRun("node2", func() {
				c.sh(format.install + " /dist/" + format.file(2))
				running = c.awaitService(running)
				t.Log("after the upgrade:", running)
			})
			c.duringRun("node3", func() { c.sh("systemctl restart slurmctld") })
			equal(t, "after a restart of slurmctld, the follower", c.followers(), running)
			c.duringRun("node4", func() {
				c.sh(format.install + " /dist/" + format.file(1))
				t.Log("after the downgrade:", c.awaitService(running))
			})
			matches(t, "doctor", c.sh("slurm-tfe doctor --verbose"), `^ok +follower `)

			// With no order, the follower has nothing to do, and stays.
			running = c.awaitService("")
			c.sh("sed -i /^warm/d /etc/slurm/slurm-tfe.yaml")
			c.awaitReconciles(2)
			equal(t, "with no work, the follower", c.followers(), running)

			matches(t, "slurmctld's log", c.sh("cat /var/log/slurm/slurmctld.log"), "prolog_running_decr: Conf")

			c.sh("slurm-tfe warm node1 --for 1h")
			c.sh(format.remove + " slurm-tfe")
			equal(t, "after the removal, the followers", c.followers(), "")
			equal(t, "the units", c.sh("systemctl list-units --all --no-legend 'slurm-tfe*'"), "")
			log := c.sh(`journalctl --after-cursor "$1" -o cat -u 'slurm-tfe*' -u slurmctld _PID=1`, cursor)
			matches(t, "systemd's journal", log, "^Stopped "+follower)
			equal(t, "systemd's complaints",
				sorted(all(`^(.*(?i:left-over|remains running|unclean|fail|kill|timed out).*)`, log)), "")

			// A new install starts nothing by itself.
			c.sh(format.install + " /dist/" + format.file(1))
			equal(t, "before the timer is enabled, the followers", c.followers(), "")
			c.sh(`systemctl enable --now "$1"`, timer)
			c.awaitService("")
			equal(t, "the violations", fmt.Sprint(c.ws.Violations()), "[]")
		})
	}
}
