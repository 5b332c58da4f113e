package pool

import (
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// An audited is a sound plan that destroys old1 and builds new1, with all that it is audited against.
type audited struct {
	plan   Plan
	before State
	seen   Snapshot
	policy Policy
}

func soundPlan() *audited {
	run := terraform.Run{Build: hostlist.Of("new1"), Destroy: hostlist.Of("old1"), Addresses: addresses}
	return &audited{
		plan: Plan{
			State: State{Work: map[hostlist.Name]Work{"old1": {Progress: Progress{Step: Destroy}}, "new1": {Progress: Progress{Step: Build}}}},
			Pool:  Change{Old: hostlist.Of("old1", "theirs1"), New: hostlist.Of("new1", "theirs1")},
			Run:   &NewRun{Run: run, Targets: Policy{}.targets(run)},
		},
		seen: Snapshot{
			Nodes: Learn(cluster.Nodes{"old1": {Flags: cluster.PoweredDown | cluster.Drain, Reason: Reason{}.String()}, "new1": {Flags: cluster.PoweringUp}}, nil),
			Jobs:  Learn([]cluster.Job{}, nil), Pool: Learn(hostlist.Of("old1", "theirs1"), nil),
		},
	}
}

func (a *audited) old(n cluster.Node) { a.seen.Nodes.Value["old1"] = n }

func (a *audited) ask(intent Intent) {
	a.plan.State.Work["old1"] = Work{Intent: intent, Progress: Progress{Step: Destroy}}
}

func (a *audited) job() {
	a.seen.Jobs.Value = []cluster.Job{{State: "SUSPENDED", Nodes: hostlist.Of("old1")}}
}

func (a *audited) change(update cluster.Update, reason string) {
	a.old(cluster.Node{Flags: cluster.PoweredDown | cluster.Drain, Reason: "bad DIMM"})
	a.plan.Nodes = []NodeChange{{update, hostlist.Of("old1"), reason}}
}

func TestTheAuditLeavesOutWhatBreaksARuleAndLetsTheRestGoOn(t *testing.T) {
	const whole, withoutOld, withoutNew = "resume new1, suspend old1", "resume new1", "suspend old1"
	for name, test := range map[string]struct {
		spoil func(*audited)
		want  Refusal
		run   string
	}{
		"nothing wrong":          {func(*audited) {}, Refusal{}, whole},
		"a stray target":         {func(a *audited) { a.plan.Run.Targets[0] = addresses.Instance.For("mgmt1") }, Refusal{"", StrayTarget}, ""},
		"a static node":          {func(a *audited) { a.policy.Excluded = hostlist.Of("new1", "old1") }, Refusal{"new1", NotPoolNode}, withoutNew},
		"not a node":             {func(a *audited) { delete(a.seen.Nodes.Value, "new1") }, Refusal{"new1", NotPoolNode}, withoutNew},
		"a job":                  {(*audited).job, Refusal{"old1", DestroysInUse}, withoutOld},
		"unknown jobs":           {func(a *audited) { a.seen.Jobs.Err = fault.New(fault.Slurm, "silent") }, Refusal{"old1", DestroysInUse}, withoutOld},
		"rebooting":              {func(a *audited) { a.old(cluster.Node{Flags: cluster.Down | cluster.Rebooting}) }, Refusal{"old1", DestroysInUse}, withoutOld},
		"not drained":            {func(a *audited) { a.old(cluster.Node{Flags: cluster.PoweringDown}) }, Refusal{"old1", DestroysOpen}, withoutOld},
		"undrained in this step": {func(a *audited) { a.plan.Nodes = []NodeChange{{cluster.SetIdle, hostlist.Of("old1"), ""}} }, Refusal{"old1", DestroysOpen}, withoutOld},
		"a pause":                {func(a *audited) { a.plan.State.Orders = []Order{{Kind: PauseOrder}} }, Refusal{"", RunInPause}, ""},
		"kept":                   {func(a *audited) { a.policy.Keep = hostlist.Of("old1") }, Refusal{"old1", DestroysKept}, withoutOld},
		"--no-slurm":             {func(a *audited) { a.ask(Intent{NoSlurm: true}); a.old(cluster.Node{}) }, Refusal{}, whole},
		"--no-slurm and a job":   {func(a *audited) { a.ask(Intent{NoSlurm: true}); a.job() }, Refusal{"old1", DestroysInUse}, withoutOld},
		"and --force":            {func(a *audited) { a.ask(Intent{NoSlurm: true, Force: true}); a.job() }, Refusal{}, whole},
		"another's name":         {func(a *audited) { a.plan.Pool.New = hostlist.Of("new1") }, Refusal{"theirs1", DropsName}, whole},
		"a second run":           {func(a *audited) { a.plan.State.Runs = []Run{{}} }, Refusal{"", SecondRun}, ""},
		"SIGTERM":                {func(a *audited) { a.plan.State.Runs, a.seen.Closing = []Run{{}}, true }, Refusal{}, whole},
		"a drain lifted":         {func(a *audited) { a.change(cluster.SetIdle, "") }, Refusal{"old1", LiftsAdminDrain}, withoutOld},
		"a drain reworded":       {func(a *audited) { a.change(cluster.SetDrain, "ours") }, Refusal{"old1", LiftsAdminDrain}, withoutOld},
		"a drain restored":       {func(a *audited) { a.change(cluster.SetDrain, "bad DIMM") }, Refusal{}, whole},
		"recover --force":        {func(a *audited) { a.change(cluster.SetDrain, "ours"); a.ask(Intent{Override: true}) }, Refusal{}, whole},
	} {
		t.Run(name, func(t *testing.T) {
			a := soundPlan()
			test.spoil(a)
			plan := Audit(a.plan, a.before, a.seen, a.policy, noon)
			want, run := slices.DeleteFunc([]Refusal{test.want}, func(r Refusal) bool { return r == Refusal{} }), ""
			if plan.Run != nil {
				run = plan.Run.String()
			}
			if !slices.Equal(plan.State.Refusals, want) || len(plan.Events) != len(want) || run != test.run {
				t.Errorf("it refused %v, and left the run %q", plan.State.Refusals, run)
			}
			if node := test.want.Node; node != "" && (plan.Pool.Names().Has(node) || len(plan.Nodes) > 0) {
				t.Errorf("%s is still changed: %s, %v", node, plan.Pool, plan.Nodes)
			}
			if again := Audit(a.plan, plan.State, a.seen, a.policy, noon); len(again.Events) > 0 {
				t.Error("the refusal is logged at every step")
			}
		})
	}
}

func TestTheAuditChecksAPlanAgainBeforeItIsConfirmed(t *testing.T) {
	plan := func(changes ...terraform.Change) func(*audited) {
		return func(a *audited) {
			a.seen.Plans[""] = Learn(terraform.Plan{Changes: changes, Whole: true, Counted: true, Counts: terraform.Counts{Destroy: 1}}, nil)
		}
	}
	sound := plan(terraform.Change{Address: addresses.Instance.For("old1"), Action: terraform.Delete})
	for name, test := range map[string]struct {
		spoil func(*audited)
		want  Rule
	}{
		"nothing wrong":    {sound, ""},
		"a job by now":     {(*audited).job, DestroysInUse},
		"another resource": {plan(terraform.Change{Address: `vm.volumes["home"]`, Action: terraform.Delete}), ConfirmsUnsafe},
		"a line missing":   {plan(), ConfirmsUnsafe},
		"never read":       {func(a *audited) { clear(a.seen.Plans) }, ConfirmsUnsafe},
	} {
		a := soundPlan()
		a.seen.Plans = map[terraform.Mark]Fact[terraform.Plan]{}
		a.plan = Plan{State: a.plan.State, Actions: []RunAction{{Kind: Confirm, Run: a.plan.Run.Run}}}
		sound(a)
		test.spoil(a)
		got := Audit(a.plan, a.before, a.seen, a.policy, noon)
		if refused := got.State.Refusals; len(got.Actions)+len(refused) != 1 || len(refused) == 1 && refused[0].Rule != test.want || len(refused) == 0 && test.want != "" {
			t.Errorf("%s: it refused %v, and left %v", name, refused, got.Actions)
		}
	}
}
