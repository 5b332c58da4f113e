package agent

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

func TestAFollowerThatCrashesSaysSoInItsAnswerAndTheLog(t *testing.T) {
	var log strings.Builder
	f := &follower{store: journal.NewStore(t.TempDir()), log: zerolog.New(&log)} // with no wake pipe, its loop panics
	q, pipe, err := f.store.NewQuestion(journal.Workspace{})
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	f.receive(Handoff{Question: &q})
	defer func() {
		if recover() == nil || len(f.questions) > 0 {
			t.Fatal("it did not crash, or did not answer")
		}
		answer, _ := q.Read(<-pipe.Messages)
		hasStack := strings.Contains(log.String(), "(*follower).loop")
		if !strings.Contains(answer.Failure.Text, "has crashed") || !hasStack {
			t.Errorf("the answer is %+v, and the log has %s", answer, &log)
		}
	}()
	_, _ = f.work(t.Context(), nil)
}
