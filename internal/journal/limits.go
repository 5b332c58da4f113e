package journal

import (
	"os"
	"syscall"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

const (
	// While 5,000 nodes start, the journal has 1.4 MB. If each fails with an error of its own, it has 11 MB.
	maxJournal = 128 << 20
	// A request for the longest hostlist, of 200,000 names, has about 8 MB.
	maxRequest = 16 << 20
	// The follower takes at most this many requests and bytes at a time, and a hook adds none past that number.
	maxWaiting, maxWaitingBytes = 10_000, 64 << 20
)

// ErrRequestTooLarge refuses a request that the follower would not read.
var ErrRequestTooLarge = fault.New(fault.Usage, "the request %v of %d MB", safefile.ErrTooLarge, maxRequest>>20).
	WithNext("name fewer nodes at a time")

func (s *Store) journalTooLarge() error {
	return fault.New(fault.Unknown, "the journal %s %v of %d MB", s.Path(), safefile.ErrTooLarge, maxJournal>>20).
		WithNext("move it away; slurm-tfe reconcile then starts a new one, without the orders given by command")
}

// checkBacklog refuses a new request when too many are waiting, as when no follower has run for a long time.
func (s *Store) checkBacklog() error {
	dir, err := os.OpenFile(s.inbox(), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return s.unwritable(err)
	}
	defer dir.Close()
	if names, _ := dir.Readdirnames(maxWaiting); len(names) < maxWaiting {
		return nil
	}
	return fault.New(fault.Unknown, "%s has reached its limit of %d files", s.inbox(), maxWaiting).
		WithNext("slurm-tfe doctor shows why the follower does not take them")
}

// CheckRequests returns an error if a request is too large to be read. It stays, and the others are served.
func (s *Store) CheckRequests() error {
	for id := range s.waitingIDs() {
		if info, err := os.Stat(s.requestPath(id)); err == nil && info.Size() > maxRequest {
			return fault.New(fault.Unknown, "the request %s %v of %d MB, so it is ignored",
				s.requestPath(id), safefile.ErrTooLarge, maxRequest>>20).WithNext("move it away")
		}
	}
	return nil
}
