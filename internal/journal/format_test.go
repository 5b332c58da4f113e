package journal_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// testdata holds journals that each released format's own code wrote. They are never edited.
func open(t testing.TB, path string) (journal.Journal, []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	j, err := journal.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return j, data
}

// migrated matches the fields that are now stored elsewhere, which another test follows, and those
// that a step has no use for.
var migrated = regexp.MustCompile(`^\.version$|\.(placed|acted)$|^\.state\.strikes\.|` +
	`^\.state\.work\.(x\.(adopted|old_vm|fenced|unbuilt|gone)|(n4|node3)\.offered)$`)

func TestWhatEarlierReleasesStoredAsTagsOpensAsTypes(t *testing.T) {
	j, _ := open(t, "testdata/format2-every-step.json")
	at := j.State.Work["n1"].Since
	want := holds.Failures{
		Nodes:  map[hostlist.Name]backoff.Backoff{"n11": {Count: 2, At: at}},
		Kinds:  map[hostlist.Kind]holds.KindFailures{"n": {Backoff: backoff.Backoff{Count: 3, At: at}, Node: "n11"}},
		Plans:  backoff.Backoff{Count: 4, At: at},
		Resets: map[hostlist.Name]time.Time{"n13": at},
	}
	if diff := cmp.Diff(want, j.State.Failures, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if placed := j.State.Placed.String(); placed != "n[12,15]" || !j.State.Orders[0].AfterFailure {
		t.Errorf("the drains of %s are placed, and the order is %+v", placed, j.State.Orders[0])
	}
	for kind, want := range map[string]holds.Awaited{
		"token": holds.WorkingToken, "blocked": holds.EndOfDestroyRun, "unsafe_plan": holds.GoodPlan,
	} {
		j, err := journal.Decode([]byte(`{"version":2,"state":{"cluster_hold":{"cause":{"kind":"` + kind + `"}}}}`))
		if err != nil || j.State.ClusterHold.Awaits != want {
			t.Errorf("a hold for %s is %+v: %v", kind, j.State.ClusterHold, err)
		}
	}
}

// With every flag set at once, two that were swapped would pass.
func TestEachStoredFlagOpensAsItsOwnField(t *testing.T) {
	type state = pool.State
	work := func(name, flag string) string {
		return `"work":{"n1":{"goal":"` + string(step.Step(name).Goal()) + `","step":"` + name + `","` +
			flag + `":true}}`
	}
	for stored, isSet := range map[string]func(state) bool{
		`"runs":[{"guarded":true}]`:      func(s state) bool { return s.Runs[0].Guarded },
		`"runs":[{"waited":true}]`:       func(s state) bool { return s.Runs[0].Waited },
		`"runs":[{"confirmed":true}]`:    func(s state) bool { return s.Runs[0].Confirmed },
		`"runs":[{"blocker":"user-1"}]`:  func(s state) bool { return s.Runs[0].Blocker.By == "user-1" },
		`"stale_addresses":true`:         func(s state) bool { return s.StaleAddresses },
		`"kept":{"n1":{"ordered":true}}`: func(s state) bool { return s.Kept["n1"].Ordered && len(s.Placed) == 0 },
		`"orders":[{"standing":true}]`:   func(s state) bool { return s.Orders[0].Standing },
		work("build", "synced"):          func(s state) bool { return s.Work["n1"].InSync },
		work("build", "no_slurm"):        func(s state) bool { return s.Work["n1"].NoSlurm },
		work("build", "force"):           func(s state) bool { return s.Work["n1"].Force },
		work("build", "lapsed"):          func(s state) bool { return s.Work["n1"].Superseded },
		work("build", "override"):        func(s state) bool { return s.Work["n1"].Override },
		work("build", "young"):           func(s state) bool { return s.Work["n1"].NeverRegistered },
		work("build", "returning"):       func(s state) bool { return s.Work["n1"].PowerDown },
		work("build", "verified"):        func(s state) bool { return s.Work["n1"].Verified },
		work("build", "called"):          func(s state) bool { return s.Work["n1"].Called },
		work("build", "told"):            func(s state) bool { return s.Work["n1"].WaitsOn },
		work("build", "trial"):           func(s state) bool { return s.Work["n1"].Trial },
		work("build", "rerun"):           func(s state) bool { return s.Work["n1"].VM().MayExist },
		work("build", "offered"):         func(s state) bool { return !s.Work["n1"].VM().Untouched },
		work("boot", "adopted"):          func(s state) bool { return s.Work["n1"].VM().Adopted },
		work("check_up", "adopted"):      func(s state) bool { return s.Work["n1"].VM().Adopted },
		work("check_down", "old_vm"):     func(s state) bool { return s.Work["n1"].VM().Old },
		work("destroy", "fenced"):        func(s state) bool { return s.Work["n1"].VM().Closed },
		work("release", "gone"):          func(s state) bool { return s.Work["n1"].VM().Destroyed },
	} {
		j, err := journal.Decode([]byte(`{"version":2,"state":{` + stored + `}}`))
		if err != nil || !isSet(j.State) {
			t.Errorf("%s opens as %+v: %v", stored, j.State, err)
		}
	}
}

func TestAJournalOfEveryFormatOpensWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/format*.json")
	for _, path := range paths {
		j, released := open(t, path)
		rewritten, _ := journal.Encode(j)
		after := leaves("", rewritten, map[string]string{})
		for field, value := range leaves("", released, map[string]string{}) {
			if after[field] != value && !migrated.MatchString(field) {
				t.Errorf("%s: %s was %s, and is %s", path, field, value, after[field])
			}
		}
	}
	if len(paths) < journal.Version {
		t.Errorf("there are only %v", paths)
	}
}

// leaves returns each plain value in a JSON document, by its path.
func leaves(path string, data json.RawMessage, found map[string]string) map[string]string {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(data, &object) != nil && json.Unmarshal(data, &list) != nil {
		found[path] = string(data)
	}
	for key, value := range object {
		leaves(path+"."+key, value, found)
	}
	for i, value := range list {
		leaves(fmt.Sprint(path, ".", i), value, found)
	}
	return found
}

func TestAJournalOfEveryFormatFinishesItsWorkInEveryStep(t *testing.T) {
	const steps = "check_up replace build boot retain check_down destroy release build"
	finishes(t, "testdata/format1-every-step.json", "["+steps+"]")
	finishes(t, "testdata/format2-every-step.json", "["+steps+" keep]")
}

func finishes(t *testing.T, path, wantSteps string) {
	w := sim.New("n[1-15]")
	w.Journal, _ = open(t, path)
	var steps []step.Step
	for _, name := range hostlist.Keys(w.Journal.State.Work).Sorted() {
		steps = append(steps, w.Journal.State.Work[name].Step)
	}
	if got := fmt.Sprint(steps); got != wantSteps {
		t.Errorf("the steps are %s", got)
	}

	const comingUp, off = cluster.PoweringUp | cluster.NotResponding, cluster.PoweredDown
	for name, n := range map[hostlist.Name]cluster.Node{
		"n1": {Flags: comingUp}, "n2": {Flags: comingUp}, "n3": {Flags: comingUp}, "n4": {Flags: comingUp}, "n5": {},
		"n6": {Flags: cluster.Drain, Reason: "old"}, "n7": {Flags: off | cluster.Down, Reason: "bad DIMM"},
		"n8": {Flags: off | cluster.Drain, Reason: reason.Reason{}.String()}, "n12": {Flags: off | cluster.Drain},
	} {
		w.Slurm.Node(name).Node = n
	}
	for _, name := range []hostlist.Name{"n2", "n3", "n4", "n5", "n6", "n7", "n9"} {
		w.Cloud.Give(name)
	}
	w.Cloud.VMs["n2"].Stuck, w.Cloud.VMs["n6"].Stuck, w.Cloud.VMs["n7"].Stuck = true, true, true
	w.Cloud.Pool = w.Cloud.Pool.Without(hostlist.Of("n2", "n5"))
	w.Slurm.Node("n2").Flags |= cluster.Drain
	w.Slurm.Node("n2").Reason = reason.Reason{}.String()
	for _, run := range w.Journal.State.Runs {
		w.Cloud.Holds(run.Run)
	}

	w.Settle()
	if w.Violation != "" {
		t.Fatalf("%s\n%s", w.Violation, w.Trace())
	}
	if got := hostlist.Keys(w.Cloud.VMs).String(); got != "mgmt1,n[1-5,9-10],static1" ||
		w.Slurm.Node("n7").Reason != "bad DIMM" {
		t.Errorf("the VMs are %s\n%s", got, w.Trace())
	}
}

// A field that is added to the decision's state, and is not stored, fails here.
func TestEveryFieldOfTheStateIsStored(t *testing.T) {
	var j journal.Journal
	fill(reflect.ValueOf(&j).Elem())
	building := j.State.Work["x"]
	building.Step = step.Build
	j.State.Work["x"] = building
	j.State.Requests[0].Verb, j.State.Runs[0].Looked = pool.GiveOrder, time.Time{}
	j.State.ClusterHold.Looked, j.Latest = time.Time{}, time.Time{}

	data, _ := journal.Encode(j)
	back, err := journal.Decode(data)
	if diff := cmp.Diff(j, back, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(step.Progress{})); err != nil ||
		diff != "" {
		t.Fatal(err, diff)
	}
	if path := os.Getenv("WRITE_FIXTURE"); path != "" {
		_ = os.WriteFile(path, append(data, '\n'), 0o644)
	}
}

// fill gives every field a value that is not zero.
func fill(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)))
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() { // a step's own fields have their test above
				fill(field)
			}
		}
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem())
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0))
	case t.Kind() == reflect.Map:
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	case t.Kind() == reflect.String:
		v.SetString("x")
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(t))
	}
}

// Whatever passes for a journal, deciding on it must give one that passes too.
func FuzzJournal(f *testing.F) {
	_, seed := open(f, "testdata/format1-every-step.json")
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		j, err := journal.Decode(data)
		if err != nil {
			return
		}
		nodes := cluster.Nodes{"n1": {Flags: cluster.PoweredDown}, "n3": {}, "n4": {Flags: cluster.PoweringUp}}
		seen := snapshot.Snapshot{
			Nodes: snapshot.Learn(nodes, nil), Pool: snapshot.Learn(hostlist.Set{}, nil), NextMark: "next",
		}
		if err := pool.Decide(j.State, seen, pool.Policy{PollInterval: time.Second},
			time.Now()).State.Check(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestWorkThatAnEarlierFormatLeftInFlightMayDestroyItsVMs(t *testing.T) {
	j, err := journal.Decode([]byte(`{"version":2,"state":{"orphans":{"n5":"2030-01-01T00:00:00Z"},"work":{
		"n1":{"goal":"up","step":"boot"},"n2":{"goal":"down","step":"destroy"},"n3":{"goal":"up","step":"check"},
		"n4":{"goal":"up","step":"destroy","late":true,"young":true}}}}`))
	records := j.State.Records
	if err != nil || records.With(vm.Ours).String() != "n1" || records.With(vm.GivenUp).String() != "n[2,4]" {
		t.Errorf("the records are %+v: %v", records, err)
	}
	if j.State.Work["n4"].NeverRegistered || !j.State.Restored {
		t.Errorf("the state is %+v", j.State)
	}
}
