package runs

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

var errQuota = fault.New(fault.Capacity, "no quota")

// clues has the words in which the tests give the evidence about n1. Any other word is the run's status.
var clues = map[string]func(*evidence){
	"noLog":       func(e *evidence) { e.log = snapshot.Learn(terraform.Report{}, fault.New(fault.Forbidden, "no")) },
	"emptyLog":    logs(terraform.Report{}),
	"halfLog":     logs(terraform.Report{Partial: true}),
	"created":     logs(terraform.Report{Created: hostlist.Of("n1")}),
	"deleted":     logs(terraform.Report{Destroyed: hostlist.Of("n1")}),
	"vanished":    logs(terraform.Report{Vanished: hostlist.Of("n1")}),
	"blamed":      logs(terraform.Report{Failed: map[hostlist.Name]*fault.Cause{"n1": errQuota}}),
	"otherBlamed": logs(terraform.Report{Failed: map[hostlist.Name]*fault.Cause{"n2": errQuota}}),
	"noSSH":       logs(terraform.Report{Provisioner: fault.New(fault.Credentials, "no SSH")}),
	"badCode": func(e *evidence) {
		e.log.Asked, e.log.Value.Other = true, fault.New(fault.Configuration, "bad code")
	},

	"listed":    lists(terraform.Inventory{Addresses: addresses, VMs: hostlist.Of("n1")}),
	"unlisted":  lists(terraform.Inventory{Addresses: addresses}),
	"moved":     lists(terraform.Inventory{Addresses: terraform.Addresses{Instance: "other"}}),
	"noList":    func(e *evidence) { e.list = snapshot.Learn(terraform.Inventory{}, fault.New(fault.Outage, "503")) },
	"asVersion": func(e *evidence) { e.list.Value.Versions = map[hostlist.Name]terraform.StateVersion{"n1": "sv-2"} },

	"vanishedBefore": func(e *evidence) { e.vanished = hostlist.Of("n1") },

	"soon":      func(e *evidence) { e.polls = 1 },
	"late":      func(e *evidence) { e.polls = snapshot.ListLag },
	"waited":    func(e *evidence) { e.run.Waited = true },
	"unwanted":  func(e *evidence) { e.run.Ending = &Ending{Why: Unwanted, Cause: errQuota} },
	"refused":   func(e *evidence) { e.run.Ending = &Ending{Why: Refusing, Cause: errQuota} },
	"hanging":   func(e *evidence) { e.run.Ending = &Ending{Why: Hanging, Cause: errQuota} },
	"hung":      func(e *evidence) { e.run.Hung = hostlist.Of("n1") },
	"otherHung": func(e *evidence) { e.run.Hung = hostlist.Of("n2") },
	"noChanges": func(e *evidence) { e.run.Status = terraform.NoChanges },
}

// earlier has the words for what earlier runs did for n1, as the journal stores that.
var earlier = map[string]string{
	"mayExist":     `,"rerun":true`,
	"failedBefore": `,"tries":1`,
	"builtBefore":  `,"built":"2030-01-01T12:00:00Z"`,
	"sameVersion":  `,"version":"sv-2"`,
	"otherVersion": `,"version":"sv-1"`,
}

func logs(r terraform.Report) func(*evidence) {
	return func(e *evidence) { e.log = snapshot.Learn(r, nil) }
}

func lists(i terraform.Inventory) func(*evidence) {
	return func(e *evidence) { e.list = snapshot.Learn(i, nil) }
}

type verdict struct {
	result step.Result
	cause  fault.Kind
}

func wantVerdicts(t *testing.T, judge func(evidence, step.Progress) step.Outcome, verdicts map[verdict][]string) {
	t.Helper()
	for want, cases := range verdicts {
		for _, words := range cases {
			e, before := evidenceOf(t, words)
			o := judge(e, before)
			if got := (verdict{o.Result, cmp.Or(o.Cause, &fault.Cause{}).Kind}); got != want {
				t.Errorf("%s: got %v, want %v", words, got, want)
			}
		}
	}
}

func evidenceOf(t *testing.T, words string) (evidence, step.Progress) {
	e := evidence{run: Run{Run: terraform.Run{Addresses: addresses}}}
	stored := []string{`{"goal":"up","step":"build"`}
	for word := range strings.FieldsSeq(words) {
		switch {
		case clues[word] != nil:
			clues[word](&e)
		case earlier[word] != "":
			stored = append(stored, earlier[word])
		case terraform.Status(word).Final():
			e.run.Status = terraform.Status(word)
		default:
			t.Fatalf("unknown word %q", word)
		}
	}
	var w step.Work
	if err := json.Unmarshal([]byte(strings.Join(stored, "")+"}"), &w); err != nil {
		t.Fatal(err)
	}
	return e, w.Progress
}

func ofBuild(e evidence, before step.Progress) step.Outcome { return e.ofBuild("n1", before, false) }

func TestTheOutcomeOfABuildFollowsFromItsLogAndTheResourceList(t *testing.T) {
	wantVerdicts(t, ofBuild, map[verdict][]string{
		{step.Succeeded, ""}: {
			"applied created",
			"errored created",
			"applied noLog listed",
			"applied noLog noList late", // ResumeTimeout covers the doubt
			"noChanges listed mayExist",
			"noChanges listed waited",
			"discarded listed builtBefore",
			"errored emptyLog listed mayExist",
			"errored emptyLog listed builtBefore",
			"errored emptyLog unlisted builtBefore", // the list lags
			"errored halfLog listed otherVersion asVersion",
		},
		{step.Undecided, ""}: {
			"applied noLog",
			"applied noLog unlisted soon",
			"applied noLog noList soon",
			"applied halfLog unlisted",
			"applied emptyLog noList late",
			"applied emptyLog unlisted waited",
			"applied emptyLog unlisted mayExist",
			"errored noLog noList late",
			"errored noLog unlisted soon",
			"errored noLog listed asVersion sameVersion",
		},
		{step.ProbablyDone, fault.Unknown}: {
			"errored noLog listed asVersion",
			"errored noLog listed asVersion sameVersion builtBefore soon",
			"errored noLog listed otherVersion soon",
		},
		{step.Unchanged, ""}: {"noChanges listed", "applied emptyLog listed"},
		{step.Unblamed, fault.Configuration}: {
			"errored badCode unlisted",
			"errored badCode noList",
			"errored otherBlamed badCode unlisted",
			"errored badCode listed",
			"errored badCode listed mayExist failedBefore",
			"errored badCode listed mayExist vanishedBefore",
		},
		{step.Unblamed, fault.Unknown}:   {"errored noLog unlisted late builtBefore"},
		{step.Failed, fault.Capacity}:    {"errored blamed listed"},
		{step.Failed, fault.Credentials}: {"errored noSSH unlisted"},
		{step.Failed, fault.Unknown}:     {"errored noLog listed asVersion otherVersion builtBefore"},
		{step.Failed, fault.Transient}:   {"errored otherBlamed unlisted", "noChanges moved"},
		{step.Failed, fault.Missing}: {"applied noLog unlisted late", "applied emptyLog unlisted",
			"noChanges unlisted"},
		{step.Failed, fault.Abandoned}: {
			"discarded unlisted",
			"discarded listed",
			"discarded listed builtBefore sameVersion",
		},
	})
}

func TestTheOutcomeOfADestroyFollowsFromItsLogAndTheResourceList(t *testing.T) {
	ofDestroy := func(e evidence, _ step.Progress) step.Outcome { return e.ofDestroy("n1") }
	wantVerdicts(t, ofDestroy, map[verdict][]string{
		{step.Succeeded, ""}: {"errored deleted listed"},
		{step.Absent, ""}:    {"noChanges unlisted", "errored badCode unlisted late"},
		{step.Undecided, ""}: {
			"applied noLog listed soon",
			"noChanges emptyLog listed soon",
			"errored noLog listed",
			"discarded unlisted soon", // a new VM may not be listed yet
		},
		{step.Unchanged, ""}:                 {"applied emptyLog listed late"},
		{step.Vanished, ""}:                  {"noChanges vanished"},
		{step.Vanished, fault.Unknown}:       {"noChanges emptyLog listed late"},
		{step.Unblamed, fault.Configuration}: {"errored badCode listed"},
		{step.Unblamed, fault.Unknown}:       {"errored noLog listed soon"},
		{step.Failed, fault.Capacity}:        {"errored blamed"},
		{step.Failed, fault.Transient}:       {"noChanges moved"},
	})
}

func TestARunThatWeEndFailsOnlyTheNodesThatItWasEndedFor(t *testing.T) {
	wantVerdicts(t, ofBuild, map[verdict][]string{
		{step.Again, fault.Capacity}:  {"discarded unwanted", "canceled hanging otherHung"},
		{step.Failed, fault.Capacity}: {"discarded refused otherHung", "canceled hanging hung", "canceled hanging"},
		// it went on all the same
		{step.Succeeded, ""}: {"applied created refused", "errored created refused"},
	})
}

func TestARunThatAPolicyEndedIsNotSaidToBeDiscarded(t *testing.T) {
	var e evidence
	e.run.ID, e.run.Status = "run-1", terraform.PolicyFailed
	if got := e.cause(); got.Text != "a policy ended run run-1" || got.Kind != fault.Abandoned {
		t.Errorf("got %+v", got)
	}
}

var addresses = terraform.Addresses{
	Instance: `vm.instances["{node}"]`, Provisioners: []terraform.Address{"provision.files"},
}
