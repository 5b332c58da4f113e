package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
)

func TestSlurmIsMadeToPowerANodeDownOnlyWhenThatEndsNoJob(t *testing.T) {
	advance(t, []row{
		{"it is drained first", Destroy, given{powerDown}, Destroy, want{drain}},
		{"then powered down", Destroy, given{powerDown, ourDrain}, Destroy, want{forcedDown}},
		{"no job can start while it boots", Destroy, given{powerDown, poweringUp}, Destroy, want{forcedDown}},
		{"a job has started", Destroy, given{powerDown, ourDrain, busy},
			Retain, want{logs(event.Dropped), undrain, loses(powerDown)}},
		{"on a VM that is going in any case", Destroy, given{powerDown, ourDrain, busy, irreversible},
			Destroy, want{forcedDown}},
		{"a job waits that would end", Destroy, given{powerDown, off, allocated, jobAtStake},
			Destroy, want{loses(powerDown)}},
		{"even if the node has failed before", Destroy, given{powerDown, cause, off, allocated, jobAtStake},
			Destroy, want{loses(powerDown)}},
		{"the jobs are unknown", Destroy, given{powerDown, ourDrain, jobsUnknown}, Destroy, nil},
		{"with --force", Destroy, given{powerDown, force, busy, jobAtStake}, Destroy, want{forcedDown}},
		{"after a failure it is drained first too", Destroy, given{powerDown, cause}, Destroy, want{drain}},
		{"and then taken from a job that waits", Destroy, given{powerDown, cause, ourDrain, jobAtStake},
			Destroy, want{forcedDown, drain, jobLosesIt}},
	})
}

func TestSlurmIsAskedAgainOnlyIfItsPowerDownIsStuck(t *testing.T) {
	advance(t, []row{
		{"it is done", Destroy, given{powerDown, poweringDown}, Destroy, want{drain, gains(closed), loses(powerDown)}},
		{"it is under way", Destroy, given{powerDown, force, downAsked}, Destroy, nil},
		{"a job is completing", Destroy, given{powerDown, downAsked, completing}, Destroy, nil},
		{"and --force was given", Destroy, given{powerDown, force, downAsked, completing}, Destroy, want{forcedDown}},
		{"Slurm would wait for the boot", Destroy, given{powerDown, downAsked, poweringUp}, Destroy, want{forcedDown}},
	})
}

func TestClearingANodeOutForgetsWhatStoodInTheWay(t *testing.T) {
	play(t, (*Node).ClearOut, []row{
		{"it is coming up", Boot, given{poweringUp}, Destroy, want{runLookedAt, gains(powerDown, unregistered)}},
		{"it is going", Destroy, given{failures, delayed, cause, noSlurm, adminDrain, off},
			Destroy, want{loses(adminDrain, cause, delayed, noSlurm)}},
		{"a job has landed", Destroy, given{off, allocated}, Destroy, want{gains(powerDown)}},
		{"a person has drained it", Destroy, given{off, personsDrain}, Destroy, want{gains(override)}},
	})
}

func TestAForcedPowerDownKeepsAnAdministratorsReason(t *testing.T) {
	s := newScene(Destroy, powerDown, personsDrain)
	s.node.Advance()
	if changes := s.slurm.InOrder(); len(changes) != 1 || changes[0].Reason != personsDrain.reason {
		t.Errorf("it sent %+v", changes)
	}
}
