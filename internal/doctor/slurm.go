package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (e *exam) checkSlurm(ctx context.Context) {
	conf := e.Config.Slurm
	if conf == nil {
		e.add(failure("slurm", "cannot read %s", e.Config.SlurmConf).
			WithNext("run doctor on the controller, or set SLURM_CONF"))
		return
	}
	e.checkSlurmctld(ctx, conf)
	direct := e.checkPrograms(conf)
	e.add(prologFinding(conf))
	if id, err := conf.Identity(); err != nil || id.UID != os.Geteuid() {
		e.add(unchecked("files", "the files, the disks and the settings of the hooks were not checked").
			WithNext("run doctor as root or as %s", conf.User))
	} else {
		e.checkFiles(conf)
		e.checkHookSettings(conf, direct)
	}
	e.checkTimeouts()
}

// checkInCharge reports nothing if Slurm does not answer, because checkSlurmctld does.
func (e *exam) checkInCharge(ctx context.Context) {
	host, _ := os.Hostname()
	if controller, self, err := e.Slurm.InCharge(ctx, host); !self && err == nil {
		e.add(warning("standby", "%s is the controller in charge, so this machine does no scaling now", controller).
			WithNext("run slurm-tfe doctor on %s too", controller))
	}
}

func (e *exam) checkSlurmctld(ctx context.Context, conf *slurm.Conf) {
	nodes, err := e.Slurm.Nodes(ctx)
	if err != nil && !errors.Is(err, slurm.ErrNoNodes) {
		e.add(failureFrom("slurm", err))
		return
	}
	running, err := e.Slurm.Running(ctx)
	switch hidden := conf.CloudNodes.Filter(func(name hostlist.Name) bool { _, shown := nodes[name]; return !shown }); {
	case len(hidden) > 0 && running.Stale:
		e.add(failure("hidden_nodes", "slurm.conf has %s, but slurmctld does not show them", hidden).
			WithNext("restart slurmctld, so that it loads the new slurm.conf"))
	case len(hidden) > 0:
		e.add(failure("hidden_nodes", "Slurm hides %s", hidden).WithNext(slurm.HiddenHint))
	default:
		e.add(passed("slurm", "slurmctld shows %s", text.Count(len(nodes), "node")))
	}
	if err != nil {
		e.add(cannotCheck("slurm_conf", "whether slurmctld has loaded the current slurm.conf", err))
		return
	}
	e.checkRunning(conf, running)
	e.add(slurmAdvice(running, e.journal.Value.History)...)
}

var commentLine = regexp.MustCompile(`(?m)^\s*#.*`)

// mentions reports whether the file has the words outside its comments.
func mentions(path, words string) bool {
	content, _ := safefile.ReadText(path)
	return strings.Contains(commentLine.ReplaceAllString(content, ""), words)
}

// checkHookSettings loads the settings as a hook would: as the Slurm user, with
// no flag, and nothing in the environment but SLURM_CONF.
func (e *exam) checkHookSettings(conf *slurm.Conf, direct bool) {
	if e.Cloud == nil {
		return
	}
	theirs, err := config.Load(config.Sources{Environ: []string{"SLURM_CONF=" + conf.Path}})
	if err == nil {
		err = theirs.Require()
	}
	if err == nil && theirs.CAFile != "" {
		_, err = safefile.ReadText(theirs.CAFile)
	}
	level := diagnose.Fail
	if !direct { // a wrapper may supply them
		level = diagnose.Warn
	}
	switch {
	case err != nil:
		f := diagnose.Failure("hook_settings", level, err)
		f.Text = "Slurm runs the hooks as " + conf.User + " with no environment, and then they fail: " + f.Text
		if fault.Of(err).Next == "" || len(theirs.Unreadable) > 0 {
			f = f.WithNext("give %s permission to read the settings and the token", conf.User)
		}
		e.add(f)
	case theirs.Token != e.Config.Token || theirs.Workspace != e.Config.Workspace:
		e.add(warning("hook_settings",
			"the hooks use a different token or workspace from the one that doctor checked").
			With("their token is from: " + string(theirs.Origins[config.KeyToken])).
			WithNext("run doctor without flags or TFE_ variables"))
	}
}

// checkTimer looks under root for a systemd timer or a cron job that runs reconcile.
func (e *exam) checkTimer(root string) {
	const timer = "slurm-tfe-reconcile.timer"
	for _, pattern := range []string{
		"etc/systemd/system/*.wants/" + timer, "run/systemd/system/*.wants/" + timer, "etc/cron.d/*", "etc/crontab",
	} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			if filepath.Base(path) == timer || mentions(path, "slurm-tfe reconcile") {
				e.add(passed("timer", "%s is set up to run slurm-tfe reconcile", filepath.Base(path)))
				return
			}
		}
	}
	f := warning("timer",
		"no timer runs slurm-tfe reconcile, so interrupted work is not restarted and forgotten VMs are not destroyed")
	risk := "if the follower dies, held nodes stay held"
	if e.guarded() {
		risk += ", and nothing confirms its run"
	}
	e.add(f.With(risk).WithNext("run systemctl enable --now " + timer))
}
