// Package acceptance tests the built programs as their users meet them: called by
// a real slurmctld, or typed by hand, in the lab.
package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	binDir, err = lab.Build(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// patience bounds every wait. No test depends on being faster than it.
const patience = 2 * time.Minute

// A cluster is a lab that fails the test when something goes wrong.
type cluster struct {
	*lab.Lab
	t  *testing.T
	ws *workspace.Server
}

type settings = map[string]string

// start starts a lab for a parallel test. At the test's end it checks what must
// hold in every scenario.
func start(t *testing.T, opts lab.Options) *cluster {
	t.Helper()
	t.Parallel()
	return startAnother(t, opts)
}

// startAnother is start for a test that is parallel already.
func startAnother(t *testing.T, opts lab.Options) *cluster {
	t.Helper()
	need.Programs(t, "slurmctld", "slurmd", "sinfo")
	if opts.Tofu {
		need.Programs(t, "tofu")
	}
	if opts.BinDir == "" {
		opts.BinDir = binDir
	}
	l, err := lab.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{Lab: l, t: t, ws: l.Workspace}
	before := c.ws.Instances()
	t.Cleanup(func() {
		c.checkInvariants(before)
		if t.Failed() {
			withoutDebug := regexp.MustCompile(`(?m)^.* DBG .*\n`).ReplaceAllString(l.Log(), "")
			t.Logf("slurm_resume.log:\n%s\nslurmctld.log:\n%s",
				tail(withoutDebug), tail(l.ReadFile("log/slurmctld.log")))
		}
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func tail(log string) string {
	lines := strings.Split(log, "\n")
	return strings.Join(lines[max(len(lines)-40, 0):], "\n")
}

func (c *cluster) checkInvariants(before map[string]workspace.Resource) {
	for _, violation := range c.ws.Violations() {
		c.t.Error(violation)
	}
	for _, name := range c.ws.Shape().Static {
		for _, run := range c.ws.Runs() {
			if slices.Contains(run.Targets, c.ws.Shape().Instance(name)) {
				c.t.Errorf("%s targets the static %s", run.ID, name)
			}
		}
		if after := c.ws.Instances()[name]; after != before[name] {
			c.t.Errorf("the static %s was replaced: %v, then %v", name, before[name], after)
		}
	}
	for _, file := range []string{"log/slurm_resume.log", "log/slurmctld.log", "state/slurm-tfe/journal.json"} {
		c.noSecrets(file, c.ReadFile(file))
	}
}

func (c *cluster) noSecrets(where, content string) {
	if strings.Contains(content, workspace.Token) || strings.Contains(content, workspace.LogSecret) {
		c.t.Errorf("a secret is in %s", where)
	}
}

// eachRoute runs a scenario directly and through the strict proxy.
func eachRoute(t *testing.T, opts lab.Options, scenario func(*cluster)) {
	t.Parallel()
	for name, proxy := range map[string]bool{"direct": false, "proxy": true} {
		t.Run(name, func(t *testing.T) {
			opts := opts
			opts.Proxy = proxy
			scenario(start(t, opts))
		})
	}
}

// eachEngine runs a scenario on both engines, by both routes.
func eachEngine(t *testing.T, opts lab.Options, scenario func(*cluster)) {
	t.Parallel()
	for name, tofu := range map[string]bool{"quick": false, "tofu": true} {
		t.Run(name, func(t *testing.T) {
			opts := opts
			opts.Tofu = tofu
			eachRoute(t, opts, scenario)
		})
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// A result is what a program printed, and its exit code.
type result struct {
	t           *testing.T
	line        string
	stdout, all string
	code        int
}

// run runs a command line, whose words are split at spaces.
func (c *cluster) run(line string, more ...string) result {
	c.t.Helper()
	words := append(strings.Fields(line), more...)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return c.runCommand(c.Command(ctx, words[0], words[1:]...))
}

func (c *cluster) runCommand(cmd *exec.Cmd) result {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Error(err)
	}
	r := result{
		t: c.t, line: strings.Join(cmd.Args, " "), code: cmd.ProcessState.ExitCode(),
		stdout: stdout.String(), all: stdout.String() + stderr.String(),
	}
	c.noSecrets("the output of "+r.line, r.all)
	return r
}

// exits checks the exit code, and that the output matches every pattern.
func (r result) exits(code int, patterns ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%s exits %d, want %d:\n%s", r.line, r.code, code, r.all)
	}
	matches(r.t, r.line, r.all, patterns...)
	return r
}

func (r result) lacks(pattern string) result {
	r.t.Helper()
	if regexp.MustCompile("(?m)" + pattern).MatchString(r.all) {
		r.t.Errorf("%s prints %q:\n%s", r.line, pattern, r.all)
	}
	return r
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%s: %v:\n%s", r.line, err, r.all)
	}
	return value
}

func matches(t *testing.T, what, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Fatalf("%s lacks %q:\n%s", what, pattern, text)
		}
	}
}

// awaitText waits until what read returns matches the pattern.
func (c *cluster) awaitText(what, pattern string, read func() string) {
	c.t.Helper()
	var last string
	re := regexp.MustCompile("(?m)" + pattern)
	if !lab.Await(c.t.Context(), patience, func() bool { last = read(); return re.MatchString(last) }) {
		c.t.Fatalf("%s never matched %q; it is:\n%s", what, pattern, tail(last))
	}
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	if !lab.Await(c.t.Context(), patience, done) {
		c.t.Fatalf("waited in vain until %s", what)
	}
}

// The states of a node that the scenarios wait for.
const (
	up         = `^(idle|allocated)\+cloud\|none`
	poweringUp = `powering_up`
	usable     = `^idle\+cloud\+powered_down(\+not_responding)?\|none`
	destroying = `drain.*\|slurm-tfe: [\w ]+: waiting for its VM`
)

func (c *cluster) node(name string) string { return c.Node(c.t.Context(), name) }

func (c *cluster) awaitNode(name, pattern string) {
	c.t.Helper()
	c.awaitText(name, pattern, func() string { return c.node(name) })
}

func (c *cluster) awaitJob(id, pattern string) {
	c.t.Helper()
	c.awaitText("job "+id, pattern, func() string { return c.Job(c.t.Context(), id) })
}

// awaitComment waits until the job's AdminComment matches.
func (c *cluster) awaitComment(id, pattern string) {
	c.t.Helper()
	c.awaitText("the comment of job "+id, pattern, func() string {
		return c.run("squeue --noheader --Format=admin_comment: --jobs=" + id).all
	})
}

func (c *cluster) awaitLog(pattern string) {
	c.t.Helper()
	c.awaitText("the log", pattern, c.Log)
}

// awaitRun waits until the nth run, counted from 1, has the status.
func (c *cluster) awaitRun(n int, status string) workspace.Run {
	c.t.Helper()
	c.await(fmt.Sprintf("run %d is %s", n, status), func() bool {
		runs := c.ws.Runs()
		return len(runs) >= n && runs[n-1].Status == status
	})
	return c.ws.Runs()[n-1]
}

// awaitVMs waits until the workspace is idle, and these nodes alone are in the
// pool and have VMs.
func (c *cluster) awaitVMs(names ...string) {
	c.t.Helper()
	want := fmt.Sprint(names)
	c.awaitText("VMs, pool and idleness", "^"+regexp.QuoteMeta(want+want+"true")+"$", func() string {
		var pool []string
		_ = json.Unmarshal([]byte(c.ws.PoolValue()), &pool)
		slices.Sort(pool)
		return fmt.Sprint(c.ws.PoolVMs()) + fmt.Sprint(pool) + fmt.Sprint(c.ws.Idle())
	})
}

// settled waits for awaitVMs, and until no hook or follower runs.
func (c *cluster) settled(names ...string) {
	c.t.Helper()
	c.awaitVMs(names...)
	c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
	c.awaitVMs(names...)
}

func (c *cluster) wantRuns(n int) {
	c.t.Helper()
	if runs := c.ws.Runs(); len(runs) != n {
		c.t.Fatalf("%d runs, want %d: %+v", len(runs), n, runs)
	}
}

// untouched checks that nothing was written to the workspace.
func (c *cluster) untouched() {
	c.t.Helper()
	if writes := c.ws.Requests("^(POST|PATCH)"); len(writes) > 0 {
		c.t.Errorf("the workspace was written to: %v", writes)
	}
}

// claimed gives the workspace the claim that the first reconcile would write.
func (c *cluster) claimed() {
	c.t.Helper()
	id, err := journal.NewIdentity(c.Path("state/slurm-tfe")).EnsureID()
	c.must(err)
	c.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = "slurm-tfe cluster: lab (id " + string(id) + ")" })
}

func (c *cluster) withinRateLimits() {
	c.t.Helper()
	limited := func(r workspace.Request) bool { return r.Status == http.StatusTooManyRequests }
	if slices.ContainsFunc(c.ws.Requests(""), limited) {
		c.t.Error("the rate limit was reached")
	}
}

func (c *cluster) update(nodes, state string, reason ...string) {
	c.t.Helper()
	args := []string{"update", "nodename=" + nodes, "state=" + state}
	for _, r := range reason {
		args = append(args, "reason="+r)
	}
	_, err := c.Slurm(c.t.Context(), "scontrol", args...)
	c.must(err)
}

func (c *cluster) submit(script string, args ...string) string {
	c.t.Helper()
	id, err := c.Submit(c.t.Context(), script, args...)
	c.must(err)
	return id
}

// bringUp resumes the nodes by hand, and waits until all is quiet.
func (c *cluster) bringUp(nodes string) {
	c.t.Helper()
	c.run("slurm-tfe-resume --wait", nodes).exits(0, "ready")
	c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
}

// runJob starts a long job on a node that is up.
func (c *cluster) runJob(node string) string {
	c.t.Helper()
	id := c.submit("sleep 600", "-w", node)
	c.awaitJob(id, "RUNNING")
	return id
}

func (c *cluster) pause(paused bool) { c.ws.Edit(func(s *workspace.Settings) { s.Paused = paused }) }

func (c *cluster) lock(user string) { c.ws.Edit(func(s *workspace.Settings) { s.LockedBy = user }) }

func (c *cluster) vm(name string) string { return c.ws.Instances()[name].ID }

// spyOnSlurm makes our programs log each Slurm command to spy/calls, as a line
// that ends with the note, which the shell expands.
func (c *cluster) spyOnSlurm(note string) {
	c.t.Helper()
	c.must(os.Mkdir(c.Path("spy"), 0o755))
	for _, command := range []string{"sinfo", "squeue", "scontrol"} {
		path, err := lab.Find(command)
		c.must(err)
		script := fmt.Sprintf("#!/bin/sh\necho \"%s $* %s\" >>%s\nexec %s \"$@\"\n",
			command, note, c.Path("spy/calls"), path)
		c.must(c.WriteFile("spy/"+command, script))
		c.run("chmod +x", c.Path("spy/"+command)).exits(0)
	}
	c.must(c.Configure(settings{"slurm_bin_dir": c.Path("spy")}))
}
