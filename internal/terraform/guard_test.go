package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

var testRun = Run{
	Build: hostlist.Of("node1", "gpu1", "mgmt1-nfs", "big1-2"), Destroy: hostlist.Of("node2"),
	Addresses: Addresses{Instance: `module.c.vm.instances["{node}"]`, Provisioners: []Address{"module.c.module.provision.terraform_data.deploy"}},
}

func wholePlan(changes ...Change) Plan {
	plan := Plan{Changes: changes, Whole: true, Counted: true}
	plan.Counts = plan.logged()
	return plan
}

func TestOnlyWhatTheRunIsForIsExpected(t *testing.T) {
	type outcome string
	const expected, letThrough, refused outcome = "expected", "let through", "refused"
	extra := []Address{`module.dns.record.a["ip.{node}.example"]`, `module.n["{node}"].disk.data`, "module.c.shared.thing"}
	for _, c := range []struct {
		action  Action
		address Address
		want    outcome
	}{
		{Create, `module.c.vm.instances["node1"]`, expected},
		{Replace, `module.c.vm.instances["node1"]`, expected},
		{Delete, `module.c.vm.instances["node1"]`, refused},
		{Update, `module.c.vm.instances["node1"]`, letThrough},
		{Delete, `module.c.vm.instances["node2"]`, expected},
		{Replace, `module.c.vm.instances["node2"]`, refused},
		{Create, `module.c.vm.instances["node2"]`, letThrough},
		{Remove, `module.c.vm.instances["node2"]`, letThrough},
		{Replace, `module.c.vm.instances["node10"]`, refused},
		{Replace, `module.c.vm.instances["mgmt1"]`, refused},
		{Replace, `module.c.vm.instances["node1-b1"]`, refused},
		{Replace, `module.other.vm.instances["node1"]`, refused},

		{Replace, `module.c.port.nic["node1"]`, expected},
		{Replace, `module.c.disk.volumes["node1-scratch"]`, expected},
		{Delete, `module.c.disk.volumes["node2-scratch-1"]`, expected},
		{Delete, `module.c.module.n["node2"].disk.d[0]`, expected},
		{Delete, `module.c.disk.volumes["node1-scratch"]`, refused},
		{Delete, `module.c.disk.volumes["node20-scratch"]`, refused},
		{Delete, `module.c.disk.volumes["old-node2"]`, refused},
		{Delete, `module.c.disk.volumes["x[\"node2\"]"]`, refused},
		{Delete, `module.c.module.n["node2"].disk.d["home"]`, refused},
		{Delete, `module.c.disk.node2`, refused},
		{Replace, `module.c.disk.volumes["mgmt1-nfs-home"]`, refused}, // mgmt1's, or mgmt1-nfs's
		{Replace, `module.c.port.nic["gpu1-2"]`, refused},
		{Replace, `module.c.disk.volumes["gpu1-2-scratch"]`, refused},
		{Replace, `module.c.port.nic["big1-2"]`, expected},

		{Replace, `module.dns.record.a["ip.node1.example"]`, expected},
		{Delete, `module.dns.record.a["ip.node1.example"]`, refused},
		{Delete, `module.dns.record.a["ip.node3.example"]`, refused},
		{Delete, `module.n["node2"].disk.data["a"]`, expected},
		{Replace, `module.c.shared.thing`, refused},

		{Replace, `module.c.module.provision.terraform_data.deploy["mgmt1"]`, expected},
		{Replace, `module.c.module.provision.terraform_data.deploy_more["mgmt1"]`, refused},
		{Read, `module.c.data.image.latest`, expected},
		{Replace, `module.c.key.pair["a"]`, expected}, // allow_changes
		{Move, `module.c.disk.volumes["home"]`, letThrough},
		{Import, `module.c.disk.volumes["home"]`, letThrough},
		{"shred", `module.c.disk.volumes["home"]`, refused},
		{"shred", `module.c.vm.instances["node1"]`, refused},
		{"", ``, refused},
	} {
		change := Change{c.address, c.action}
		guard := Guard{Allow: []Pattern{"*.key.pair"}, Machines: hostlist.Of("mgmt1", "gpu1-2", "big1", "node3")}
		verdicts := map[GuardMode]Verdict{"": Safe, Protect: Safe, Strict: Safe, Off: Safe}
		if c.want != expected {
			verdicts[Strict] = Unsafe
		}
		if c.want == refused {
			verdicts[""], verdicts[Protect] = Unsafe, Unsafe
		}
		for mode, want := range verdicts {
			guard.Mode = mode
			got := guard.Review(wholePlan(change), testRun, extra)
			if named := len(got.Unexpected) == 1 && got.Summary != ""; got.Verdict != want || named != (c.want != expected && mode != Off) {
				t.Errorf("%s should be %s, but %q gives %+v", change, c.want, mode, got)
			}
		}
	}
}

func TestADeposedObjectMayGoWithTheNodeThatIsBuiltAgain(t *testing.T) {
	node1 := testRun.Addresses.Instance.For("node1")
	if got := (Guard{}).Review(wholePlan(Change{node1, Delete}, Change{node1, Create}), testRun, nil); got.Verdict != Safe {
		t.Errorf("got %+v", got)
	}
}

func TestWhatCannotBeCheckedIsNeverSafe(t *testing.T) {
	build := Change{testRun.Addresses.Instance.For("node1"), Replace}
	for name, c := range map[string]struct {
		plan            Plan
		protect, strict Verdict
	}{
		"nothing is known":          {Plan{}, Unreadable, Unreadable},
		"no counts":                 {Plan{Whole: true}, Unreadable, Unreadable},
		"no log, nothing destroyed": {Plan{Counted: true, Counts: Counts{Add: 2}}, Safe, Unreadable},
		"no log":                    {Plan{Counted: true, Counts: Counts{1, 0, 1}}, Unreadable, Unreadable},
		"the log has no end":        {Plan{Counted: true, Counts: Counts{1, 0, 1}, Changes: []Change{build}}, Unreadable, Unreadable},
		"a line is missing":         {Plan{Counted: true, Whole: true, Counts: Counts{2, 0, 2}, Changes: []Change{build}}, Unreadable, Unreadable},
		"a line is there twice":     {Plan{Counted: true, Whole: true, Counts: Counts{2, 0, 2}, Changes: []Change{build, build}}, Unreadable, Unreadable},
		"the counts miss a destroy": {Plan{Counted: true, Whole: true, Changes: []Change{build}}, Unreadable, Unreadable},
		"a part shows harm":         {Plan{Counted: true, Changes: []Change{{"disk.home", Delete}}}, Unsafe, Unsafe},
	} {
		for mode, want := range map[GuardMode]Verdict{Protect: c.protect, Strict: c.strict} {
			got := Guard{Mode: mode}.Review(c.plan, testRun, nil)
			if got.Verdict != want || got.Summary == "" {
				t.Errorf("%s, %s: got %+v, want %s", name, mode, got, want)
			}
			if cause := got.Cause(); want == Unreadable && (cause.Kind != fault.Outage || !strings.Contains(cause.Next, "plan_guard: off")) {
				t.Errorf("%s, %s: the cause is %+v", name, mode, cause)
			}
		}
	}
}

func TestTheSummaryIsOneShortLineWithTheWorstFirst(t *testing.T) {
	changes := []Change{{"z.home[\"a\nb\x1b[31m\"]", Replace}}
	for i := range 500 {
		changes = append(changes, Change{Address(fmt.Sprintf("a.port[%d]", i)), Update})
	}
	got := Guard{Mode: Strict}.Review(wholePlan(changes...), testRun, nil)
	rest := fmt.Sprintf("; and %d more", len(changes)-strings.Count(got.Summary, "would be"))
	if len(got.Summary) > MaxSummary || !strings.HasPrefix(got.Summary, `z.home["a b"] would be replaced; a.port[0] would be updated`) ||
		!strings.HasSuffix(got.Summary, rest) || got.Cause().Kind != fault.UnsafePlan {
		t.Errorf("got %q", got.Summary)
	}
}

func TestAPatternHasNoWildcardButTheStar(t *testing.T) {
	const address = `module.c.aws_eip.ip["login1"]`
	for pattern, want := range map[Pattern]bool{
		address: true, "*": true, "module.c.aws_eip.ip": true, "*.aws_eip.*": true, `*["login*"]`: true, "module.*.ip": true,
		"": false, "module.c": false, "aws_eip.ip": false, `*["login2"]`: false, `*["login?"]`: false, "*.ip*.ip": false, address + `*"]`: false,
	} {
		if pattern.Matches(address) != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
