// Package child runs other programs so that none outlives this one.
package child

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Run is cmd.Run for a command with a context, whose end kills the command's own children too.
// The kernel kills the command if this process ends first, even by SIGKILL.
func Run(cmd *exec.Cmd) error {
	// Linux sends the signal when the thread that started the command ends. Go ends a thread when a
	// goroutine exits while locked to it, so no other goroutine may have this one until the command is over.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}
