package acceptance

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func lookup(t *testing.T, name string) *user.User {
	t.Helper()
	u, err := user.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// startUnprivileged starts a lab whose Slurm user is daemon, for a test that is root.
func startUnprivileged(t *testing.T) *cluster {
	t.Helper()
	need.Root(t)
	return start(t, lab.Options{User: lookup(t, "daemon")})
}

func (c *cluster) runAs(name, line string) result {
	c.t.Helper()
	words := strings.Fields(line)
	cmd := c.Command(c.t.Context(), words[0], words[1:]...)
	cmd.SysProcAttr = lab.As(lookup(c.t, name))
	return c.runCommand(cmd)
}

func TestRootAndTheSlurmUserDoNotLockEachOtherOut(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]bool{"root first": {true, false}, "Slurm first": {false, true}} {
		t.Run(name, func(t *testing.T) {
			c := startUnprivileged(t)
			c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics.prom")}))
			for i, asRoot := range order {
				node := "node" + strconv.Itoa(i+1)
				if asRoot {
					script := "umask 077; slurm-tfe-resume --wait " + node + " && slurm-tfe reconcile"
					c.runCommand(c.Command(t.Context(), "sh", "-c", script)).exits(0)
				} else {
					c.update(node, "power_up")
				}
				c.awaitNode(node, up)
			}
			c.update("node1", "power_down")
			c.run("slurm-tfe-suspend --wait node2").exits(0)
			c.settled()
			c.run("slurm-tfe doctor --verbose").exits(0, "^ok +files +daemon can write")
			c.must(filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, _ error) error {
				if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 {
					t.Errorf("root owns %s", path)
				}
				return nil
			}))
		})
	}
}

func TestRootFollowsNoLinkOfTheSlurmUser(t *testing.T) {
	c := startUnprivileged(t)
	precious := filepath.Join(t.TempDir(), "precious")
	const content = "TFE_WORKSPACE=only-root-may-read-this\n"
	c.must(os.WriteFile(precious, []byte(content), 0o600))
	c.runAs("daemon", "mkdir "+c.Path("state/slurm-tfe")).exits(0)
	for _, link := range []string{"state/slurm-tfe/journal.json", "state/slurm-tfe/follower.bell"} {
		c.runAs("daemon", "ln -s "+precious+" "+c.Path(link)).exits(0)
	}
	c.run("slurm-tfe-resume --wait node1").exits(0)

	c.runAs("daemon", "ln -sf "+precious+" "+c.Path("etc/env.secrets")).exits(0)
	c.run("slurm-tfe-resume node2").exits(2, "a link that another user made").lacks("only-root")
	if got, _ := os.ReadFile(precious); string(got) != content {
		t.Errorf("root's file now holds %q", got)
	}
}

func TestDoctorFindsFilesThatTheSlurmUserCannotUse(t *testing.T) {
	c := startUnprivileged(t)
	c.must(os.Mkdir(c.Path("state/slurm-tfe"), 0o755))
	c.must(os.WriteFile(c.Path("log/slurm_resume.log"), nil, 0o644))
	c.must(os.Chown(c.Path("etc/env.secrets"), 0, 0))
	c.run("slurm-tfe doctor").exits(1,
		"^fail +files +daemon cannot write in .*state/slurm-tfe", "^fail +files .*slurm_resume.log",
		"^fail +hook settings +Slurm runs the hooks as daemon .*no API token", "not readable: .*env.secrets")
}

func TestAnOrdinaryUserGetsAllThatSlurmCanTell(t *testing.T) {
	c := startUnprivileged(t)
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{Message: noQuota})
	job := c.submit("true", "-w", "node1")
	c.awaitNode("node1", "held until")
	c.must(os.Chmod(c.Path("state"), 0o755))
	for _, tokenMode := range []fs.FileMode{0o600, 0o644} {
		c.must(os.Chmod(c.Path("etc/env.secrets"), tokenMode))
		c.runAs("nobody", "slurm-tfe why "+job).exits(0, "^unknown +journal: only an administrator",
			`node1: drained .*\n +the cause: the cloud's quota is used up`).lacks("token|denied")
		c.runAs("nobody", "slurm-tfe status").exits(0, "^Scaling could not be checked",
			`^held +node\S+ +unknown +unknown`, `^held +node\[1-4\]: drained`).lacks("no problem|denied")
		for _, command := range []string{"history", "usage"} {
			c.runAs("nobody", "slurm-tfe "+command).
				exits(2, `only root and the Slurm user \(daemon\) can read the `+command)
		}
	}
	c.must(os.Chmod(c.Path("etc/env.secrets"), 0o600))
	c.runAs("nobody", "slurm-tfe-suspend node1").exits(2, "run as root or as the Slurm user")
}

func TestAPasswordInACloudsErrorReachesNobodyAndItsWordsOnlyAdministrators(t *testing.T) {
	c := startUnprivileged(t)
	const login, cause = "oauth2|hun/t@r2", `git::https://git.example/m.git`
	c.runAs("daemon", "mkdir -m 755 "+c.Path("state/slurm-tfe")).exits(0) // as an earlier release left them
	c.runAs("daemon", "install -m 644 /dev/null "+c.Path("state/slurm-tfe/journal.json.20300101T000000")).exits(0)
	c.runAs("daemon", "install -m 644 /dev/null "+c.Path("log/slurm_resume.log")).exits(0)
	c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics.prom")}))
	chat := c.webhook(atOnce)
	c.ws.Fail(workspace.Create("node1"), workspace.Failure{
		Message: `Authentication failed for "git::https://oauth2:hun/t@r2@git.example/m.git"`,
	})
	job := c.submit("true", "-w", "node1", "--hold")
	c.run("scontrol update jobid="+job, "admincomment=grant=2231").exits(0)
	c.run("scontrol release", job).exits(0)
	c.awaitNode("node4", "held until this is fixed")
	c.awaitComment(job, "New nodes cannot start")
	c.run("slurm-tfe reconcile")
	c.awaitText("the webhook", cause, func() string { return strings.Join(chat.all(), "\n") })

	c.runAs("nobody", "sinfo -R -h").exits(0, `^slurm-tfe: [a-zA-Z ]+:? +daemon`)
	c.runAs("nobody", "scontrol show job").exits(0, `AdminComment=grant=2231;"slurm-tfe: New nodes cannot start: `)
	for _, command := range []string{"scontrol show job", "scontrol show node", "slurm-tfe why", "slurm-tfe status"} {
		c.runAs("nobody", command).exits(0).lacks(login + "|git.example")
	}
	c.runAs("nobody", "cat "+c.Path("run/metrics.prom")).exits(0, "failures_total").lacks(login + "|git.example")
	for _, command := range []string{
		"slurm-tfe why " + job, "slurm-tfe status", "cat " + c.Path("log/slurm_resume.log"),
		"cat " + c.Path("state/slurm-tfe/journal.json"), "cat " + c.Path("state/slurm-tfe/notified.json"),
	} {
		c.run(command).exits(0, cause).lacks(login)
	}
	result{t: t, line: "the webhook", all: strings.Join(chat.all(), "\n")}.lacks(login)
	open := c.run("find", c.Path("state/slurm-tfe"), c.Path("log/slurm_resume.log"),
		"-ignore_readdir_race", "-perm", "/007").exits(0)
	if open.all != "" {
		t.Errorf("ordinary users can read:\n%s", open.all)
	}
}
