package tfe

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// savedLog returns the output of a real plan, framed as the service frames it.
func savedLog(name string) string {
	return "\x02" + string(must(os.ReadFile("testdata/plans/"+name))) + "\x03"
}

func planIn(content string, counts terraform.Counts) terraform.Plan {
	log := planLog{clean: text.Line}
	plan := log.plan(scanFramed(strings.NewReader(content), log.add), nil)
	plan.Counts, plan.Counted = counts, !log.failed
	return plan
}

func savedRun(build, destroy hostlist.Name) terraform.Run {
	return terraform.Run{Build: hostlist.Of(build), Destroy: hostlist.Of(destroy), Addresses: terraform.Addresses{
		Instance:     `module.openstack.terraform_data.instances["{node}"]`,
		Provisioners: []terraform.Address{"module.openstack.module.provision.terraform_data.deploy_puppetserver_files"},
	}}
}

func TestRealPlansAreJudged(t *testing.T) {
	const (
		safe, unsafe, unreadable = terraform.Safe, terraform.Unsafe, terraform.Unreadable

		module  = "module.openstack.terraform_data."
		volumes = module + `volumes["mgmt1-nfs-home"] would be replaced; ` + module + `volumes["mgmt1-nfs-project"] would be replaced`
	)
	for _, c := range []struct {
		log                  string
		add, change, destroy int
		resume, suspend      hostlist.Name
		protect, strict      terraform.Verdict
		summary              string
	}{
		{"no-changes.jsonl", 0, 0, 0, "node2", "node9", safe, safe, ""},
		{"resume-node1-tainted.jsonl", 1, 0, 1, "node1", "node9", safe, safe, ""},
		{"resume-node1-tainted.jsonl", 1, 0, 1, "node10", "node1", unsafe, unsafe, module + `instances["node1"] would be replaced`},
		{"resume-node2-suspend-node1.jsonl", 2, 0, 2, "node2", "node1", safe, safe, ""},
		{"resume-node2-suspend-node1.jsonl", 2, 0, 2, "node2", "node9", unsafe, unsafe, module + `instances["node1"] would be destroyed`},
		{"resume-node2-updates-a-port.jsonl", 2, 1, 1, "node2", "node9", safe, unsafe, module + `nic["login1"] would be updated`},
		{"resume-node2-replaces-volumes.jsonl", 4, 0, 3, "node2", "node9", unsafe, unsafe, volumes},
		{"resume-node2-replaces-volumes.txt", 4, 0, 3, "node2", "node9", unsafe, unsafe, volumes},
		{"resume-node2-moved-blocks.jsonl", 0, 0, 0, "node2", "node9", unreadable, unreadable, "the plan's log contains an error"},
		{"errored-after-a-summary.jsonl", 7, 0, 0, "node2", "node9", unreadable, unsafe, "the plan's log contains an error"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			plan := planIn(strings.ReplaceAll(savedLog(c.log), "\n", newline), terraform.Counts{Add: c.add, Change: c.change, Destroy: c.destroy})
			protect := terraform.Guard{}.Review(plan, savedRun(c.resume, c.suspend), nil)
			strict := terraform.Guard{Mode: terraform.Strict}.Review(plan, savedRun(c.resume, c.suspend), nil)
			if protect.Verdict != c.protect || strict.Verdict != c.strict || protect.Summary != c.summary || plan.AddsUp() == (c.protect == unreadable) {
				t.Errorf("%s: protect gives %+v, and strict %+v, for %+v", c.log, protect, strict, plan)
			}
		}
	}
}

func TestTextAndJSONGiveTheSameChanges(t *testing.T) {
	want := []terraform.Change{
		{Address: "data.terraform_remote_state.later", Action: terraform.Read},
		{Address: "terraform_data.deposed", Action: terraform.Delete},
		{Address: "terraform_data.forgotten", Action: terraform.Remove},
		{Address: `terraform_data.gone["a \"b\" c.d"]`, Action: terraform.Delete},
		{Address: "terraform_data.imported", Action: terraform.Import},
		{Address: "terraform_data.new", Action: terraform.Move},
		{Address: "terraform_data.script", Action: terraform.Update},
		{Address: "terraform_data.tainted", Action: terraform.Replace},
	}
	for name, drift := range map[string]string{
		"opentofu-every-action.txt":   "  # a.b has been deleted\n  # a.c has changed\n",
		"opentofu-every-action.jsonl": `{"type":"resource_drift","change":{"resource":{"addr":"a.b"},"action":"delete"}}` + "\n",
	} {
		plan := planIn(drift+savedLog(name), terraform.Counts{Add: 1, Change: 1, Destroy: 3})
		slices.SortFunc(plan.Changes, func(a, b terraform.Change) int { return strings.Compare(string(a.Address), string(b.Address)) })
		if diff := cmp.Diff(want, plan.Changes); diff != "" || !plan.AddsUp() {
			t.Errorf("%s: %v, %s", name, plan.Problem, diff)
		}
	}
}

func TestAHeadingThatWeDoNotKnowCountsAsADelete(t *testing.T) {
	plan := planIn("  # disk.home will be recycled\nPlan: 0 to add, 0 to change, 0 to destroy.\n\x03", terraform.Counts{})
	if got := (terraform.Guard{}).Review(plan, savedRun("node1", "node2"), nil); got.Verdict != terraform.Unsafe || !strings.Contains(got.Summary, "recycled") {
		t.Errorf("got %+v", got)
	}
}

// harmfulLogs have one harmful line each, but for the first two.
func harmfulLogs() (logs []string, counts []terraform.Counts) {
	inText := savedLog("resume-node2-replaces-volumes.txt")
	return []string{
			savedLog("resume-node2-replaces-volumes.jsonl"), inText,
			savedLog("resume-node2-suspend-node1.jsonl"), strings.ReplaceAll(inText, "mgmt1-nfs-project", "node2-scratch"),
		}, []terraform.Counts{
			{Add: 4, Destroy: 3}, {Add: 4, Destroy: 3}, {Add: 2, Destroy: 2}, {Add: 4, Destroy: 3},
		}
}

func wantNotSafe(t *testing.T, log string, counts terraform.Counts) {
	t.Helper()
	if got := (terraform.Guard{}).Review(planIn(log, counts), savedRun("node2", "node9"), nil); got.Verdict == terraform.Safe {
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
	if plan := planIn("\x02  # a.b will be crea", terraform.Counts{}); len(plan.Changes) > 0 || plan.Whole {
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
