package hooks

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

func TestAWrapperIsFollowedToTheHook(t *testing.T) {
	dir := t.TempDir()
	scriptfile.Write(t, dir+"/env.secrets", "export TFE_TOKEN=abc\n")
	scriptfile.Write(t, dir+"/inner", "#!/bin/sh\nslurm-tfe-resume \"$@\"\n")
	scriptfile.Write(t, dir+"/slurm_resume", "#!/opt/env/bin/python3\nfrom slurm_autoscale_tfe import resume\n")
	const bash = "#!/bin/bash\n"
	for script, want := range map[string]reach{
		bash + "{\nsource DIR/env.secrets\nslurm-tfe-resume $@\n} &>> /var/log/x": callsHook,
		bash + `exec "$(dirname "$0")/slurm-tfe-resume" "$1"`:                     callsHook,
		bash + "hook=slurm-tfe-resume\nif true; then timeout 60 $hook \"$@\"; fi": callsHook,
		"#!/usr/bin/env sh\nexec DIR/inner \"$@\"":                                callsHook,
		"#!/usr/bin/python3\nos.execvp('slurm-tfe-resume', sys.argv)":             callsHook,

		bash + "# slurm-tfe-resume \"$@\"\nexit 0":                                neverCallsHook,
		bash + "echo \"$(date)\" slurm-tfe-resume $@ >> /var/log/x":               neverCallsHook,
		bash + "/no/such/slurm-tfe-resume \"$@\"":                                 neverCallsHook,
		bash + ". DIR/env.secrets\nexport PATH=$PATH:/x\nDIR/slurm_resume \"$@\"": neverCallsHook,

		bash + "slurm-tfe-resume":             mayCallHook,
		bash + "slurm-tfe-resume-fail \"$@\"": mayCallHook,
		bash + "$HOOK \"$@\"":                 mayCallHook,
		bash + "DIR/wrapper \"$@\"":           mayCallHook, // itself
		bash + "if then":                      mayCallHook,
		"#!/usr/bin/perl\n# slurm-tfe-resume": mayCallHook,
	} {
		path := scriptfile.Write(t, dir+"/wrapper", strings.ReplaceAll(script, "DIR", dir))
		if got := traceProgram(path, "slurm-tfe-resume"); got.reach != want {
			t.Errorf("%q: got %+v, want %d", script, got, want)
		}
	}
}
