package usage_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

var april = time.Date(2030, 4, 1, 0, 0, 0, 0, time.UTC)

// spend plays April, with a VM for so many hours on each day, at 1 an hour. It follows a costly March 31.
func spend(t *testing.T, hours ...int) *scene {
	s := newScene(t, april.Add(-day))
	s.charge(prices{"cpu1": 1}, 0)
	for _, h := range append([]int{24}, hours...) {
		s.noteRun(hostlist.Of("cpu1"), nil)
		s.wait(time.Duration(h) * 60)
		s.noteRun(nil, hostlist.Of("cpu1"))
		s.wait(time.Duration(24-h) * 60)
	}
	s.turn()
	return s
}

func TestABudgetWarnsOnlyWhenItIsClearlyGoingToBePassed(t *testing.T) {
	date := func(n int) time.Time { return april.AddDate(0, 0, n-1) }
	workWeek := []int{4, 4, 4, 4, 4, 0, 0}
	for name, c := range map[string]struct {
		hours []int
		want  usage.Month
	}{
		"a busy first day":       {[]int{24, 1, 1, 1}, usage.Month{Cost: 27, Forecast: 53}},
		"two days say nothing":   {[]int{24, 24}, usage.Month{Cost: 48}},
		"weekends bring it down": {slices.Repeat(workWeek, 2), usage.Month{Cost: 40, Forecast: 82.6667}},
		"far too much":           {[]int{10, 10, 10}, usage.Month{Cost: 30, Forecast: 300, Warned: date(4)}},
		"somewhat too much":      {slices.Repeat([]int{4}, 8), usage.Month{Cost: 32, Forecast: 120, Warned: date(8)}},
		"a warning stays": {
			[]int{10, 10, 10, 0, 0, 0, 0, 0, 0, 0}, usage.Month{Cost: 30, Forecast: 30, Warned: date(4)},
		},
		"passed": {
			slices.Repeat([]int{24}, 6), usage.Month{Cost: 144, Forecast: 720, Warned: date(4), Passed: date(5)},
		},
	} {
		s := spend(t, c.hours...)
		got := s.load(monthOf(april)).Month(s.Cluster, 100, s.At)
		c.want.Start, c.want.Budget = april, 100
		same(t, name, got, c.want)
	}
}
