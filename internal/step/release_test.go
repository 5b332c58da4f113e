package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
)

func TestReleaseLastsUntilSlurmShowsTheNodeAsItShouldStay(t *testing.T) {
	advance(t, []row{
		{"in service", Release, given{off}, Done, want{logs(event.Off), inService}},
		{"still drained", Release, given{off, ourDrain}, Release, want{inService}},
		{"held", Release, given{off, ourDrain, onHold}, Done, want{logs(event.Off), inService}},
		{"the cluster is held", Release, given{off, ourDrain, clusterHeld},
			Done, want{logs(event.Off), held, inService}},
		{"its VM is unknown", Release, given{off, ourDrain, clusterHeld, unknownVM},
			Done, want{logs(event.Off), inService}},
		{"held, but down", Release, given{timedOut, onHold}, Release, want{inService}},
		{"kept", Release, given{off, ourDrain, keptFromJobs}, Done, want{logs(event.Off), inService}},
		{"a person's drain", Release, given{off, personsDrain}, Done, want{logs(event.Off), inService}},
		{"one that is yet to be put back", Release, given{off, adminDrain}, Release, nil},
		{"a job that landed is being forced off", Release, given{off, allocated, cause, powerDown, force},
			Release, want{forcedDown}},
		{"up, with no VM", Release, given{ourDrain}, Release, want{forcedDown, gains(powerDown)}},
		{"and already being powered down", Release, given{cause, powerDown, ourDrain}, Release, want{forcedDown}},
	})
}
