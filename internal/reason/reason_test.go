package reason_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

const cloudsWords = "Error: git::https://oauth2:hunter2@git.example/m.git (held until Monday)"

var allKinds = []fault.Kind{
	fault.Usage, fault.Settings, fault.Slurm, fault.Outage, fault.Blocked, fault.Stuck, fault.Token, fault.Forbidden,
	fault.Workspace, fault.Paused, fault.UnsafePlan, fault.Capacity, fault.Transient, fault.Credentials,
	fault.Configuration, fault.NotOffered, fault.Exists, fault.Undeletable, fault.Provisioning, fault.Missing,
	fault.Abandoned, fault.OldVM, fault.Timeout, fault.Registration, fault.Unknown, "of a later release",
}

func reasonsOfFailures() []reason.Reason {
	reasons := []reason.Reason{{Cause: fault.New(fault.Capacity, "Quota exceeded. "+cloudsWords)}}
	for _, kind := range allKinds {
		cause := fault.New(kind, cloudsWords).WithNext(cloudsWords)
		reasons = append(reasons, reason.Reason{Cause: cause}, reason.Reason{Cause: cause, Ends: reason.ByHand})
	}
	return reasons
}

func TestTheReasonForAFailureHasNoneOfItsTextAndIsTheSameOnceItIsReadBack(t *testing.T) {
	for _, why := range reasonsOfFailures() {
		text := why.String()
		if back, _ := reason.Parse(text); strings.Contains(text, "Error") || back.String() != text {
			t.Errorf("%s is written as %q, and then as %q", why.Cause.Kind, text, back)
		}
	}
}

func TestWhatSinfoShowsOfAReasonIsItsWholeGistAndNoMore(t *testing.T) {
	order := fault.New(fault.Paused, "alexandra has her reasons")
	for _, why := range append(reasonsOfFailures(), reason.Reason{},
		reason.Reason{Cause: order, Ends: reason.WhenFixed},
		reason.Reason{Cause: order, Ends: reason.WhileKept}, reason.Reason{Cause: order, Ends: reason.WhenIdle}) {
		text := why.String()
		gist, _, _ := strings.Cut(strings.TrimPrefix(text, cluster.ReasonPrefix), ":")
		if shown := text[:20]; strings.TrimRight(shown, ": ") != cluster.ReasonPrefix+gist {
			t.Errorf("sinfo -R shows %q of %q", shown, text)
		}
	}
}

func TestAReasonStartsWithItsGistAndReadsBackAsItWasWritten(t *testing.T) {
	noRoom := fault.New(fault.Capacity, "the cloud has no room for the VM")
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	order, full := fault.New(fault.Usage, "by al: a test"), "no room: "+noRoom.Text
	for text, why := range map[string]reason.Reason{
		"stopping: waiting for its VM to be destroyed": {},
		full: {Cause: noRoom},
		full + " (held until 2030-01-01T12:00:00Z)":         {Cause: noRoom, Until: noon},
		full + " (held until this is fixed)":                {Cause: noRoom, Ends: reason.WhenFixed},
		full + " (held until slurm-tfe recover is run)":     {Cause: noRoom, Ends: reason.ByHand},
		"kept:    by al: a test (held until the keep ends)": {Cause: order, Ends: reason.WhileKept},
		"stopping: by al: a test (held until its jobs end)": {Cause: order, Ends: reason.WhenIdle},

		"paused:  al (held until the pause ends)": {Cause: fault.New(fault.Paused, "al"), Ends: reason.WhenFixed},
		"quota:   the cloud's quota is used up":   {Cause: fault.OverQuota("the cloud's quota is used up")},
		"failed:  an older VM was in the way":     {Cause: fault.New(fault.OldVM, "an older VM was in the way")},
	} {
		text = cluster.ReasonPrefix + text
		back, ours := reason.Parse(text)
		if why.String() != text || !ours || !reflect.DeepEqual(back, why) {
			t.Errorf("%q is written as %q, and read as %+v", text, why, back)
		}
	}
}

func TestAReasonThatAnEarlierReleaseWroteIsOursAndAPersonsIsNot(t *testing.T) {
	for text, want := range map[string]string{
		"waiting for its VM to be destroyed":  "stopping: waiting for its VM to be destroyed",
		"al (held until the pause ends)":      "paused:  al (held until the pause ends)",
		"kept: al (held until the keep ends)": "kept:    al (held until the keep ends)",
		"bad code: " + cloudsWords:            "bad code: the Terraform code has an error",
		"Error: 42 (held until this is fixed)": "failed:  there was an error that an administrator can look up " +
			"(held until this is fixed)",
		"quota: Quota exceeded (held until 2030-01-01T12:00:00Z)": "quota:   the cloud's quota is used up " +
			"(held until 2030-01-01T12:00:00Z)",
	} {
		if got, ours := reason.Parse(cluster.ReasonPrefix + text); !ours || got.String() != cluster.ReasonPrefix+want {
			t.Errorf("%q is read as %q", text, got)
		}
	}
	if why, ours := reason.Parse("bad DIMM (held until this is fixed)"); ours || why.Held() {
		t.Errorf("a person's reason reads as %+v", why)
	}
}

func FuzzParseReason(f *testing.F) {
	f.Add("no quota (held until never)", int64(1))
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		why := reason.Reason{Cause: &fault.Cause{Text: text}, Until: time.Unix(1+int64(uint32(seconds)), 0)}
		if back, ours := reason.Parse(why.String()); !ours || !back.Until.Equal(why.Until) {
			t.Fatalf("%q reads as %+v", why, back)
		}
	})
}
