package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

// handoverTimeout is how long a follower waits for the one before or after it, or for a command's settings.
const handoverTimeout = 5 * time.Second

// KillFrozen ends a follower that makes no progress. It is quick enough for a hook.
func KillFrozen(store *journal.Store, log zerolog.Logger) {
	if pid := store.Frozen(); pid != 0 {
		kill(store, pid, "made no progress", log)
	}
}

// retire asks the follower, if there is one, to hand over to the service, and kills it if it does not.
func retire(store *journal.Store, log zerolog.Logger) {
	old, found := store.Follower()
	if !found {
		return
	}
	store.Send(encode(Handoff{Retire: true}))
	if !awaitGone(store, old.PID, stopTimeout) {
		kill(store, old.PID, "did not hand over in time", log)
	}
}

// kill uses SIGKILL, which also ends a stopped process. The next follower finds the work in the journal.
func kill(store *journal.Store, pid int, why string, log zerolog.Logger) {
	if journal.IsFollower(pid) {
		err := syscall.Kill(pid, syscall.SIGKILL)
		log.Warn().Err(err).Msgf("the follower (process %d) %s, so a new one replaces it", pid, why)
	}
	if !awaitGone(store, pid, time.Second) {
		log.Error().Str("next", "find it with pgrep -af -- --follower, and end it with kill -KILL").
			Msgf("the follower %s, but cannot be replaced", why)
	}
}

// awaitGone reports whether the process stopped being the follower in time.
func awaitGone(store *journal.Store, pid int, patience time.Duration) bool {
	return await(patience, func() bool {
		now, found := store.Follower()
		return !found || now.PID != 0 && now.PID != pid
	})
}

// handOver gives the next follower the settings and requests that no file holds.
func (f *follower) handOver() {
	f.log.Info().Msg("handing over to a new follower")
	if handoffs := f.handoffs(); len(handoffs) > 0 {
		await(handoverTimeout, func() bool { return f.store.Send(encode(handoffs...)) })
	}
}

// restart makes this process run the program's new file, with its handoffs. It returns if there is none.
func (f *follower) restart(stop context.Context) {
	f.log.Info().Msgf("%s has changed, so the follower restarts", f.program.path)
	signal.Reset(syscall.SIGTERM) // the new program would not know of one that we had caught
	err := setStdin(encode(f.handoffs()...))
	if err == nil {
		await(handoverTimeout, func() bool { // an installer may still be writing the file
			if stop.Err() != nil {
				return true
			}
			err = syscall.Exec(f.program.path, os.Args, os.Environ())
			return false
		})
	}
	if err != nil {
		f.log.Warn().Msgf("the follower ends, because it cannot run %s: %v", f.program.path, err)
	}
}

// setStdin makes the data our standard input. It may hold the token, so it stays in memory.
func setStdin(data []byte) error {
	fd, err := unix.MemfdCreate("handoff", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := unix.Pwrite(fd, data, 0); err != nil {
		return err
	}
	return unix.Dup3(fd, unix.Stdin, 0)
}

// A program is the file that this process runs.
type program struct {
	path string
	file fs.FileInfo // nil if it is not known
}

func ownProgram() program {
	path, _ := os.Executable()
	file, _ := os.Stat("/proc/self/exe")
	return program{path, file}
}

// changed reports whether the path now has another file, or none. Other errors say nothing: it may lie in root's home.
func (p program) changed() bool {
	current, err := os.Stat(p.path)
	return p.file != nil && (errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(current, p.file))
}

// await reports whether done became true in time.
func await(patience time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			return false
		}
	}
	return true
}
