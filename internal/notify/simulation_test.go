package notify_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/notify"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// The bounds that the manual states, for the simulation's settings. Reconcile needs a minute or two more.
const (
	lag         = 3 * time.Minute
	giveUpAfter = 10 * time.Minute
	suspendTime = time.Hour
	untimed     = 15 * time.Minute
	overdue     = 30 * time.Minute

	faultLasts = 3 * time.Hour
	mostRuns   = 30
	mostEvents = 250
)

// A watched site has an administrator, who reads the messages and the list of problems.
type watched struct {
	*sim.Site
	t        *testing.T
	messages *[]string
	last     health.Report
	codes    map[health.Code]bool // of all problems so far
}

func watch(t *testing.T) *watched { return watchNodes(t, "node[1-3]") }

func watchNodes(t *testing.T, nodes string) *watched {
	w := &watched{Site: sim.Install(t, nodes), t: t, codes: map[health.Code]bool{}}
	send, messages := notify.Inbox()
	w.messages, w.Cloud.BootTime, w.ApplyTime = messages, 3*time.Minute, 2*time.Minute
	w.OnReport = func(r health.Report) {
		send(r)
		w.last = r
		for _, p := range r.Problems {
			w.codes[p.Code] = true
		}
	}
	t.Cleanup(func() {
		if len(w.Crashes) > 0 {
			t.Error(w.Crashes[0])
		}
	})
	return w
}

// want checks that there is one message for each pattern, and no other.
func (w *watched) want(when string, patterns ...string) {
	w.t.Helper()
	matches := func(message, pattern string) bool { return regexp.MustCompile("(?s)" + pattern).MatchString(message) }
	if !slices.EqualFunc(*w.messages, patterns, matches) {
		w.t.Fatalf("%s, want %q, got:\n%s", when, patterns, strings.Join(*w.messages, "\n\n"))
	}
}

// runJob runs a short job, which leaves the nodes idle.
func (w *watched) runJob(nodes ...hostlist.Name) {
	w.t.Helper()
	job := w.Slurm.Submit(len(nodes), nodes...)
	w.passUntil("the job starts", 2*time.Hour, started(job))
	w.Pass(time.Minute)
	w.Slurm.End(job)
}

func (w *watched) passUntil(what string, limit time.Duration, done func() bool) {
	w.t.Helper()
	for end := w.Now.Add(limit); !done(); w.Pass(time.Minute) {
		if w.Now.After(end) {
			w.t.Fatalf("it does not come to pass within %v that %s", limit, what)
		}
	}
}

// A breakage begins a fault that lasts.
type breakage func(*watched)

// breakages has every call that the agent can make, and each of the statuses.
func breakages(statuses []terraform.Status) map[string]breakage {
	all := map[string]breakage{}
	for source, answers := range map[reflect.Type][2]error{
		reflect.TypeFor[agent.Slurm]():     {slurm.ErrSilent, fault.New(fault.Slurm, "Access/permission denied")},
		reflect.TypeFor[agent.Workspace](): {fault.New(fault.Outage, "no answer"), errors.New("a new sort of error")},
	} {
		for method := range source.Methods() {
			for how, f := range map[string]sim.Fault{
				"hangs": {Err: answers[0], Takes: 30 * time.Second}, "fails": {Err: answers[1]}, "is frozen": {},
			} {
				all[method.Name+" "+how] = func(w *watched) {
					w.Fault = &sim.Fault{Method: method.Name, Err: f.Err, Takes: f.Takes}
					w.Slurm.IgnoresDrains = method.Name == "SetState" && f.Err == nil
				}
			}
		}
	}
	for _, status := range statuses {
		if status.Final() {
			all["runs end as "+string(status)] = func(w *watched) { w.EndsAs = status }
			continue
		}
		stage := terraform.Pending
		if status == "planning" || status == "applying" {
			stage = status
		}
		all["runs stay "+string(status)] = func(w *watched) {
			w.Cloud.Frozen = map[terraform.Status]terraform.Status{stage: status}
		}
	}
	all["a cancel has no effect"] = func(w *watched) {
		all["runs stay applying"](w)
		w.Fault = &sim.Fault{Method: "Cancel"}
	}
	all["the token may only plan"] = func(w *watched) {
		w.Cloud.Deaf, w.Cloud.ActionErr = true, fault.New(fault.Forbidden, "forbidden")
	}
	all["the workspace only plans"] = func(w *watched) { w.Cloud.PlanOnly = true }
	all["logs cannot be read"] = func(w *watched) { w.Cloud.Unreadable = true }
	all["the workspace is locked"] = func(w *watched) { w.Cloud.Locked = true }
	return all
}

// runStatuses returns those that HashiCorp's client knows, and one that nobody does.
func runStatuses(t *testing.T) (statuses []terraform.Status) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/hashicorp/go-tfe").Output()
	source, unread := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "run.go"))
	for _, m := range regexp.MustCompile(`RunStatus = "(\w+)"`).FindAllSubmatch(source, -1) {
		statuses = append(statuses, terraform.Status(m[1]))
	}
	if len(statuses) < 30 {
		t.Fatalf("found only %q: %v", statuses, cmp.Or(err, unread))
	}
	return append(statuses, "a_status_of_next_year")
}

// oneOfEachSort keeps the statuses that the decision can tell apart, to save time.
func oneOfEachSort(statuses []terraform.Status) []terraform.Status {
	sorts := map[string]terraform.Status{}
	for _, status := range statuses {
		answers := []bool{status == terraform.NoChanges}
		for _, method := range reflect.ValueOf(status).Methods() {
			answers = append(answers, method.Call(nil)[0].Bool())
		}
		sorts[fmt.Sprint(answers)] = status
	}
	return slices.Collect(maps.Values(sorts))
}

// endure lets a fault last, and then ends it. If the work is not done within the bound, the administrator
// must know by then. There is one message however long it lasts, and all recovers, with a person's
// help only for a VM that may be untracked.
func (w *watched) endure(bound time.Duration, done func() bool) {
	w.t.Helper()
	runs, events := len(w.Cloud.Runs), len(w.Events)
	w.Pass(bound + lag)
	if !done() {
		w.want("at the bound", "Problem on")
	}
	for left := faultLasts - bound; left > 0 && !done(); left -= time.Minute {
		w.Pass(time.Minute)
		if !done() && len(w.last.Problems) == 0 {
			w.t.Fatalf("at %v the work is not done, and there is no problem", w.Now)
		}
	}
	told := len(*w.messages) > 0
	if told {
		w.want("while the fault lasts", "Problem on")
	}
	if runs, events := len(w.Cloud.Runs)-runs, len(w.Events)-events; runs > mostRuns || events > mostEvents {
		w.t.Errorf("%d runs and %d events", runs, events)
	}

	if w.Fault != nil && w.Fault.Method == "WritePool" && w.Cloud.VMs["node1"] == nil {
		w.Cloud.Take("node1") // its name is still in the pool, as if a person had put it there
	}
	w.Fault, w.EndsAs, w.Cloud.Frozen, w.Slurm.IgnoresDrains = nil, "", nil, false
	w.Cloud.Deaf, w.Cloud.PlanOnly, w.Cloud.Unreadable, w.Cloud.Locked = false, false, false, false
	w.passUntil("the work is done", 2*time.Hour, done)
	w.Pass(overdue)
	for name := range w.Journal.State.Untracked { // a frozen list has lacked its VM
		w.ByHand(name, pool.Request{Verb: pool.Recover})
	}
	w.passUntil("no problem is left", w.Policy.OrphanGrace, func() bool { return len(w.last.Problems) == 0 })
	if w.codes[health.PoolEmptied] || w.codes[health.UntrackedVM] { // the news of their end waits
		w.Pass(7 * time.Hour)
	}
	if told {
		w.want("after the fault", "Problem on", "Ended on.*It lasted")
	}
}

func TestWhateverStallsAJobIsToldOnceAndInTime(t *testing.T) {
	for name, begin := range breakages(runStatuses(t)) {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			begin(w)
			job := w.Slurm.Submit(1, "node1", "node2", "node3")
			w.endure(untimed+giveUpAfter, started(job))
		})
	}
}

func TestWhateverLeavesAVMBilledIsToldOnceAndInTime(t *testing.T) {
	// A plan with no changes is Terraform's word that the VM is gone, and nothing could show that to be false.
	statuses := slices.DeleteFunc(runStatuses(t), func(s terraform.Status) bool { return s == terraform.NoChanges })
	for name, begin := range breakages(oneOfEachSort(statuses)) {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			w.runJob("node1")
			begin(w)
			w.endure(suspendTime+overdue, func() bool { return w.Cloud.VMs["node1"] == nil })
		})
	}
}

func TestWhateverLeavesAClassWithoutNodesIsToldOnceAndInTime(t *testing.T) {
	for name, begin := range breakages(oneOfEachSort(runStatuses(t))) {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			begin(w)
			class := orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("node1"), From: w.Now.Add(overdue)}
			w.Order(class, 24*time.Hour)
			w.endure(overdue+giveUpAfter, func() bool { return w.Slurm.Node("node1").Registered() })
		})
	}
}

func TestAStallIsToldThoughTheFollowerCannotTellOfIt(t *testing.T) {
	for name, begin := range map[string]breakage{
		"it is frozen": func(w *watched) { w.Frozen = true },
		"it cannot write, and the workspace is locked": func(w *watched) { w.Unsaved, w.Cloud.Locked = true, true },
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			w.Pass(lag)
			begin(w)
			w.Pass(lag)
			w.Slurm.Submit(1, "node1")
			w.Pass(untimed + giveUpAfter + lag)
			w.want("at the bound", "Problem on")
			if !w.codes[health.JobsWaiting] {
				t.Errorf("the problems were %v", w.codes)
			}
		})
	}
}

func TestAStateFolderThatCannotBeWrittenIsToldOnceAndAtOnce(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		w := watch(t)
		w.Pass(lag)
		w.Unsaved, w.Folder.Err, w.Folder.Hidden = true, errors.New("the disk is full"), hidden
		w.Pass(lag)
		w.want("at once", "Problem on.*cannot keep its state.*the disk is full")
		w.runJob("node1")
		w.Pass(faultLasts)
		w.want("while it lasts", "Problem on")
		w.Unsaved, w.Folder.Err = false, nil
		w.Pass(health.Settle + 2*lag)
		w.want("after the fault", "Problem on", "Ended on")
	}
}

func TestAVMIsToldThatTheFollowerWronglyKeeps(t *testing.T) {
	w := watch(t)
	w.runJob("node1")
	w.Policy.Keep = hostlist.Of("node1")
	w.Pass(suspendTime + overdue + lag)
	w.want("at the bound", "Problem on.*billed.*node1")
}

func TestAnExcludedStateExplainsOnlyANodeThatIsInIt(t *testing.T) {
	w := watch(t)
	w.Slurm.ExcludedStates = cluster.Reserved
	w.runJob("node1")
	w.Cloud.Locked = true
	w.endure(suspendTime+overdue, func() bool { return w.Cloud.VMs["node1"] == nil })
	w.want("in the end", "Problem on.*node1", "Ended on")
}

func TestAFailedRebootIsToldOnceUnlessAPersonHasGivenAReason(t *testing.T) {
	for first, told := range map[string]bool{"reboot requested": true, "new kernel": false} {
		w := watch(t)
		w.runJob("node1")
		w.Slurm.Scontrol(cluster.SetDown, "node1", first+" : reboot issued : reboot timed out")
		w.Pass(overdue)
		if w.codes[health.SlurmDrain] != told || len(*w.messages) != len(w.codes) {
			t.Errorf("after %q, the problems were %v, and the messages %q", first, w.codes, *w.messages)
		}
	}
}

func TestAStallIsToldWhenTheDecisionPanics(t *testing.T) {
	w := watch(t)
	w.Policy.SuspendTime = nil // the decision calls it for a warm order
	w.Order(orders.Order{Kind: orders.Warm, Nodes: hostlist.Of("node3")}, 24*time.Hour)
	w.Slurm.Submit(1, "node1")
	w.Pass(untimed + giveUpAfter + lag)
	w.want("at the bound", "Problem on.*the follower has crashed: .*nil pointer")
	if !w.codes[health.JobsWaiting] || !strings.Contains(w.Crashes[0], "pool.Decide(") {
		t.Errorf("the problems were %v, after this crash:\n%s", w.codes, w.Crashes[0])
	}
	w.Crashes = nil
}

func TestAnExpiryIsToldOnceADayFromFourteenDaysBeforeAndEndsWhenItIsMoved(t *testing.T) {
	for words, date := range map[string]func(*watched) *time.Time{
		"the token is about to expire":         func(w *watched) *time.Time { return &w.Expiry.Token },
		"the cluster is about to be destroyed": func(w *watched) *time.Time { return &w.Expiry.AutoDestroy },
	} {
		w := watch(t)
		*date(w) = w.Now.Add(terraform.ExpiryNotice + time.Hour)
		w.Pass(time.Hour - lag)
		w.want("before the notice")
		w.runJob("node1")
		w.Pass(23 * time.Hour)
		w.want("on the first day", "Problem on.*"+words)
		w.Pass(2 * time.Hour)
		*date(w) = w.Now.AddDate(1, 0, 0)
		w.Pass(lag)
		w.want("once it is moved", "Problem on", "Reminder on", "Ended on")
	}
}

func TestHealthyHistoriesRaiseNoAlarm(t *testing.T) {
	all := []hostlist.Name{"node1", "node2", "node3"}
	warm := func(w *watched, spare int, in time.Duration) {
		order := orders.Order{Kind: orders.Warm, Nodes: hostlist.Of(all...), Spare: spare, From: w.Now.Add(in)}
		w.Order(order, 5*time.Hour)
	}
	busy := func(w *watched) { // three times as many jobs as there is room for
		var jobs []*sim.Job
		for i := range 9 {
			jobs = append(jobs, w.Slurm.Submit(1+i%2, all...))
		}
		for _, job := range jobs {
			w.passUntil("a job starts", time.Hour, started(job))
			w.Pass(50 * time.Minute)
			w.Slurm.End(job)
		}
	}
	for name, history := range map[string]func(*watched){
		"slow boots": func(w *watched) {
			for _, boot := range []time.Duration{20, 28, 35, 25} {
				w.Cloud.BootTime = boot * time.Minute
				w.runJob("node1")
				w.Pass(2 * suspendTime)
			}
		},
		"long applies": func(w *watched) {
			w.ApplyTime = 14 * time.Minute
			w.runJob("node1")
			w.Pass(5 * time.Minute)
			w.runJob("node2") // its suspend waits behind that of node1
		},
		"a busy cluster": busy,
		"a busy cluster with a spare order": func(w *watched) {
			warm(w, 1, 0)
			for range 12 {
				w.Pass(20 * time.Minute)
				w.runJob(all[0])
			}
		},
		"a spare order whose nodes all have jobs": func(w *watched) {
			warm(w, 1, 0)
			busy(w)
		},
		"jobs too short to be seen": func(w *watched) {
			w.runJob("node1")
			for range 8 {
				w.Pass(suspendTime / 2)
				w.Slurm.End(w.Slurm.Submit(1, "node1"))
			}
		},
		"a pause": func(w *watched) {
			w.runJob("node1")
			w.Order(orders.Order{Kind: orders.Pause}, 5*time.Hour)
			w.Pass(time.Minute)
			job := w.Slurm.Submit(1, "node2")
			w.passUntil("the job starts", 6*time.Hour, started(job))
			w.Slurm.End(job)
		},
		"a class": func(w *watched) {
			w.runJob("node1")
			w.Pass(2 * suspendTime)
			warm(w, 0, time.Hour)
		},
		"a first class":           func(w *watched) { warm(w, 0, time.Hour) },
		"a class at short notice": func(w *watched) { w.Cloud.BootTime = 18 * time.Minute; warm(w, 0, 0) },
		"dates that are far away": func(w *watched) {
			w.Expiry = terraform.Expiry{Token: w.Now.AddDate(2, 0, 0), AutoDestroy: w.Now.AddDate(0, 0, 15)}
			w.runJob("node1")
		},
		"a node that scontrol has excluded": func(w *watched) {
			w.runJob("node1")
			w.Slurm.Excluded = hostlist.Of("node1")
			w.Pass(4 * suspendTime)
			w.WantVM("node1", true)
			w.Slurm.Excluded = nil
		},
		"a node in an excluded state": func(w *watched) {
			w.runJob("node1")
			w.Slurm.ExcludedStates = cluster.Reserved
			w.Slurm.Reserved = []cluster.Reservation{{Nodes: hostlist.Of("node1"), End: w.Now.Add(5 * suspendTime)}}
			w.Pass(4 * suspendTime)
			w.WantVM("node1", true)
		},
		"a kept VM": func(w *watched) {
			w.runJob("node1")
			w.Order(orders.Order{Kind: orders.Keep, Nodes: hostlist.Of("node1")}, 5*time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			history(w)
			w.Pass(8 * time.Hour)
			w.want("in the end")
			if len(w.codes) > 0 || len(w.Cloud.Runs) < 2 {
				t.Errorf("the problems were %v, with %d runs", w.codes, len(w.Cloud.Runs))
			}
		})
	}
}

func started(job *sim.Job) func() bool { return func() bool { return job.Started() } }
