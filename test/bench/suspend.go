package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// suspending measures the CPU that it takes to suspend a whole cluster. The baseline is a cluster a tenth the size.
func (b *bench) suspending() error {
	const mostTimes = 15
	var took growth
	for i, nodes := range []int{500, 5000} {
		cpu, err := b.suspendAll(nodes)
		if err != nil {
			return err
		}
		took[i] = float64(cpu.Milliseconds())
	}
	b.rows = append(b.rows, row{
		what: "CPU to suspend 500 nodes, then 5,000", ours: took.String(),
		target: fmt.Sprint(mostTimes, " times"), missed: took.factor() > mostTimes,
	})
	return nil
}

// suspendAll returns the CPU time of the hook and the follower, without that of Slurm's commands.
func (b *bench) suspendAll(nodes int) (cpu time.Duration, err error) {
	var running []string
	for n := range nodes {
		running = append(running, fmt.Sprint("node", n+1))
	}
	list := fmt.Sprintf("node[1-%d]", nodes)
	opts := lab.Options{
		Nodes: list, Stuck: list, Conf: []string{"SuspendTimeout=3600"}, Workspace: workspace.Options{Pool: running},
	}
	err = b.inLab(opts, func(l *lab.Lab) error {
		if _, err := l.Slurm(b.ctx, "scontrol", "update", "nodename="+list, "state=power_down_force"); err != nil {
			return err
		}
		poweringDown := func() bool { return strings.Contains(l.Node(b.ctx, running[nodes-1]), "powering_down") }
		if err := b.await("Slurm to power the nodes down", poweringDown); err != nil {
			return err
		}
		hook := l.Command(b.ctx, "slurm-tfe-suspend", list)
		if err := hook.Start(); err != nil {
			return err
		}
		used := map[int]time.Duration{}
		err := b.await("the suspend", func() bool {
			agents := l.Agents("")
			for _, pid := range agents {
				used[pid] = max(used[pid], cpuOf(pid))
			}
			return len(agents) == 0 && len(l.Workspace.PoolVMs()) == 0
		})
		for _, own := range used {
			cpu += own
		}
		return cmp.Or(err, hook.Wait())
	})
	return cpu, err
}

// cpuOf returns the CPU time of all of a process's threads.
func cpuOf(pid int) time.Duration {
	const tick, utime, stime = 10 * time.Millisecond, 13, 14
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat))
	if len(fields) <= stime {
		return 0
	}
	user, _ := strconv.Atoi(fields[utime])
	system, _ := strconv.Atoi(fields[stime])
	return time.Duration(user+system) * tick
}
