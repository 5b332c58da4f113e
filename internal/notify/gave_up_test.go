package notify_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

const startTimeout = 5 * time.Minute

var classroom = []hostlist.Name{"node1", "node2", "node3"}

// logIn submits a job for each student, and cancels them all after a while.
func (w *watched) logIn(students int, stay time.Duration) {
	var jobs []*sim.Job
	for range students {
		jobs = append(jobs, w.Slurm.Submit(1, classroom...))
	}
	w.Pass(stay)
	for _, job := range jobs {
		w.Cancel(job)
	}
	w.Pass(lag)
}

func TestAClassThatGivesUpIsToldOnceADay(t *testing.T) {
	w := watch(t)
	w.Cloud.BootTime = 6 * time.Minute
	w.runJob("node1")
	w.Pass(2 * suspendTime)
	w.logIn(3, startTimeout)
	const told = `Problem on.*jobs were cancelled.*waited 5m.*3 jobs.*node\* nodes take about \d+m.*` +
		"longer start_timeout.*spare.*image.*More: slurm-tfe history"
	w.want("at once", told)
	w.Pass(3 * suspendTime)
	w.logIn(3, startTimeout)
	w.want("after another class on that day", told)
	w.Pass(22 * time.Hour)
	w.want("after a day with no more", told)
	w.logIn(3, startTimeout)
	w.want("after a class on the next day", told, "jobs were cancelled.*3 jobs")
	w.Pass(26 * time.Hour)
	w.want("in the end", told, "jobs were cancelled")
}

func TestJobsThatGiveUpDuringAHoldAreToldBesideIt(t *testing.T) {
	w := watch(t)
	w.Cloud.Quota = 1
	w.passUntil("the quota is used", time.Hour, started(w.Slurm.Submit(1, "node1")))
	w.logIn(2, 10*time.Minute)
	w.logIn(1, 4*time.Minute)
	w.want("in the end", "Problem on.*cannot start",
		"Problem on.*cancelled.*[23] of them waited because nodes could not")
}

func TestOrdinaryCancelsRaiseNoAlarm(t *testing.T) {
	for name, history := range map[string]func(*watched){
		"jobs that have only just begun to wait": func(w *watched) { w.logIn(3, time.Minute) },
		"jobs that have run":                     func(w *watched) { w.logIn(3, 20*time.Minute) },
		"two jobs":                               func(w *watched) { w.logIn(2, 3*time.Minute) },
		"one job now and then": func(w *watched) {
			for range 4 {
				w.logIn(1, 3*time.Minute)
				w.Pass(2 * suspendTime)
			}
		},
		"jobs that wait their turn": func(w *watched) {
			w.passUntil("the job starts", time.Hour, started(w.Slurm.Submit(3, classroom...)))
			w.logIn(5, startTimeout)
		},
		"jobs that wait for the end of a pause": func(w *watched) {
			w.Order(orders.Order{Kind: orders.Pause}, time.Hour)
			w.Pass(lag)
			w.logIn(3, startTimeout)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			history(w)
			w.Pass(2 * suspendTime)
			w.want("in the end")
			if w.codes[health.JobsGaveUp] {
				t.Errorf("these gave up: %+v", w.last.Record.GaveUp)
			}
		})
	}
}
