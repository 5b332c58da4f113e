package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

const (
	// maxAnswerPipes is how many runs of reconcile can wait for the follower at once.
	maxAnswerPipes = 16
	// answerTimeout is how long the follower waits for reconcile to read a long answer.
	answerTimeout = 2 * time.Second
)

// A Question asks the follower to compare Slurm, the pool and the VMs. It and its Answer go through named
// pipes, so they need no disk space, and a cluster with nothing to repair writes no file.
type Question struct {
	ID        pool.RequestID `json:"id"`
	Workspace Workspace      `json:"for"`
	Pipe      int            `json:"pipe"` // the number of the pipe for the answer
}

// An Answer is what the follower saw and did when it compared.
type Answer struct {
	To      pool.RequestID `json:"to"`
	Failure *fault.Cause   `json:"failure,omitempty"` // why it could not compare

	Pool    snapshot.Fact[hostlist.Set] `json:"pool"`
	VMs     snapshot.Fact[hostlist.Set] `json:"vms"`     // in the resource list
	Contact time.Time                   `json:"contact"` // when the API last answered well; zero if it has not

	Events  []event.Event `json:"events,omitempty"`
	Working bool          `json:"working,omitempty"` // there is work in flight
}

func (s *Store) answerPath(pipe int) string {
	return filepath.Join(s.dir, fmt.Sprintf("answer-%d.pipe", pipe))
}

// NewQuestion returns a question, and a pipe for its answer that nobody else reads until it is closed.
// Without a pipe, the question can still be asked.
func (s *Store) NewQuestion(w Workspace) (Question, *WakePipe, error) {
	q := Question{ID: NewRequest(pool.Reconcile, time.Now()).ID, Workspace: w}
	if err := s.Create(); err != nil {
		return q, nil, err
	}
	for n := range maxAnswerPipes {
		switch pipe, err := listenAt(s.answerPath(n)); {
		case err != nil:
			return q, nil, fault.New(fault.Unknown, "cannot open a pipe for the follower's answer: %v", err).
				WithNext("%s", s.repairFor(err))
		case pipe != nil:
			q.Pipe = n
			return q, pipe, nil
		}
	}
	return q, nil, fault.New(fault.Unknown, "%d other runs of reconcile are waiting", maxAnswerPipes).
		WithNext("find them with pgrep -af reconcile, and end them")
}

// Answer sends the answer to whoever asked, if they still wait.
func (s *Store) Answer(q Question, a Answer) {
	a.To = q.ID
	message, _ := json.Marshal(a) // none of its types can fail
	if pipe, err := openPipe(s.answerPath(q.Pipe), os.O_WRONLY); err == nil {
		defer pipe.Close()
		_ = writeLine(pipe, message, answerTimeout) // reconcile tells of an answer that does not come
	}
}

// Read returns the answer in the message, unless that was cut off or is for an earlier question.
func (q Question) Read(message []byte) (a Answer, ok bool) {
	err := json.Unmarshal(message, &a)
	return a, err == nil && a.To == q.ID
}
