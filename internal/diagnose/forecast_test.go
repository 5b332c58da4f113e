package diagnose

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

func TestTheExpectedStartIsThatOfTheJobAndNotOfItsNode(t *testing.T) {
	s := newScene()
	s.hasHistory()
	s.builds("node1", "applying")
	s.job("7", cluster.Configuring, "", "node1")
	s.job("8", cluster.Pending, "BeginTime", "").Eligible = minute(30)
	ofNodes := s.why(t, "7", "8").Jobs
	s.record.Waits.Latest = map[hostlist.Kind][]health.Sample{"node": {{Took: 10 * time.Minute}}}
	ofJobs := s.why(t, "7", "8").Jobs
	for i, job := range ofJobs {
		if later := job.Start.At.Sub(ofNodes[i].Start.At); later != time.Minute {
			t.Errorf("job %s starts %v after its node: %+v", job.ID, later, job.Start)
		}
	}
	wantMatch(t, ofJobs[0].Start.Text, "usually takes 10 minutes")
}
