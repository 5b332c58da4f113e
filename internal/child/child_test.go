package child

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"
)

// pipe returns the two ends of a pipe. A read fails rather than wait for ever.
func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err == nil {
		err = r.SetReadDeadline(time.Now().Add(30 * time.Second))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// waiter says that it has started, and runs until its input ends.
func waiter(t *testing.T, input, output *os.File) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo started; exec cat")
	cmd.Stdin, cmd.Stdout = input, output
	return cmd
}

func awaitStart(t *testing.T, output io.Reader) {
	t.Helper()
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatalf("the child says %q: %v", line, err)
	}
}

func TestAChildEndsWhenItsParentIsKilled(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		t.Fatal(Run(waiter(t, os.Stdin, os.Stdout)))
	}
	input, _ := pipe(t)
	output, written := pipe(t)
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdin, parent.Stdout = append(os.Environ(), "BE_THE_PARENT=1"), input, written
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	_ = written.Close()
	awaitStart(t, output)
	_ = parent.Process.Kill()
	_ = parent.Wait()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the child still has its output open: %v", err)
	}
}

// Postfix's sendmail has a child, which tries for ever if it cannot write the queue.
func TestTheEndOfTheContextEndsAChildsOwnChildren(t *testing.T) {
	input, _ := pipe(t)
	output, written := pipe(t)
	ctx, cancel := context.WithCancel(t.Context())
	cmd, ended := exec.CommandContext(ctx, "sh", "-c", "(echo started; cat); :"), make(chan error)
	cmd.Stdin, cmd.Stdout = input, written
	go func() { ended <- Run(cmd) }()
	awaitStart(t, output)
	cancel()
	<-ended
	_ = written.Close()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("something still has the output open: %v", err)
	}
}

func TestAChildOutlivesTheThreadsThatGoEnds(t *testing.T) {
	input, keepsItRunning := pipe(t)
	output, written := pipe(t)
	cmd, ended := waiter(t, input, nil), make(chan error)
	// Run then waits for the copy of the output, and not in a system call, which would keep its thread busy.
	cmd.Stdout = struct{ io.Writer }{written}
	go func() { ended <- Run(cmd) }()
	awaitStart(t, output)
	for range 200 {
		var threads sync.WaitGroup
		threads.Go(runtime.LockOSThread)
		threads.Wait()
	}
	_ = keepsItRunning.Close()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
