package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// magicCastle holds the settings of a Magic Castle controller that bear on the wait. They replace the
// lab's quick ones, so every timer that is not named here has Slurm's default.
var magicCastle = []string{
	"ResumeTimeout=3600", "SuspendTime=3600", "SuspendTimeout=30", "ResumeRate=20", "SuspendRate=20",
	"SlurmctldParameters=idle_on_node_suspend,power_save_interval=30", "SchedulerParameters=salloc_wait_nodes",
	"TreeWidth=100", "PrologFlags=alloc", "KillWait=30", "DebugFlags=Power", "SlurmctldDebug=verbose",
}

// slurmTick is how often slurmctld looks for jobs whose nodes have come up.
const slurmTick = 30 * time.Second

// labLife is the time after which a lab is cut off.
func (o waitOptions) labLife() time.Duration { return 6*(o.run+o.boot) + slurmTick }

// untilCase returns the time until a case begins, given slurmctld's age. One run and one boot then end halfway
// between two ticks, so both methods meet Slurm's timers at the same point, which is neither lucky nor unlucky.
func (o waitOptions) untilCase(age time.Duration) time.Duration {
	const settle = 5 * time.Second // a new slurmctld puts off its first scheduling
	return settle + slurmTick - (age+settle+o.run+o.boot+slurmTick/2)%slurmTick
}

// A waitLab is the cluster of one case and one method.
type waitLab struct {
	*lab.Lab
	ctx        context.Context // ends when the lab is cut off
	background sync.WaitGroup
	submitted  []time.Time // of each job that is measured
}

func (b *bench) measureWait(opts waitOptions, c waitCase, m method) (result waitResult, err error) {
	ctx, cancel := context.WithTimeout(b.ctx, opts.labLife())
	defer cancel()
	l := &waitLab{ctx: ctx}
	l.Lab, err = lab.Start(ctx, lab.Options{
		BinDir: b.bin, Nodes: c.nodes, NoHooks: true, BootTime: opts.boot, OwnUptime: true,
		Conf:      append(partitions(c.nodes), magicCastle...),
		Settings:  map[string]string{"poll_interval": "3s", "log_level": "info"},
		Workspace: workspace.Options{RunTime: opts.run, Latency: latency},
	})
	if err != nil {
		return result, err
	}
	l.Workspace.Edit(func(s *workspace.Settings) { s.ActionLag = time.Second })
	err = errors.Join(l.play(opts, c, m), b.ctx.Err(), l.mishaps())
	if err == nil {
		result = l.result()
	}
	result.timeline = l.timeline()
	cancel()
	l.background.Wait()
	if opts.keep != "" {
		err = errors.Join(err, l.keep(fmt.Sprintf("%s/%s-%s", opts.keep, c.name, m), result.timeline))
	}
	return result, errors.Join(err, l.Close())
}

// mishaps returns what would make the figures worthless: a bad request, or an error in the plain method's hooks.
func (l *waitLab) mishaps() error {
	if text := l.ReadFile("log/plain.log") + strings.Join(l.Workspace.Violations(), "\n"); text != "" {
		return errors.New(text)
	}
	return nil
}

// partitions gives each kind of node a partition of its own, as Magic Castle does.
func partitions(nodes string) (lines []string) {
	for _, term := range hostlist.Terms(nodes) {
		kind, _, _ := strings.Cut(term, "[")
		lines = append(lines, fmt.Sprintf("PartitionName=%s Nodes=%s", kind, term))
	}
	return lines
}

// play returns when the case's jobs have started, or the lab is cut off.
func (l *waitLab) play(opts waitOptions, c waitCase, m method) error {
	if err := l.install(m); err != nil {
		return err
	}
	started := time.Now()
	if c.idle != "" {
		if err := l.leaveIdle(c.idle); err != nil {
			return err
		}
	}
	select {
	case <-time.After(opts.untilCase(time.Since(started))):
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
	if err := c.play(l); err != nil {
		return err
	}
	lab.Await(l.ctx, time.Hour, func() bool { return !l.result().cutOff })
	return nil
}

// install adds the method's lines to slurm.conf, and restarts slurmctld.
func (l *waitLab) install(m method) error {
	linesOf := l.ourLines
	if m == plainMethod {
		linesOf = l.plainLines
	}
	lines, err := linesOf()
	if err != nil {
		return err
	}
	l.StopSlurmctld()
	if err := l.WriteFile("etc/slurm.conf", l.ReadFile("etc/slurm.conf")+lines); err != nil {
		return err
	}
	if err := l.StartSlurmctld(l.ctx); err != nil {
		return err
	}
	if m == ourMethod {
		l.background.Go(l.reconcileEachMinute)
	}
	return nil
}

// ourLines returns what a person copies from init into slurm.conf.
func (l *waitLab) ourLines() (string, error) {
	out, err := l.Command(l.ctx, "slurm-tfe", "init").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("slurm-tfe init: %w: %s", err, out)
	}
	_, rest, _ := strings.Cut(string(out), "# slurm.conf")
	lines, _, _ := strings.Cut(rest, "# data.yaml")
	if !strings.Contains(lines, "ResumeProgram=") {
		return "", fmt.Errorf("slurm-tfe init printed no lines for slurm.conf:\n%s", out)
	}
	return "#" + lines, nil
}

func (l *waitLab) plainLines() (string, error) {
	self, err := os.Executable()
	for name, flags := range map[string]string{"resume": "", "suspend": "-suspend"} {
		script := fmt.Sprintf("#!/bin/sh\ncd %q && exec %q -plain %s %s \"$1\" 2>>../log/plain.log\n",
			l.Path("jobs"), self, l.Workspace.APIURL(), flags)
		err = errors.Join(err, l.WriteFile("etc/"+name, script), os.Chmod(l.Path("etc/"+name), 0o755))
	}
	return fmt.Sprintf("ResumeProgram=%s\nSuspendProgram=%s\nResumeFailProgram=%[2]s\n",
		l.Path("etc/resume"), l.Path("etc/suspend")), err
}

// reconcileEachMinute does what the package's timer does.
func (l *waitLab) reconcileEachMinute() {
	for timer := time.Tick(time.Minute); l.ctx.Err() == nil; {
		_ = l.Command(l.ctx, "slurm-tfe", "reconcile").Run() // a problem that it finds is part of the case
		select {
		case <-timer:
		case <-l.ctx.Done():
		}
	}
}

// leaveIdle runs a job on the nodes, and waits until they are idle again.
func (l *waitLab) leaveIdle(nodes string) error {
	if _, err := l.Submit(l.ctx, "true", "--nodelist="+nodes); err != nil {
		return err
	}
	return l.await("a job to end on "+nodes, func() bool {
		states, _ := l.Slurm(l.ctx, "sinfo", "-h", "-n", nodes, "-O", "StateComplete:|")
		return states == "idle+cloud|"
	})
}

// suspend has Slurm suspend an idle node, as it would after SuspendTime, and waits until the run is queued.
func (l *waitLab) suspend(node string) error {
	before := len(l.Workspace.Runs())
	if _, err := l.Slurm(l.ctx, "scontrol", "update", "nodename="+node, "state=power_down"); err != nil {
		return err
	}
	return l.await("the suspend's run", func() bool { return len(l.Workspace.Runs()) > before })
}

func (l *waitLab) await(what string, done func() bool) error {
	if !lab.Await(l.ctx, time.Hour, done) {
		return errors.New("waited in vain for " + what)
	}
	return nil
}

// newJob starts a job's clock, and returns its script. The job keeps its nodes, as a student's does.
func (l *waitLab) newJob() (script string) {
	l.submitted = append(l.submitted, time.Now())
	return fmt.Sprintf("date +%%s%%N >started-%d; exec sleep 3600", len(l.submitted)-1)
}

// started returns the time of a job's first instruction, or zero.
func (l *waitLab) started(job int) time.Time {
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(l.ReadFile(fmt.Sprint("jobs/started-", job))), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

func (l *waitLab) sbatch(args ...string) error {
	_, err := l.Submit(l.ctx, l.newJob(), args...)
	return err
}

func (l *waitLab) salloc() error {
	cmd := l.Command(l.ctx, "salloc", "sh", "-c", l.newJob())
	if err := cmd.Start(); err != nil {
		return err
	}
	l.background.Go(func() { _ = cmd.Wait() }) // if it fails, the job shows as cut off
	return nil
}

func (l *waitLab) result() (r waitResult) {
	for job, submitted := range l.submitted {
		started := l.started(job)
		if started.IsZero() {
			started, r.cutOff = time.Now(), true
		}
		r.wait += started.Sub(submitted) / time.Duration(len(l.submitted))
	}
	for _, run := range l.Workspace.Runs() {
		if run.Created.After(l.submitted[0]) {
			r.runs++
		}
	}
	return r
}
