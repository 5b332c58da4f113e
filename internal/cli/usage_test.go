package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

var (
	toronto, _ = time.LoadLocation("America/Toronto")
	endOfWeek  = time.Date(2030, 11, 5, 7, 56, 0, 0, toronto) // of the records in usage's testdata
)

func periodOf(line string, now time.Time) (period, error) {
	flags := (&app{}).usageCommand().Flags()
	if err := flags.Parse(strings.Split(line, " | ")); err != nil {
		return period{}, err
	}
	return parsePeriod(flags, now)
}

func TestPeriodsAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 3, 31, 23, 30, 0, 0, toronto) // it is April in UTC, and February has no 31st
	for want, lines := range map[string][]string{
		"2027-02-01 00:00 EST to 2027-03-01 00:00 EST": {
			"--month=last", "--month=Last", "--month=2027-02", "--month=2027/2", "--month=02/2027", "--month=feb",
			"--month=February 2027", "--month=Feb. 2027", "--month=2027–02", "--from=2027-02-01 | --to=28 Feb 2027",
		},
		"2027-03-01 00:00 EST to 2027-04-01 00:00 EDT": {"--month=this", "--month=March", "--from=2027-03-01"},
		"2026-12-01 00:00 EST to 2027-01-01 00:00 EST": {"--month=December"},
		"2027-03-14 00:00 EST to 2027-03-15 00:00 EDT": {"--from=14/03/2027 | --to=2027-03-14"},
	} {
		for _, line := range lines {
			p, err := periodOf(line, now)
			const layout = "2006-01-02 15:04 MST"
			if got := p.From.Format(layout) + " to " + p.To.Format(layout); err != nil || got != want {
				t.Errorf("%s gives %s, %v", line, got, err)
			}
		}
	}
	for line, want := range map[string]string{
		"--month=2027-13": "is not a month", "--month=": "is not a month", "--month=03/04": "is not a month",
		"--month=2027-01-12": "is not a month", "--month=2027-04": "does not begin until 2027-04-01",
		"--from=03/01/2027": "--from: the date 03/01/2027 can be read in two ways", "--to=2027-02-30": "is not a date",
		"--from=2027-05-01": "does not begin", "--from=2027-02-02 | --to=2027-02-01": "is before --from",
		"--month=last | --since=7d": "more than one period", "--month=last | --to=2027-02-01": "more than one period",
	} {
		_, err := periodOf(line, now)
		if cause := fault.Of(err); err == nil || cause.Kind != fault.Usage || !strings.Contains(cause.Text, want) {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

type priceList map[hostlist.Name]float64

func (prices priceList) cluster() usage.Cluster {
	c := usage.Cluster{HasPrices: true, Policy: pool.Policy{
		Declared:    hostlist.Of("cpu1", "cpu2", "gpu1"),
		SuspendTime: func(hostlist.Name) (time.Duration, bool) { return 10 * time.Minute, true },
	}}
	for _, name := range hostlist.Keys(prices).Sorted() {
		c.Prices = append(c.Prices, config.Rate{Nodes: hostlist.Of(name), Hourly: prices[name]})
	}
	return c
}

// A usageScreen is a question, and the records that it is asked of.
type usageScreen struct {
	flags   string
	fresh   bool        // the records of the week are not there
	earlier []priceList // reconcile ran with each, a minute apart, at the end of the week
	prices  priceList
	later   time.Duration
	by      usage.Payer
	jobs    []slurm.Allocation
	csv     bool
}

func (s usageScreen) show(t *testing.T) string {
	store, now := usage.Store(t.TempDir()), endOfWeek
	var errs []error
	if !s.fresh {
		errs = append(errs, os.CopyFS(string(store), os.DirFS("../usage/testdata/format1-week")),
			os.Remove(filepath.Join(string(store), "usage-prices.json")))
	}
	for _, prices := range s.earlier {
		nodes := cluster.Nodes{"cpu1": {Flags: cluster.ParseFlags("idle+powered_down")}}
		seen := snapshot.Snapshot{Nodes: snapshot.Learn(nodes, nil)}
		errs = append(errs, store.Record(prices.cluster(), usage.Look{At: now, Seen: seen}))
		now = now.Add(time.Minute)
	}
	now = now.Add(s.later)
	p, errPeriod := periodOf(s.flags, now)
	ledger, errLoad := store.Load(p.Span)
	if err := errors.Join(append(errs, errPeriod, errLoad)...); err != nil {
		t.Fatal(err)
	}
	report := ledger.Report(s.prices.cluster(), p.Span, now)
	if s.by != "" {
		report.ShareOut(s.prices.cluster(), s.jobs, s.by)
	}
	var page strings.Builder
	if out := (&screen{Writer: &page}); !s.csv {
		printUsage(out, p, report)
	} else if err := printCSV(out, out, p, report); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(page.String(), "\r", "␍")
}

func TestUsageScreens(t *testing.T) {
	both := priceList{"cpu1": 0.19, "cpu2": 0.19, "gpu1": 3.06}
	dearer := priceList{"cpu1": 0.25, "cpu2": 0.25, "gpu1": 3.06}
	var jobs []slurm.Allocation
	for i, name := range []string{"physics", "=1+1", "-biology", "@home", "+x", "génie, \"civil\"", ""} {
		start := endOfWeek.Add(-time.Duration(i+1) * 23 * time.Hour)
		jobs = append(jobs, slurm.Allocation{
			Start: start, End: start.Add(20 * time.Hour), Nodes: hostlist.Of("cpu1", "cpu2", "gpu1"), Weight: 1,
			Account: name, User: "ada",
		})
	}
	withRunaway := []slurm.Allocation{jobs[0], {Start: jobs[6].Start, Nodes: jobs[6].Nodes, Weight: 1, Runaway: true}}
	for name, s := range map[string]usageScreen{
		"never-run":        {fresh: true},
		"new":              {fresh: true, earlier: []priceList{nil, nil}},
		"week":             {prices: both},
		"no-prices":        {flags: "--since=3h"},
		"month":            {flags: "--month=last", prices: priceList{"cpu1": 0.19}},
		"new-price":        {flags: "--from=2030-11-05", earlier: []priceList{both, dearer, dearer}, prices: dearer},
		"before-records":   {flags: "--month=2030-09", prices: both},
		"stopped-with-vms": {flags: "--since=12h", earlier: []priceList{both}, prices: both, later: 2 * day},
		"stopped":          {flags: "--since=12h", prices: both, later: 2 * day},
		"accounts":         {flags: "--month=this", prices: both, by: usage.Account, jobs: jobs},
		"jobs-missing":     {flags: "--month=this", prices: both, by: usage.User, jobs: withRunaway},
		"kinds-csv":        {flags: "--month=last", prices: priceList{"cpu1": 0.19}, csv: true},
		"accounts-csv":     {prices: both, by: usage.Account, jobs: jobs, csv: true},
		"nothing-csv":      {fresh: true, by: usage.User, csv: true},
	} {
		golden.Check(t, "usage/"+name+".txt", s.show(t))
	}
}
