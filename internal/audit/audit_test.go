package audit_test

import (
	"maps"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/audit"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

var addresses = terraform.Addresses{
	Instance: `vm.instances["{node}"]`, Provisioners: []terraform.Address{"deploy.files"},
}

// A scene is a plan, with all that it is audited against.
type scene struct {
	plan   pool.Plan
	before pool.State
	seen   snapshot.Snapshot
	policy pool.Policy
}

// soundPlan destroys old1 and builds new1.
func soundPlan() *scene {
	run := terraform.Run{ID: "run-1", Build: hostlist.Of("new1"), Destroy: hostlist.Of("old1"), Addresses: addresses}
	s := &scene{}
	s.plan.State.Work = map[hostlist.Name]step.Work{"new1": {Progress: step.Progress{Step: step.Build}}}
	s.plan.Pool = pool.Change{Old: hostlist.Of("old1", "theirs1"), New: hostlist.Of("new1", "theirs1")}
	s.plan.Run = &pool.NewRun{Run: run, Targets: pool.Policy{}.Targets(run)}
	s.seen.Nodes = snapshot.Learn(cluster.Nodes{"new1": {Flags: cluster.PoweringUp}}, nil)
	s.seen.Jobs = snapshot.Learn([]cluster.Job{}, nil)
	s.seen.Pool = snapshot.Learn(s.plan.Pool.Old, nil)
	s.before.Work = map[hostlist.Name]step.Work{}
	s.before.Records = vm.Records{"old1": {Standing: vm.GivenUp}, "new1": {Standing: vm.Ours}}
	s.plan.State.Records = maps.Clone(s.before.Records)
	s.ask(step.Intent{})
	s.old(cluster.PoweredDown | cluster.Drain)
	return s
}

func (s *scene) audit() pool.Plan {
	return audit.Check(s.plan, s.before, s.seen, s.policy, time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
}

func (s *scene) old(flags cluster.Flags) {
	s.seen.Nodes.Value["old1"] = cluster.Node{Flags: flags, Reason: reason.Reason{}.String()}
}

// ask gives old1 work that an earlier turn has begun.
func (s *scene) ask(intent step.Intent) {
	s.before.Work["old1"] = step.Work{Intent: intent}
	s.plan.State.Work["old1"] = step.Work{Intent: intent, Progress: step.Progress{Step: step.Destroy}}
}

func (s *scene) send(update cluster.Update, reason string) {
	s.plan.Nodes = append(s.plan.Nodes, cluster.Change{Update: update, Nodes: hostlist.Of("old1"), Reason: reason})
}

type edit = func(*scene)

func all(edits ...edit) edit {
	return func(s *scene) {
		for _, e := range edits {
			e(s)
		}
	}
}

func shown(flags cluster.Flags) edit { return func(s *scene) { s.old(flags) } }
func asking(intent step.Intent) edit { return func(s *scene) { s.ask(intent) } }
func sending(u cluster.Update) edit  { return func(s *scene) { s.send(u, "ours") } }
func requested(r pool.Request) edit {
	r.Nodes = hostlist.Of("old1")
	return func(s *scene) { s.before.Requests = append(s.before.Requests, r) }
}

func ordered(kind orders.Kind) edit {
	return func(s *scene) {
		s.plan.State.Orders = append(s.plan.State.Orders, orders.Order{Kind: kind, Nodes: hostlist.Of("old1")})
	}
}

func inStep(s step.Step) edit {
	return func(sc *scene) {
		w := sc.plan.State.Work["old1"]
		w.Step = s
		sc.plan.State.Work["old1"] = w
	}
}

func job(state cluster.JobState, noRequeue bool, nodes ...hostlist.Name) edit {
	return func(s *scene) {
		s.seen.Jobs.Value = []cluster.Job{{State: state, Nodes: hostlist.Of(nodes...), NoRequeue: noRequeue}}
	}
}

var (
	busy        = job("SUSPENDED", false, "old1")
	errSilent   = fault.New(fault.Slurm, "silent")
	nothing     = all()
	jobsUnknown = func(s *scene) { s.seen.Jobs.Err = errSilent }
	inUse       = func(s *scene) { s.plan.State.Records["old1"] = vm.Record{Standing: vm.InUse} }
	noWork      = func(s *scene) { delete(s.plan.State.Work, "old1") }
	adminDrain  = func(s *scene) {
		s.seen.Nodes.Value["old1"] = cluster.Node{Flags: cluster.PoweredDown | cluster.Drain, Reason: "bad DIMM"}
	}
)

// rules returns the rules that the plan was refused for, as one word.
func rules(plan pool.Plan) (all pool.Rule) {
	for _, r := range plan.State.Refusals {
		all += r.Rule
	}
	return all
}

func TestTheAuditLeavesOutWhatBreaksARuleAndLetsTheRestGoOn(t *testing.T) {
	const whole, withoutOld, withoutNew = "resume new1, suspend old1", "resume new1", "suspend old1"
	excluded := func(s *scene) { s.policy.Excluded = hostlist.Of("new1", "old1") }
	listing := func(vm hostlist.Name) edit {
		return func(s *scene) { s.seen.Inventory = snapshot.Learn(terraform.Inventory{VMs: hostlist.Of(vm)}, nil) }
	}
	hidden := func(s *scene) { delete(s.seen.Nodes.Value, "new1") }
	verified := func(s *scene) {
		s.before.Work = map[hostlist.Name]step.Work{"new1": {Known: step.Known{Verified: true}}}
	}
	noSlurm := func(s *scene) {
		s.plan.State.Work["new1"] = step.Work{Intent: step.Intent{NoSlurm: true}}
		s.before.Work["new1"] = s.plan.State.Work["new1"]
	}
	servedInPause := func(flags cluster.Flags) edit {
		return func(s *scene) {
			s.plan.LeaveOut(hostlist.Of("old1"), s.policy)
			s.seen.Nodes.Value["new1"] = cluster.Node{Flags: flags}
			ordered(orders.Pause)(s)
		}
	}
	declared := func(s *scene) { s.policy.Declared = hostlist.Of("new1") }
	inFlight := func(s *scene) { s.plan.State.Runs = []runs.Run{{}} }
	stray := func(s *scene) { s.plan.Run.Targets[0] = addresses.Instance.For("mgmt1") }
	poolStays := func(s *scene) { s.plan.Pool.Old = s.plan.Pool.New }
	gone := func(s *scene) {
		delete(s.seen.Nodes.Value, "old1")
		s.before.Work["old1"] = step.Work{Known: step.Known{Verified: true}}
	}
	noInstance := func(s *scene) { s.plan.Run.Addresses.Instance, s.plan.Run.Targets = "", addresses.Provisioners }
	unseenName := func(s *scene) { s.seen.Pool.Value = s.seen.Pool.Value.Union(hostlist.Of("theirs2")) }
	const up, going = cluster.PoweringUp, cluster.PoweringDown
	for name, test := range map[string]struct {
		spoil edit
		want  pool.Rule
		run   string
	}{
		"nothing wrong":                 {nothing, "", whole},
		"a stray target":                {stray, pool.StrayTarget, ""},
		"no target":                     {func(s *scene) { s.plan.Run.Targets = nil }, pool.StrayTarget, ""},
		"maybe static":                  {excluded, pool.NotPoolNode, withoutNew},
		"static":                        {all(excluded, listing("new1")), pool.NotPoolNode, withoutNew},
		"excluded, with no VM":          {all(excluded, listing("old1")), "", whole},
		"not a node":                    {hidden, pool.NotPoolNode, withoutNew},
		"a node until just now":         {all(hidden, verified), "", whole},
		"--no-slurm, not declared":      {all(hidden, noSlurm), pool.NotPoolNode, withoutNew},
		"--no-slurm, declared":          {all(hidden, noSlurm, declared), "", whole},
		"nobody gave it up":             {inUse, pool.NotGivenUp, withoutOld},
		"a pause, and a job that waits": {servedInPause(up | cluster.Allocated), "", withoutOld},
		"a pause, and no job":           {servedInPause(up), pool.RunInPause, ""},
		"a pause, and a job that runs":  {servedInPause(cluster.Allocated), pool.RunInPause, ""},
		"a job":                         {busy, pool.DestroysInUse, withoutOld},
		"unknown jobs":                  {jobsUnknown, pool.DestroysInUse, withoutOld},
		"rebooting":                     {shown(cluster.Down | cluster.Rebooting), pool.DestroysInUse, withoutOld},
		"not drained":                   {shown(going), pool.DestroysOpen, withoutOld},
		"drained in this step":          {all(shown(going), sending(cluster.SetDrain)), "", whole},
		"up, and only now drained":      {all(shown(0), sending(cluster.SetDrain)), pool.DestroysOpen, withoutOld},
		"powering up":                   {shown(up), pool.DestroysOpen, withoutOld},
		"powering up for a job":         {shown(up | cluster.Allocated), "", whole},
		"undrained in this step":        {sending(cluster.SetIdle), pool.DestroysOpen, withoutOld},
		"a pause":                       {ordered(orders.Pause), pool.RunInPause, ""},
		"the keep setting": {func(s *scene) { s.policy.Keep = hostlist.Of("old1") },
			pool.DestroysKept, withoutOld},
		"a keep order":          {ordered(orders.Keep), pool.DestroysKept, withoutOld},
		"--no-slurm":            {all(asking(step.Intent{NoSlurm: true}), shown(0)), "", whole},
		"--no-slurm and a job":  {all(asking(step.Intent{NoSlurm: true}), busy), pool.DestroysInUse, withoutOld},
		"and --force":           {all(asking(step.Intent{NoSlurm: true, Force: true}), busy), "", whole},
		"another's name":        {func(s *scene) { s.plan.Pool.New = hostlist.Of("new1") }, pool.DropsName, whole},
		"a second run":          {inFlight, pool.SecondRun, ""},
		"SIGTERM":               {all(inFlight, func(s *scene) { s.seen.Closing = true }), "", whole},
		"no instance":           {noInstance, pool.StrayTarget, ""},
		"a name just added":     {unseenName, pool.DropsName, whole},
		"a job, and only a run": {all(poolStays, busy), pool.DestroysInUse, withoutOld},
		"unknown nodes":         {func(s *scene) { s.seen.Nodes.Err = errSilent }, pool.DestroysInUse, withoutOld},
		"given a job":           {shown(cluster.Allocated), pool.DestroysOpen, withoutOld},
		"no longer a node":      {gone, "", whole},
		"opened to be replaced": {all(inStep(step.Replace), sending(cluster.SetIdle)), pool.DestroysOpen, withoutOld},
		"a drain reworded":      {all(adminDrain, sending(cluster.SetDrain)), pool.LiftsAdminDrain, withoutOld},
	} {
		t.Run(name, func(t *testing.T) {
			s := soundPlan()
			test.spoil(s)
			plan, run := s.audit(), ""
			if plan.Run != nil {
				run = plan.Run.String()
			}
			if rules(plan) != test.want || len(plan.Events) != len(plan.State.Refusals) || run != test.run {
				t.Errorf("it refused %v, and left the run %q", plan.State.Refusals, run)
			}
			for _, r := range plan.State.Refusals {
				if r.Node != "" && (plan.Pool.Names().Has(r.Node) || len(plan.Nodes) > 0) {
					t.Errorf("%s is still changed: %s, %v", r.Node, plan.Pool, plan.Nodes)
				}
			}
			s.before.Refusals = plan.State.Refusals
			if len(s.audit().Events) > 0 {
				t.Error("the refusal is logged at every step")
			}
		})
	}
}

func TestTheAuditChecksEveryUpdateInSlurmThatCanDoHarm(t *testing.T) {
	force, powerUp := sending(cluster.SetPowerDownForce), all(noWork, sending(cluster.SetPowerUp))
	running := all(shown(cluster.Allocated), busy)
	waiting := func(noRequeue bool) edit {
		return all(shown(cluster.PoweringUp|cluster.Allocated), job(cluster.Configuring, noRequeue, "old1"))
	}
	inRun := func(run runs.Run) edit { return func(s *scene) { s.plan.State.Runs = []runs.Run{run} } }
	guarded := terraform.Run{Guarded: true}
	failed := asking(step.Intent{Cause: fault.New(fault.Capacity, "no room")})
	resumed := requested(pool.Request{Verb: pool.Resume})
	forAnother := func(s *scene) { s.before.Requests[0].Nodes = hostlist.Of("new1") }
	wiped := func(s *scene) {
		s.seen.Nodes.Value["old1"] = cluster.Node{Flags: cluster.PoweredDown | cluster.Drain}
		s.before.Reasons = map[hostlist.Name]string{"old1": reason.Reason{}.String()}
	}
	guardedIn := func(status terraform.Status) edit {
		return inRun(runs.Run{Run: terraform.Run{Guarded: true, Status: status}})
	}
	lifted := all(adminDrain, noWork, sending(cluster.SetIdle))
	for name, test := range map[string]struct {
		spoil edit
		want  pool.Rule
	}{
		"an idle node forced down":    {all(shown(cluster.Drain), force), ""},
		"a running job":               {all(running, force), pool.EndsJob},
		"a running job, set down":     {all(running, sending(cluster.SetDown)), pool.EndsJob},
		"a running job, drained":      {all(running, sending(cluster.SetDrain)), ""},
		"a running job, and --force":  {all(running, force, asking(step.Intent{Force: true})), ""},
		"--force, but not given up":   {all(running, force, asking(step.Intent{Force: true}), inUse), pool.EndsJob},
		"a run that awaits our word":  {all(running, force, inRun(runs.Run{Run: guarded})), pool.EndsJob},
		"a run that is confirmed":     {all(running, force, inRun(runs.Run{Run: guarded, Confirmed: true})), ""},
		"a run that needs no word":    {all(running, force, inRun(runs.Run{})), ""},
		"unknown jobs":                {all(shown(0), jobsUnknown, force), pool.EndsJob},
		"unknown jobs, but it is off": {all(jobsUnknown, sending(cluster.SetDown)), ""},
		"a job that can be requeued":  {all(waiting(false), force), ""},
		"a job that cannot":           {all(waiting(true), force), pool.EndsJob},
		"a drain under that job":      {all(waiting(true), sending(cluster.SetDrain)), pool.EndsJob},
		"its node has failed":         {all(waiting(true), force, failed), ""},
		"a doomed node is opened":     {sending(cluster.SetUndrain), pool.DestroysOpen},
		"a node that is off is reset": {sending(cluster.SetPowerDown), ""},
		"a node that is up is reset":  {all(shown(0), sending(cluster.SetPowerDown)), pool.DestroysOpen},
		"a power-up for nobody":       {powerUp, pool.StrayPowerUp},
		"a power-up for a suspend":    {all(powerUp, requested(pool.Request{Verb: pool.Suspend})), pool.StrayPowerUp},
		"a power-up for a resume":     {all(powerUp, requested(pool.Request{Verb: pool.Resume})), ""},
		"a power-up for an order":     {all(powerUp, ordered(orders.Warm)), ""},
		"a power-up in a pause": {all(powerUp, ordered(orders.Warm), ordered(orders.Pause)),
			pool.StrayPowerUp},
		"a drain lifted":  {lifted, pool.LiftsAdminDrain},
		"recover":         {all(lifted, requested(pool.Request{Verb: pool.Recover})), pool.LiftsAdminDrain},
		"recover --force": {all(lifted, requested(pool.Request{Verb: pool.Recover, Force: true})), ""},
		"its work": {all(adminDrain, sending(cluster.SetDrain), asking(step.Intent{Override: true})),
			""},
		"our drain, with no reason": {all(wiped, noWork, sending(cluster.SetIdle)), ""},
		"a power-up under a drain":  {all(adminDrain, powerUp, resumed), ""},
		"a power-up for another":    {all(powerUp, resumed, forAnother), pool.StrayPowerUp},
		"a run that applies":        {all(running, force, guardedIn("applying")), ""},
		"a run that has ended":      {all(running, force, guardedIn(terraform.Errored)), ""},
		"an undrain under a job":    {all(waiting(true), noWork, sending(cluster.SetUndrain)), ""},
		"a drain once it is up":     {all(waiting(true), shown(cluster.Allocated), sending(cluster.SetDrain)), ""},
		"a drain once it runs":      {all(waiting(true), job("RUNNING", true, "old1"), sending(cluster.SetDrain)), ""},
		"--force, with no VM left": {
			all(running, force, asking(step.Intent{Force: true}), inUse, inStep(step.Release)), ""},
		"a drain lifted with its reason": {
			all(adminDrain, noWork, func(s *scene) { s.send(cluster.SetIdle, "bad DIMM") }), pool.LiftsAdminDrain},
		"a drain restored": {all(adminDrain, func(s *scene) { s.send(cluster.SetDrain, "bad DIMM") }), ""},
	} {
		s := soundPlan()
		s.plan = pool.Plan{State: s.plan.State}
		test.spoil(s)
		if plan := s.audit(); rules(plan) != test.want || (len(plan.Nodes) == 0) != (test.want != "") {
			t.Errorf("%s: it refused %v, and left %v", name, plan.State.Refusals, plan.Nodes)
		}
	}
}

func TestTheAuditChecksEveryActionOnARun(t *testing.T) {
	planned := func(action terraform.Action, address terraform.Address) edit {
		return func(s *scene) {
			counts := terraform.Counts{Destroy: 1}
			if action == terraform.Replace {
				counts.Add = 1
			}
			changes := []terraform.Change{{Address: address, Action: action}}
			plan := terraform.Plan{Changes: changes, Whole: true, Counted: true, Counts: counts}
			s.seen.Plans = map[terraform.Mark]snapshot.Fact[terraform.Plan]{"": snapshot.Learn(plan, nil)}
		}
	}
	act := func(kind runs.ActionKind) edit { return func(s *scene) { s.plan.Actions[0].Kind = kind } }
	ending := func(why runs.EndReason) edit {
		return func(s *scene) { s.plan.State.Runs[0].Ending = &runs.Ending{Why: why} }
	}
	notInRun := func(s *scene) { s.plan.State.Runs[0].Destroy = nil }
	notOurs := func(s *scene) { s.plan.State.Runs = nil }
	leftover := all(notOurs, func(s *scene) { s.seen.Queue.Value.Waiting = "run-1" })
	applying := all(act(runs.Cancel), func(s *scene) { s.plan.State.Runs[0].Status = "applying" })
	blocked := func(s *scene) { s.plan.State.Runs[0].Blocker.Kind = terraform.NoWorker }
	allowed := all(notInRun, noWork, shown(0), func(s *scene) { s.policy.Guard.Allow = []terraform.Pattern{"*"} })
	ownVolume := all(notInRun, planned(terraform.Delete, `vm.volumes["old1-scratch"]`))
	stuck := func(s *scene) { s.plan.State.Runs[0].Stuck = errSilent }
	remainsKept := func(s *scene) {
		s.policy.Keep = hostlist.Of("new1")
		failedOnce := step.Progress{Step: step.Build, Attempt: step.Attempt{Failures: 1}}
		s.plan.State.Work["new1"] = step.Work{Progress: failedOnce}
	}
	replaced := planned(terraform.Replace, addresses.Instance.For("new1"))
	for name, test := range map[string]struct {
		spoil edit
		want  pool.Rule
	}{
		"nothing wrong":              {nothing, ""},
		"a job by now":               {busy, pool.DestroysInUse},
		"another resource":           {planned(terraform.Delete, `vm.volumes["home"]`), pool.ConfirmsUnsafe},
		"never read":                 {func(s *scene) { clear(s.seen.Plans) }, pool.ConfirmsUnsafe},
		"a VM outside the run":       {notInRun, ""},
		"that VM has a job":          {all(notInRun, busy), pool.DestroysInUse},
		"that VM is kept":            {all(notInRun, ordered(orders.Keep)), pool.DestroysKept},
		"that VM is not drained":     {all(notInRun, shown(0)), pool.DestroysOpen},
		"that VM is wanted":          {all(notInRun, noWork), pool.ConfirmsUnsafe},
		"a busy node's volume":       {all(ownVolume, busy), pool.ConfirmsUnsafe},
		"allow_changes names the VM": {allowed, ""},
		"but it has a job":           {all(allowed, busy), pool.DestroysInUse},
		"a build replaces remains":   {replaced, ""},
		"a build replaces a kept VM": {all(replaced, func(s *scene) { s.policy.Keep = hostlist.Of("new1") }),
			pool.DestroysKept},
		"a build replaces a person's VM": {all(replaced, func(s *scene) { delete(s.plan.State.Records, "new1") }),
			pool.NotGivenUp},
		"a build replaces a busy VM":   {all(replaced, job("RUNNING", false, "new1")), pool.DestroysInUse},
		"confirming a run that we end": {ending(runs.Unwanted), pool.ConfirmsUnsafe},
		"confirming another's run":     {notOurs, pool.ConfirmsUnsafe},
		"discarding a wanted run":      {act(runs.Discard), pool.EndsRun},
		"discarding an unwanted run":   {all(act(runs.Discard), ending(runs.Unwanted)), ""},
		"discarding another's run":     {all(act(runs.Discard), notOurs), pool.EndsRun},
		"discarding our leftover":      {all(act(runs.Discard), leftover), ""},
		"cancelling our leftover":      {all(act(runs.Cancel), leftover), pool.EndsRun},
		"cancelling a plan":            {all(act(runs.Cancel), ending(runs.Unwanted)), ""},
		"cancelling an apply":          {all(applying, ending(runs.Unwanted)), pool.EndsRun},
		"an apply that hangs":          {all(applying, ending(runs.Hanging)), ""},
		"an apply that is stuck":       {all(applying, ending(runs.Unwanted), stuck), ""},
		"discarding before it applies": {all(applying, ending(runs.Unwanted), act(runs.Discard)), ""},
		"a leaving node's volume":      {ownVolume, ""},
		"a staying node's volume":      {all(ownVolume, inStep(step.Keep)), pool.ConfirmsUnsafe},
		"allowed, and not given up":    {all(allowed, inUse), ""},
		"a kept node's remains":        {all(replaced, remainsKept), ""},
		"discarding a run with no id": {
			all(act(runs.Discard), notOurs, func(s *scene) { s.plan.Actions[0].Run.ID = "" }), pool.EndsRun},
		"a wanted run is no leftover": {
			all(act(runs.Discard), func(s *scene) { s.seen.Queue.Value.Waiting = "run-1" }), pool.EndsRun},
		"an apply with no worker": {all(applying, ending(runs.Unwanted), blocked), ""},
	} {
		s := soundPlan()
		run := s.plan.Run.Run
		s.plan = pool.Plan{State: s.plan.State, Actions: []runs.Action{{Kind: runs.Confirm, Run: run}}}
		s.plan.State.Runs = []runs.Run{{Run: run}}
		all(planned(terraform.Delete, addresses.Instance.For("old1")), test.spoil)(s)
		if plan := s.audit(); rules(plan) != test.want || (len(plan.Actions) == 0) != (test.want != "") {
			t.Errorf("%s: it refused %v, and left %v", name, plan.State.Refusals, plan.Actions)
		}
	}
}
