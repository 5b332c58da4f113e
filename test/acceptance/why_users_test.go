package acceptance

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestWhyBlamesAHeldNodeOnlyForAJobThatCouldUseIt(t *testing.T) {
	c := start(t, lab.Options{
		Nodes: "cpu1,gpu1", Hardware: map[string]string{"cpu1": "Features=cpu", "gpu1": "Features=gpu"},
	})
	c.bringUp("cpu1")
	c.runJob("cpu1")
	c.ws.Fail(workspace.Create("gpu1"), workspace.Failure{Message: noQuota})
	c.submit("true", "-C", "gpu")
	c.awaitNode("gpu1", "held until")
	cpu, either := c.submit("true", "-C", "cpu"), c.submit("true", "-C", "cpu|gpu")
	c.awaitWhy("gpu1: drained", either)
	c.run("slurm-tfe why", cpu).exits(0, "is PENDING").lacks("gpu1:|because of|quota")
}

// onLoginNode runs a command where there is a copy of slurm.conf, and nothing else of the controller's.
func (c *cluster) onLoginNode(name, line string) result {
	c.t.Helper()
	c.must(os.MkdirAll(c.Path("login"), 0o755))
	c.must(c.WriteFile("login/slurm.conf", strings.NewReplacer(
		"SlurmctldHost=localhost", "SlurmctldHost=mgmt1", c.Path("state"), c.Path("login/state"),
		c.Path("log")+"/", c.Path("login/log")+"/", binDir, c.Path("login/bin"),
	).Replace(c.ReadFile("etc/slurm.conf"))))
	words := strings.Fields(line)
	cmd := c.Command(c.t.Context(), words[0], words[1:]...)
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, "SLURM_CONF="+c.Path("login/slurm.conf")), lab.As(lookup(c.t, name))
	return c.runCommand(cmd)
}

func TestOnALoginNodeWhyStartsWithTheCallersJobsAndNobodyIsToldOfAToken(t *testing.T) {
	need.Root(t)
	c := start(t, lab.Options{User: lookup(t, "daemon"), Stuck: "node1"})
	theirs := c.submit("true", "-w", "node1")
	own := strings.TrimSpace(c.runAs("nobody", "sbatch --parsable --hold --wrap=true").exits(0).stdout)
	c.awaitJob(theirs, "CONFIGURING")
	c.awaitNode("node1", "powering_up")
	c.onLoginNode("nobody", "slurm-tfe why").
		exits(0, `\Ajob `+own+` is PENDING(.*\n)+Other users' jobs:\njob `+theirs+" is CONFIGURING")
	for _, name := range []string{"nobody", "root"} {
		c.onLoginNode(name, "slurm-tfe why").exits(0, "on the controller").lacks("token|Program")
		c.onLoginNode(name, "slurm-tfe status").exits(0, "^Scaling could not be checked", "^booting +node1").
			lacks("token|problem")
	}
	if files, _ := os.ReadDir(c.Path("login")); len(files) != 1 {
		t.Errorf("the login node now has %v", files)
	}
}

func TestAWarmEntryFollowsAReservationWithASpaceInItsName(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"warm": "[{reservation: Stat 101}]"}})
	reserve := "scontrol create reservation starttime=now duration=60 users=" + c.Opts.User.Username
	c.run(reserve, "reservationname=Stat 101", "nodes=node3").exits(0)
	c.run(reserve, "reservationname=Stat 102", "nodes=node4").exits(0)
	c.run("slurm-tfe reconcile").exits(0, "Stat 101")
	c.awaitNode("node3", `^idle\+cloud\+reserved\|`)
	c.awaitVMs("node3")

	report := c.run("slurm-tfe doctor").lacks("Stat 102").all
	fix := regexp.MustCompile(`reservation Stat 101 is not magnetic(?s:.*?)next: run (.*)`).FindStringSubmatch(report)
	if fix == nil {
		t.Fatalf("doctor says:\n%s", report)
	}
	c.run("sh -c", fix[1]).exits(0)
	c.run("slurm-tfe doctor").lacks("magnetic")
	c.awaitJob(c.submit("sleep 600", "--time=5"), `RUNNING\|node3`)
}
