package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestOnlyTheFirstLostRunIsSentAgainAtOnce(t *testing.T) {
	play(t, func(n *Node) { n.RunEnded(Outcome{Result: Lost, Sent: noon}) }, []row{
		{"the first", Build, given{inRun},
			Build, want{retries(fault.Outage), gains(lastError, lost, mayExist, stalled), loses(inRun)}},
		{"the second", Destroy, given{inRun, lost},
			Destroy, want{retries(fault.Outage), gains(delayed, lastError, stalled), loses(inRun)}},
	})
}

func TestARunThatEndsForNoFaultOfTheNodeCostsItNoTry(t *testing.T) {
	runEnds(t, Again, fault.Abandoned, []row{
		{"another's fault", Build, given{inRun}, Build, want{retries(fault.Abandoned), gains(mayExist), loses(inRun)}},
	})
	runEnds(t, Unblamed, fault.Unknown, []row{
		{"nobody's", Destroy, given{inRun},
			Destroy, want{retries(fault.Unknown), gains(delayed, lastError), loses(inRun)}},
	})
	play(t, func(n *Node) { n.RunEnded(Outcome{Result: Joined, Mark: "m", Suspect: Blamed}) }, []row{
		{"it joins another run", Destroy, nil, Destroy, want{gains(blamed, inRun)}},
	})
}
