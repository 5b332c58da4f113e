package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const (
	latency = 50 * time.Millisecond
	runTime = 3 * time.Second
)

// hook returns the command of our resume hook, or of the plain method's.
func (b *bench) hook(l *lab.Lab, plain bool, node string) *exec.Cmd {
	if !plain {
		return l.Command(b.ctx, "slurm-tfe-resume", node)
	}
	api := l.Workspace.APIURL()
	if l.Opts.Proxy {
		api = l.Workspace.ProxyURL()
	}
	self, _ := os.Executable()
	return l.Command(b.ctx, self, "-plain", api, node)
}

// powerUp has Slurm power the nodes up, node1 among them, and waits until it shows that.
func (b *bench) powerUp(l *lab.Lab, nodes string) error {
	if _, err := l.Slurm(b.ctx, "scontrol", "update", "nodename="+nodes, "state=power_up"); err != nil {
		return err
	}
	return b.await("Slurm to power "+nodes, func() bool { return strings.Contains(l.Node(b.ctx, "node1"), "powering_up") })
}

func (b *bench) await(what string, done func() bool) error {
	if !lab.Await(b.ctx, 5*time.Minute, done) {
		return errors.New("waited in vain for " + what)
	}
	return nil
}

func output(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return nil
}

// burst calls the hook for one more node each second, and finds the longest that
// a node waits for its VM.
func (b *bench) burst(nodes int, proxy bool) error {
	var waits [2]float64
	var runs [2]int
	var peak int
	list := fmt.Sprintf("node[1-%d]", nodes)
	for i, plain := range []bool{false, true} {
		opts := lab.Options{Nodes: list, Proxy: proxy, Workspace: workspace.Options{RunTime: runTime, Latency: latency}}
		if err := b.inLab(opts, func(l *lab.Lab) error {
			l.VMs.Stick(list)
			if err := b.powerUp(l, list); err != nil {
				return err
			}
			var hooks sync.WaitGroup
			asked, errs := make([]time.Time, nodes), make([]error, nodes)
			for n := range nodes {
				asked[n] = time.Now()
				hooks.Go(func() { errs[n] = output(b.hook(l, plain, fmt.Sprint("node", n+1))) })
				time.Sleep(time.Second)
			}
			hooks.Wait()
			if err := errors.Join(errs...); err != nil {
				return err
			}
			err := b.await("the VMs", func() bool { return len(l.Workspace.PoolVMs()) == nodes && l.Workspace.Idle() })
			all := l.Workspace.Runs()
			for n, at := range asked {
				target := l.Workspace.Shape().Instance(fmt.Sprint("node", n+1))
				if r := slices.IndexFunc(all, func(r workspace.Run) bool { return slices.Contains(r.Targets, target) }); r >= 0 {
					waits[i] = max(waits[i], all[r].Ended.Sub(at).Seconds()/runTime.Seconds())
				}
			}
			if runs[i] = len(all); !plain {
				peak = busiestSecond(l.Workspace.Requests(""))
			}
			return err
		}); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("burst of %d%s: ", nodes, map[bool]string{true: ", by proxy"}[proxy])
	b.rows = append(b.rows,
		row{name + "longest wait for a VM, in run times", fmt.Sprintf("%.2f", waits[0]), fmt.Sprintf("%.2f", waits[1]), "2.2", waits[0] > 2.2},
		row{name + "runs", strconv.Itoa(runs[0]), strconv.Itoa(runs[1]), "", false},
		row{name + "API requests in the busiest second", strconv.Itoa(peak), "", "well under 30", peak > 20})
	return nil
}

func busiestSecond(requests []workspace.Request) (most int) {
	for i, first := range requests {
		n := 0
		for _, r := range requests[i:] {
			if r.At.Sub(first.At) < time.Second {
				n++
			}
		}
		most = max(most, n)
	}
	return most
}

// A cost is what one call of a hook takes.
type cost struct{ requests, wall, beyondAPI, hookMB, followerMB []float64 }

// hooks calls each hook several times, with warm caches and no follower running,
// in a cluster where all but a few nodes have VMs.
func (b *bench) hooks(nodes int) error {
	const calls = 9
	var running []string
	for n := calls + 2; n <= nodes; n++ {
		running = append(running, fmt.Sprint("node", n))
	}
	var costs [2]cost
	var suspends []float64
	for i, plain := range []bool{false, true} {
		list := fmt.Sprintf("node[1-%d]", nodes)
		opts := lab.Options{Nodes: list, Stuck: list, Conf: []string{"SuspendTimeout=30"}, Workspace: workspace.Options{Pool: running, Latency: latency}}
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
			}
			return nil
		}); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("one resume, %d nodes: ", nodes)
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
	add("API requests until the run is queued", "%.0f", func(c cost) []float64 { return c.requests }, 5)
	if nodes >= 1000 {
		add("time until the hook returns", "%.0f ms", func(c cost) []float64 { return c.wall }, 0)
		add("of that, beyond the API's delay", "%.0f ms", func(c cost) []float64 { return c.beyondAPI }, 100)
		add("peak memory of the hook", "%.0f MB", func(c cost) []float64 { return c.hookMB }, 40)
		add("peak memory of the follower", "%.0f MB", func(c cost) []float64 { return c.followerMB }, 40)
		b.rows = append(b.rows, row{fmt.Sprintf("one suspend, %d nodes: time beyond the API's delay", nodes),
			fmt.Sprintf("%.0f ms", median(suspends)), "", "100 ms", median(suspends) > 100})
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

// heldUp times a hook while the API hangs, and while the pool lock is held.
func (b *bench) heldUp() error {
	const cutOff = 10 * time.Second
	for _, cause := range []string{"the API hangs", "the pool lock is held"} {
		var took [2]time.Duration
		if err := b.inLab(lab.Options{}, func(l *lab.Lab) error {
			if err := b.powerUp(l, "node1"); err != nil {
				return err
			}
			for _, path := range []string{"state/autoscale_tfe_pool.lock", "jobs/plain.lock"} {
				if lock := flock.New(l.Path(path)); strings.Contains(cause, "API") {
					l.Workspace.Inject(workspace.Fault{Hang: true})
				} else if err := lock.Lock(); err != nil {
					return err
				} else {
					defer lock.Close()
				}
			}
			for i, plain := range []bool{false, true} {
				cmd, start := b.hook(l, plain, "node1"), time.Now()
				if err := cmd.Start(); err != nil {
					return err
				}
				timer := time.AfterFunc(cutOff, func() { _ = cmd.Process.Kill() })
				_ = cmd.Wait()
				timer.Stop()
				took[i] = time.Since(start)
			}
			return nil
		}); err != nil {
			return err
		}
		show := func(d time.Duration) string {
			if d >= cutOff {
				return "cut off at " + cutOff.String()
			}
			return fmt.Sprintf("%.1f s", d.Seconds())
		}
		b.rows = append(b.rows, row{"time until the hook returns, while " + cause, show(took[0]), show(took[1]), "5 s", took[0] > 5*time.Second})
	}
	return nil
}
