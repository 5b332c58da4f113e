package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func TestARequestIsTakenOnlyOnceItsOwnSettingsHaveCome(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		own                 bool
		age, comeIn, waited time.Duration
	}{
		"they follow the request":   {true, 0, time.Second, time.Second},
		"it has none":               {false, 0, never, 0},
		"its command was killed":    {true, 0, never, handoverTimeout},
		"it was killed a while ago": {true, time.Minute, never, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			messages := make(chan []byte, 1)
			f := &follower{store: journal.NewStore(t.TempDir()), pipe: &journal.WakePipe{Messages: messages}}
			f.receive(Handoff{Config: &config.Config{}, Nodes: hostlist.Of("n1")}) // another command's
			r := journal.Request{Request: journal.NewRequest(pool.Resume, time.Now().Add(-c.age)), OwnSettings: c.own}
			r.Nodes = hostlist.Of("n2")
			if err := f.store.Submit(r); err != nil {
				t.Fatal(err)
			}
			handOver := func() { messages <- encode(Handoff{Config: &config.Config{}, Nodes: r.Nodes}) }
			defer time.AfterFunc(c.comeIn, handOver).Stop()

			start, requests := time.Now(), f.waiting()
			if waited := time.Since(start).Round(time.Second); len(requests) != 1 || waited != c.waited {
				t.Errorf("%s: it takes %v after %s", name, requests, waited)
			}
		})
	}
}
