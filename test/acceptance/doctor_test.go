package acceptance

import (
	"os"
	"strings"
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
		r := c.run("slurm-tfe doctor").exits(0, `^token +\[redacted\] \(.*env.secrets:1, TFE_TOKEN\)`, `^poll_interval +200ms \(.*slurm-tfe.yaml:\d\)`,
			`^by default .*hold_off=5m0s`, `^ok +addresses +module.openstack`, "^Nothing stops scaling").lacks("^fail")
		if c.Opts.Proxy {
			r.exits(0, "^unknown +runs .*hidden by the proxy", "^unknown +variables")
		}
		type checkup struct {
			Healthy  bool
			Findings []struct{ Code, Level string }
		}
		if got := decode[checkup](c.run("slurm-tfe doctor --json").exits(0)); !got.Healthy || got.Findings[0].Code != "settings" {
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
		"no token":        {func(c *cluster) { c.must(os.Remove(c.Path("etc/env.secrets"))) }, "^fail +settings +no API token"},
		"wrong workspace": {configure(settings{"workspace": "ws-Other"}), "^fail +workspace +workspace ws-Other does not exist"},
		"priority set": {edit(func(s *workspace.Settings) {
			s.Sets = []workspace.VariableSet{{Name: "plain", Variables: override}, {Name: "site", Priority: true, Variables: override}}
		}), `^fail +override +the priority variable set "site" overrides pool`},
		"no addresses":           {configure(settings{"instance_address": `a.b["{node}"]`}), "^fail +addresses +no resource"},
		"program missing":        {conf("ResumeProgram=/no/such/file"), "^fail +programs +ResumeProgram /no/such/file is not an executable"},
		"program not executable": {conf("SuspendProgram=/etc/passwd"), "^fail +programs +SuspendProgram /etc/passwd is not"},
		"program unset": {func(c *cluster) {
			c.must(c.WriteFile("etc/slurm.conf", strings.Replace(c.ReadFile("etc/slurm.conf"), "ResumeFailProgram", "#", 1)))
		}, "^fail +programs +slurm.conf has no ResumeFailProgram"},
		"another program": {conf("ResumeProgram=/bin/true"), "^warn +programs +ResumeProgram is another program"},
		"no credentials":  {edit(func(s *workspace.Settings) { s.Variables = s.Variables[:4] }), "^warn +credentials .*lack OS_APPLICATION_CREDENTIAL_SECRET$"},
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
		}, `^warn +runs +1 of the last 2 runs errored(.*\n)+warn +unapplied +a commit was never applied: run-Lab0001 .*Grow the volume`},
		"readable token": {func(c *cluster) { c.must(os.Chmod(c.Path("etc/env.secrets"), 0o644)) }, "^warn +token file +any user can read"},
		"hiera disagrees": {func(c *cluster) {
			c.must(c.WriteFile("etc/data.eyaml", "profile::slurm::controller::tfe_token: another\n"))
		}, "^warn +hiera +env.secrets and hiera disagree on token"},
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
	c.appendConf("ResumeTimeout=2")
	c.must(c.WriteFile("etc/data.eyaml", "jupyterhub::jupyterhub_config_hash:\n  SlurmFormSpawner:\n    start_timeout: 1\n"))
	c.run("slurm-tfe doctor").exits(0, "^warn +timeouts +ResumeTimeout is 2s", "^warn +timeouts +JupyterHub's start_timeout is 1s")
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
	block := c.run("eyaml encrypt -o block -l profile::slurm::controller::tfe_token -s", workspace.Token).exits(0).stdout
	c.must(os.Remove(c.Path("jobs/keys/public_key.pkcs7.pem")))
	c.must(os.Remove(c.Path("etc/env.secrets")))
	c.must(c.WriteFile("etc/data.eyaml", block+"profile::slurm::controller::tfe_workspace: "+workspace.ID+"\n"))
	c.run("slurm-tfe doctor").exits(1, "^fail +settings .*data.eyaml:1: the value is encrypted, and the key is unusable")

	c.must(c.Configure(settings{"eyaml_key": c.Path("jobs/keys/private_key.pkcs7.pem")}))
	c.update("node1", "power_up")
	c.awaitNode("node1", up)

	c.must(os.RemoveAll(c.Path("jobs/keys")))
	c.run("eyaml createkeys").exits(0)
	c.run("slurm-tfe doctor").exits(1, "^fail +settings .*cannot decrypt the value")
}
