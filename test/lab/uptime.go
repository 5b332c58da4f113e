package lab

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

// bootedAt returns the arguments with which unshare runs a program on a machine that booted at that time.
func (l *Lab) bootedAt(boot time.Time) []string {
	var host syscall.Sysinfo_t
	_ = syscall.Sysinfo(&host) // it fails only for a bad pointer
	// Sysinfo rounds up, and the kernel refuses an uptime below zero.
	offset := int(time.Since(boot).Seconds()) - int(host.Uptime) + 1
	args := []string{"--time", fmt.Sprint("--boottime=", offset), "--kill-child"}
	if l.Opts.User.Uid != "0" { // root needs no user namespace, and its slurmd does not start in one
		args = append(args, "--map-current-user")
	}
	return args
}

func (l *Lab) checkUptime(ctx context.Context) error {
	if !l.Opts.OwnUptime {
		return nil
	}
	if _, err := l.Slurm(ctx, "unshare", append(l.bootedAt(time.Now()), "true")...); err != nil {
		return fmt.Errorf("this lab needs time namespaces, to give each VM its own uptime: %w", err)
	}
	return nil
}
