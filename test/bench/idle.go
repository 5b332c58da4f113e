package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// idleMinutes is how much of an idle hour is measured, in real time.
const idleMinutes = 15

// An idleCluster has nothing to do. Its resource list has a network port for each node.
type idleCluster struct {
	nodes int
	order bool // a standing order keeps one node up
	plain bool // the timer runs the plain method

	requests, writes int // in an hour
}

// The files that both methods write, in the lab.
const (
	idleMetrics = "run/tfe.prom"
	idleLog     = "log/slurm_resume.log"
)

// idle measures what doing nothing costs. All its labs run side by side.
func (b *bench) idle() error {
	const maxRequests, maxWrites, maxWritesWithOrder = 200, 24, 87
	var clusters []*idleCluster
	plain := map[int]*idleCluster{}
	for _, nodes := range []int{500, 5000} {
		plain[nodes] = &idleCluster{nodes: nodes, plain: true}
		clusters = append(clusters, &idleCluster{nodes: nodes}, &idleCluster{nodes: nodes, order: true}, plain[nodes])
	}
	var labs sync.WaitGroup
	errs := make([]error, len(clusters))
	for i, c := range clusters {
		labs.Go(func() { errs[i] = b.leaveIdle(c) })
	}
	labs.Wait()
	for i, c := range clusters {
		if c.plain || errs[i] != nil {
			continue
		}
		name, writes := fmt.Sprintf("an idle hour, %d nodes", c.nodes), maxWrites
		if c.order {
			name, writes = name+", one warm", maxWritesWithOrder
		}
		b.rows = append(b.rows,
			countRow(name+": API requests", c.requests, plain[c.nodes].requests, maxRequests),
			countRow(name+": file writes", c.writes, plain[c.nodes].writes, writes))
	}
	return errors.Join(errs...)
}

func countRow(what string, ours, plain, limit int) row {
	return row{what, strconv.Itoa(ours), strconv.Itoa(plain), strconv.Itoa(limit), ours > limit}
}

func (b *bench) leaveIdle(c *idleCluster) (err error) {
	opts := lab.Options{BinDir: b.bin, Nodes: fmt.Sprintf("node[1-%d]", c.nodes)}
	if c.plain { // it does not pace its requests, and would exceed the API's rate limit
		opts.Workspace.Latency = latency
	}
	l, err := lab.Start(b.ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	settings := map[string]string{"poll_interval": "3s", "log_level": "info", "metrics_file": l.Path(idleMetrics)}
	if c.order {
		settings["warm"] = "[{nodes: node1}]"
	}
	if err := l.Configure(settings); err != nil {
		return err
	}
	reconcile := func() error { return output(l.Command(b.ctx, "slurm-tfe", "reconcile")) }
	if c.plain {
		reconcile = func() error { return plainReconcile(l.Workspace.APIURL(), l.Path(idleMetrics), l.Path(idleLog)) }
	}
	const toSettle = 3
	if _, err := b.runTimer(l, reconcile, toSettle); err != nil {
		return err
	}
	if state := l.Node(b.ctx, "node1"); c.order && !strings.HasPrefix(state, "idle+cloud|") {
		return fmt.Errorf("the warm node is %s", state)
	}
	before := len(l.Workspace.Requests(""))
	writes, err := b.runTimer(l, reconcile, idleMinutes)
	c.requests, c.writes = (len(l.Workspace.Requests(""))-before)*60/idleMinutes, writes*60/idleMinutes
	return err
}

// runTimer runs reconcile each minute, and counts how often a file of slurm-tfe's gets a new time.
func (b *bench) runTimer(l *lab.Lab, reconcile func() error, minutes int) (writes int, err error) {
	times := map[string]time.Time{}
	changed := func() (count int) {
		files, _ := filepath.Glob(l.Path("state/slurm-tfe/[a-z]*.*"))
		for _, file := range append(files, l.Path(idleMetrics), l.Path(idleLog)) {
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.ModTime() != times[file] {
				times[file] = info.ModTime()
				count++
			}
		}
		return count
	}
	changed()
	for range minutes {
		end := time.Now().Add(time.Minute)
		if err := reconcile(); err != nil {
			return 0, err
		}
		for ; time.Now().Before(end) && b.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			writes += changed()
		}
	}
	return writes, nil
}
