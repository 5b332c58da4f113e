package vm_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

const n1 hostlist.Name = "n1"

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	dawn = noon.Add(-6 * time.Hour)

	none        = vm.Record{}
	ours        = vm.Record{Standing: vm.Ours}
	inUse       = vm.Record{Standing: vm.InUse}
	upSinceDawn = vm.Record{Standing: vm.InUse, UpUnder: dawn}
	unknown     = vm.Record{Standing: vm.Unknown}
	unchecked   = vm.Record{Standing: vm.Unchecked}
)

func givenUp(grounds vm.Grounds) vm.Record { return vm.Record{Standing: vm.GivenUp, Grounds: grounds} }

// A scene has n1 up and in the pool, unless its facts say otherwise.
type scene struct {
	seen  snapshot.Snapshot
	kept  bool
	state vm.State
	read  *snapshot.Reader
	log   *event.Log
}

type (
	fact  func(*scene)
	given []fact
)

func shown(n cluster.Node) fact { return func(s *scene) { s.seen.Nodes.Value[n1] = n } }
func started(at time.Time) fact {
	return func(s *scene) { s.seen.SlurmStarted = snapshot.Learn(at, nil) }
}
func hidden(s *scene)     { clear(s.seen.Nodes.Value) }
func leftPool(s *scene)   { s.seen.Pool.Value = nil }
func poolUnread(s *scene) { s.seen.Pool = snapshot.Fact[hostlist.Set]{} }
func kept(s *scene)       { s.kept = true }

var (
	off       = shown(cluster.Node{Flags: cluster.PoweredDown})
	goingDown = shown(cluster.Node{Flags: cluster.PoweringDown})
	silent    = shown(cluster.Node{Flags: cluster.NotResponding})
	rebooting = shown(cluster.Node{Flags: cluster.PoweringUp | cluster.Rebooting})
	timedOut  = shown(cluster.Node{Flags: cluster.PoweredDown | cluster.Down, Reason: cluster.ReasonResumeTimeout})
)

func newKeeper(record vm.Record, facts ...fact) (*vm.Keeper, *scene) {
	s := &scene{state: vm.State{Records: vm.Records{n1: record}}.Clone(), log: event.NewLog(noon)}
	s.seen.Nodes, s.seen.NodesAskedAt = snapshot.Learn(cluster.Nodes{n1: {}}, nil), noon
	s.seen.Pool = snapshot.Learn(hostlist.Of(n1), nil)
	for _, f := range facts {
		f(s)
	}
	s.read = snapshot.NewReader(s.seen, nil, noon, time.Second)
	return vm.NewKeeper(&s.state, s.read, s.log, func(hostlist.Name) bool { return s.kept }), s
}

type row struct {
	name  string
	from  vm.Record
	given given
	to    vm.Record // but for its Since
	told  event.Kind
}

func play(t *testing.T, do func(*vm.Keeper, hostlist.Name), rows []row) {
	t.Helper()
	for _, r := range rows {
		k, s := newKeeper(r.from, r.given...)
		do(k, n1)
		got, told := k.Of(n1), event.Kind("")
		got.Since = time.Time{}
		for _, e := range s.log.Events() {
			told += e.Kind
		}
		if got != r.to || told != r.told {
			t.Errorf("%s: the record is %+v, and it told %q", r.name, got, told)
		}
	}
}

func TestAVMThatSlurmLetGoOfIsGivenUpOnlyOnEvidence(t *testing.T) {
	play(t, func(k *vm.Keeper, name hostlist.Name) { k.Weigh(name, false) }, []row{
		{"it is up", inUse, given{leftPool}, inUse, ""},
		{"it is rebooting", inUse, given{rebooting, leftPool}, inUse, ""},
		{"Slurm hides it", inUse, given{hidden, leftPool}, inUse, ""},
		{"it is ours", ours, given{goingDown}, ours, ""},
		{"it has no record", none, given{goingDown}, none, ""},
		{"it has left the pool", unknown, given{off, leftPool}, givenUp(vm.LeftPool), ""},
		{"but is kept", inUse, given{off, leftPool, kept}, inUse, ""},
		{"the pool was not read", inUse, given{off, poolUnread}, inUse, ""},
		{"Slurm powers it down", inUse, given{goingDown}, givenUp(vm.PoweringDown), ""},
		{"not knowing its VM", unknown, given{goingDown}, unknown, ""},
		{"as we made it", unchecked, given{goingDown}, unchecked, ""},
		{"a timeout is of another VM", inUse, given{timedOut}, inUse, ""},
		{"in one life of slurmctld", upSinceDawn, given{off, started(dawn)}, givenUp(vm.WentDown), ""},
		{"in another", upSinceDawn, given{off, started(noon)}, unknown, event.UnknownVM},
		{"while it was kept", upSinceDawn, given{off, started(noon), kept},
			vm.Record{Standing: vm.Unknown, LostWhileKept: true}, ""},
	})
	play(t, func(k *vm.Keeper, name hostlist.Name) { k.Weigh(name, true) }, []row{
		{"an adopted VM times out", none, given{timedOut}, givenUp(vm.PoweringDown), ""},
		{"or is only off", none, given{off}, none, ""},
		{"one in use is not adopted", inUse, given{timedOut}, inUse, ""},
	})
}

func TestTheFirstGroundsStayAndOnlyAPersonGivesUpAVMThatSlurmDoesNotKnow(t *testing.T) {
	on := func(grounds vm.Grounds) func(*vm.Keeper, hostlist.Name) {
		return func(k *vm.Keeper, name hostlist.Name) { k.GiveUp(name, grounds) }
	}
	play(t, on(vm.HookCalled), []row{
		{"a hook", inUse, nil, givenUp(vm.HookCalled), ""},
		{"for an unknown VM", unknown, nil, unknown, ""},
		{"after a command", givenUp(vm.Command), nil, givenUp(vm.Command), ""},
	})
	play(t, on(vm.WentDown), []row{{"it went down", unknown, nil, unknown, ""}})
	play(t, on(vm.Command), []row{{"a command", unknown, nil, givenUp(vm.Command), ""}})
}

func TestWhetherAVMIsGivenUpIsOpenUntilItHasBeenWeighed(t *testing.T) {
	for name, r := range map[string]struct {
		record         vm.Record
		given          given
		givenUp, known bool
	}{
		"ours":            {ours, given{off}, true, true},
		"given up":        {givenUp(vm.Command), given{off}, true, true},
		"out of the pool": {inUse, given{off, leftPool}, true, true},
		"up":              {inUse, nil, false, true},
		"unknown":         {unknown, given{off}, false, true},
		"not weighed":     {inUse, given{off}, false, false},
	} {
		k, _ := newKeeper(r.record, r.given...)
		if givenUp, known := k.GivenUp(n1); givenUp != r.givenUp || known != r.known {
			t.Errorf("%s: given up is %t, and known is %t", name, givenUp, known)
		}
	}
}

func TestAVMIsInUseOnceItRegistersAndUnderTheSlurmctldThatShowedIt(t *testing.T) {
	play(t, func(k *vm.Keeper, name hostlist.Name) { k.NoteUp(name) }, []row{
		{"it registers", ours, given{started(dawn)}, upSinceDawn, ""},
		{"it was unknown", unknown, nil, inUse, event.Adopted},
		{"it is silent", unknown, given{silent, started(dawn)}, unknown, ""},
		{"a later look", inUse, given{started(dawn)}, upSinceDawn, ""},
		{"with no answer", upSinceDawn, given{func(s *scene) {
			s.seen.SlurmStarted = snapshot.Learn(time.Time{}, fault.New(fault.Slurm, "silent"))
		}}, upSinceDawn, ""},
		{"slurmctld may have started since", upSinceDawn, given{started(noon.Add(-time.Second))}, upSinceDawn, ""},
	})
}

func TestSlurmctldsStartIsAskedForOnlyForANewRecordOrAComparison(t *testing.T) {
	for record, asks := range map[vm.Record]bool{ours: true, inUse: false} {
		k, s := newKeeper(record)
		k.NoteUp(n1)
		first := s.read.Needs().SlurmStarted
		k.Compare(n1)
		if first != asks || !s.read.Needs().SlurmStarted {
			t.Errorf("%s: it asks %t, and then %+v", record.Standing, first, s.read.Needs())
		}
	}
}

func TestAComparisonGivesAVMTheRecordThatSlurmCallsFor(t *testing.T) {
	play(t, (*vm.Keeper).Compare, []row{
		{"up", none, nil, inUse, ""},
		{"up, with a record", unknown, nil, unknown, ""},
		{"hidden", none, given{hidden}, none, ""},
		{"off", none, given{off}, none, ""},
		{"powering down", none, given{goingDown}, givenUp(vm.PoweringDown), ""},
	})
}

func TestANewJournalReadsUnknownVMsBackFromSlurm(t *testing.T) {
	for name, r := range map[string]struct {
		flags cluster.Flags
		cause *fault.Cause
		want  bool
	}{
		"it is off":      {cluster.PoweredDown, vm.ErrUnknown, true},
		"it is up again": {0, vm.ErrUnknown, false},
		"another cause":  {cluster.PoweredDown, fault.New(fault.Capacity, "no quota"), false},
		"none":           {cluster.PoweredDown, nil, false},
	} {
		k, _ := newKeeper(none)
		k.Restore(cluster.Nodes{n1: {Flags: r.flags, Reason: reason.Reason{Cause: r.cause}.String()}})
		if k.Unknown(n1) != r.want {
			t.Errorf("%s: the record is %+v", name, k.Of(n1))
		}
	}
}

func TestOurOwnWorkNeverGivesUpAVMThatMayBeInUse(t *testing.T) {
	play(t, (*vm.Keeper).NoteBuilding, []row{
		{"a build", givenUp(vm.Command), nil, ours, ""},
		{"of a VM in use", inUse, nil, inUse, ""},
		{"of an unknown one", unknown, nil, unknown, ""},
	})
	play(t, (*vm.Keeper).NoteRemoval, []row{
		{"a removal", inUse, nil, inUse, ""},
		{"out of the pool", inUse, given{leftPool}, givenUp(vm.LeftPool), ""},
		{"of our own VM", ours, given{leftPool}, ours, ""},
	})
	play(t, (*vm.Keeper).DoubtPowerDown, []row{
		{"a power-down", inUse, nil, unchecked, ""},
		{"of our own VM", ours, nil, ours, ""},
		{"of an unknown one", unknown, nil, unknown, ""},
	})
	play(t, (*vm.Keeper).NoteUnknown, []row{
		{"an unknown VM is told once", unknown, nil, unknown, ""},
		{"a kept one that was never up", none, given{kept}, unknown, ""},
	})
	play(t, (*vm.Keeper).NoteNone, []row{{"no VM", inUse, nil, none, ""}})
}

func TestAVanishedVMIsRememberedWhileTheListShowsIt(t *testing.T) {
	list := terraform.Inventory{VMs: hostlist.Of("n1", "n3", "n4")}
	k, s := newKeeper(none, func(s *scene) {
		s.state.VanishedVMs, s.seen.Inventory = hostlist.Of("n1", "n2"), snapshot.Learn(list, nil)
	})
	k.NoteVanished("n3", true)
	k.NoteVanished("n1", false)
	if k.Vanished("n2") || s.state.VMs(list).String() != "n[1,4]" {
		t.Errorf("%s have vanished", s.state.VanishedVMs)
	}
}
