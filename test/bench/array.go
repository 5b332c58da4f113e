package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const arrayNodes = 16

// array counts Slurm's commands while a refused plan sends the tasks of a job array back to the queue.
// The baseline is an array with one task on each node.
func (b *bench) array() error {
	for _, tasks := range []int{arrayNodes, 1000, 10000} {
		nodes := fmt.Sprintf("node[1-%d]", arrayNodes)
		opts := lab.Options{Nodes: nodes, Conf: []string{"MaxArraySize=10001", "MaxJobCount=20000"}}
		if err := b.inLab(opts, func(l *lab.Lab) error { return b.refuseArray(l, tasks) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) refuseArray(l *lab.Lab, tasks int) error {
	if err := errors.Join(b.giveCPUs(l, (tasks+arrayNodes-1)/arrayNodes), countCommands(l)); err != nil {
		return err
	}
	if _, err := l.Submit(b.ctx, "true", fmt.Sprint("--array=1-", tasks)); err != nil {
		return err
	}
	count := func(word, program string, args ...string) int {
		out, _ := l.Slurm(b.ctx, program, append(args, "--noheader")...)
		return strings.Count(out, word)
	}
	if err := b.await("the tasks to get nodes", func() bool {
		return count("CONFIGURING", "squeue", "--format=%T") == tasks &&
			count("powering_up", "sinfo", "-N", "-O", "StateComplete:") == arrayNodes
	}); err != nil {
		return err
	}
	l.Workspace.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	start := time.Now()
	if err := output(b.hook(l, false, l.Opts.Nodes)); err != nil {
		return err
	}
	if err := b.await("the nodes to be held", func() bool {
		return count("drain+powered_down", "sinfo", "-N", "-O", "StateComplete:") == arrayNodes
	}); err != nil {
		return err
	}
	took, told := time.Since(start), 0
	if err := b.await("the tasks to be told", func() bool {
		told = count("cannot start", "squeue", "--array", "-O", "admin_comment:")
		return told == tasks
	}); err != nil {
		return err
	}
	commands := strings.Count(l.ReadFile("log/commands"), "\n")
	requeuedOnce := count("(1)", "squeue", "--array", "-O", "Name:(,RestartCnt:),Name:")
	name := fmt.Sprintf("a refused plan under %d tasks: ", tasks)
	b.rows = append(b.rows,
		row{name + "Slurm commands", strconv.Itoa(commands), "", "100", commands > 100},
		row{name + "seconds until all nodes are held", fmt.Sprintf("%.0f", took.Seconds()), "", "", false},
		row{name + "tasks told, and requeued just once", strconv.Itoa(min(told, requeuedOnce)), "", "all",
			min(told, requeuedOnce) != tasks})
	return nil
}

func (b *bench) giveCPUs(l *lab.Lab, cpus int) error {
	l.StopSlurmctld()
	conf := strings.ReplaceAll(l.ReadFile("etc/slurm.conf"), "CPUs=1 ", fmt.Sprintf("CPUs=%d ", cpus))
	return errors.Join(l.WriteFile("etc/slurm.conf", conf), l.StartSlurmctld(b.ctx))
}

// countCommands has each of Slurm's commands that slurm-tfe runs add a line to log/commands.
func countCommands(l *lab.Lab) error {
	bin, err := lab.SlurmBinDir()
	if err != nil {
		return err
	}
	for _, command := range []string{"sinfo", "squeue", "scontrol"} {
		script := fmt.Sprintf("#!/bin/sh\necho %s >>%s\nexec %s/%[1]s \"$@\"\n", command, l.Path("log/commands"), bin)
		if err := os.WriteFile(l.Path("run/"+command), []byte(script), 0o755); err != nil {
			return err
		}
	}
	return l.Configure(map[string]string{"slurm_bin_dir": l.Path("run")})
}
