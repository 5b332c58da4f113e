package usage_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// An arrival is a job for one node.
type arrival struct{ at, length time.Duration }

// workload returns jobs that come at random in office hours, in bursts of up to burst.
func workload(days, apart, length time.Duration, burst int) (all []arrival) {
	r := rand.New(rand.NewPCG(1, 0))
	around := func(mean time.Duration) time.Duration { return time.Duration(r.ExpFloat64() * float64(mean)) }
	for n := range days {
		for at := 8*time.Hour + around(apart); at < 18*time.Hour; at += around(apart) {
			for range 1 + r.IntN(burst) {
				all = append(all, arrival{n*day + at, around(length)})
			}
		}
	}
	return all
}

// schedule plays jobs on eight nodes, as Slurm would with that SuspendTime. It takes the first node that is
// up, or else the first that is off.
func schedule(all []arrival, suspendTime time.Duration) usage.Kind {
	const tick, requested, run, boot = 10 * time.Second, "powering_up", time.Minute, 2 * time.Minute
	const leaving = "idle+cloud+powering_down"
	s := &scene{Cluster: priced(nil), states: map[hostlist.Name]string{}}
	s.Policy.SuspendTime = func(hostlist.Name) (time.Duration, bool) { return suspendTime, true }
	s.LastBusy = map[hostlist.Name]time.Time{}
	var names []hostlist.Name
	for i := range 8 {
		names = append(names, hostlist.Name(fmt.Sprint("cpu", i)))
		s.states[names[i]] = off
	}
	var ledger usage.Ledger
	until, lengths := map[hostlist.Name]time.Time{}, map[hostlist.Name]time.Duration{}
	changed := false
	enter := func(name hostlist.Name, state string, d time.Duration) {
		s.states[name], until[name], changed = state, s.At.Add(d), true
	}
	end := all[len(all)-1].at + 12*time.Hour
	for passed := time.Duration(0); passed < end; passed += tick {
		s.At = noon.Add(passed)
		for _, name := range names {
			switch state := s.states[name]; {
			case state == off || s.At.Before(until[name]):
			case state == requested:
				s.noteRun(hostlist.Of(name), nil)
				enter(name, booting, boot)
			case state == booting:
				s.noteEvent(event.Ready, name, (run + boot).Seconds())
				enter(name, busy, lengths[name])
			case state == busy:
				s.LastBusy[name] = s.At
				enter(name, idle, suspendTime)
			case state == idle:
				enter(name, leaving, run)
			default:
				s.noteRun(nil, hostlist.Of(name))
				enter(name, off, 0)
			}
		}
		for _, free := range []string{idle, off} {
			for _, name := range names {
				if len(all) == 0 || all[0].at > passed || s.states[name] != free {
					continue
				}
				lengths[name], all = all[0].length, all[1:]
				enter(name, requested, run)
				if free == idle {
					enter(name, busy, lengths[name])
				}
			}
		}
		if changed && passed%time.Minute == 0 || len(s.State.Changes)+len(s.History) > 0 {
			ledger.Observe(s.Cluster, s.look())
			changed, s.State.Changes, s.History = false, nil, nil
		}
	}
	return ledger.Report(s.Cluster, usage.Since(30*day, s.At), s.At).Kinds[0]
}

// With -v, this prints the figures of docs/dev/benchmarks.md.
func TestAdviceAgreesWithPlayingTheJobsAgain(t *testing.T) {
	for name, all := range map[string][]arrival{
		"sparse": workload(4, 25*time.Minute, 10*time.Minute, 1),
		"steady": workload(4, 8*time.Minute, 20*time.Minute, 1),
		"bursts": workload(4, 30*time.Minute, 10*time.Minute, 5),
		"brief":  workload(4, 8*time.Minute, 4*time.Minute, 1),
	} {
		got := schedule(all, 10*time.Minute)
		if len(got.Advice) == 0 {
			t.Errorf("%s has no advice", name)
		}
		var worstHours, worstStarts float64
		for _, a := range got.Advice {
			other := schedule(all, time.Duration(a.SuspendTime)*time.Second)
			worstHours = max(worstHours, math.Abs((got.Hours.Total+a.Hours)/other.Hours.Total-1))
			worstStarts = max(worstStarts, math.Abs(float64(got.ColdStarts+a.ColdStarts-other.ColdStarts)))
		}
		t.Logf("%s: the hours are off by %.1f%%, and the cold starts by %g of %d",
			name, 100*worstHours, worstStarts, got.ColdStarts)
		if worstHours > 0.05 || worstStarts > 0.15*float64(got.ColdStarts) {
			t.Errorf("the advice for %s is wrong", name)
		}
	}
}

func TestThereIsNoAdviceFromShortJobsOrFewGaps(t *testing.T) {
	for name, all := range map[string][]arrival{
		"short jobs": workload(4, 8*time.Minute, 15*time.Second, 1),
		"few gaps":   workload(1, time.Hour, 10*time.Minute, 1),
	} {
		if k := schedule(all, 10*time.Minute); k.IdleGaps == 0 || len(k.Advice) > 0 {
			t.Errorf("%s give %+v", name, k)
		}
	}
}
