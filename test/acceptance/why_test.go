package acceptance

import (
	"os"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// awaitPending waits until Slurm gives the reason for a job.
func (c *cluster) awaitPending(job, reason string) {
	c.t.Helper()
	c.awaitText("the job's reason", reason, func() string { return c.run("squeue -h -o %r -j", job).all })
}

// timeOut leaves the node down, as Slurm does where no ResumeFailProgram helps.
func (c *cluster) timeOut(node string) {
	c.t.Helper()
	c.update(node, "power_up")
	c.awaitNode(node, `^down.*ResumeTimeout reached`)
}

func TestWhyQuotesAResumeTimeoutFromARotatedLog(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true, Conf: []string{"ResumeTimeout=2"}})
	c.timeOut("node1")
	c.timeOut("node2")
	c.awaitText("the log", "node2 not resumed", func() string { return c.ReadFile("log/slurmctld.log") })
	c.must(os.Rename(c.Path("log/slurmctld.log"), c.Path("log/slurmctld.log.2")))
	c.run("gzip", c.Path("log/slurmctld.log.2")).exits(0)
	c.must(c.WriteFile("log/slurmctld.log", ""))
	job := c.submit("true", "-N2", "-w", "node[1-2]")
	c.awaitPending(job, "ReqNodeNotAvail|Nodes required")

	c.run("slurm-tfe why").exits(0,
		`\Ajob `+job+` is PENDING, because of node\[1-2\]: slurmd did not register within ResumeTimeout`,
		`slurmctld.log.2.gz: .* node node1 not resumed by ResumeTimeout\(2\)`,
		`next: run slurm-tfe recover node\[1-2\]$`)
}

func TestWhyTellsAnAdministratorsDrain(t *testing.T) {
	c := start(t, lab.Options{})
	c.update("node[1-4]", "drain", "bad DIMM")
	named, array := c.submit("true", "-w", "node1"), c.submit("true", "--array=1-3")
	c.awaitPending(named, "ReqNodeNotAvail|Nodes required")
	c.awaitPending(array, "ReqNodeNotAvail|Nodes required")
	c.run("slurm-tfe why", named).exits(0, "node1: an administrator took it out of service: bad DIMM",
		"recover --force node1$")
	c.run("slurm-tfe why", array+"_2").exits(0, `node\[1-4\]: an administrator`)

	type why struct {
		Jobs []struct {
			ID       string
			Findings []struct {
				Code  string
				Nodes []string
			}
		}
	}
	job := decode[why](c.run("slurm-tfe why --json", named).exits(0)).Jobs[0]
	if job.ID != named || job.Findings[0].Code != "admin_drain" || job.Findings[0].Nodes[0] != "node1" {
		t.Errorf("the JSON is %+v", job)
	}
	c.run("slurm-tfe why 999").exits(2, "Slurm has no job 999")
	c.run("slurm-tfe why ghost1").exits(2, "Slurm does not know ghost1")
}

func TestWhyTellsAReservation(t *testing.T) {
	c := start(t, lab.Options{})
	reserve := "scontrol create reservation flags=maint duration=60 users=daemon"
	c.run(reserve, "reservationname=today", "starttime=now", "nodes=node1").exits(0)
	c.run(reserve, "reservationname=later", "starttime=now+30minutes", "nodes=node2").exits(0)
	now, later := c.submit("true", "-w", "node1"), c.submit("true", "-w", "node2", "--time=120")
	c.awaitPending(now, "ReqNodeNotAvail")
	c.awaitPending(later, "ReqNodeNotAvail")
	c.awaitNode("node1", "maintenance")
	c.run("slurm-tfe why", now).exits(0, "node1: it is reserved for maintenance until .*, by reservation today")
	c.run("slurm-tfe why", later).exits(0, "node2: reservation later starts at", "shorter --time")
}

func TestAnInvalidRegistrationIsExplainedAndCleared(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true, Conf: []string{"SlurmdParameters=l3cache_as_socket"}})
	tooLarge := strings.ReplaceAll(c.ReadFile("etc/slurm.conf"), "CPUs=1", "CPUs=1 RealMemory=99999999")
	c.must(c.WriteFile("etc/slurm.conf", tooLarge))
	c.StopSlurmctld()
	c.must(c.StartSlurmctld(t.Context()))

	// One that we follow goes back at once.
	c.run("slurm-tfe-resume --wait node1").exits(1, "invalid registration: Low RealMemory")
	c.awaitFailure("node1", "registered less than slurm.conf says.*held until", "invalid registration: Low RealMemory")
	c.awaitVMs()

	c.ws.SetPool(`["node2"]`)
	c.ws.Push("By hand")
	c.awaitNode("node2", "invalid_reg")
	c.run("slurm-tfe why node2").exits(0, "its slurmd registered less than slurm.conf says: Low RealMemory")
	c.run("slurm-tfe recover --yes node2").exits(0)
	c.awaitNode("node2", usable)
	c.awaitVMs()
}

func TestWhyFollowsAJobFromItsRunToItsStart(t *testing.T) {
	c := start(t, lab.Options{})
	why := func() string { return c.run("slurm-tfe why").all }
	c.run("slurm-tfe why").exits(0, "^No job is waiting")
	c.pause(true)
	c.VMs.Stick("node1")
	c.submit("true", "-w", "node1")
	c.awaitText("why", `node1: run-Lab0001 is building it \(applying\)\n +http.*/runs/run-Lab0001$`, why)
	c.submit("true", "-w", "node2")
	c.awaitText("why", `node2: its run will be queued when run-Lab0001 has ended`, why)
	c.pause(false)
	c.awaitText("why", `node1: its VM is built.*\n.*\n +next: .*slurm-tfe probe node1`, why)
}

func TestStatusSetsSlurmThePoolAndTheVMsSideBySide(t *testing.T) {
	c := start(t, lab.Options{Static: "static1"})
	c.bringUp("node[1-2]")
	c.awaitNode("static1", up)
	c.run("slurm-tfe status").exits(0, `^PHASE +NODES +POOL +VM +SLURM$`, `^ready +node\[1-2\] +yes +yes +idle$`,
		`^ready +static1 +static +yes`, `^off +node\[3-4\] +no +no +idle powered_down$`).lacks("\x1b|^problem")

	type status struct {
		Groups []struct {
			Phase  string
			Nodes  []string
			InPool string `json:"in_pool"`
		}
	}
	g := decode[status](c.run("slurm-tfe status --json").exits(0)).Groups[0]
	if g.Phase != "ready" || len(g.Nodes) != 2 || g.InPool != "yes" {
		t.Errorf("the first group is %+v", g)
	}

	term := c.onTerminal("slurm-tfe status --watch").shows(`\x1b\[32mready`)
	c.update("node3", "power_up")
	term.shows(`node\[1-3\]`).types("\x03").wait().exits(0)

	c.StopSlurmctld()
	c.run("slurm-tfe status").exits(0, `^unknown +node\[1-3\] +yes +yes +unknown`,
		"^unknown +slurm: slurmctld does not answer")
}

func TestHistoryShowsOutcomesAndTimes(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-2],gpu1"})
	c.run("slurm-tfe history").exits(0, "Nothing has happened yet")
	c.pause(true)
	c.run("slurm-tfe-resume node[1-2],gpu1").exits(0)
	c.awaitLog("(?s)requested: resume.*requested: resume") // Slurm's call joins ours only while that is in progress
	c.pause(false)
	c.settled("gpu1", "node1", "node2")
	c.run("slurm-tfe history").exits(0, `\ANothing has failed.*\n.*\n.*resume +gpu1,node\[1-2\] +\d+s +ready\n\n`,
		`^node +2 +\d+s / \d+s`, `^gpu +1 `)
	c.run("slurm-tfe history --verbose").exits(0, `requested +gpu1,node\[1-2\] +resume`,
		`run ended .* applied \(run-Lab0001\)`)
	c.run("slurm-tfe history --failures").exits(0, `\AThe history has no failure.\n\z`)
	c.run("slurm-tfe history gpu1").exits(0, `resume +gpu1 `).lacks(`node`)
}

func TestWhyAndDoctorTellAProblemThatOnlyTheWorkspaceShows(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"orphan_grace": "1h"}})
	c.buildByHand("node1", `["node1"]`)
	c.ws.SetPool(`[]`)
	c.run("slurm-tfe reconcile").exits(0)
	const orphan = "node1: Slurm does not want it"
	c.run("slurm-tfe status").exits(0, orphan)
	c.run("slurm-tfe doctor").exits(0, "^warn +orphan +"+orphan)
	c.run("slurm-tfe why").exits(0, `\ANo job is waiting, but scaling has 1 problem\.\n`+orphan)
	c.run("slurm-tfe why node1").exits(0, `\A`+orphan)
	c.run("slurm-tfe why node2").exits(0).lacks("node1")
}
