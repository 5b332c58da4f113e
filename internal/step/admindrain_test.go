package step

import (
	"testing"
)

func TestAnAdministratorsDrainIsRememberedUntilTheyLiftIt(t *testing.T) {
	play(t, (*Node).RememberAdminDrain, []row{
		{"a drain", Destroy, given{personsDrain}, Destroy, want{gains(adminDrain)}},
		{"a down", Destroy, given{personsDown}, Destroy, want{gains(adminDown)}},
		{"on a node that is off", Destroy, given{off, personsDrain}, Destroy, want{gains(adminSettled)}},
		{"but is to be powered down again", Destroy, given{powerDown, off, personsDrain},
			Destroy, want{gains(adminDrain)}},
		{"overridden", Destroy, given{override, personsDrain}, Destroy, nil},
		{"cleared by a power-down", Destroy, given{adminDrain, poweringDown}, Destroy, nil},
		{"cleared just before one", Destroy, given{adminDrain}, Destroy, nil},
		{"cleared by a timeout", Boot, given{adminDrain, off}, Boot, nil},
		{"of which only its hook tells", Boot, given{adminDrain, superseded}, Boot, nil},
		{"lifted once it is off", Destroy, given{adminSettled, off}, Destroy, want{loses(adminSettled)}},
		{"lifted while it comes up", Boot, given{adminDrain, poweringUp}, Boot, want{loses(adminDrain)}},
	})
}
