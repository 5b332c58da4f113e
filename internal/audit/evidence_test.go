package audit_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

func dead(s *scene) {
	s.seen.Nodes.Value["old1"] = cluster.Node{
		Flags: cluster.Down | cluster.NotResponding, Reason: cluster.ReasonNotResponding,
	}
	s.seen.Silent = snapshot.Learn(hostlist.Of("old1"), nil)
	s.policy.ReplaceDeadAfter = time.Minute
	s.policy.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return time.Hour, true }
}

func TestTheAuditLetsARecordSayGivenUpOnlyOnGroundsThatItSeesItself(t *testing.T) {
	started := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	startedAt := func(at time.Time) edit { return func(s *scene) { s.seen.SlurmStarted = snapshot.Learn(at, nil) } }
	unknown := func(s *scene) { s.before.Records["old1"] = vm.Record{Standing: vm.Unknown, UpUnder: started} }
	hook := requested(pool.Request{Verb: pool.Suspend})
	byHand := requested(pool.Request{Verb: pool.Suspend, ByHand: true})
	outOfPool := func(s *scene) { s.seen.Pool.Value = nil }
	readied := func(s *scene) { s.plan.State.Readied = map[hostlist.Name]time.Time{"old1": started} }
	listed := func(names ...hostlist.Name) edit {
		return func(s *scene) {
			s.seen.Inventory = snapshot.Learn(terraform.Inventory{VMs: hostlist.Of(names...)}, nil)
		}
	}
	timedOut := func(s *scene) {
		s.seen.Nodes.Value["old1"] = cluster.Node{
			Flags: cluster.PoweredDown | cluster.Down, Reason: cluster.ReasonResumeTimeout,
		}
	}
	var released step.Work
	if err := json.Unmarshal([]byte(`{"step":"release","gone":true}`), &released); err != nil {
		t.Fatal(err)
	}
	old := hostlist.Of("old1")
	warmed := func(s *scene) { s.before.Warmed = map[hostlist.Name]time.Time{"old1": started} }
	refused := func(flags cluster.Flags, cause *fault.Cause) edit {
		return func(s *scene) {
			s.seen.Nodes.Value["gpu1"], s.plan.State.Room.For = cluster.Node{Flags: flags}, hostlist.Of("gpu1")
			s.plan.State.Work["gpu1"] = step.Work{Progress: step.Progress{LastError: cause}}
		}
	}
	forRoom := all(shown(0), refused(cluster.Allocated, fault.OverQuota("full")))
	inExcludedState := all(shown(cluster.Cloud), func(s *scene) { s.policy.ExcludedStates = cluster.Cloud })
	const toBeBuilt vm.Grounds = ""
	for name, test := range map[string]struct {
		grounds vm.Grounds
		seen    edit
		founded bool
	}{
		"a hook":                       {vm.HookCalled, hook, true},
		"no hook":                      {vm.HookCalled, nothing, false},
		"a resume":                     {vm.HookCalled, requested(pool.Request{Verb: pool.Resume}), false},
		"a hook for a node that is up": {vm.HookCalled, all(hook, shown(0)), false},
		"a hook for an unknown VM":     {vm.HookCalled, all(hook, unknown), false},
		"powering down":                {vm.PoweringDown, shown(cluster.PoweringDown), true},
		"ResumeTimeout":                {vm.PoweringDown, timedOut, true},
		"only powered down":            {vm.PoweringDown, nothing, false},
		"an unknown VM, powering down": {vm.PoweringDown, all(shown(cluster.PoweringDown), unknown), false},
		"one life of slurmctld":        {vm.WentDown, startedAt(started), true},
		"another life":                 {vm.WentDown, startedAt(started.Add(time.Hour)), false},
		"one life, but unknown":        {vm.WentDown, all(startedAt(started), unknown), false},
		"neither life is known":        {vm.WentDown, func(s *scene) { s.before.Records["old1"] = vm.Record{} }, false},
		"a command":                    {vm.Command, all(byHand, unknown), true},
		"a script that asks Slurm": {
			vm.Command, requested(pool.Request{Verb: pool.Suspend, Ask: hostlist.Of("old1")}), true},
		"a hook is no command":      {vm.Command, hook, false},
		"a resume is no command":    {vm.Command, requested(pool.Request{Verb: pool.Resume}), false},
		"a reconcile is no command": {vm.Command, requested(pool.Request{Verb: pool.Reconcile}), false},
		"room for a job":            {vm.MadeRoom, forRoom, true},
		"room from a busy node":     {vm.MadeRoom, all(forRoom, shown(cluster.Allocated)), false},
		"from one whose job is new": {vm.MadeRoom, all(forRoom, busy), false},
		"from an excluded state":    {vm.MadeRoom, all(forRoom, inExcludedState), false},
		"from a reserved one":       {vm.MadeRoom, all(forRoom, shown(cluster.Reserved)), false},
		"from a drained one":        {vm.MadeRoom, all(forRoom, shown(cluster.Drain)), false},
		"from one that is off":      {vm.MadeRoom, all(forRoom, shown(cluster.PoweredDown)), false},
		"from a warm one":           {vm.MadeRoom, all(forRoom, warmed), false},
		"from an excluded one":      {vm.MadeRoom, all(forRoom, func(s *scene) { s.policy.Excluded = old }), false},
		"from one that may be":      {vm.MadeRoom, all(forRoom, func(s *scene) { s.policy.KeptUp = old }), false},
		"with the jobs not known":   {vm.MadeRoom, all(forRoom, func(s *scene) { s.seen.Jobs.Asked = false }), false},
		"room for no job":           {vm.MadeRoom, all(forRoom, refused(0, fault.OverQuota("full"))), false},
		"room for no failure":       {vm.MadeRoom, all(forRoom, refused(cluster.Allocated, nil)), false},
		"room for another cause":    {vm.MadeRoom, all(forRoom, refused(cluster.Allocated, vm.ErrUnknown)), false},
		"a warm order": {vm.OrderEnded, func(s *scene) {
			s.before.Warmed = map[hostlist.Name]time.Time{"old1": started}
		}, true},
		"a keep order": {vm.OrderEnded, func(s *scene) {
			s.before.Kept = map[hostlist.Name]orders.KeptVM{"old1": {Ordered: true}}
		}, true},
		"when idle": {vm.OrderEnded, func(s *scene) {
			s.before.Orders = []orders.Order{{Kind: orders.WhenIdle, Nodes: hostlist.Of("old1")}}
		}, true},
		"no order":               {vm.OrderEnded, nothing, false},
		"out of the pool":        {vm.LeftPool, outOfPool, true},
		"in the pool":            {vm.LeftPool, nothing, false},
		"the pool was not read":  {vm.LeftPool, func(s *scene) { s.seen.Pool = snapshot.Fact[hostlist.Set]{} }, false},
		"built for a job":        {vm.JobCannotRun, readied, true},
		"built for a job; busy":  {vm.JobCannotRun, all(readied, busy), false},
		"up for long":            {vm.JobCannotRun, nothing, false},
		"dead":                   {vm.Dead, dead, true},
		"dead, but it answers":   {vm.Dead, all(dead, func(s *scene) { s.seen.Silent.Value = nil }), false},
		"dead, with no setting":  {vm.Dead, all(dead, func(s *scene) { s.policy.ReplaceDeadAfter = 0 }), false},
		"not dead":               {vm.Dead, all(dead, shown(0)), false},
		"only a migration does":  {vm.Inherited, outOfPool, false},
		"new, out of the pool":   {toBeBuilt, outOfPool, true},
		"new, with only a name":  {toBeBuilt, listed(), true},
		"new, but it has a VM":   {toBeBuilt, listed("old1"), false},
		"new, after a destroy":   {toBeBuilt, func(s *scene) { s.before.Work["old1"] = released }, true},
		"new, with nothing read": {toBeBuilt, nothing, false},
	} {
		s := soundPlan()
		s.plan = pool.Plan{State: s.plan.State}
		s.before.Records["old1"] = vm.Record{Standing: vm.InUse, UpUnder: started}
		s.plan.State.Records["old1"] = vm.Record{Standing: vm.GivenUp, Grounds: test.grounds}
		if test.grounds == toBeBuilt {
			s.plan.State.Records["old1"] = vm.Record{Standing: vm.Ours}
		}
		test.seen(s)
		plan := s.audit()
		if plan.State.Records["old1"].MayBeDestroyed() != test.founded || (rules(plan) == "") != test.founded {
			t.Errorf("%s: it refused %v, and left %+v", name, plan.State.Refusals, plan.State.Records["old1"])
		}
	}
}

func TestTheAuditNeedsNoGroundsForARecordThatProtectsAVM(t *testing.T) {
	s := soundPlan()
	s.plan.State.Records["other1"] = vm.Record{Standing: vm.InUse}
	if plan := s.audit(); rules(plan) != "" {
		t.Errorf("it refused %v", plan.State.Refusals)
	}
}

func TestTheAuditLeavesThePlanThatItIsGivenAsItWas(t *testing.T) {
	s := soundPlan()
	s.plan.State.Records["other1"] = vm.Record{Standing: vm.GivenUp}
	s.plan.State.Work["other1"] = step.Work{Intent: step.Intent{Force: true}}
	refused, was := s.audit().State.Refusals, s.plan.State
	if len(refused) != 2 || !was.Records["other1"].MayBeDestroyed() || !was.Work["other1"].Force {
		t.Errorf("it refused %v, and the plan has become %+v", refused, was)
	}
}

func TestTheAuditTakesNoFlagsWordForIt(t *testing.T) {
	force, noSlurm, override := step.Intent{Force: true}, step.Intent{NoSlurm: true}, step.Intent{Override: true}
	for name, test := range map[string]struct {
		flags step.Intent
		seen  edit
		asked bool
	}{
		"--force":                {force, requested(pool.Request{Verb: pool.Suspend, Force: true}), true},
		"a plain suspend":        {force, requested(pool.Request{Verb: pool.Suspend}), false},
		"replace_dead_after":     {force, dead, true},
		"--no-slurm":             {noSlurm, requested(pool.Request{NoSlurm: true}), true},
		"not --no-slurm":         {noSlurm, requested(pool.Request{Force: true}), false},
		"recover --force":        {override, requested(pool.Request{Verb: pool.Recover, Force: true}), true},
		"only suspend has force": {override, requested(pool.Request{Verb: pool.Suspend, Force: true}), false},
	} {
		s := soundPlan()
		s.plan = pool.Plan{State: s.plan.State}
		s.plan.State.Work["old1"] = step.Work{Intent: test.flags, Progress: step.Progress{Step: step.Destroy}}
		test.seen(s)
		plan := s.audit()
		kept := plan.State.Work["old1"].Intent == test.flags
		if kept != test.asked || (rules(plan) == "") != test.asked {
			t.Errorf("%s: it refused %v, and left %+v", name, plan.State.Refusals, plan.State.Work["old1"])
		}
	}
}
