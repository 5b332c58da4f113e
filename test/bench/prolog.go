package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// prolog shows that the prolog does no harm. The baseline is Slurm with no prolog.
func (b *bench) prolog() error {
	root, err := os.MkdirTemp("", "slurm-tfe-prolog-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	program, err := b.installProlog(root)
	if err != nil {
		return err
	}
	line := "PrologSlurmctld=" + program
	return errors.Join(b.prologOnNodesThatAreUp(line), b.manyPrologs(line), b.mixedJobs(line))
}

// installProlog lays the prolog out as a package does.
func (b *bench) installProlog(root string) (string, error) {
	launcher, libexec := filepath.Join(root, "bin/slurm-tfe-prolog"), filepath.Join(root, "libexec/slurm-tfe")
	script, err := os.ReadFile("packaging/prolog.sh")
	return launcher, errors.Join(err,
		os.MkdirAll(filepath.Dir(launcher), 0o755), os.WriteFile(launcher, script, 0o755), os.MkdirAll(libexec, 0o755),
		os.Symlink(filepath.Join(b.bin, "slurm-tfe-prolog"), filepath.Join(libexec, "slurm-tfe-prolog")))
}

var (
	allocatedAt  = regexp.MustCompile(`\[(\S+)\] sched: \w+ JobId=(\d+) .*NodeList=node1`)
	configuredAt = regexp.MustCompile(`\[(\S+)\] \w+: Configuration for JobId=(\d+)`)
)

// logTimes returns when slurmctld logged the pattern, for each job.
func logTimes(l *lab.Lab, pattern *regexp.Regexp) map[string]time.Time {
	times := map[string]time.Time{}
	for _, m := range pattern.FindAllStringSubmatch(l.ReadFile("log/slurmctld.log"), -1) {
		times[m[2]], _ = time.Parse("2006-01-02T15:04:05.000", m[1])
	}
	return times
}

// prologOnNodesThatAreUp times single jobs on a cluster of 500 nodes. Each prolog has to ask Slurm itself.
func (b *bench) prologOnNodesThatAreUp(line string) error {
	const tries = 9
	var version string
	var held []float64
	srun := map[string][]float64{}
	for _, conf := range []string{line, ""} {
		opts := lab.Options{Nodes: "node1", Unbuilt: "off[1-499]", Conf: []string{conf}}
		if err := b.inLab(opts, func(l *lab.Lab) error {
			version = l.Version
			if err := errors.Join(b.powerUp(l, "node1"), output(b.hook(l, false, "node1"))); err != nil {
				return err
			}
			for try := range 1 + tries {
				if err := b.await("an idle node", func() bool {
					return strings.HasPrefix(l.Node(b.ctx, "node1"), "idle+cloud|")
				}); err != nil {
					return err
				}
				time.Sleep(time.Second) // so that no answer is shared
				start := time.Now()
				if _, err := l.Slurm(b.ctx, "srun", "-w", "node1", "true"); err != nil {
					return err
				}
				if try > 0 {
					srun[conf] = append(srun[conf], time.Since(start).Seconds())
				}
			}
			allocated := logTimes(l, allocatedAt)
			for id, at := range logTimes(l, configuredAt) {
				held = append(held, at.Sub(allocated[id]).Seconds()*1000)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	name := "Slurm " + version + ", a job whose node is up: "
	b.rows = append(b.rows,
		row{name + "allocation to start", fmt.Sprintf("%.0f ms", median(held)), "", "100 ms", median(held) > 100},
		row{name + "srun true", fmt.Sprintf("%.2f s", median(srun[line])),
			fmt.Sprintf("%.2f s", median(srun[""])), "", false})
	return nil
}

// manyPrologs watches the prologs of jobs whose nodes never come up. The baseline is 10 jobs.
func (b *bench) manyPrologs(line string) error {
	const watched = 30 * time.Second // once all have their nodes
	for _, jobs := range []int{10, 1000} {
		opts := lab.Options{
			Nodes: "node[1-500]", CPUs: 2,
			Conf: []string{line, "SchedulerParameters=default_queue_depth=1000,sched_interval=1,bf_interval=1"},
		}
		if err := b.inLab(opts, func(l *lab.Lab) error {
			if _, err := l.Slurm(b.ctx, "sdiag", "--reset"); err != nil {
				return err
			}
			if _, err := l.Submit(b.ctx, "true", fmt.Sprint("--array=1-", jobs)); err != nil {
				return err
			}
			var peak, last float64
			var waiting, started, ownQueries int
			start, allocated := time.Now(), time.Now()
			if err := b.await("the jobs to get nodes", func() bool {
				last, waiting = prologMemory(l)
				peak = max(peak, last)
				if started < jobs {
					out, _ := l.Slurm(b.ctx, "squeue", "--noheader", "--states=configuring", "--format=%T")
					started, allocated, ownQueries = len(strings.Fields(out)), time.Now(), ownQueries+1
				}
				return time.Since(allocated) > watched
			}); err != nil {
				return err
			}
			rate := float64(b.queries(l)-ownQueries) / time.Since(start).Seconds()
			name := fmt.Sprintf("Slurm %s, %d waiting jobs: ", l.Version, jobs)
			b.rows = append(b.rows,
				row{name + "prologs that wait", strconv.Itoa(waiting), "", "", false},
				row{name + "their memory at the end", fmt.Sprintf("%.0f MB", last), "", "300 MB", last > 300},
				row{name + "their memory at its peak", fmt.Sprintf("%.0f MB", peak), "", "300 MB", peak > 300},
				row{name + "Slurm commands a second", fmt.Sprintf("%.1f", rate), "", "3", rate > 3})
			_, err := l.Slurm(b.ctx, "scancel", "--user", l.Opts.User.Username)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// prologMemory returns the PSS of the lab's prologs and their launchers in MB, and how many prologs there are.
func prologMemory(l *lab.Lab) (megabytes float64, prologs int) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		if cwd, _ := p.Cwd(); !strings.HasPrefix(cwd, l.Dir) {
			continue
		}
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		if !bytes.Contains(environ, []byte("SLURM_SCRIPT_CONTEXT=prolog_slurmctld")) {
			continue
		}
		memory, _ := p.ProcSMapsRollup()
		megabytes += float64(memory.Pss) / 1e6
		if program, _ := p.Executable(); filepath.Base(program) == "slurm-tfe-prolog" {
			prologs++
		}
	}
	return megabytes, prologs
}

// queryCount matches slurmctld's count of the requests of which sinfo, squeue and scontrol show config each make one.
var queryCount = regexp.MustCompile(`(?m)^\s*REQUEST_(?:NODE|JOB|BUILD)_INFO\s.* count:(\d+)`)

func (b *bench) queries(l *lab.Lab) (total int) {
	out, _ := l.Slurm(b.ctx, "sdiag")
	for _, m := range queryCount.FindAllStringSubmatch(out, -1) {
		count, _ := strconv.Atoi(m[1])
		total += count
	}
	return total
}
