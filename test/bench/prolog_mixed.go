package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const (
	waves, jobsInWave = 10, 50
	refusedNodes      = "gpu[1-2]"
)

// mixedJobs submits waves of jobs to nodes that are off, and disturbs each wave while it waits.
func (b *bench) mixedJobs(line string) error {
	weights := map[string]int{}
	for i := range 8 {
		weights[fmt.Sprint("node", i+1)] = 2 // so jobs try the refused nodes first
	}
	l, err := lab.Start(b.ctx, lab.Options{
		BinDir: b.bin, Nodes: "node[1-8]," + refusedNodes, CPUs: 8, Weights: weights,
		Conf: []string{
			line, "SuspendTime=2", "PrologFlags=alloc",
			"SchedulerParameters=salloc_wait_nodes,sched_interval=1,bf_interval=1",
		},
		Settings: map[string]string{"poll_interval": "1s", "log_level": "info"},
	})
	if err != nil {
		return err
	}
	for _, name := range []string{"gpu1", "gpu2"} {
		l.Workspace.Fail(workspace.Create(name), workspace.Failure{Message: "No valid host was found"})
	}
	ctx, stopClients := context.WithCancel(b.ctx)
	m := &mix{bench: b, Lab: l, clientCtx: ctx, random: rand.New(rand.NewPCG(1, 2))}
	for wave := 0; wave < waves && err == nil; wave++ {
		err = m.wave(wave)
	}
	log := l.ReadFile("log/slurmctld.log")
	stopClients()
	m.clients.Wait()

	name, missing := fmt.Sprintf("Slurm %s, %d mixed jobs: ", l.Version, m.submitted), len(m.unstarted())
	count := func(words string) string { return fmt.Sprint(strings.Count(log, words)) }
	b.rows = append(b.rows,
		row{name + "cancelled", fmt.Sprint(m.submitted - len(m.expected)), "", "", false},
		row{name + "requeued from a refused node", count("due to failure of node gpu"), "", "", false},
		row{name + "others that never started", fmt.Sprint(missing), "", "0", missing > 0},
		row{name + "starts at a prolog's end", count("prolog_running_decr: Configuration"), "", "", false},
		row{name + "starts at Slurm's tick", count("job_time_limit: Configuration"), "", "", false})
	return errors.Join(err, l.Close())
}

// A mix is jobs of many kinds. Each shows that it has started by making a file of its name.
type mix struct {
	*bench
	*lab.Lab
	random    *rand.Rand
	clientCtx context.Context
	clients   sync.WaitGroup // salloc and srun
	submitted int
	expected  []string // the names of those that were not cancelled
}

func (m *mix) wave(number int) error {
	if err := m.await("the nodes to be off", func() bool {
		states, _ := m.Slurm(m.ctx, "sinfo", "-h", "-N", "-n", "node[1-8]", "-O", "StateComplete:|,Reason:")
		return strings.Count(states, "powered_down") == 8 && strings.Count(states, "|none") == 8
	}); err != nil {
		return err
	}
	_ = m.Command(m.ctx, "slurm-tfe", "recover").Run() // it fails if no refused node is held
	m.VMs.Stick("node[1-8]")
	var plain []string
	for range jobsInWave {
		id, err := m.submit()
		if err != nil {
			return err
		}
		if id != "" {
			plain = append(plain, id)
		}
	}
	if err := m.await("the jobs to get nodes", func() bool {
		states, _ := m.Slurm(m.ctx, "squeue", "-h", "-w", "node[1-8]", "-o", "%T")
		return strings.Count(states, "CONFIGURING") >= jobsInWave/2
	}); err != nil {
		return err
	}
	if err := m.disturb(number, plain); err != nil {
		return err
	}
	m.VMs.Boot("node[1-8]")
	if !lab.Await(m.ctx, 4*time.Minute, func() bool { return len(m.unstarted()) == 0 }) {
		queue, _ := m.Slurm(m.ctx, "squeue", "--states=all", "--name="+strings.Join(m.unstarted(), ","))
		return fmt.Errorf("in wave %d, these jobs did not start: %v\n%s", number, m.unstarted(), queue)
	}
	return nil
}

// submit submits a job of a random kind, and returns its id if it is a plain batch job.
func (m *mix) submit() (id string, err error) {
	m.submitted++
	name := fmt.Sprint("job", m.submitted)
	m.expected = append(m.expected, name)
	script, named := "touch "+m.Path("jobs/"+name), "--job-name="+name
	notRefused := "--exclude=" + refusedNodes // Slurm ends a job that loses its node and cannot be requeued
	client := func(program string, args ...string) {
		args = append([]string{named, notRefused}, append(args, "sh", "-c", script)...)
		m.clients.Go(func() { _ = m.Command(m.clientCtx, program, args...).Run() }) // its file tells the outcome
	}
	switch m.random.IntN(10) {
	case 0:
		client("srun")
	case 1:
		client("salloc", "srun")
	case 2:
		_, err = m.Submit(m.ctx, script, named, notRefused, "--no-requeue")
	case 3:
		_, err = m.Submit(m.ctx, script, named, "--nodes=2")
	case 4:
		_, err = m.Submit(m.ctx, script, named, "--array=7")
	case 5: // heterogeneous
		_, err = m.Submit(m.ctx, script, named, notRefused, ":", notRefused)
	default:
		return m.Submit(m.ctx, script, named)
	}
	return "", err
}

// disturb cancels two of the batch jobs and requeues two. Some waves also get a reconfigure or a restart.
func (m *mix) disturb(wave int, ids []string) error {
	var errs []error
	slurm := func(program string, args ...string) string {
		out, err := m.Slurm(m.ctx, program, args...)
		errs = append(errs, err)
		return out
	}
	waiting := strings.Fields(
		slurm("squeue", "-h", "-t", "CF", "-w", "node[1-8]", "-j", strings.Join(ids, ","), "-o", "%A"))
	for i, id := range waiting[:min(4, len(waiting))] {
		if i%2 == 0 {
			name := slurm("squeue", "-h", "-j", id, "-o", "%j")
			m.expected = slices.DeleteFunc(m.expected, func(other string) bool { return other == name })
			slurm("scancel", id)
		} else {
			slurm("scontrol", "requeue", id)
			_, _ = m.Slurm(m.ctx, "scontrol", "update", "jobid="+id, "starttime=now") // the follower may be first
		}
	}
	switch wave % 5 {
	case 1:
		slurm("scontrol", "reconfigure")
	case 3:
		m.StopSlurmctld()
		errs = append(errs, m.StartSlurmctld(m.ctx))
	}
	return errors.Join(errs...)
}

func (m *mix) unstarted() []string {
	return slices.DeleteFunc(slices.Clone(m.expected), func(name string) bool {
		_, err := os.Stat(m.Path("jobs/" + name))
		return err == nil
	})
}
