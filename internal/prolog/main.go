// Package prolog is a PrologSlurmctld that ends when its job's nodes are up. Slurm starts a job as soon as its
// prolog ends, but looks at other waiting jobs only every 30 seconds.
//
// To end early costs a job no more than those seconds. To fail requeues or kills it, and to hang holds it.
// So whatever goes wrong, the prolog just ends.
package prolog

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// Main waits for the nodes of the job that the environment names. It prints why it has stopped short, if it has.
func Main() {
	debug.SetTraceback("crash") // a fatal error then ends in a signal, which Slurm does not count as a failure
	// Many prologs wait at once, and each would otherwise keep 4 MB of garbage.
	debug.SetGCPercent(10)
	runtime.GOMAXPROCS(1)

	// The signals stay caught until the process has exited, as one could otherwise still end it.
	ctx, _ := signal.NotifyContext(context.Background(),
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if err := supervise(ctx, waitForOwnJob); err != nil {
		fmt.Fprintln(os.Stderr, "slurm-tfe-prolog: not waiting:", err)
	}
}

func waitForOwnJob(ctx context.Context, alive func()) error {
	job, err := ownJob(os.Getenv)
	if err != nil {
		return err
	}
	conf, client, err := findSlurm(os.Getenv)
	if err != nil {
		return err
	}
	shared, err := openFolder(Folder(conf))
	if err != nil {
		return err
	}
	return waiter{job: job, slurm: client, shared: shared, alive: alive}.wait(ctx)
}
