package prolog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

type job struct {
	number cluster.JobID
	nodes  hostlist.Set
	began  time.Time // when Slurm started its prolog
}

func ownJob(getenv func(string) string) (job, error) {
	if getenv("SLURM_SCRIPT_CONTEXT") != "prolog_slurmctld" {
		return job{}, errors.New("this is for slurmctld to run, as its PrologSlurmctld")
	}
	nodes, err := hostlist.Expand(getenv("SLURM_JOB_NODELIST"))
	if err != nil {
		return job{}, err
	}
	// Slurm gives each prolog a process group, and its leader may be a script that has done other things first.
	age, err := processAge(unix.Getpgrp())
	return job{number: cluster.JobID(getenv("SLURM_JOB_ID")), nodes: nodes, began: time.Now().Add(-age)}, err
}

func processAge(pid int) (time.Duration, error) {
	const tick = 10 * time.Millisecond
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	var uptime unix.Timespec
	err = cmp.Or(err, unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime))
	return time.Duration(uptime.Nano()) - time.Duration(stat.Starttime)*tick, err
}

// findSlurm finds the slurm.conf and the commands of the slurmctld that has started us, which names neither.
// A script in between can set SLURM_CONF.
func findSlurm(getenv func(string) string) (*slurm.Conf, *slurm.Client, error) {
	path, binDir := getenv("SLURM_CONF"), ""
	if daemon, found := slurm.Caller(); found {
		path, binDir = cmp.Or(path, daemon.ConfPath()), commandsBeside(daemon.Executable())
	}
	if path == "" {
		return nil, nil, errors.New("slurmctld has not started this program")
	}
	conf, err := slurm.ReadSettings(path)
	if err != nil {
		return nil, nil, err
	}
	if name := getenv("SLURM_CLUSTER_NAME"); !strings.EqualFold(name, conf.ClusterName) {
		return nil, nil, fmt.Errorf("%s is not that of the cluster %q", path, name)
	}
	return conf, slurm.NewClient(conf, binDir), nil
}

// commandsBeside returns the folder of the commands that were installed with slurmctld, or nothing.
func commandsBeside(slurmctld string) string {
	dir := filepath.Join(slurmctld, "../../bin")
	if _, err := os.Stat(filepath.Join(dir, "sinfo")); err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return dir
}
