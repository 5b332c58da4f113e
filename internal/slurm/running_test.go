package slurm

import (
	"strings"
	"testing"
	"time"
)

func TestWhatSlurmctld2605RunsWith(t *testing.T) {
	out := sample(t, "scontrol-show-config.txt")
	want := Running{
		Version: "26.05.3", Release: 2605, IdleOnNodeSuspend: true, PrologTimeout: 65534 * time.Second,
		ResumeProgram: "/srv/lab/resume", SuspendProgram: "/srv/lab/suspend", ResumeFailProgram: "/srv/lab/fail",
	}
	if got, err := readConfig(strings.NewReader(out)).running(); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}

	edited := strings.NewReplacer(
		"= Match", "= Different Ours=0x72e31e83 Slurmctld=0x263790d7",
		"= 0 nodes/min", "= 20 nodes/min",
		"/srv/lab/fail", "(null)",
		"SuspendExcStates        = (null)", "SuspendExcStates        = DOWN,DRAIN",
		"bf_interval=1", "bf_interval=1,requeue_on_resume_failure",
		"PrologEpilogTimeout     = 65534", "PrologTimeout = 90",
	).Replace(out)
	want.Stale, want.ResumeRate, want.ResumeFailProgram = true, 20, ""
	want.KeepsDrainedNodesUp, want.RequeueOnResumeFailure = true, true
	want.PrologTimeout = 90 * time.Second
	if got, err := readConfig(strings.NewReader(edited)).running(); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}

	for _, unusable := range []string{"", strings.Replace(out, "HASH_VAL", "OTHER", 1)} {
		if got, err := readConfig(strings.NewReader(unusable)).running(); err == nil {
			t.Errorf("output with no checksum gives %+v", got)
		}
	}
}
