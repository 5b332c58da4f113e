package acceptance

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

type kindUsage struct {
	Kind       string
	Hours      map[string]float64
	ColdStarts int `json:"cold_starts"`
	IdleGaps   int `json:"idle_gaps"`
	Failures   int
	Cost       float64
}

// reconcileUntil is the timer. The usage counts whole seconds, and a faster one would meet the rate limit.
func (c *cluster) reconcileUntil(what string, done func() bool) {
	c.t.Helper()
	timer := time.Tick(time.Second)
	c.await(what, func() bool {
		<-timer
		c.run("slurm-tfe reconcile").exits(0)
		return done()
	})
}

func (c *cluster) awaitUsage(kind, what string, done func(kindUsage) bool) (found kindUsage) {
	c.t.Helper()
	c.reconcileUntil("the usage shows "+what, func() bool {
		for _, k := range decode[struct{ Kinds []kindUsage }](c.run("slurm-tfe usage --json").exits(0)).Kinds {
			if k.Kind == kind {
				found = k
			}
		}
		return done(found)
	})
	return found
}

func TestUsageFollowsANodeThroughItsLife(t *testing.T) {
	c := start(t, lab.Options{
		Nodes: "node[1-2],gpu1", Static: "static1", Stuck: "node1", Settings: settings{"prices": `{"node[1-2]": 3600}`},
	})
	c.run("slurm-tfe usage").exits(0, "^Nothing has been observed yet", "next: slurm-tfe reconcile must run")
	some := func(part string) func(kindUsage) bool { return func(k kindUsage) bool { return k.Hours[part] > 0 } }

	job := c.submit("sleep 600", "-w", "node1")
	c.awaitLog("built: ")
	c.awaitUsage("node", "a boot", some("booting"))
	c.VMs.Boot("node1")
	c.awaitUsage("node", "a job", some("busy"))
	_, err := c.Slurm(t.Context(), "scancel", job)
	c.must(err)
	before := c.awaitUsage("node", "idle time", func(k kindUsage) bool { return k.Hours["idle"]*3600 > 2.5 })

	// No look sees this job: only Slurm's LastBusyTime tells of it.
	c.await("no process of ours runs", func() bool { return len(c.Agents("")) == 0 })
	c.submit("true", "-w", "node1", "--wait")
	c.awaitNode("node1", `^idle\+cloud\|`)
	c.awaitUsage("node", "the short job", func(k kindUsage) bool { return k.IdleGaps > before.IdleGaps })

	c.pause(true)
	c.run("slurm-tfe-suspend node1").exits(0)
	node := c.awaitUsage("node", "a VM that waits to be destroyed", some("powered_down"))
	if seconds := node.Hours["total"] * 3600; node.ColdStarts != 1 || node.Cost < seconds-1 || node.Cost > seconds+1 {
		t.Errorf("want one cold start, and a cost of 1 a second: %+v", node)
	}
	c.pause(false)
	c.settled()

	c.ws.Fail(workspace.Create("gpu1"), workspace.Failure{Message: noQuota})
	c.run("slurm-tfe-resume --wait gpu1").exits(1)
	c.awaitUsage("gpu", "a failure", func(k kindUsage) bool { return k.Failures == 1 })
	c.run("slurm-tfe usage --since 12h").exits(0,
		`\AThe VMs cost about \d+\.00 since `, `^node .* 1 +\d+s +0 +\d+\.00$`, `^gpu .* 0 +1$`).lacks("^static")
}

func TestTheFollowerRecordsAColdStartWithNoTimer(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.run("slurm-tfe usage").exits(0, `^node .* 1 +\d+s$`, "Set prices")
}

func TestAUsageFileThatCannotBeWrittenStopsNothing(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe reconcile --dry-run").exits(0)
	if _, err := os.Stat(c.Path("state/slurm-tfe")); err == nil {
		t.Error("--dry-run wrote in the state folder")
	}
	c.must(os.MkdirAll(c.Path("state/slurm-tfe/usage.json"), 0o755))
	c.bringUp("node1")
	c.run("slurm-tfe reconcile").exits(1, "usage.json.* not a regular file")
	c.awaitLog("cannot record the usage")
	c.run("slurm-tfe usage").exits(1, "usage.json is not a regular file")
}

func TestSinceIsReadAsPeopleTypeIt(t *testing.T) {
	c := start(t, lab.Options{})
	for typed, hours := range map[string]float64{
		"12h": 12, "90m": 1.5, "1d12h": 36, "1.5D": 36, "7d": 168, "30 days": 720, "2w": 336, "400d": 9600,
	} {
		got := decode[struct {
			Hours float64 `json:"not_observed_hours"`
		}](c.run("slurm-tfe usage --json --since", typed).exits(0)).Hours
		if got < hours || got > hours+min(hours, 25) { // it starts with a whole hour or day
			t.Errorf("--since %q covers %g hours", typed, got)
		}
	}
	for _, typed := range []string{"", "30", "0d", "-7d", "3months", "1,5d", "2027-01-12", "yesterday"} {
		c.run("slurm-tfe usage --since", typed).exits(2, "is not a length of time", "such as 90m, 12h or 7d")
	}
	c.run("slurm-tfe usage --since 99999999999999999999d").exits(2, "the 400 days that are kept")
}

func TestANewPriceOrAMistakeInPricesLeavesThePastAlone(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"prices": `{"node[1-4]": 3600}`}})
	c.bringUp("node1")
	c.awaitUsage("node", "a cost", func(k kindUsage) bool { return k.Cost > 0 })
	c.must(c.Configure(settings{"prices": "{node1: 19c}"}))
	recorded := c.ReadFile("state/slurm-tfe/usage-prices.json")
	c.run("slurm-tfe reconcile")
	c.run("slurm-tfe usage").exits(2, `^The VMs cost about [1-9]`, "is not a number", "by the last correct prices")
	if now := c.ReadFile("state/slurm-tfe/usage-prices.json"); now != recorded {
		t.Errorf("the mistake changed the prices from %s to %s", recorded, now)
	}

	c.must(c.Configure(settings{"prices": `{"node[1-4]": 0}`}))
	before := c.awaitUsage("node", "anything", func(kindUsage) bool { return true })
	after := c.awaitUsage("node", "more hours", func(k kindUsage) bool {
		return k.Hours["total"] > before.Hours["total"]
	})
	if after.Cost != before.Cost || after.Cost == 0 {
		t.Errorf("a price of 0 changed the cost from %g to %g", before.Cost, after.Cost)
	}
	c.run("slurm-tfe usage --by user").exits(1, "accounting is off", "next: .*AccountingStorageType=")
}

func TestStatusAndDoctorNameTheNodesThatTheBudgetLeavesOut(t *testing.T) {
	c := start(t, lab.Options{
		Nodes: "node1,gpu[1-2]", Static: "static1", Settings: settings{"prices": "{node1: 1}", "budget": "100"},
	})
	const leavesOut = `the budget leaves out gpu\[1-2\], for which no price is set`
	c.run("slurm-tfe status").exits(0, `^budget .*`+leavesOut)
	c.run("slurm-tfe doctor").exits(0, `^warn +prices +`+leavesOut)
	c.must(c.Configure(settings{"prices": "{node1: 1, 'gpu[1-2]': 0}"}))
	c.run("slurm-tfe status").exits(0, "^budget").lacks("leaves out")
}

// bill returns a column of usage --csv by its rows' names, and its sum.
func (c *cluster) bill(by, column string) (figures map[string]float64, total float64) {
	c.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(c.run("slurm-tfe usage --csv --by", by).exits(0).stdout)).ReadAll()
	c.must(err)
	figures = map[string]float64{}
	for _, row := range rows[1:] {
		figure, err := strconv.ParseFloat(row[slices.Index(rows[0], column)], 64)
		c.must(err)
		figures[row[0]], total = figure, total+figure
	}
	return figures, math.Round(total*100) / 100
}

// seconds returns how long each run of an account's jobs took, by sacct's own count.
func (c *cluster) seconds(account string) (runs []float64) {
	c.t.Helper()
	out := c.run("sacct -naXD --starttime=now-1hours --format=ElapsedRaw --accounts", account).exits(0).stdout
	for word := range strings.FieldsSeq(out) {
		seconds, err := strconv.ParseFloat(word, 64)
		c.must(err)
		runs = append(runs, seconds)
	}
	return runs
}

func TestTheBillIsSharedOutByTheJobsOfARealSlurmdbd(t *testing.T) {
	need.Programs(t, "slurmdbd", "mariadbd", "mariadb")
	need.Root(t)
	c := start(t, lab.Options{
		Nodes: "node[1-6],node[8-9],gpu1", Static: "node7", Stuck: "node9", CPUs: 4,
		User:     lookup(t, "daemon"),
		Settings: settings{"prices": `{"node[1-9]": 3600, gpu1: 36000}`}, // 1 and 10 a second
	})
	accounting, err := c.StartAccounting(t.Context(),
		"large", "small", "array", "parts", "again", "wide", "static", "waiting", "short")
	c.must(err)
	t.Cleanup(accounting.Close)
	c.bringUp("node[1-6],gpu1")
	c.awaitUsage("gpu", "its VM", func(k kindUsage) bool { return k.Hours["idle"] > 0 })

	c.submit("true", "-A", "short", "-w", "node8")
	unserved := c.submit("true", "-A", "waiting", "-w", "node9")
	c.submit("sleep 4", "-A", "large", "-w", "node1", "-c", "3")
	c.submit("sleep 2", "-A", "small", "-w", "node1", "-c", "1")
	c.submit("sleep 2", "-A", "array", "-w", "node2", "-c", "4", "--array=1-2")
	c.submit("sleep 4", "-A", "wide", "-w", "node3,gpu1,node7", "-N", "3")
	c.submit("sleep 4", "-A", "static", "-w", "node7")
	c.must(c.WriteFile("jobs/parts.sh",
		"#!/bin/sh\n#SBATCH -A parts -w node4\n#SBATCH hetjob\n#SBATCH -A parts -w node5\nsleep 4\n"))
	_, err = c.Slurm(t.Context(), "sbatch", "parts.sh")
	c.must(err)
	again := c.submit("sleep 600", "-A", "again", "-w", "node6")
	c.await("the job has run a while", func() bool {
		runs := c.seconds("again")
		return len(runs) == 1 && runs[0] >= 3
	})
	c.run("scontrol requeue", again).exits(0)
	c.awaitJob(again, "PENDING")
	time.Sleep(time.Second) // slurmd refuses a credential from the second in which it revoked the last
	c.run("scontrol update starttime=now", "job="+again).exits(0)
	c.awaitJob(again, "RUNNING")
	c.submit("true", "-A", "waiting", "-w", "node6", "--exclusive")
	c.run("scancel", c.submit("true", "-A", "waiting", "-w", "node6", "--exclusive")).exits(0)
	c.run("slurm-tfe usage --by account").exits(0, "^again ").lacks("Nothing is charged")
	c.awaitNode("node9", "powering_up")
	c.run("scancel --account=waiting").exits(0)
	c.run("scancel", again, unserved).exits(0)
	c.await("slurmdbd has every job", func() bool {
		states := c.run("sacct --allusers -X --starttime=now-1hours --format=State").stdout
		return strings.Count(states, "COMPLETED") == 9 && !strings.Contains(states, "RUNNING")
	})
	c.await("the jobs have left their nodes", func() bool { return c.run("squeue --noheader").stdout == "" })
	c.run("slurm-tfe-suspend --wait node[1-6],node[8-9],gpu1").exits(0)
	c.settled()
	c.must(accounting.SQL(t.Context(), `insert ignore into lab_job_table
		(id_job, account, nodelist, tres_alloc, state, time_submit, time_eligible, time_start)
		values (1, 'runaway', 'gpu1', '1=4', 1, 1e9, 1e9, 1e9)`))

	costs, total := c.bill("account", "cost")
	_, byKind := c.bill("kind", "cost")
	byUser, _ := c.bill("user", "cost")
	if total != byKind || len(costs) != 8 || math.Abs(byUser["daemon"]+costs["(no job)"]-total) > 0.015 {
		t.Errorf("the total by kind is %g, but the rows are %v and %v", byKind, costs, byUser)
	}
	jobHours, _ := c.bill("account", "job_hours")
	array, parts, runs := c.seconds("array"), c.seconds("parts"), c.seconds("again")
	for account, want := range map[string]float64{
		"array": array[0] + array[1], "parts": parts[0] + parts[1], "wide": 2 * c.seconds("wide")[0],
		"again": runs[0] + max(runs[1], 1),
	} {
		if got := jobHours[account] * 3600; math.Abs(got-want) > 0.6 || costs[account] <= want {
			t.Errorf("%s pays %g for jobs of %g seconds, which ran for %g", account, costs[account], got, want)
		}
	}
	shared := c.seconds("large")[0] + c.seconds("small")[0]
	if (jobHours["large"]+jobHours["small"])*3600 > shared-0.9 {
		t.Errorf("two jobs that shared a node pay as if each had its own: %v", jobHours)
	}

	bill := c.run("slurm-tfe usage --csv --by account --month this").exits(0, "Nothing is charged for 1 job").stdout
	for _, zone := range []string{"Pacific/Kiritimati", "XYZ+11"} {
		abroad := c.Command(t.Context(), "slurm-tfe", "usage", "--csv", "--by=account", "--month=this")
		abroad.Env = append(abroad.Env, "TZ="+zone)
		if got := c.runCommand(abroad).exits(0).stdout; got != bill {
			t.Errorf("in %s the bill is\n%s\nand not\n%s", zone, got, bill)
		}
	}

	// This user can read the state folder, as an account's coordinator might be allowed to.
	c.run("chmod -R a+rwX", c.Path("state/slurm-tfe")).exits(0)
	other := c.Command(t.Context(), "slurm-tfe", "usage", "--by", "user")
	other.SysProcAttr = lab.As(lookup(t, "nobody"))
	c.runCommand(other).exits(2, "only root and the Slurm user .* can share out the cost")
	accounting.StopSlurmdbd()
	c.run("slurm-tfe usage --by user").exits(1, "slurmdbd does not answer")
}
