package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// The follower shows that it is alive through follower.pulse. The file's time is when
// it will next be heard from, and the kernel tells who holds its lock. Neither needs
// disk space, and neither can name a process that has ended.

func (s *Store) pulsePath() string { return filepath.Join(s.dir, "follower.pulse") }

func (p *Post) startPulse(path string) {
	if pulse, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, fileMode); err == nil {
		p.pulse = pulse
		p.Promise(0)
		_ = unix.FcntlFlock(pulse.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
}

// longestStep is how long a step may take: a long resource list can need minutes.
const longestStep = 5 * time.Minute

// Promise says that the follower will sleep for at most that long, then take a step.
func (p *Post) Promise(sleep time.Duration) {
	if p.pulse != nil {
		_ = os.Chtimes(p.pulse.Name(), time.Time{}, time.Now().Add(sleep+longestStep))
	}
}

// Frozen returns the process id of a follower that is stopped, or has broken its
// promise, and else 0. The follower must not call it, as closing the file would free its lock.
func (s *Store) Frozen() (pid int) {
	pulse, err := os.Open(s.pulsePath())
	if err != nil {
		return 0
	}
	defer pulse.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	info, err := pulse.Stat()
	if err != nil || unix.FcntlFlock(pulse.Fd(), unix.F_GETLK, &holder) != nil || holder.Type == unix.F_UNLCK {
		return 0
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", holder.Pid))
	if bytes.Contains(status, []byte("\nState:\tT")) || time.Now().After(info.ModTime()) {
		return int(max(holder.Pid, 0))
	}
	return 0
}
