package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A lockNumber is a number that the follower shows to commands. It is stored as the length of a byte-range lock
// on the wake pipe, so it needs no disk space, ends with the process, and is never seen on another host that shares
// the folder. Each number has its own range of bytes. One that is not set reads as 0.
type lockNumber struct{ start, limit int64 }

// During an upgrade, a new command reads these from the follower that still runs, so never move one.
var (
	pidNumber      = lockNumber{0, 1 << 32}
	restingNumber  = lockNumber{1 << 33, 1 << 32}
	deadlineNumber = lockNumber{1 << 40, 1 << 40} // in Unix seconds
)

// The locks belong to the open file, and not to the process, which may open the pipe again without losing them.
func (n lockNumber) set(pipe *os.File, value int64) error {
	if value > 0 {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: n.start, Len: value}
		if err := unix.FcntlFlock(pipe.Fd(), unix.F_OFD_SETLK, &lock); err != nil {
			return err
		}
	}
	rest := unix.Flock_t{Type: unix.F_UNLCK, Start: n.start + value, Len: n.limit - value}
	return unix.FcntlFlock(pipe.Fd(), unix.F_OFD_SETLK, &rest)
}

func (n lockNumber) read(pipe *os.File) int64 {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: n.start, Len: 1}
	if err := unix.FcntlFlock(pipe.Fd(), unix.F_OFD_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return lock.Len
}

// claim shows this process's id on the pipe. It returns false if another follower's is there.
func (p *WakePipe) claim() bool {
	if err := pidNumber.set(p.file, int64(os.Getpid())); errors.Is(err, unix.EAGAIN) {
		return false
	}
	p.SetDeadline(0)
	return true
}

// longestTurn is how long a turn may take: a long resource list can need minutes.
const longestTurn = 5 * time.Minute

// SetDeadline says that the follower will sleep for at most that long, and then take a turn. If it has not
// set a new deadline by the end of that turn, commands take it to be frozen.
func (p *WakePipe) SetDeadline(sleep time.Duration) {
	_ = deadlineNumber.set(p.file, time.Now().Add(sleep+longestTurn).Unix())
}

// Rest says that the follower does nothing until a message comes. Calling wake ends that.
func (p *WakePipe) Rest() (wake func()) {
	_ = restingNumber.set(p.file, 1)
	return func() { _ = restingNumber.set(p.file, 0) }
}

// A Follower is the process that reads the wake pipe on this host.
type Follower struct {
	PID     int // 0 while it is starting
	Resting bool
	Frozen  bool // it is stopped, or has missed its deadline
}

// Follower returns this host's follower, if there is one and this user may open its pipe.
func (s *Store) Follower() (f Follower, found bool) {
	pipe, err := openPipe(s.pipePath(), os.O_WRONLY) // it fails when nobody listens
	if err != nil {
		return f, false
	}
	defer pipe.Close()
	f = Follower{PID: int(pidNumber.read(pipe)), Resting: restingNumber.read(pipe) > 0}
	deadline := deadlineNumber.read(pipe)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.PID))
	f.Frozen = bytes.Contains(status, []byte("\nState:\tT")) || deadline > 0 && time.Now().Unix() > deadline
	return f, true
}

// Followed reports whether a follower is at work.
func (s *Store) Followed() bool {
	f, found := s.Follower()
	return found && !f.Resting
}

// Frozen returns the process id of a frozen follower, and else 0.
func (s *Store) Frozen() (pid int) {
	if f, _ := s.Follower(); f.Frozen {
		return f.PID
	}
	return 0
}

// FollowerFlag makes any of the four programs the follower, so that each hook
// works when it is the only one installed.
const FollowerFlag = "--follower"

// IsFollower reports whether the process is a follower. An id from a container names some other process here.
func IsFollower(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return bytes.Contains(line, []byte("\x00"+FollowerFlag+"\x00"))
}
