package step

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
)

func TestKeepLastsUntilTheVMIsInThePool(t *testing.T) {
	advance(t, []row{
		{"it is not", Keep, given{inSync, off, listed}, Keep, want{keptVMNoted, loses(inSync)}},
		{"it is", Keep, given{off, listed, inPool}, Done, want{keptVMNoted, logs(event.Off), inService}},
		{"the list may not show it yet", Keep, given{unregistered, off, listUnknown}, Keep, want{keptVMNoted}},
		{"nor while its run goes on", Keep, given{inAnyBuild, off}, Keep, want{keptVMNoted}},
		{"there is no VM", Keep, given{off, listed, vanished}, Done, want{logs(event.Off), inService}},
		{"the pool cannot be read", Keep, given{off, poolUnknown}, Keep, nil},
		{"the list cannot be read", Keep, given{off, listUnknown}, Keep, nil},
	})
}

func TestKeepPutsOnlyAVMThatExistsInThePool(t *testing.T) {
	wantNeeds(t, Keep, map[string]needRow{"it exists": {given{listed}, Need{InPool: true}}, "it does not": {}})
}
