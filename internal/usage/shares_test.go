package usage_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

type jobs = []slurm.Allocation

func TestJobsPayForTheirVMsFromBootToEnd(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 4) // it is up from 3 to 17 minutes, and gone at 19
	s.noteEvent(event.Failed, "cpu2", 0)
	s.wait(60)
	s.live("cpu1", 4) // from 79
	s.build("gpu1")
	s.spend("gpu1", idle, 0)
	runaway := job("lost", "cpu1", 1, -9000, 0)
	runaway.End, runaway.Runaway = time.Time{}, true
	for name, c := range map[string]struct {
		jobs jobs
		want costs
	}{
		"no jobs":                   {nil, costs{}},
		"one short job":             {jobs{job("a", "cpu1,static1", 1, -1, 4)}, costs{"a": 19}},
		"a job of no length":        {jobs{job("a", "cpu1", 1, 3, 3)}, costs{"a": 19}},
		"as the node went down":     {jobs{job("a", "cpu1", 1, 17, 17)}, costs{"a": 3 + 2}},
		"done before we saw it":     {jobs{job("a", "cpu1", 1, -1, 2)}, costs{"a": 19}},
		"started on Slurm's tick":   {jobs{job("a", "cpu1", 1, 4, 7)}, costs{"a": 19}},
		"no account":                {jobs{job("", "cpu1", 1, -1, 4)}, costs{"(no account)": 19}},
		"cancelled as it ran":       {jobs{cancelled(job("a", "cpu1,static1", 1, -1, 4))}, costs{"a": 19}},
		"cancelled during the boot": {jobs{cancelled(job("a", "cpu1", 1, -1, 2))}, costs{}},
		"it got no VM":              {jobs{cancelled(job("a", "cpu2", 1, 0, 19))}, costs{}},
		"it got one VM of two":      {jobs{cancelled(job("a", "cpu[1-2]", 1, -1, 7))}, costs{}},
		"its other VM came later":   {jobs{cancelled(job("a", "cpu1,gpu1", 1, 78, 86))}, costs{}},
		"it came as the VM went":    {jobs{cancelled(job("a", "cpu1", 1, 18, 30))}, costs{}},
		"a runaway":                 {jobs{runaway, job("a", "cpu1", 1, -1, 7)}, costs{"a": 19}},
		"one VM each": {
			jobs{job("a", "cpu1", 1, -1, 7), job("b", "cpu1", 1, 78, 86)}, costs{"a": 19, "b": 19},
		},
		"one after another": {
			jobs{job("a", "cpu1", 8, -1, 4), job("b", "cpu1", 1, 6, 7)}, costs{"a": 3 + 1 + 2, "b": 1 + 12},
		},
		"sharing the node": {
			jobs{job("a", "cpu1", 3, -1, 5), job("b", "cpu1", 1, 1, 7)}, costs{"a": 5 * 0.75, "b": 5*0.25 + 14},
		},
	} {
		rest := 38.0
		for _, cost := range c.want {
			rest -= cost
		}
		if rest > 0 {
			c.want[usage.NoJob] = rest
		}
		same(t, name, s.bill(c.jobs...), c.want)
	}

	r := s.report()
	r.ShareOut(s.Cluster, jobs{runaway, job("a", "cpu1", 1, -1, 6)}, usage.User)
	same(t, "a share", r.Shares[0], usage.Share{Name: "ada", JobHours: 0.05, Hours: 0.3167, Cost: new(19.0)})
	same(t, "runaways", r.RunawayJobs, 1)
}

func TestAFailureOfANodeThatStaysUpHidesNoJob(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.spend("cpu1", idle, 1)
	s.noteEvent(event.Failed, "cpu1", 0)
	s.spend("cpu1", idle, 9)
	running := cancelled(job("a", "cpu1", 1, 4, 0))
	running.End = time.Time{}
	same(t, "shares", s.bill(running), costs{"a": 6, usage.NoJob: 4})
}

func TestTheSharesOfAPeriodDependOnNeitherTheDayNorTheZoneNorTodaysNodes(t *testing.T) {
	s := newScene(t, noon)
	s.wait(12*60 - 2)
	s.live("cpu1", 24*60) // it boots over one midnight, and its job ends just after the next
	all := jobs{job("a", "cpu1", 1, 12*60+1, 36*60+1)}
	date := func(n int) usage.Span {
		return usage.Span{noon.AddDate(0, 0, n).Add(-day / 2), noon.AddDate(0, 0, n).Add(day / 2)}
	}
	for range 2 {
		for n, want := range []float64{2, 24 * 60, 13} {
			same(t, "a day", s.billOf(s.reportOn(date(n)), usage.Account, all), costs{"a": want})
		}
		same(t, "all days", s.bill(all...), costs{"a": 24*60 + 15})
		s.Policy.Declared, s.Policy.Kinds = nil, cluster.Kinds{"cpu1": "other"}
		s.Prices, s.At = nil, s.At.Add(9*day)
		s.compare()
	}
	s.At = s.At.In(toronto)
	same(t, "in Toronto", s.bill(all...), costs{"a": 24*60 + 15})
}

func TestAWarmVMIsPaidByItsReservationsOnlyAccount(t *testing.T) {
	for name, c := range map[string]struct {
		accounts []string
		by       usage.Payer
		want     costs
	}{
		"one account":  {[]string{"class"}, usage.Account, costs{"a": 5, "class": 60}},
		"by user":      {[]string{"class"}, usage.User, costs{"ada": 5, usage.NoJob: 60}},
		"two accounts": {[]string{"class", "staff"}, usage.Account, costs{"a": 5, usage.NoJob: 60}},
		"all but one":  {[]string{"-class"}, usage.Account, costs{"a": 5, usage.NoJob: 60}},
	} {
		s := newScene(t, noon)
		s.State.Orders = []orders.Order{{Kind: orders.Warm, Begun: hostlist.Of("cpu1"), Reservation: "lab"}}
		s.Seen.Reservations = snapshot.Learn([]cluster.Reservation{{Name: "lab", Accounts: c.accounts}}, nil)
		s.build("cpu1")
		s.wait(3)
		s.Seen.Reservations.Asked = false
		s.spend("cpu1", idle, 60)
		s.State.Orders = nil
		s.spend("cpu1", off, 2)
		s.destroy("cpu1")
		same(t, name, s.billOf(s.report(), c.by, jobs{job("a", "cpu1", 1, 10, 15)}), c.want)
	}
}

func TestTheLastJobDoesNotPayForAVMThatIsKept(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.spend("cpu1", busy, 5)
	s.spend("cpu1", idle, 10)
	s.Policy.Keep = hostlist.Of("cpu1")
	s.spend("cpu1", off, 600)
	same(t, "shares", s.bill(job("a", "cpu1", 1, 0, 5)), costs{"a": 15, usage.NoJob: 600})
}

func TestNobodyPaysForJobsThatTheAccountingLacks(t *testing.T) {
	s := newScene(t, noon)
	s.live("cpu1", 600)
	r := s.report()
	r.ShareOut(s.Cluster, jobs{job("a", "cpu1", 1, 0, 63)}, usage.Account)
	same(t, "the cost of the known job", *r.Shares[0].Cost, 63)
	same(t, "hours without jobs", r.HoursWithoutJobs, 9)
}

func TestSharesAddUpHoweverTheyAreRounded(t *testing.T) {
	s := newScene(t, noon)
	s.charge(prices{"cpu1": 0.19, "cpu2": 1.0 / 3, "gpu1": 3.06}, 0)
	for _, name := range []hostlist.Name{"cpu1", "cpu2", "gpu1"} {
		s.build(name)
		s.spend(name, idle, 500)
	}
	report := s.report()
	rapid.Check(t, func(t *rapid.T) {
		r := report
		r.ShareOut(s.Cluster, rapid.SliceOf(rapid.Custom(func(t *rapid.T) slurm.Allocation {
			from := time.Duration(rapid.IntRange(-99, 1600).Draw(t, "start"))
			return job(rapid.StringMatching("[a-h]").Draw(t, "account"),
				rapid.SampledFrom([]string{"cpu1", "cpu[1-2]", "gpu1,cpu2"}).Draw(t, "nodes"),
				float64(rapid.IntRange(1, 64).Draw(t, "CPUs"))/3,
				from, from+time.Duration(rapid.IntRange(0, 800).Draw(t, "length")))
		})).Draw(t, "jobs"), usage.Account)
		var parts []float64
		for _, share := range r.Shares {
			parts = append(parts, *share.Cost)
		}
		for _, decimals := range []int{usage.Decimals, 2, 0} {
			var sum float64
			for i, cost := range usage.RoundParts(parts, *r.Cost, decimals) {
				sum += cost
				if cost < 0 || math.Abs(cost-parts[i]) > 1.001*math.Pow10(-decimals) {
					t.Fatalf("%g is rounded to %g", parts[i], cost)
				}
			}
			if math.Abs(sum-usage.Round(*r.Cost, decimals)) > 1e-7 {
				t.Fatalf("with %d decimals, %v add up to %g, not %g", decimals, parts, sum, *r.Cost)
			}
		}
	})
}
