package terraform

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// savedLog returns the output of a real plan, framed as the service frames it.
func savedLog(name string) string {
	return "\x02" + string(must(os.ReadFile("testdata/"+name))) + "\x03"
}

func planIn(content string, counts Counts) Plan {
	plan := ReadPlan(strings.NewReader(content), text.Line)
	plan.Counts, plan.Counted = counts, true
	return plan
}

func savedRun(build, destroy hostlist.Name) Run {
	return Run{Build: hostlist.Of(build), Destroy: hostlist.Of(destroy), Addresses: Addresses{
		Instance:     `module.openstack.terraform_data.instances["{node}"]`,
		Provisioners: []Address{"module.openstack.module.provision.terraform_data.deploy_puppetserver_files"},
	}}
}

func TestRealPlansAreJudged(t *testing.T) {
	const (
		module  = "module.openstack.terraform_data."
		node1   = module + `instances["node1"] would be `
		volumes = module + `volumes["mgmt1-nfs-home"] would be replaced; ` +
			module + `volumes["mgmt1-nfs-project"] would be replaced`
		port   = module + `nic["login1"] would be updated`
		failed = "the plan's log contains an error"
	)
	for _, c := range []struct {
		log             string
		counts          Counts
		resume, suspend hostlist.Name
		want            Verdict
		summary         string
	}{
		{"no-changes.jsonl", Counts{}, "node2", "node9", Safe, ""},
		{"resume-node1-tainted.jsonl", Counts{1, 0, 1}, "node1", "node9", Safe, ""},
		{"resume-node1-tainted.jsonl", Counts{1, 0, 1}, "node10", "node1", Unsafe, node1 + "replaced"},
		{"resume-node2-suspend-node1.jsonl", Counts{2, 0, 2}, "node2", "node1", Safe, ""},
		{"resume-node2-suspend-node1.jsonl", Counts{2, 0, 2}, "node2", "node9", Unsafe, node1 + "destroyed"},
		{"resume-node2-updates-a-port.jsonl", Counts{2, 1, 1}, "node2", "node9", Unsafe, port},
		{"resume-node2-replaces-volumes.jsonl", Counts{4, 0, 3}, "node2", "node9", Unsafe, volumes},
		{"resume-node2-replaces-volumes.txt", Counts{4, 0, 3}, "node2", "node9", Unsafe, volumes},
		{"resume-node2-moved-blocks.jsonl", Counts{}, "node2", "node9", Unreadable, failed},
		{"errored-after-a-summary.jsonl", Counts{7, 0, 0}, "node2", "node9", Unreadable, failed},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			plan := planIn(strings.ReplaceAll(savedLog("plans/"+c.log), "\n", newline), c.counts)
			got := Guard{Replaceable: hostlist.Of(c.resume)}.Review(plan, savedRun(c.resume, c.suspend), nil)
			wantEqual(t, c.log, got.Verdict, c.want)
			wantEqual(t, c.log, got.Summary, c.summary)
			wantEqual(t, c.log, plan.AddsUp(), c.want != Unreadable)
		}
	}
}

func TestOnlyAnErrorOrAMissingEndSpoilsAPlansLog(t *testing.T) {
	const summary, end = "No changes.\n", "\x03"
	for log, want := range map[string]string{
		"\x02" + summary + end: "",
		summary + end + "\r\n": "",
		summary + `{"@level":"error","type":"policy_diagnostic","diagnostic":{"severity":"error"}}` + "\n" + end: "",
		summary + `{"type":"diagnostic","diagnostic":{"severity":"warning"}}` + "\n" + end:                       "",
		summary + `{"type":"planned_change","change":{"action":"noop"}}` + "\n" + end:                            "",
		summary + `{"type":"new","change":{"action":"delete"}}` + "\n" + `{"type":"new","hook":7}` + "\n" + end:  "",
		summary + "╷\n│ Warning: a check failed\n│ Error: no answer\n╵\n" + end:                                  "",
		summary + "          Error: in a script\n" + end:                                                         "",

		summary + "╷\n│ Warning: a check failed\n╵\n╷\n│ Error: no\n╵\n" + end: "contains an error",
		summary + "Warning: a check failed\n│ Error: no\n" + end:               "contains an error",
		summary + "│ Warning: a check failed\nError: no\n" + end:               "contains an error",
		summary:                     "",
		`{"type":"change_summary"}`: "",
		"No changes":                "cut short",
		summary + `{"type":"planned_change","change":{"action":"remove"}}` + "\n": "cut short",
		summary + driftLine("disk.home", Delete):                                  "cut short",
		summary + end + "\n" + strings.Repeat("x", maxLogLine+1):                  "too large",
		end: "has no summary",
	} {
		plan := planIn(log, Counts{})
		if plan.AddsUp() != (want == "") || !strings.Contains(fmt.Sprint(plan.Problem), want) {
			t.Errorf("%.200q gives %+v, want %q", log, plan, want)
		}
	}
}

func TestALongLineIsRead(t *testing.T) {
	wantEqual(t, "whole", planIn(strings.Repeat("x", maxLogLine-1)+"\nNo changes.\n\x03", Counts{}).Whole, true)
}

func TestAnEndMarkerInTheMiddleOfALineIsNotTheEnd(t *testing.T) {
	log := iotest.OneByteReader(strings.NewReader("No changes.\n\x03 and more"))
	wantEqual(t, "the ending", scan(log, func(event) {}), unmarked)
}

func TestALogWhoseConnectionBreaksIsNotWhole(t *testing.T) {
	log := io.MultiReader(strings.NewReader("No changes.\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	wantEqual(t, "whole", ReadPlan(log, text.Line).Whole, false)
}

func TestAnUnsafePlanIsNeverSafeWhereverItsLogIsCut(t *testing.T) {
	for name, counts := range map[string]Counts{
		"resume-node2-replaces-volumes.jsonl": {4, 0, 3}, "resume-node2-replaces-volumes.txt": {4, 0, 3},
		"resume-node2-updates-a-port.jsonl": {2, 1, 1},
	} {
		log := savedLog("plans/" + name)
		for end := 0; end < len(log); end += 97 {
			review := Guard{}.Review(planIn(log[:end], counts), savedRun("node2", "node9"), nil)
			if review.Verdict == Safe {
				t.Fatalf("%s is safe when it is cut at byte %d", name, end)
			}
		}
	}
}

func TestAPlanWithTooManyChangesIsNotHeld(t *testing.T) {
	const line = `{"type":"planned_change","change":{"action":"read"}}` + "\n"
	plan := planIn(strings.Repeat(line, maxChanges+1)+"No changes.\n\x03", Counts{})
	wantEqual(t, "changes", len(plan.Changes), maxChanges)
	wantEqual(t, "whole", plan.Whole, false)
}

func TestAPlanDestroysTheVMsThatItDeletesOrReplaces(t *testing.T) {
	plan := Plan{Changes: []Change{{vm("n1"), Delete}, {vm("n2"), Replace}, {vm("n3"), Update}, {"disk.n4", Delete}}}
	wantEqual(t, "nodes", fmt.Sprint(plan.Destroys(vm(NodePlaceholder)).Sorted()), "[n1 n2]")
}

func TestTextAndJSONGiveTheSameChanges(t *testing.T) {
	want := []Change{
		{Address: "data.terraform_remote_state.later", Action: Read},
		{Address: "terraform_data.deposed", Action: Delete},
		{Address: "terraform_data.forgotten", Action: Remove},
		{Address: `terraform_data.gone["a \"b\" c.d"]`, Action: Delete},
		{Address: "terraform_data.imported", Action: Import},
		{Address: "terraform_data.new", Action: Move},
		{Address: "terraform_data.script", Action: Update},
		{Address: "terraform_data.tainted", Action: Replace},
	}
	for name, drift := range map[string]string{
		"opentofu-every-action.txt":   "  # a.b has been deleted\n  # a.c has changed\n",
		"opentofu-every-action.jsonl": driftLine("a.b", Delete) + driftLine("a.c", Update),
	} {
		plan := planIn(drift+savedLog("plans/"+name), Counts{Add: 1, Change: 1, Destroy: 3})
		slices.SortFunc(plan.Changes, func(a, b Change) int {
			return strings.Compare(string(a.Address), string(b.Address))
		})
		if diff := cmp.Diff(want, plan.Changes); diff != "" || !plan.AddsUp() {
			t.Errorf("%s: %v, %s", name, plan.Problem, diff)
		}
		wantEqual(t, name, fmt.Sprint(plan.Vanished), "[a.b]")
	}
}

// The lines follow the source of Terraform 1.14. They are not recorded.
func TestAPlanThatInvokesAnActionIsNeverSafe(t *testing.T) {
	const vm, action = `module.openstack.terraform_data.instances["node1"]`, "module.openstack.action.power.off"
	for _, log := range []struct{ change, invocation, summary string }{
		{
			fmt.Sprintf(`{"type":"planned_change","change":{"resource":{"addr":%q},"action":"create"}}`, vm),
			fmt.Sprintf(`{"type":"planned_action_invocation","invocation":{"action_addr":{"addr":%q}}}`, action),
			`{"type":"change_summary","changes":{"add":1,"action_invocation":1,"operation":"plan"}}`,
		},
		{
			"  # " + vm + " will be created",
			"    # Actions to be invoked after this change in order:\n    action \"power\" \"off\" {\n    }",
			"Plan: 1 to add, 0 to change, 0 to destroy. Actions: 1 to invoke.",
		},
	} {
		review := func(g Guard, lines ...string) Review {
			return g.Review(planIn(strings.Join(lines, "\n")+"\n\x03", Counts{Add: 1}), savedRun("node1", "node2"), nil)
		}
		whole := []string{log.change, log.invocation, log.summary}
		wantRefusal(t, review(Guard{}, whole...), "invoke the action off", "review and apply")
		wantEqual(t, "summary", review(Guard{}, whole...).Summary, action+" would be invoked")
		wantEqual(t, "when allowed", review(Guard{Allow: []Pattern{action}}, whole...).Verdict, Safe)
		wantEqual(t, "without its line", review(Guard{}, log.change, log.summary).Verdict, Unreadable)
	}
}

func TestAHeadingThatWeDoNotKnowCountsAsADelete(t *testing.T) {
	plan := planIn("  # disk.home will be recycled\nPlan: 0 to add, 0 to change, 0 to destroy.\n\x03", Counts{})
	got := Guard{}.Review(plan, savedRun("node1", "node2"), nil)
	if got.Verdict != Unsafe || !strings.Contains(got.Summary, "recycled") {
		t.Errorf("got %+v", got)
	}
}

// harmfulLogs have one harmful line each, but for the first two.
func harmfulLogs() (logs []string, counts []Counts) {
	inText := savedLog("plans/resume-node2-replaces-volumes.txt")
	return []string{
			savedLog("plans/resume-node2-replaces-volumes.jsonl"), inText,
			savedLog("plans/resume-node2-suspend-node1.jsonl"),
			strings.ReplaceAll(inText, "mgmt1-nfs-project", "node2-scratch"),
		}, []Counts{
			{Add: 4, Destroy: 3}, {Add: 4, Destroy: 3}, {Add: 2, Destroy: 2}, {Add: 4, Destroy: 3},
		}
}

func wantNotSafe(t *testing.T, log string, counts Counts) {
	t.Helper()
	if got := (Guard{}).Review(planIn(log, counts), savedRun("node2", "node9"), nil); got.Verdict == Safe {
		t.Fatalf("%q is taken as safe", log)
	}
}

func TestALogWithoutAnyOneLineOrItsEndHidesNoHarm(t *testing.T) {
	logs, counts := harmfulLogs()
	for n, log := range logs {
		lines := strings.SplitAfter(log, "\n")
		for i := range lines {
			before := strings.Join(lines[:i], "")
			wantNotSafe(t, before, counts[n])
			wantNotSafe(t, before+"\x03", counts[n])
			wantNotSafe(t, before+strings.Join(lines[i+1:], ""), counts[n])
		}
	}
}

func TestHalfALineIsNotTakenForAChange(t *testing.T) {
	if plan := planIn("\x02  # a.b will be crea", Counts{}); len(plan.Changes) > 0 || plan.Whole {
		t.Errorf("got %+v", plan)
	}
}

// FuzzPlanLog puts any text in place of any part of a harmful plan's log.
func FuzzPlanLog(f *testing.F) {
	logs, counts := harmfulLogs()
	for n := range logs {
		f.Add(uint8(n), uint16(0), uint16(65535), "")
		f.Add(uint8(n), uint16(1500), uint16(300), "\n  # a[\"b.c will be created\n\x03")
		f.Add(uint8(n), uint16(9000), uint16(600), `{"type":"change_summary"}`)
	}
	f.Fuzz(func(t *testing.T, which uint8, start, length uint16, junk string) {
		n := int(which) % len(logs)
		from := int(start) % len(logs[n])
		head, tail := logs[n][:from], logs[n][min(from+int(length), len(logs[n])):]
		damaged := head + junk + tail
		// A log that names the run's own resources more often is another plan, not a damaged one.
		for _, own := range []string{"node2", "node9", "deploy_puppetserver_files"} {
			if strings.Count(damaged, own) > strings.Count(head, own)+strings.Count(tail, own) {
				t.Skip()
			}
		}
		wantNotSafe(t, damaged, counts[n])
	})
}
