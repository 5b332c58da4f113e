package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A cost is what one call of a hook takes.
type cost struct{ requests, wall, beyondAPI, hookMB, followerMB []float64 }

// hooks calls each hook several times, with warm caches and no follower running,
// in a cluster where all but a few nodes have VMs. Slurm's commands are slow to
// read NodeName lines, so it matters whether one line declares the nodes.
func (b *bench) hooks(nodes int, oneLine bool) error {
	const calls = 9
	var running []string
	for n := calls + 2; n <= nodes; n++ {
		running = append(running, fmt.Sprint("node", n))
	}
	var costs [2]cost
	var suspends, sinfos []float64
	for i, plain := range []bool{false, true} {
		list := fmt.Sprintf("node[1-%d]", nodes)
		opts := lab.Options{
			Nodes: list, Stuck: list, OneLine: oneLine, Conf: []string{"SuspendTimeout=30"},
			Workspace: workspace.Options{Pool: running, Latency: latency},
		}
		if err := b.inLab(opts, func(l *lab.Lab) error {
			if err := b.powerUp(l, fmt.Sprintf("node[1-%d]", calls+1)); err != nil {
				return err
			}
			for n := range calls + 1 {
				c := &costs[i]
				if n == 0 { // this one warms the caches
					c = new(cost)
				}
				if err := b.callOnce(l, plain, fmt.Sprint("node", n+1), c); err != nil {
					return err
				}
			}
			if plain || nodes < 1000 {
				return nil
			}
			for n := range calls {
				if err := b.suspendOnce(l, fmt.Sprint("node", n+1), &suspends); err != nil {
					return err
				}
				start := time.Now()
				if _, err := l.Slurm(b.ctx, "sinfo"); err != nil {
					return err
				}
				sinfos = append(sinfos, time.Since(start).Seconds()*1000)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("%d nodes, %s: ", nodes, map[bool]string{true: "in one line", false: "a line each"}[oneLine])
	add := func(what, format string, of func(cost) []float64, limit float64) {
		r := row{what: name + what, ours: fmt.Sprintf(format, median(of(costs[0])))}
		if values := of(costs[1]); len(values) > 0 {
			r.plain = fmt.Sprintf(format, median(values))
		}
		if limit > 0 {
			r.target, r.missed = fmt.Sprintf(format, limit), median(of(costs[0])) > limit
		}
		b.rows = append(b.rows, r)
	}
	add("API requests until a resume's run is queued", "%.0f", func(c cost) []float64 { return c.requests }, 5)
	if nodes >= 1000 {
		add("time until a resume returns", "%.0f ms", func(c cost) []float64 { return c.wall }, 0)
		add("a resume, beyond the API's delay", "%.0f ms", func(c cost) []float64 { return c.beyondAPI }, 100)
		b.rows = append(b.rows,
			row{name + "a suspend, beyond the API's delay", fmt.Sprintf("%.0f ms", median(suspends)), "", "100 ms", median(suspends) > 100},
			row{name + "Slurm's own `sinfo`", fmt.Sprintf("%.0f ms", median(sinfos)), "", "", false})
		add("peak memory of the hook", "%.0f MB", func(c cost) []float64 { return c.hookMB }, 40)
		add("peak memory of the follower", "%.0f MB", func(c cost) []float64 { return c.followerMB }, 40)
	}
	return nil
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// peakMB returns the most memory that a process has had. getrusage would count
// that of its parent too.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if m := peakMemory.FindSubmatch(status); m != nil {
		kb, _ := strconv.ParseFloat(string(m[1]), 64)
		return kb / 1024
	}
	return 0
}

func (b *bench) callOnce(l *lab.Lab, plain bool, node string, c *cost) error {
	before := len(l.Workspace.Requests(""))
	cmd, start := b.hook(l, plain, node), time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	var memory float64
	for waiting := true; waiting; {
		select {
		case err := <-done:
			if waiting = false; err != nil {
				return fmt.Errorf("%s: %w", cmd, err)
			}
		case <-time.After(5 * time.Millisecond):
			memory = max(memory, peakMB(cmd.Process.Pid))
		}
	}
	wall := time.Since(start)
	if err := b.await("the run", func() bool { return slices.Contains(l.Workspace.PoolVMs(), node) && l.Workspace.Idle() }); err != nil {
		return err
	}
	requests := 1 + slices.IndexFunc(l.Workspace.Requests("")[before:], func(r workspace.Request) bool { return r.Line == "POST runs" })
	c.requests, c.hookMB = append(c.requests, float64(requests)), append(c.hookMB, memory)
	c.wall = append(c.wall, wall.Seconds()*1000)
	c.beyondAPI = append(c.beyondAPI, (wall-time.Duration(requests)*latency).Seconds()*1000)
	if plain {
		return nil
	}

	if err := b.await("the follower", func() bool { return strings.Contains(l.Log(), "built: it has its VM nodes="+node+" ") }); err != nil {
		return err
	}
	for _, pid := range l.Agents("--follower") {
		c.followerMB = append(c.followerMB, peakMB(pid))
	}
	return b.stopFollower(l)
}

// stopFollower makes the next call pay for starting one.
func (b *bench) stopFollower(l *lab.Lab) error {
	l.SignalFollower(syscall.SIGTERM)
	return b.await("the follower to exit", func() bool { return len(l.Agents("")) == 0 })
}

func (b *bench) suspendOnce(l *lab.Lab, node string, beyondAPI *[]float64) error {
	if _, err := l.Slurm(b.ctx, "scontrol", "update", "nodename="+node, "state=power_down_force", "reason=bench"); err != nil {
		return err
	}
	if err := b.await("Slurm", func() bool { return strings.Contains(l.Node(b.ctx, node), "powering_down") }); err != nil {
		return err
	}
	before, start := len(l.Workspace.Requests("")), time.Now()
	if err := output(l.Command(b.ctx, "slurm-tfe-suspend", node)); err != nil {
		return err
	}
	wall, requests := time.Since(start), len(l.Workspace.Requests(""))-before
	*beyondAPI = append(*beyondAPI, (wall-time.Duration(requests)*latency).Seconds()*1000)
	if err := b.await("the follower", func() bool { return strings.Contains(l.Log(), "its VM is gone nodes="+node+" ") }); err != nil {
		return err
	}
	return b.stopFollower(l)
}
