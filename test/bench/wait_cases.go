package main

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A waitCase is one way in which jobs come to wait for their nodes.
type waitCase struct {
	name, what string
	nodes      string
	idle       string // the nodes that have run a job before the case begins, and still have their VMs
	play       func(*waitLab) error

	limit     time.Duration // the wait if only runs and boots took time
	allowance time.Duration // over the limit; if zero, the target is the plain method's wait
	oneRun    bool
}

func waitCases(run, boot time.Duration) []waitCase {
	intoSuspend := run / 10 // well within the plan
	duringSuspend := func(node string) func(*waitLab) error {
		return func(l *waitLab) error {
			if err := l.suspend("node1"); err != nil {
				return err
			}
			time.Sleep(intoSuspend)
			return l.sbatch("--nodelist=" + node)
		}
	}
	return []waitCase{{
		name: "one", what: "one job", nodes: "node[1-2]",
		play:  func(l *waitLab) error { return l.sbatch() },
		limit: run + boot, allowance: 10 * time.Second, oneRun: true,
	}, {
		name: "wide", what: "one job of 40 nodes", nodes: "node[1-40]",
		play:  func(l *waitLab) error { return l.sbatch("--nodes=40") },
		limit: run + boot, allowance: 10 * time.Second, oneRun: true,
	}, {
		name: "salloc", what: "an interactive job", nodes: "node[1-2]",
		play:  (*waitLab).salloc,
		limit: run + boot, allowance: 15 * time.Second,
	}, {
		name: "suspend", what: "a job that comes while a suspend's run plans", nodes: "node[1-2]", idle: "node1",
		play:  duringSuspend("node2"),
		limit: run + boot, allowance: 12 * time.Second,
	}, {
		name: "same-node", what: "the same, and it needs that node", nodes: "node[1-2]", idle: "node1",
		play:  duringSuspend("node1"),
		limit: 2*run - intoSuspend + boot,
	}, {
		name: "many", what: "30 jobs in a minute, mean", nodes: "node[1-30]",
		play:  thirtyJobs,
		limit: run*3/2 + boot, allowance: 10 * time.Second,
	}, {
		name: "quota", what: "a job whose quota is filled by idle VMs", nodes: "node[1-2],big[1-2]", idle: "node[1-2]",
		play: func(l *waitLab) error {
			l.Workspace.Edit(func(s *workspace.Settings) { s.Quota = 2 })
			return l.sbatch("--partition=big")
		},
		limit: 3*run + boot, allowance: 20 * time.Second,
	}}
}

func thirtyJobs(l *waitLab) error {
	const jobs = 30
	pace := time.NewTicker(time.Minute / jobs)
	defer pace.Stop()
	for range jobs {
		if err := l.sbatch(); err != nil {
			return err
		}
		<-pace.C
	}
	return nil
}
