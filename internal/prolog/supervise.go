package prolog

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// firstPatience is the most that a job whose nodes are up can lose to a slow disk or a slow command.
	firstPatience = time.Second
	// patience is how long a prolog that knows that its job must wait can go without news.
	patience = 5 * time.Second
)

var errStalled = errors.New("Slurm or its state folder is slow to answer") //nolint:staticcheck // a name

// supervise runs work, and returns when that ends, panics, or does not call alive in time. It then leaves the
// work behind, as no context can interrupt a lock or a hung disk.
func supervise(ctx context.Context, work func(ctx context.Context, alive func()) error) error {
	stalled, ended := time.NewTimer(firstPatience), make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				ended <- fmt.Errorf("a bug: %v", cause)
			}
		}()
		ended <- work(ctx, func() { stalled.Reset(patience) })
	}()
	select {
	case err := <-ended:
		return err
	case <-stalled.C:
		return errStalled
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
