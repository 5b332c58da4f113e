package diagnose

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (e *exam) checkSlurm(ctx context.Context) {
	conf := e.cfg.Slurm
	if conf == nil {
		e.add(finding("slurm", Fail, "cannot read %s", e.cfg.SlurmConf).next("run doctor on the controller, or set SLURM_CONF"))
		return
	}
	nodes, err := e.slurm.Nodes(ctx)
	hidden := conf.CloudNodes.Filter(func(name hostlist.Name) bool { _, shown := nodes[name]; return !shown })
	switch {
	case err != nil && !errors.Is(err, slurm.ErrNoNodes):
		e.add(failure("slurm", Fail, err))
	case len(hidden) > 0:
		e.add(finding("hidden_nodes", Fail, "Slurm hides %s", hidden).next(slurm.HiddenHint))
	default:
		e.add(finding("slurm", OK, "slurmctld shows %s", text.Count(len(nodes), "node")))
	}
	direct := e.checkPrograms(conf)
	if id, err := conf.Identity(); err != nil || id.UID != os.Geteuid() {
		e.add(finding("files", Unknown, "only root or %s can check what %s may read and write", conf.User, conf.User))
	} else {
		e.checkFiles(conf)
		e.checkHookSettings(conf, direct)
	}
	e.checkTimeouts()
}

// checkPrograms reports whether slurm.conf names our programs with no wrapper.
func (e *exam) checkPrograms(conf *slurm.Conf) (direct bool) {
	before := len(e.findings)
	direct = true
	for _, p := range []struct{ key, path, ours string }{
		{"ResumeProgram", conf.ResumeProgram, "slurm-tfe-resume"},
		{"SuspendProgram", conf.SuspendProgram, "slurm-tfe-suspend"},
		{"ResumeFailProgram", conf.ResumeFailProgram, "slurm-tfe-resume-fail"},
	} {
		target, _ := filepath.EvalSymlinks(p.path)
		info, err := os.Stat(p.path)
		switch {
		case p.path == "":
			e.add(finding("programs", Fail, "slurm.conf has no %s", p.key).next("slurm-tfe init prints the lines"))
		case err != nil || info.IsDir() || !filepath.IsAbs(p.path) || unix.Access(p.path, unix.X_OK) != nil:
			e.add(finding("programs", Fail, "%s %s is not an executable file", p.key, p.path).
				next("install it, then restart slurmctld, which turns power saving off without it"))
		case filepath.Base(target) != p.ours:
			direct = false
			if !mentions(p.path, p.ours) {
				e.add(finding("programs", Warn, "%s is another program: %s", p.key, p.path).next("slurm-tfe init prints the lines"))
			}
		}
	}
	if !conf.Suspends {
		e.add(finding("programs", Fail, "slurm.conf has no SuspendTime, so power saving is off").next("set it, such as SuspendTime=3600"))
	}
	if len(e.findings) == before {
		e.add(finding("programs", OK, "slurm.conf names the three hooks"))
	}
	return direct
}

func mentions(path, words string) bool {
	content, _ := safefile.ReadText(path)
	return strings.Contains(content, words)
}

// checkFiles runs as the Slurm user, so it asks the kernel and not the modes.
func (e *exam) checkFiles(conf *slurm.Conf) {
	before := len(e.findings)
	need := func(path string, mode uint32, verb string) {
		if path == "" {
			return
		}
		blocked, err := path, unix.Access(path, mode)
		for errors.Is(err, fs.ErrNotExist) && blocked != "/" { // it will be created
			blocked = filepath.Dir(blocked)
			err = unix.Access(blocked, unix.W_OK|unix.X_OK)
			if !strings.HasPrefix(path, e.cfg.StateDir) { // only the state folder is made with its parents
				break
			}
		}
		if err != nil {
			e.add(finding("files", Fail, "%s cannot %s %s: %v", conf.User, verb, path, err).next("let %s own %s", conf.User, blocked))
		}
	}
	const all = unix.R_OK | unix.W_OK | unix.X_OK
	if need(e.cfg.StateDir, all, "write in"); len(e.findings) == before {
		for _, path := range e.store.Files() {
			need(path.Path, path.Access, "use")
		}
	}
	need(e.cfg.PoolLock(), unix.R_OK, "lock")
	need(e.cfg.LogFile, unix.W_OK, "write")
	if e.cfg.MetricsFile != "" {
		need(filepath.Dir(e.cfg.MetricsFile)+"/.", all, "write in")
	}
	if len(e.findings) == before {
		e.add(finding("files", OK, "%s can write the journal and the log", conf.User))
	}
	if _, err := e.store.Load(); errors.Is(err, journal.ErrUnusable) {
		e.add(failure("journal", Warn, err).next("slurm-tfe reconcile sets it aside, and starts a new one"))
	}
}

// checkHookSettings loads the settings as a hook would: as the Slurm user, with
// no flag, and nothing in the environment but SLURM_CONF.
func (e *exam) checkHookSettings(conf *slurm.Conf, direct bool) {
	if e.cloud == nil {
		return
	}
	theirs, err := config.Load(config.Sources{Environ: []string{"SLURM_CONF=" + conf.Path}})
	if err == nil {
		err = theirs.Require()
	}
	if err == nil && theirs.CAFile != "" {
		_, err = safefile.ReadText(theirs.CAFile)
	}
	level := Fail
	if !direct { // a wrapper may supply them
		level = Warn
	}
	switch {
	case err != nil:
		f := failure("hook_settings", level, err)
		f.Text = "a hook, which runs as " + conf.User + " with no environment, fails: " + f.Text
		if fault.Of(err).Next == "" || len(theirs.Unreadable) > 0 {
			f = f.next("let %s read the settings and the token", conf.User)
		}
		e.add(f)
	case theirs.Token != e.cfg.Token || theirs.Workspace != e.cfg.Workspace:
		e.add(finding("hook_settings", Warn, "the hooks get another token or workspace than the one checked here").
			with("theirs: " + string(theirs.Origins[config.KeyToken])).next("run doctor without flags or TFE_ variables"))
	}
}

// checkTimer looks under root for a systemd timer or a cron job that runs reconcile.
func (e *exam) checkTimer(root string) {
	const timer = "slurm-tfe-reconcile.timer"
	for _, pattern := range []string{"etc/systemd/system/*.wants/" + timer, "run/systemd/system/*.wants/" + timer, "etc/cron.d/*", "etc/crontab"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			if filepath.Base(path) == timer || mentions(path, "slurm-tfe reconcile") {
				e.add(finding("timer", OK, "%s runs reconcile", filepath.Base(path)))
				return
			}
		}
	}
	e.add(finding("timer", Warn, "no timer runs slurm-tfe reconcile, so work that is cut off stays undone").next("systemctl enable --now " + timer))
}
