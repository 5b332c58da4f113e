package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestRowsThatReadTheSameAreOne(t *testing.T) {
	var status diagnose.Status
	for name, state := range map[hostlist.Name]string{"node1": "idle+cloud+powered_down", "node2": "idle+cloud+powered_down+not_responding"} {
		status.Groups = append(status.Groups, diagnose.Group{Row: diagnose.Row{Phase: pool.PhaseHeld, Slurm: state}, Nodes: hostlist.Of(name)})
		until := time.Unix(int64(len(state)), 0)
		status.Holds = append(status.Holds, diagnose.Hold{Nodes: hostlist.Of(name), HoldTerms: diagnose.HoldTerms{Until: until, Text: "drained"}})
	}
	var page strings.Builder
	if printStatus(&screen{Writer: &page}, status); strings.Count(page.String(), "node[1-2]") != 2 {
		t.Errorf("got:\n%s", &page)
	}
}

func TestAWatchedSuspendTellsWhatItWaitsForAndEndsIfThatWillNotPass(t *testing.T) {
	unsafe, lost := fault.New(fault.UnsafePlan, "a volume would go"), fault.New(fault.Outage, "lost")
	lostSince := func(ago time.Duration) pool.Work {
		return pool.Work{Intent: pool.Intent{Stalled: time.Now().Add(-ago)}, Progress: pool.Progress{LastError: lost, Attempt: pool.Attempt{Lost: 2}}}
	}
	running := func(run pool.Run) pool.State {
		run.Run, run.Sent = terraform.Run{Mark: "m", ID: "run-1"}, time.Now()
		return pool.State{Runs: []pool.Run{run}}
	}
	for name, c := range map[string]struct {
		state pool.State
		work  pool.Work
		want  string // the note, then the failure
	}{
		"scaling has stopped": {pool.State{ClusterHold: &pool.ClusterHold{Cause: unsafe}}, pool.Work{}, `^\|scaling has stopped: a volume would go; the suspend stays pending`},
		"a run is stopped":    {running(pool.Run{Ending: &pool.Ending{Cause: unsafe}}), pool.Work{}, `stopping the run: a volume would go\|$`},
		"an unreadable plan":  {running(pool.Run{Doubt: lost}), pool.Work{}, `^lost\|$`},
		"runs were lost":      {pool.State{}, lostSince(time.Second), `^2 runs .*\|$`},
		"runs stay lost":      {pool.State{}, lostSince(time.Hour), `^\|2 runs .*stays pending`},
	} {
		c.work.Step = pool.Destroy
		s := underWay(c.state, c.work, time.Minute)
		if got := s.note + "|" + s.failure.text; !regexp.MustCompile(c.want).MatchString(got) || s.ended != s.failed() {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}
