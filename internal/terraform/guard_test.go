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
	Addresses: Addresses{
		Instance:     `module.c.vm.instances["{node}"]`,
		Provisioners: []Address{"module.c.module.provision.terraform_data.deploy"},
	},
}

func wholePlan(changes ...Change) Plan {
	plan := Plan{Changes: changes, Whole: true, Counted: true}
	plan.Counts = plan.logged()
	return plan
}

func TestOnlyWhatTheRunIsForIsExpected(t *testing.T) {
	type outcome string
	const expected, letThrough, refused outcome = "expected", "let through", "refused"
	extra := []Address{
		`module.dns.record.a["ip.{node}.example"]`, `module.n["{node}"].disk.data`, "module.c.shared.thing",
	}
	for _, c := range []struct {
		action  Action
		address Address
		want    outcome
	}{
		{Create, `module.c.vm.instances["node1"]`, expected},
		{Replace, `module.c.vm.instances["node1"]`, expected},
		{Delete, `module.c.vm.instances["node1"]`, refused},
		{Update, `module.c.vm.instances["node1"]`, expected},
		{Replace, `module.c.vm.instances["gpu1"]`, refused}, // it was not given up
		{Create, `module.c.vm.instances["gpu1"]`, expected},
		{Delete, `module.c.vm.instances["node2"]`, expected},
		{Replace, `module.c.vm.instances["node2"]`, refused},
		{Create, `module.c.vm.instances["node2"]`, letThrough},
		{Remove, `module.c.vm.instances["node2"]`, refused},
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
		{Delete, `module.c.disk.volumes["node2_scratch"]`, refused},
		{Replace, `module.other.vm.bastions["node1"]`, expected},
		{Replace, `module.c.port.instances["node1"]`, expected},
		{Replace, `module.n["node1"].disk.data["gpu1-2"]`, expected},
		{Replace, `module.n["unknown"].disk.data["node1"]`, expected},

		{Update, `module.c.firewall.global`, refused},
		{Update, `module.c.vm.instances["mgmt1"]`, refused},
		{Update, `module.c.disk.volumes["mgmt1-nfs-home"]`, refused},
		{Update, `module.c.port.nic["node4"]`, refused},
		{Update, `module.c.port.nic["node1"]`, expected},
		{Update, `module.c.port.nic["node2"]`, expected},
		{Update, `module.c.port.nic["allowed1"]`, expected},
		{Update, `module.c.disk.tagged["home"]`, expected},
		{Replace, `module.c.disk.tagged["home"]`, refused},
		{Create, `module.c.port.nic["login2"]`, letThrough},
		{Remove, `module.c.disk.volumes["home"]`, refused},
		{Invoke, `module.c.action.power.off["node1"]`, refused},
		{Invoke, `module.c.action.power.off["allowed1"]`, expected},
	} {
		change := Change{c.address, c.action}
		guard := Guard{
			Allow:       []Pattern{"*.key.pair", `*["allowed1"]`, "update:*.tagged"},
			Replaceable: hostlist.Of("node1"), Machines: hostlist.Of("mgmt1", "gpu1-2", "big1", "node3"),
			PoolNodes: hostlist.Of("node4"), Listed: []Address{},
		}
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
			named, mustBeNamed := len(got.Unexpected) == 1 && got.Summary != "", c.want != expected && mode != Off
			if got.Verdict != want || named != mustBeNamed {
				t.Errorf("%s should be %s, but %q gives %+v", change, c.want, mode, got)
			}
		}
	}
}

func TestOnlyANodeThatIsGivenUpAndBuiltAgainMayLoseADeposedObject(t *testing.T) {
	guard := Guard{Replaceable: hostlist.Of("node1", "mgmt1")}
	for name, want := range map[hostlist.Name]Verdict{"node1": Safe, "gpu1": Unsafe, "mgmt1": Unsafe} {
		instance := testRun.Addresses.Instance.For(name)
		for _, action := range []Action{Create, Replace} {
			plan := wholePlan(Change{instance, Delete}, Change{instance, Delete}, Change{instance, action})
			wantEqual(t, "destroyed", plan.Counts.Destroy >= 2, true)
			wantEqual(t, string(name), guard.Review(plan, testRun, nil).Verdict, want)
		}
	}
}

func TestAMachineThatOnlyThePlanNamesStillOwnsItsVolumes(t *testing.T) {
	plan := wholePlan(Change{testRun.Addresses.Instance.For("node2-b"), Update}, Change{`disk.d["node2-b-x"]`, Delete})
	wantEqual(t, "verdict", Guard{}.Review(plan, testRun, nil).Verdict, Unsafe)
}

func TestWhatHasVanishedIsNotCreatedAgainUnlessItIsExpected(t *testing.T) {
	for address, want := range map[Address]Verdict{
		`module.c.disk.volumes["mgmt1-nfs-home"]`: Unsafe,
		`module.c.ip.public["login1"]`:            Unsafe,
		`module.c.vm.instances["mgmt1"]`:          Unsafe,
		`module.c.firewall.global`:                Unsafe,
		`module.c.vm.instances["node1"]`:          Safe,
		`module.c.local_file.allowed`:             Safe,

		`module.c.module.provision.terraform_data.deploy["mgmt1"]`: Safe,
	} {
		guard := Guard{Allow: []Pattern{"*.allowed"}, Machines: hostlist.Of("mgmt1"), PoolNodes: hostlist.Of("node4")}
		plan := wholePlan(Change{address, Create})
		unlisted := guard.Review(plan, testRun, nil)
		wantEqual(t, string(address)+" needs the list", unlisted.NeedsList, want == Unsafe)
		wantEqual(t, string(address)+" without the list", unlisted.Verdict == Unreadable, want == Unsafe)

		drifted := plan
		drifted.Vanished = []Address{address}
		wantEqual(t, string(address)+" by the log", guard.Review(drifted, testRun, nil).Verdict, want)

		guard.Listed = []Address{address}
		wantEqual(t, string(address)+" by the list", guard.Review(plan, testRun, nil).Verdict, want)

		guard.Listed = []Address{"something.else"}
		wantEqual(t, string(address)+" when new", guard.Review(plan, testRun, nil).Verdict, Safe)
	}
}

func TestOnlyTheLogCanTellThatAnotherPoolNodesVolumeHasVanished(t *testing.T) {
	const volume = `module.c.disk.volumes["node4-scratch"]`
	const creates = "  # " + volume + " will be created\nPlan: 1 to add, 0 to change, 0 to destroy.\n"
	guard := Guard{PoolNodes: hostlist.Of("node4"), Listed: []Address{volume}}
	for start, want := range map[string]Verdict{
		"": Safe, driftLine(volume, Delete): Unsafe, volume + ": Refreshing state... [id=1]\n": Unsafe,
	} {
		wantEqual(t, start, guard.Review(planIn(start+creates, Counts{Add: 1}), testRun, nil).Verdict, want)
	}
}

func TestAGuardThatKnowsNoPoolNodesDoesNotAskForTheList(t *testing.T) {
	wantEqual(t, "verdict", Guard{}.Review(wholePlan(Change{"disk.new", Create}), testRun, nil).Verdict, Safe)
}

func TestWhatCannotBeCheckedIsNeverSafe(t *testing.T) {
	build := Change{testRun.Addresses.Instance.For("node1"), Replace}
	once, twice := []Change{build}, []Change{build, build}
	for name, plan := range map[string]Plan{
		"nothing is known":          {},
		"no counts":                 {Whole: true},
		"no log, nothing destroyed": {Counted: true, Counts: Counts{Add: 1}},
		"the log has no end":        {Counted: true, Counts: Counts{1, 0, 1}, Changes: once},
		"a line is missing":         {Counted: true, Whole: true, Counts: Counts{2, 0, 2}, Changes: once},
		"a line is there twice":     {Counted: true, Whole: true, Counts: Counts{2, 0, 2}, Changes: twice},
		"the counts miss a destroy": {Counted: true, Whole: true, Changes: once},
	} {
		for _, mode := range []GuardMode{Protect, Strict} {
			got := Guard{Mode: mode, Replaceable: testRun.Build}.Review(plan, testRun, nil)
			if got.Verdict != Unreadable || got.Summary == "" {
				t.Fatalf("%s, %s: got %+v", name, mode, got)
			}
			if cause := got.Cause(); cause.Kind != fault.Outage || !strings.Contains(cause.Next, "plan_guard: off") {
				t.Errorf("%s, %s: the cause is %+v", name, mode, cause)
			}
		}
	}
}

func TestAPartOfALogIsEnoughToRefuse(t *testing.T) {
	plan := Plan{Changes: []Change{{"disk.home", Delete}}}
	wantEqual(t, "verdict", Guard{}.Review(plan, testRun, nil).Verdict, Unsafe)
}

func TestTheSummaryIsOneShortLineWithTheWorstFirst(t *testing.T) {
	changes := []Change{{"z.home[\"a\nb\x1b[31m\"]", Replace}}
	for i := range 500 {
		changes = append(changes, Change{Address(fmt.Sprintf("a.port[%d]", i)), Update})
	}
	got := Guard{Mode: Strict}.Review(wholePlan(changes...), testRun, nil)
	rest := fmt.Sprintf("; and %d more", len(changes)-strings.Count(got.Summary, "would be"))
	const start = `z.home["a b"] would be replaced; a.port[0] would be updated`
	if !strings.HasPrefix(got.Summary, start) || !strings.HasSuffix(got.Summary, rest) {
		t.Errorf("got %q", got.Summary)
	}
	wantEqual(t, "it fits", len(got.Summary) <= MaxSummary, true)

	long := Guard{}.Review(wholePlan(Change{Address("a." + strings.Repeat("é", 500)), Delete}), testRun, nil)
	wantEqual(t, "a long address leaves room", strings.HasSuffix(long.Summary, "... would be destroyed"), true)
}

func TestAPatternHasNoWildcardButTheStar(t *testing.T) {
	const address = `module.c.aws_eip.ip["login1"]`
	for pattern, want := range map[Pattern]bool{
		address: true, "*": true, "module.c.aws_eip.ip": true, "*.aws_eip.*": true,
		`*["login*"]`: true, "module.*.ip": true,
		"": false, "module.c": false, "aws_eip.ip": false, `*["login2"]`: false, `*["login?"]`: false,
		"x*c*": false, "*.ip*.ip": false, address + `*"]`: false,
	} {
		if pattern.Matches(address) != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
