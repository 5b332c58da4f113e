package journal

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

func (s *Store) inbox() string { return filepath.Join(s.dir, "requests") }

func (s *Store) requestPath(id pool.RequestID) string {
	return filepath.Join(s.inbox(), string(id)+".json")
}

// Request is a request in the folder, with the workspace that it is for. An
// earlier release names none.
type Request struct {
	pool.Request
	Workspace Workspace `json:"for,omitzero"`
	// OwnSettings is set if its command goes on to send the follower settings that no file holds.
	OwnSettings bool `json:"own_settings,omitempty"`
}

// NewRequest returns a request with its id and time.
func NewRequest(verb pool.Verb, now time.Time) pool.Request {
	return pool.Request{ID: pool.RequestID(fmt.Sprintf("%019d-%.6s", now.UnixNano(), rand.Text())), Verb: verb, At: now}
}

// Submit leaves a request for the follower. It takes no lock, so nothing that
// the follower waits for can hold a hook up.
func (s *Store) Submit(r Request) error {
	data, err := json.Marshal(r)
	if len(data) > maxRequest {
		return ErrRequestTooLarge
	}
	if err := cmp.Or(err, s.Create(), s.checkBacklog()); err != nil {
		return err
	}
	if err := safefile.WritePrivate(s.requestPath(r.ID), data); err != nil {
		return s.unwritable(err)
	}
	return nil
}

// Waiting reports whether the follower has yet to take the request.
func (s *Store) Waiting(id pool.RequestID) bool {
	_, err := os.Lstat(s.requestPath(id))
	return err == nil
}

// waitingIDs yields the ids of the files in the folder, oldest first.
func (s *Store) waitingIDs() iter.Seq[pool.RequestID] {
	entries, _ := os.ReadDir(s.inbox()) // with no folder, nothing waits
	return func(yield func(pool.RequestID) bool) {
		for _, entry := range entries {
			name, isRequest := strings.CutSuffix(entry.Name(), ".json")
			if isRequest && !strings.HasPrefix(name, ".") && !yield(pool.RequestID(name)) {
				return
			}
		}
	}
}

// Requests returns the requests that wait, oldest first, and the ids of those that are
// damaged. Of very many, it returns the first, and the rest once those are removed.
func (s *Store) Requests() (requests []Request, damaged []pool.RequestID) {
	size := 0
	for id := range s.waitingIDs() {
		if len(requests)+len(damaged) >= maxWaiting || size >= maxWaitingBytes {
			break
		}
		data, err := safefile.ReadFile(s.requestPath(id), maxRequest)
		if err != nil {
			continue // it has been taken, the error may pass, or CheckRequests reports it
		}
		size += len(data)
		var r Request
		err = json.Unmarshal(data, &r)
		if err != nil || r.ID != id || r.Check() != nil {
			damaged = append(damaged, id)
		} else {
			requests = append(requests, r)
		}
	}
	return requests, damaged
}

// Pending returns the requests that wait, whatever workspace they are for.
func (s *Store) Pending() (pending []pool.Request) {
	requests, _ := s.Requests()
	for _, r := range requests {
		pending = append(pending, r.Request)
	}
	return pending
}

// Remove deletes a request's file, and reports whether it is gone.
func (s *Store) Remove(id pool.RequestID) bool {
	err := os.Remove(s.requestPath(id))
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
