package acceptance

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// The tests of each fault also check that doctor names it. These are the rest.

func (c *cluster) appendConf(lines string) {
	c.must(c.WriteFile("etc/slurm.conf", c.ReadFile("etc/slurm.conf")+lines+"\n"))
}

func TestDoctorPassesAHealthyClusterAndChangesNothing(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		r := c.run("slurm-tfe doctor --verbose").exits(0,
			`^token +\[redacted\] \(.*env.secrets:1, TFE_TOKEN\)`, `^poll_interval +200ms \(.*slurm-tfe.yaml:\d\)`,
			`^by default .*hold_off=5m0s`, `^ok +addresses +module.openstack`,
			`\AFound no failure, but \d warnings?\. \d checks? could not be made`,
			`^ok +slurm conf +slurmctld \d\d\.\d\d\S* has loaded`).
			lacks("^fail|^warn +(ignored|disk|programs)|^advice +(resume rate|requeue|parallelism)")
		if c.Opts.Proxy {
			r.exits(0, "^unknown +runs .*hidden by the proxy", "^unknown +variables")
		}
		brief := c.run("slurm-tfe doctor").exits(0, "^ok +settings, workspace, .*programs")
		if strings.Count(brief.all, "\n") > 15 {
			c.t.Errorf("more than 15 lines:\n%s", brief.all)
		}
		type checkup struct {
			Healthy  bool
			Findings []struct{ Code, Level string }
		}
		got := decode[checkup](c.run("slurm-tfe doctor --json").exits(0))
		if !got.Healthy || got.Findings[0].Code != "settings" {
			c.t.Errorf("the JSON is %+v", got)
		}
		for line := range strings.Lines(c.onTerminal("slurm-tfe doctor", "NO_COLOR=1").wait().exits(0).all) {
			if len(line) > 80+len("\n") {
				c.t.Errorf("too wide for the terminal: %s", line)
			}
		}
		c.untouched()
		if _, err := os.Stat(c.Path("state/slurm-tfe")); err == nil || c.Log() != "" {
			c.t.Error("doctor wrote the journal or the log")
		}
	})
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	edit := func(change func(*workspace.Settings)) func(*cluster) { return func(c *cluster) { c.ws.Edit(change) } }
	configure := func(s settings) func(*cluster) { return func(c *cluster) { c.must(c.Configure(s)) } }
	conf := func(lines string) func(*cluster) { return func(c *cluster) { c.appendConf(lines) } }
	override := []workspace.Variable{{Key: "pool", Value: "[]", Category: "terraform", HCL: true}}

	for name, test := range map[string]struct {
		cause func(*cluster)
		want  string // a failure also sets the exit code
	}{
		"no token": {func(c *cluster) { c.must(os.Remove(c.Path("etc/env.secrets"))) },
			"^fail +settings +no API token"},
		"wrong workspace": {configure(settings{"workspace": "ws-Other"}),
			"^fail +workspace +workspace ws-Other does not exist"},
		"priority set": {edit(func(s *workspace.Settings) {
			s.Sets = []workspace.VariableSet{
				{Name: "plain", Variables: override}, {Name: "site", Priority: true, Variables: override},
			}
		}), `^fail +override +the priority variable set "site" overrides pool`},
		"no addresses": {configure(settings{"instance_address": `a.b["{node}"]`}),
			"^fail +addresses +no resource"},
		"program missing": {conf("ResumeProgram=/no/such/file"),
			"^fail +programs +ResumeProgram /no/such/file is not an executable"},
		"program not executable": {conf("SuspendProgram=/etc/passwd"),
			"^fail +programs +SuspendProgram /etc/passwd is not"},
		"program unset": {func(c *cluster) {
			unset := strings.Replace(c.ReadFile("etc/slurm.conf"), "ResumeFailProgram", "#", 1)
			c.must(c.WriteFile("etc/slurm.conf", unset))
		}, "^fail +programs +slurm.conf has no ResumeFailProgram"},
		"another program": {conf("ResumeProgram=/bin/true"),
			"^fail +programs +ResumeProgram is /bin/true, which never calls slurm-tfe-resume$"},
		"the wrong hook": {conf("ResumeProgram=" + binDir + "/slurm-tfe-resume-fail"),
			"^fail +programs +ResumeProgram .* never calls slurm-tfe-resume$"},
		"a program that cannot be judged": {conf("SuspendProgram=/usr/bin/env"),
			"^warn +programs +SuspendProgram is /usr/bin/env, and doctor cannot tell"},
		"a node that slurmctld has not loaded": {conf("NodeName=new1 NodeAddr=127.0.0.1 State=CLOUD"),
			"^fail +hidden nodes +slurm.conf has new1.*\n +next: restart slurmctld"},
		"unknown key": {configure(settings{"max_nodes": "5"}),
			`^warn +ignored .*slurm-tfe.yaml:\d: max_nodes is not a setting of slurm-tfe, so it has no effect`},
		"a mistake in the prices": {configure(settings{"prices": "{node1: 19c}"}),
			`^warn +settings .*price of "node1".*\n.*until this is corrected`},
		"no resource list": {func(c *cluster) { c.ws.Inject(workspace.Fault{Match: "/resources", Status: 404}) },
			`^fail +addresses .*resource list is not available \(404\)\n.*not supported\n` +
				`.*permission to read the workspace's resources`},
		"an empty resource list": {func(c *cluster) {
			c.ws.Inject(workspace.Fault{Match: "/resources", Status: 200, Body: `{"data":[]}`})
		}, "^fail +addresses +the workspace lists no resources"},
		"no credentials": {edit(func(s *workspace.Settings) { s.Variables = s.Variables[:4] }),
			"^warn +credentials .*no environment variable OS_APPLICATION_CREDENTIAL_SECRET$"},
		"only git runs": {func(c *cluster) {
			c.ws.Push("A commit")
			c.await("the run ends", c.ws.Idle)
		}, "^warn +runs +all recent runs came from git"},
		"unapplied commit": {func(c *cluster) {
			c.ws.Edit(func(s *workspace.Settings) { s.Broken = true })
			c.ws.Push("Grow the volume")
			c.awaitRun(1, "errored")
			c.ws.Edit(func(s *workspace.Settings) { s.Broken = false })
			c.bringUp("node1")
		}, `^warn +runs +1 of the last 2 runs failed(.*\n)+` +
			`warn +unapplied +a commit was never applied: run-Lab0001 .*Grow the volume`},
		"readable token": {func(c *cluster) { c.must(os.Chmod(c.Path("etc/env.secrets"), 0o644)) },
			"^warn +token file +any user can read"},
		"hiera disagrees": {func(c *cluster) {
			c.must(c.WriteFile("etc/data.eyaml", "profile::slurm::controller::tfe_token: another\n"))
		}, "^warn +hiera +env.secrets and hiera have different values for token"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, lab.Options{})
			test.cause(c)
			c.run("slurm-tfe doctor").exits(map[bool]int{true: 1}[strings.HasPrefix(test.want, "^fail")], test.want)
		})
	}
}

func TestDoctorComparesTimeoutsWithTheBootsSoFar(t *testing.T) {
	c := start(t, lab.Options{BootTime: 2 * time.Second})
	c.bringUp("node1")
	c.reconfigure("ResumeTimeout=300", "ResumeTimeout=2")
	c.must(c.WriteFile("etc/data.eyaml",
		"jupyterhub::jupyterhub_config_hash:\n  SlurmFormSpawner:\n    start_timeout: 1\n"))
	c.run("slurm-tfe doctor").exits(0, "^warn +timeouts +ResumeTimeout is 2s",
		"^warn +timeouts +JupyterHub's start_timeout is 1s")
}

func TestDoctorFindsHiddenCloudNodes(t *testing.T) {
	c := start(t, lab.Options{Conf: []string{"PrivateData=jobs"}})
	if c.Version != "22.05" {
		c.run("slurm-tfe doctor").exits(0).lacks("hidden nodes") // later versions hide none
		return
	}
	c.run("slurm-tfe doctor").exits(1, `^fail +hidden nodes +Slurm hides node\[1-4\]`, "PrivateData=cloud")
}

func TestTheTokenComesFromEyamlWithThePrivateKeyAlone(t *testing.T) {
	need.Programs(t, "eyaml")
	c := start(t, lab.Options{})
	c.run("eyaml createkeys").exits(0)
	block := c.run("eyaml encrypt -o block -l profile::slurm::controller::tfe_token -s", workspace.Token).
		exits(0).stdout
	c.must(os.Remove(c.Path("jobs/keys/public_key.pkcs7.pem")))
	c.must(os.Remove(c.Path("etc/env.secrets")))
	c.must(c.WriteFile("etc/data.eyaml", block+"profile::slurm::controller::tfe_workspace: "+workspace.ID+"\n"))
	c.run("slurm-tfe doctor").exits(1,
		"^fail +settings .*data.eyaml:1: the value is encrypted, but the private key cannot be used")

	c.must(c.Configure(settings{"eyaml_key": c.Path("jobs/keys/private_key.pkcs7.pem")}))
	c.update("node1", "power_up")
	c.awaitNode("node1", up)

	c.must(os.RemoveAll(c.Path("jobs/keys")))
	c.run("eyaml createkeys").exits(0)
	c.run("slurm-tfe doctor").exits(1, "^fail +settings .*cannot decrypt the value")
}

func TestDoctorSeesThatSlurmctldRunsAnOldSlurmConf(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	const current = "^ok +slurm conf "
	const stale = " +slurm conf +slurm.conf has changed, but slurmctld still uses the old version"
	c.run("slurm-tfe doctor --verbose").exits(1, current, "^fail +programs")

	c.must(c.WriteFile("etc/addendum.conf", ""))
	c.appendConf(fmt.Sprintf("ResumeProgram=%s-resume\nSuspendProgram=%[1]s-suspend\n"+
		"ResumeFailProgram=%[1]s-resume-fail\ninclude addendum.conf", binDir+"/slurm-tfe"))
	c.run("slurm-tfe doctor --verbose").exits(1, "^ok +programs", "^fail"+stale,
		"slurmctld still has ResumeProgram=/bin/true", "next: run scontrol reconfigure")
	c.run("scontrol reconfigure").exits(0)
	c.awaitText("doctor", current, func() string { return c.run("slurm-tfe doctor --verbose").all })
	c.run("slurm-tfe doctor").exits(0)

	c.must(c.WriteFile("etc/addendum.conf", "SuspendTime=900\n"))
	c.run("slurm-tfe doctor").exits(0, "^warn"+stale)
	c.StopSlurmctld()
	c.must(c.StartSlurmctld(t.Context()))
	c.run("slurm-tfe doctor --verbose").exits(0, current)
}

func TestDoctorKnowsAHookUnderAnotherName(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("cp", binDir+"/slurm-tfe-resume", c.Path("run/slurm_resume")).exits(0)
	c.appendConf("ResumeProgram=" + c.Path("run/slurm_resume"))
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +programs +slurm.conf names the three programs of slurm-tfe$")
}

func TestDoctorChecksTheDisks(t *testing.T) {
	need.Root(t)
	c := start(t, lab.Options{})
	disk := c.Path("disk")
	c.must(os.Mkdir(disk, 0o755))
	c.must(syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=20m,nr_inodes=8"))
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	fill := func(megabytes int) { _ = os.WriteFile(disk+"/filler", make([]byte, megabytes<<20), 0o644) }
	c.must(c.Configure(settings{"state_dir": disk + "/slurm-tfe"}))
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +files").lacks(`^\w+ +disk`)

	fill(19)
	c.run("slurm-tfe doctor").exits(0, "^warn +disk .*/disk/slurm-tfe has only 1024 KB free")
	fill(21)
	c.run("slurm-tfe doctor").exits(1, "^fail +disk .*/disk/slurm-tfe is full, so the journal cannot be saved").
		lacks("^ok +files")
	c.run("slurm-tfe doctor --state-dir", c.Path("state/slurm-tfe"), "--log-file", disk+"/log").
		exits(0, "^warn +disk .*/disk/log is full")

	fill(0)
	for i := range 8 {
		_ = os.Mkdir(fmt.Sprint(disk, "/", i), 0o755)
	}
	c.run("slurm-tfe doctor").exits(1, "^fail +disk .*has no free inodes", "df -i")

	c.must(syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "nr_inodes=100"))
	const advice = "read-only file system\n +next: mount the file system of .*/disk.* read-write"
	c.run("slurm-tfe doctor").exits(1, "^fail +files .*"+advice)
	c.run("slurm-tfe-resume node1").exits(1, advice).lacks("free some space")
}

func TestALockWithNoHolderIsNotBlamedOnAPerson(t *testing.T) {
	c := start(t, lab.Options{})
	c.ws.Edit(func(s *workspace.Settings) { s.LockedBy, s.HideLocker = "user-1", true })
	c.run("slurm-tfe doctor").exits(1, "^fail +queue +the workspace is locked, but no run is in progress").
		lacks("person")
	c.update("node1", "power_up")
	c.awaitLog("waiting: the workspace is locked nodes=")

	c.pause(true)
	c.lock("")
	c.awaitRun(1, "applying")
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +queue +run-Lab0001 is in progress")
	c.pause(false)
	c.awaitNode("node1", up)
}

func TestBehindTheProxyDoctorAdvisesOnlyWhatCanBeDoneThere(t *testing.T) {
	eachRoute(t, lab.Options{}, func(c *cluster) {
		c.ws.Edit(func(s *workspace.Settings) { s.AutoApply = false })
		autoApply := c.run("slurm-tfe doctor")
		c.ws.Edit(func(s *workspace.Settings) { s.Token = "another" })
		token := c.run("slurm-tfe doctor")
		if c.Opts.Proxy {
			autoApply.exits(0).lacks("auto apply")
			token.exits(1, "^fail +token", "next: ask the hub's operators").lacks("may have expired")
		} else {
			autoApply.exits(0, "^warn +auto apply +auto apply is off, so a run from git", "next: turn on auto apply")
			token.exits(1, "^fail +token", "next: it may have expired").lacks("hub")
		}
	})
}

func TestDoctorAdvisesAfterALargeBurst(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-11]", Stuck: "node[1-11]"})
	c.run("slurm-tfe doctor --verbose").exits(0).lacks("^advice +(resume rate|parallelism)")
	c.update("node[1-11]", "power_up")
	c.awaitText("the history", `built +node\[1-11\]`, func() string { return c.run("slurm-tfe history --verbose").all })
	c.run("slurm-tfe doctor --verbose").exits(0, "^advice +parallelism", "TFE_PARALLELISM=11").
		lacks("^advice +resume rate")

	c.appendConf("ResumeRate=11")
	c.StopSlurmctld()
	c.must(c.StartSlurmctld(t.Context()))
	r := c.run("slurm-tfe doctor --verbose").exits(0, "^advice +resume rate +Slurm resumes at most 11 nodes a minute")
	if c.Version == "22.05" {
		r.lacks("SuspendExcStates")
	} else {
		r.exits(0, "^advice +drained nodes")
	}
}

func TestDoctorSaysThatAReplacedTokenWorksAgain(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"poll_interval": "5m"}}) // so the follower has yet to notice
	c.ws.Edit(func(s *workspace.Settings) { s.Token = "another" })
	c.run("slurm-tfe reconcile").exits(1, "rejected the token")
	c.awaitNode("node1", heldUntilFixed)
	c.run("slurm-tfe doctor").exits(1, "^fail +token")
	c.ws.Edit(func(s *workspace.Settings) { s.Token = workspace.Token })
	c.run("slurm-tfe doctor").exits(0, "^warn +cluster hold +the token works again, and scaling restarts within 50m").
		lacks("rejected")
}
